import os

import pytest

from listenpost import ListenpostError, scan
from tests.support import beeps, tone_detector, write_audio


@pytest.fixture(autouse=True)
def _recordings(card):
    for number in range(8):
        write_audio(card / f"20240503_0{number}0000.wav", beeps(10, at=[number + 0.1], seed=number))


def tables(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv*")}


def test_an_interrupted_scan_resumes_to_the_same_tables(card, model, out, tmp_path):
    def interrupt(share):
        if share >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        scan(card, model, out, scores=out / "scores.csv", jobs=1, progress=interrupt)
    assert not tables(out)
    assert 4 <= scan(card, model, out, scores=out / "scores.csv", jobs=1).summary.resumed < 8
    scan(card, model, tmp_path / "whole", scores=tmp_path / "whole/scores.csv", jobs=1)
    assert tables(out) == tables(tmp_path / "whole")


def test_only_what_changed_is_scored_again(card, model, out):
    scan(card, model, out, jobs=1)
    (card / "20240503_070000.wav").unlink()
    write_audio(card / "new.wav", beeps(3, seed=20))
    # Another recorder's card: the same name, size and time, but other audio.
    swapped = card / "20240503_000000.wav"
    before = swapped.stat()
    write_audio(swapped, beeps(10, at=[8.1], seed=21))
    os.utime(swapped, ns=(before.st_atime_ns, before.st_mtime_ns))
    result = scan(card, model, out, jobs=1)
    assert result.summary.resumed == 6
    assert [row.start for row in result.detections] == [7.5, 0.5, 1.5, 2.5, 3.5, 4.5, 5.5]


def test_a_zone_and_clips_can_be_added_without_scoring_again(card, model, out):
    assert scan(card, model, out, jobs=1).summary.without_zone == 8
    result = scan(card, model, out, timezone="UTC+2", clips=True, jobs=1)
    assert (result.summary.resumed, result.summary.without_zone) == (8, 0)
    assert result.detections[1].start_time.isoformat() == "2024-05-03T01:00:00.500000+02:00"
    assert all((out / row.clip).is_file() for row in result.detections)


def test_old_results_are_not_used_for_another_question(card, model, out):
    scan(card, model, out, jobs=1)
    assert scan(card, model, out, scores=out / "scores.csv", jobs=1).summary.resumed == 0
    assert len(scan(card, model, out, channel=2, jobs=1).summary.problems) == 8
    scan(card, model, out, jobs=1)
    model.write_bytes(tone_detector({"other": 3000}))
    result = scan(card, model, out, jobs=1)
    assert (result.summary.resumed, result.detections) == (0, [])


def test_two_scans_cannot_share_a_folder(card, model, out):
    def second_scan(share):
        with pytest.raises(ListenpostError, match="Another scan"):
            scan(card, model, out, jobs=1)

    for _ in range(2):
        assert len(scan(card, model, out, jobs=1, progress=second_scan).detections) == 8


def test_a_damaged_journal_says_what_to_do(card, model, out):
    out.mkdir()
    (out / "scan-journal.sqlite").write_bytes(b"x" * 5000)
    with pytest.raises(ListenpostError, match="Delete it to scan everything again"):
        scan(card, model, out)
