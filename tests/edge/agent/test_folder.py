import errno
import os
import shutil
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pytest
import soundfile

from listenpost_edge.agent import folder, joins
from listenpost_edge.pipeline.detections import merge_frames
from listenpost_edge.pipeline.detector import Detector
from listenpost_edge.pipeline.scorer import score_blocks
from listenpost_edge.recorders.deployments import FieldNotes
from listenpost_proto import spans
from listenpost_proto.heartbeat import troubles
from listenpost_proto.records import Problem
from listenpost_server.fleet.tables import ProblemRow
from listenpost_server.results.tables import ClipRow, DetectionRow, Effort, RecordingRow, ReportRow, Run
from tests.edge.agent.field import timed
from tests.support import FRONT_END, beeps, tone_detector, write_audio

RATE = 16000
BEGAN = datetime(2024, 5, 1, 6, tzinfo=UTC)
NOTES = FieldNotes(UTC)


@pytest.fixture
def field(field):
    field.release(uncertain_clips=2, audit_clips=1)
    field.watch(NOTES)
    return field


def put(field, samples, start, stop, prefix="SM01_"):
    """That part of the samples, as the recorder would have named it."""
    name = f"{prefix}{BEGAN + timedelta(seconds=start):%Y%m%d_%H%M%S}.wav"
    path = write_audio(field.card / name, samples[round(start * RATE) : round(stop * RATE)])
    field.run(3)
    return path


def found(field):
    field.contact()
    return [
        (round(start - BEGAN.timestamp(), 3), round(end - BEGAN.timestamp(), 3))
        for start, end in field.detections()
    ]


def in_one_piece(samples, model=None):
    detector = Detector(model or tone_detector())
    scores, _ = score_blocks(detector, RATE, [samples])
    return [(one.start, one.end) for one in merge_frames(scores, detector.card, len(samples) / RATE)]


@pytest.mark.parametrize("order", [(0, 10, 20), (20, 10, 0), (0, 20, 10)])
@pytest.mark.parametrize("call", [9.3, 9.65, 9.85, 10.05])
def test_gapless_recordings_give_what_one_long_recording_would(field, order, call):
    samples = beeps(30, at=[3.1, call, call + 10])
    for start in order:
        # Long after, with the card gone and the agent started afresh.
        put(field, samples, start, start + 10).unlink()
        field.contact()
        field.now += 7 * 86400
        field.restart()
    assert found(field) == in_one_piece(samples)
    assert sum(sum(report.histograms["beep"]) for report in field.rows(ReportRow)) == 59
    ids = {row.id for row in field.rows(DetectionRow)}
    assert {clip.detection_id for clip in field.rows(ClipRow)} - {None} <= ids


def test_a_call_that_only_the_frame_across_the_join_hears_is_found_and_has_a_clip(field):
    model = tone_detector(bias=-12)
    field.release(model)
    samples = beeps(20, at=[9.85])
    assert not in_one_piece(samples[: 10 * RATE], model) + in_one_piece(samples[10 * RATE :], model)
    first = put(field, samples, 0, 10)
    put(field, samples, 10, 20)
    assert found(field) == [(9.5, 10.5)]
    (clip,) = field.rows(ClipRow, ClipRow.reason == "best")
    assert field.rows(RecordingRow, RecordingRow.id == clip.recording_id)[0].name == first.name
    assert soundfile.info(field.study.storage.path(clip.sha256)).duration == 2


@pytest.mark.parametrize("seed", range(4))
def test_a_chorus_over_several_joins_is_one_detection_in_any_order_of_arrival(field, seed):
    samples = beeps(40, at=np.arange(5.1, 35, 0.75))
    for start in range(0, 40, 10):
        put(field, samples, start, start + 10)
    state, random = field.parts.state, np.random.default_rng(seed)
    for (position,) in state.execute("SELECT position FROM outbox"):
        state.execute(
            "UPDATE outbox SET position = ? WHERE position = ?", int(random.integers(10**3, 10**9)), position
        )
    field.contact(lose=lambda: random.random() < 0.3)
    assert found(field) == in_one_piece(samples)


def test_the_remainder_of_a_recording_becomes_effort_once_the_next_one_comes(field):
    field.release(tone_detector(front_end=FRONT_END.model_copy(update={"frame_s": 1.2})))
    samples = beeps(20, at=[9.8])
    put(field, samples, 0, 10)
    field.contact()
    assert spans.duration(timed(field.study, Effort)) == pytest.approx(9.6)
    put(field, samples, 10, 20)
    assert len(found(field)) == 1
    assert sum(row.end - row.start for row in field.rows(Effort)) == pytest.approx(19.6)


def test_a_join_is_scored_by_the_earlier_recordings_detector_and_needs_no_time_zone(field):
    field.watch()
    samples = beeps(20, at=[9.85])
    put(field, samples, 0, 10, prefix="")
    field.release(tone_detector(bias=-6.5))
    field.restart()
    put(field, samples, 10, 20, prefix="")
    field.contact()
    (detection,) = field.rows(DetectionRow)
    assert field.rows(Run, Run.id == detection.run_id)[0].detector_id == Detector(tone_detector()).id
    assert len(field.rows(ReportRow)) == 3


def test_a_pause_or_another_recorder_makes_no_join(field):
    samples = beeps(30)
    put(field, samples, 0, 9.5)
    put(field, samples, 10, 20)
    put(field, samples, 20, 30, prefix="SM02_")
    field.contact()
    assert len(field.rows(ReportRow)) == 3


def test_a_whole_copy_takes_over_the_join_from_a_cut_off_one(field):
    samples = beeps(20, at=[9.85, 17.1])
    put(field, samples, 0, 10)
    put(field, samples, 10, 14)
    field.contact()
    put(field, samples, 10, 20)
    assert found(field) == in_one_piece(samples)


def test_the_kept_ends_are_bounded_but_each_recorders_newest_stays(field, monkeypatch):
    monkeypatch.setattr(joins, "_KEPT_BYTES", 300_000)
    samples = beeps(20, at=[9.85])
    put(field, samples, 0, 10)
    for start in range(0, 60, 6):
        put(field, beeps(60, seed=1), start, start + 5, prefix="SM02_")
    assert field.parts.state.total_size("edges") <= 300_000
    put(field, samples, 10, 20)
    assert found(field) == in_one_piece(samples)


def test_the_same_card_twice_counts_once_and_two_recorders_with_the_same_names_twice(field, tmp_path):
    for recorder in range(2):
        path = write_audio(tmp_path / f"{recorder}" / "20240501_060000.wav", beeps(5, at=[1], seed=recorder))
        os.utime(path, (0, 0))
    for card in ("0", "1", "0"):
        shutil.rmtree(field.card)
        field.run(3)
        assert "Is the card in" in field.health().fault
        shutil.copytree(tmp_path / card, field.card)
        field.run(3)
    assert [message[0].kind for message in field.contact()].count("report") == 2
    assert len(field.rows(DetectionRow)) == 2


def test_only_the_chosen_channel_is_heard(field):
    field.watch(NOTES, channel=1)
    put(field, np.stack([beeps(5, at=[1.1]), beeps(5, at=[3.1], seed=1)], axis=1), 0, 5)
    put(field, beeps(15), 10, 15)
    assert found(field) == [(2.5, 4)]
    assert [row.cause for row in field.rows(ProblemRow)] == ["it has no channel 2, only 1"]


def test_a_time_zone_given_later_dates_what_was_already_reported(field):
    field.watch()
    put(field, beeps(5, at=[1.1]), 0, 5)
    assert found(field) == []
    field.watch(FieldNotes(timezone(timedelta(hours=-1))))
    field.run(3)
    assert found(field) == [(3600.5, 3602)]
    assert len(field.rows(ReportRow)) == 1


def test_a_file_that_failed_on_a_passing_fault_is_tried_again(field, monkeypatch):
    def failing(path, *_, **__):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    write_audio(field.card / "20240501_060000.wav", beeps(5, at=[1.1]))
    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", failing)
        field.run(60)
    assert found(field) == []
    field.run(120)
    assert found(field) == [(0.5, 2)]
    assert [row.cause for row in field.rows(ProblemRow)] == ["it cannot be read: Input/output error"]


def test_files_that_end_the_agent_again_and_again_are_passed_over_for_hours(field, monkeypatch):
    def crashing(path, real=folder.open_audio):
        if path.name != "c.wav":
            field.parts.state.close()
            raise SystemExit
        return real(path)

    monkeypatch.setattr(folder, "open_audio", crashing)
    for seed, name in enumerate("abc"):
        write_audio(field.card / f"{name}.wav", beeps(5, at=[1], seed=seed))
    for _ in range(2 * 5):
        with pytest.raises(BaseException, match="closed database"):
            field.run(3)
        field.restart()
    field.run(3)
    field.run(5 * 3600, rest_s=600)
    field.contact()
    assert [row.cause for row in field.rows(ProblemRow)] == ["the agent ended 5 times while reading it"] * 2
    assert len(field.rows(DetectionRow)) == 1

    # It may have been the battery.
    monkeypatch.undo()
    field.run(2 * 3600, rest_s=600)
    field.contact()
    assert len(field.rows(DetectionRow)) == 3
    assert not field.parts.state.execute("SELECT name FROM notes WHERE name LIKE 'reading%'")


def test_a_file_that_never_stops_growing_does_not_hold_back_the_clips(field):
    write_audio(field.card / "20240501_060000.wav", beeps(5, at=[1.1]))
    for _ in range(130):
        with (field.card / "growing.wav").open("ab") as file:
            file.write(b"more")
        field.run(0.5)
    field.contact()
    assert field.rows(ClipRow, ClipRow.reason == "best")


def test_a_tight_disk_costs_clips_and_a_full_one_only_time(field):
    field.release(uncertain_clips=30)
    field.run(1)
    field.limit_disk(100_000)
    calls = np.arange(1.1, 58, 3)
    put(field, beeps(60, at=calls), 0, 60)
    assert len(found(field)) == len(calls)
    assert any("clips were given up" in trouble.what for trouble in troubles(field.health()))

    field.free_disk()
    field.fill_disk()
    put(field, beeps(180, at=120 + calls, seed=1), 120, 180)
    field.run(30)
    assert (field.health().backlog_recordings, len(found(field))) == (1, len(calls))
    assert "disk is full" in field.health().fault
    field.free_disk()
    field.run(30)
    assert len(found(field)) == 2 * len(calls)
    assert field.health().fault is None


def test_a_dead_microphone_is_named_even_if_the_next_recording_is_fine(field):
    put(field, np.zeros(5 * RATE, np.int16), 0, 5)
    assert field.health().microphone_dead
    put(field, beeps(5), 0, 5, prefix="SM02_")
    field.contact()
    assert not list(troubles(field.health()))
    assert [(row.name, row.cause) for row in field.rows(ProblemRow)] == [
        ("SM01 on 2024-05-01", "its microphone is silent")
    ]


def test_a_read_that_only_looked_like_damage_is_not_reported(field, monkeypatch):
    path = write_audio(field.card / "20240501_060000.flac", beeps(20, at=[1.1, 15.1]))
    shorter = field.data / "shorter.flac"
    shorter.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    reads = iter([shorter])
    monkeypatch.setattr(folder, "open_audio", lambda path, real=folder.open_audio: real(next(reads, path)))
    field.run(20)
    assert found(field) == [(0.5, 2), (14.5, 16)]
    assert len(field.rows(RecordingRow)) == 1


def test_recordings_wait_while_reports_alone_fill_the_outbox(field):
    field.release(outbox_mb=1)
    for number in range(600):
        field.parts.outbox.add(Problem(name=str(number % 2), cause="x" * 2000))
    field.run(61)
    put(field, beeps(5, at=[1.1]), 0, 5)
    assert (field.health().backlog_recordings, found(field)) == (1, [])
    assert "Reports alone fill the outbox" in field.health().fault
    field.run(10)
    assert found(field) == [(0.5, 2)]
