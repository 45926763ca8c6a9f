import csv
import os
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import soundfile

from listenpost import ListenpostError, scan
from listenpost_edge.pipeline.detector import Detector
from listenpost_edge.pipeline.scorer import score_blocks
from listenpost_edge.scan.scanner import Scan, run_scan
from tests.edge.recorders.files import marker, put, wav
from tests.support import beeps, tone_detector, write_audio


def read(path, **options):
    with path.open(newline="", encoding="utf-8", errors="surrogateescape") as file:
        return list(csv.DictReader(file, **options))


def test_scores_are_the_pipelines_at_full_precision_with_verdicts(card, model, out):
    samples = beeps(80, at=[2.1, 32.6]) + beeps(80, at=[50.1], level=0.01, seed=1)
    samples[60 * 16000 : 65 * 16000] = 0
    result = scan(write_audio(card / "a.wav", samples), model, out, scores=out / "scores.csv")
    expected, effort = score_blocks(Detector.load(model), 16000, [samples])
    rows = read(out / "scores.csv")
    assert list(rows[0])[:5] == ["file", "start", "end", "label", "score"]
    assert [float(row["start"]) for row in rows] == [k / 2 for k in range(159)]
    np.testing.assert_allclose(
        [float(row["score"]) for row in rows], np.nan_to_num(expected[:, 0]), atol=1e-6
    )
    assert max(len(row["score"]) for row in rows) > 16
    assert [rows[k]["verdict"] for k in (0, 4, 100, 124)] == ["no", "yes", "uncertain", ""]
    assert result.summary.uncertain_frames["beep"] == sum(row["verdict"] == "uncertain" for row in rows)
    assert [(row.start, row.end) for row in result.effort] == effort
    assert len(effort) == 2
    assert [(row.start, row.end) for row in result.detections] == [(1.5, 3), (32, 33.5)]


def test_a_file_shorter_than_a_frame_gets_one(card, model, out):
    result = scan(write_audio(card / "a.wav", beeps(0.6, at=[0.1])), model, scores=out / "scores.csv")
    assert len(read(out / "scores.csv")) == 1
    assert [(row.start, row.end) for row in result.detections + result.effort] == [(0, 0.6)] * 2


def test_absolute_times_count_the_silence_of_a_triggered_recording(card, model, out):
    stored = np.concatenate([beeps(1)[: 60 * 256 + 12], marker(3750), beeps(5, at=[2.13], seed=1)])
    put(card / "P1_20240503_235900T.WAV", wav(stored))
    table = put(card / "sites.csv", "recorder,site,zone\nP1,Pond,+10:00")
    scan(card, model, out, deployments=table)
    (row,) = read(out / "detections.csv")
    assert (row["start"], row["site"], row["recorder"]) == ("62.5", "Pond", "P1")
    assert (row["start_time"], row["end_time"]) == (
        "2024-05-04T00:00:02.500+10:00",
        "2024-05-04T00:00:04.000+10:00",
    )
    assert read(out / "effort.csv")[1]["start_time"].startswith("2024-05-04T00:00:00.9")


@pytest.mark.parametrize(
    ("channel", "heard"), [(None, [(1.5, 2), (5.5, 1)]), (1, [(5.5, 1)]), (2, [(1.5, 2)])]
)
def test_either_channel_or_both(card, model, channel, heard):
    write_audio(card / "a.wav", np.stack([beeps(10, at=[6.1]), beeps(10, at=[2.1], seed=1)], axis=1))
    result = scan(card, model, channel=channel)
    assert [(row.start, row.channel) for row in result.detections] == heard
    assert {row.channel for row in result.effort} == {number for _, number in heard}
    assert result.summary.effort_s == 10


def test_each_bad_file_is_named_with_its_cause_and_the_rest_are_scanned(card, model):
    stereo = np.stack([beeps(4), beeps(4, at=[2.1])], axis=1)
    put(card / "a-empty.wav")
    put(card / "b-text.wav", "not audio")
    write_audio(card / "c-slow.wav", stereo, 4000)
    write_audio(card / "d-mono.wav", beeps(4))
    put(card / "e-unfinished.wav", wav(stereo, claimed=0))
    result = scan([card, card / "f-missing.wav"], model, channel=2, jobs=1)
    assert [row.status for row in result.files] == ["empty", *["unreadable"] * 3, "recovered", "unreadable"]
    causes = [
        "b-text.wav: it cannot be read as audio",
        "4000 Hz",
        "no channel 2",
        "f-missing.wav: it cannot be read",
    ]
    assert all(cause in problem for cause, problem in zip(causes, result.summary.problems, strict=True))
    assert "e-unfinished.wav: its header was never finished" in str(result.summary)
    assert [row.file.name for row in result.detections + result.effort] == ["e-unfinished.wav"] * 2


def test_the_summary_is_brief_only_where_a_table_has_the_rest(card, model, out):
    for number in range(12):
        put(card / f"{number}.wav")
    assert str(scan(card, model, jobs=1).summary).count("it has no bytes") == 12
    assert "empty: 2 more, listed in files.csv" in str(scan(card, model, out, jobs=1).summary)
    assert [row["note"] for row in read(out / "files.csv")] == ["it has no bytes"] * 12


def test_copies_count_once_but_keep_their_scores(card, model, out):
    samples = beeps(10, at=[2.1])
    write_audio(card / "a copy.flac", samples)
    write_audio(card / "b/20240503_060000.wav", samples[:70_000])
    original = write_audio(card / "c/20240503_060000.wav", samples)
    # Differs in one sample, which no sketch sees.
    write_audio(card / "d other.wav", samples + (np.arange(len(samples)) == 90_001).astype(np.int16))
    result = scan([card, original], model, out, scores=out / "scores.csv", jobs=1)
    assert [row.copy_of for row in result.files] == [original, None, original, None]
    assert (len(read(out / "detections.csv")), len(read(out / "effort.csv")), result.summary.effort_s) == (
        2,
        2,
        20,
    )
    assert len({row["file"] for row in read(out / "scores.csv")}) == 4


def test_the_same_samples_at_another_time_or_without_sound_are_no_copy(card, model):
    for name in ("a/20240503_060000.wav", "b/20240503_070000.wav", "c/20240503_070000.wav"):
        write_audio(card / name, beeps(4))
    for name in ("dead1.wav", "dead2.wav"):
        write_audio(card / "d" / name, np.full(32000, 7, np.int16))
    files = scan(card, model, jobs=1).files
    assert [row.status for row in files] == ["ok", "ok", "copy", "ok", "ok"]
    assert "gives another start" in files[1].warnings


def test_raven_audacity_and_clips_keep_recordings_of_one_name_apart(card, model, out):
    for seed, (name, at) in enumerate({"A/x.flac": [2.1, 6.1], "A/x.wav": [], "B/x.wav": [4.1]}.items()):
        write_audio(card / name, beeps(10, at, seed=seed))
    result = scan(card, model, out, formats=["raven", "audacity"], clips=True, jobs=1)

    first, second = read(out / "raven/A/x.Table.1.selections.txt", delimiter="\t")
    assert list(first.values())[:10] == [
        *("1", "Spectrogram 1", "1", "1.500000", "3.000000", "1000.000000", "3500.000000"),
        *("x.flac", "1.500000", "beep"),
    ]
    assert (second["Selection"], second["Begin Time (s)"], second["Annotation"]) == ("2", "5.500000", "beep")
    assert read(out / "raven/A/x.wav.Table.1.selections.txt") == []
    assert (
        out / "audacity/B/x.txt"
    ).read_text() == "3.500000\t5.000000\tbeep\n\\\t1000.000000\t3500.000000\n"

    assert len(list(out.rglob("*.flac"))) == len(result.detections) == 3
    for row in result.detections:
        clip, rate = soundfile.read(out / row.clip)
        assert len(clip) / rate == 2.5
        assert np.argmax(np.abs(clip) > np.abs(clip).max() / 2) / rate == pytest.approx(1.1, abs=0.01)


def test_clips_among_the_recordings_are_not_scanned_next_time(card, model):
    write_audio(card / "a.wav", beeps(4, at=[2.1]))
    for _ in range(2):
        assert len(scan(card, model, card / "results", clips=True).files) == 1


def test_text_stays_text_and_file_stays_a_path(card, model, out, monkeypatch):
    model.write_bytes(tone_detector({"=1+1": 2000}))
    names = ["-0000001_20220420T220000+1000_Rec [1, 2].wav", "é.wav"]
    names += ["n" * 250 + ".wav"] if os.name != "nt" else []
    names += [os.fsdecode(b"\xff.flac")] if sys.platform == "linux" else []
    for seed, name in enumerate(names):
        write_audio(card / f"x{Path(name).suffix}", beeps(4, at=[2.1], seed=seed)).rename(card / name)
    monkeypatch.chdir(card)
    result = scan(".", model, out, scores=out / "scores.csv", formats="raven", clips=True, jobs=1)
    assert not result.summary.problems
    for table in ("detections.csv", "scores.csv"):
        rows = read(out / table)
        assert {row["label"] for row in rows} == {"'=1+1"}
        assert rows[0]["file"].startswith(".")
        assert {Path(row["file"]) for row in rows} == set(map(Path, names))


def test_memory_grows_with_neither_length_nor_number(card, model, tmp_path, monkeypatch):
    monkeypatch.setattr("listenpost_edge.scan.pools._BATCH_FILES", 10)

    def peak(name, files, seconds):
        for number in range(files):
            write_audio(
                card / name / f"{number // 50}/{number}.wav", beeps(seconds, [0.3], 8000, seed=number), 8000
            )
        peaks = []
        # Twice, because Python now and then enlarges tables of its own.
        for attempt in ("first", "second"):
            tracemalloc.start()
            run_scan(Scan([card / name], model, tmp_path / attempt / name, jobs=1))
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
        return min(peaks)

    assert peak("long", 1, 2250) < peak("short", 1, 900) + 300_000
    assert peak("many", 350, 1) < peak("few", 50, 1) + 150_000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"formats": "excel"}, 'No format is named "excel"'),
        ({"output": "-", "clips": True}, "need a folder"),
        ({"output": "-", "scores": "-"}, "both go to standard output"),
        ({"output": "detector.onnx"}, "Cannot write detector.onnx"),
        ({"scores": "card"}, "would overwrite"),
        ({"scores": "card/a.wav"}, "would overwrite"),
        ({"scores": "."}, "it is a folder"),
        ({"channel": 0}, "count from 1"),
        ({"paths": "nowhere"}, "No such file or folder: nowhere"),
        ({"paths": "out"}, "No recordings in out"),
        ({"model": "card/a.wav"}, "not an ONNX file"),
    ],
)
def test_misuse_is_refused(card, model, out, options, message, monkeypatch):
    write_audio(card / "a.wav", beeps(1))
    out.mkdir()
    monkeypatch.chdir(card.parent)
    with pytest.raises(ListenpostError, match=message):
        scan(**{"paths": "card", "model": model, "output": "out"} | options)
