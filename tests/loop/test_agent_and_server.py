import shutil
from collections import Counter

import numpy as np
import pytest
import soundfile

import listenpost
from listenpost_edge.pipeline.detector import Detector
from listenpost_edge.pipeline.scorer import score_blocks
from listenpost_server.fleet.tables import ProblemRow
from listenpost_server.results.tables import ClipRow, DetectionRow, Effort, RecordingRow, ReportRow, Run
from listenpost_server.review.tables import Task
from tests.stack import read_metrics
from tests.support import FRONT_END, beeps, tone_detector, wait_until, write_audio


def soundscape(seed=0):
    """Three clear calls and two faint ones."""
    faint = beeps(60, at=[20.1, 50.1], level=0.007, seed=seed + 1000)
    return beeps(60, at=[5.1, 30.1, 41.1], seed=seed) + faint


def test_a_recording_becomes_effort_detections_and_tasks(each_server, tmp_path):
    server, model = each_server, tone_detector()
    server.release(model, uncertain_clips=4, best_clips=1, audit_clips=1)
    agent = server.add_agent().start()
    samples = soundscape()
    path = write_audio(agent.watched / "20240501_060000.wav", samples)
    wait_until(
        lambda: server.count(ClipRow, ClipRow.reason == "audit") and agent.metric("outbox_messages") == 0
    )

    assert [(effort.start, effort.end) for effort in server.rows(Effort)] == [(0, 60)]
    detections = sorted(server.rows(DetectionRow), key=lambda found: found.start)
    assert [(found.start, found.end) for found in detections] == [(4.5, 6), (29.5, 31), (40.5, 42)]
    assert sum(server.rows(ReportRow)[0].histograms["beep"]) == 119

    (tmp_path / "detector.onnx").write_bytes(model)
    scanned = listenpost.scan(path, tmp_path / "detector.onnx").detections
    np.testing.assert_allclose(
        [found.score for found in detections], [one.score for one in scanned], atol=1e-4
    )

    clips = server.rows(ClipRow)
    assert Counter(clip.reason for clip in clips if clip.reason != "audit") == {"uncertain": 4, "best": 1}
    doubtful = [clip for clip in clips if clip.reason == "uncertain" and clip.score >= 0.2]
    assert sorted(round(clip.frame_start, -1) for clip in doubtful) == [20, 50]
    assert server.count(Task) == len({clip.frame_start for clip in clips})

    # Each score is that of scanning the whole, and the clip alone gives it again.
    expected, _ = score_blocks(Detector(model), 16000, [samples])
    for clip in clips:
        assert clip.score == pytest.approx(expected[round(clip.frame_start * 2), 0], abs=1e-4)
        audio, rate = soundfile.read(server.study.storage.path(clip.sha256), dtype="float32")
        again, _ = score_blocks(Detector(model), rate, [audio])
        assert again[round((clip.frame_start - clip.start) * 2), 0] == pytest.approx(clip.score, abs=0.02)

    assert agent.metric("effort_seconds_total") == 60
    served = read_metrics(f"{server.url}/metrics")
    assert (served["listenpost_effort_seconds"], served["listenpost_detections"]) == (60, 3)

    unsent = next(found for found in detections if found.id not in {clip.detection_id for clip in clips})
    server.admin.post(f"/api/detections/{unsent.id}/ask").raise_for_status()
    wait_until(lambda: server.count(ClipRow, ClipRow.detection_id == unsent.id))


def test_bad_recordings_are_named_and_the_rest_go_on(server):
    server.release(tone_detector())
    agent = server.add_agent()
    (agent.watched / "a-broken.wav").write_bytes(b"not audio at all" * 100)
    write_audio(agent.watched / "b-slow.wav", beeps(5, at=[1], rate=4000, hz=800), 4000)
    write_audio(agent.watched / "c-good.wav", beeps(5, at=[1]))
    agent.start()
    wait_until(lambda: server.count(ProblemRow) == 2 and server.count(DetectionRow))
    assert "sample rate of 4000 Hz" in server.admin.get("/devices").text
    assert "Skipped a-broken.wav" in agent.log

    # The slow recording was not given up on: a detector for a lower band takes it.
    server.release(
        tone_detector({"hoot": 800}, FRONT_END.model_copy(update={"low_hz": 300, "high_hz": 1500}))
    )
    wait_until(lambda: server.count(DetectionRow, DetectionRow.target == "hoot"))
    assert server.count(ProblemRow) == 2


def test_the_same_audio_counts_once_by_any_route(server):
    server.release(tone_detector())
    first, second = server.add_agent("first").start(), server.add_agent("second").start()
    samples = soundscape()
    write_audio(first.watched / "cut.wav", samples[: 35 * 16000])
    wait_until(lambda: server.count(DetectionRow) == 2)
    whole = write_audio(first.watched / "whole.wav", samples)
    shutil.copy(whole, first.watched / "zz-copy.wav")
    write_audio(second.watched / "converted.flac", samples)
    wait_until(lambda: "heard before" in first.log and second.metric("effort_seconds_total"))
    wait_until(lambda: first.metric("outbox_messages") == second.metric("outbox_messages") == 0)

    assert server.count(RecordingRow) == 2
    assert server.count(Run, Run.is_current) == 1
    served = read_metrics(f"{server.url}/metrics")
    assert (served["listenpost_effort_seconds"], served["listenpost_detections"]) == (60, 3)


def test_a_release_swaps_in_without_a_restart_or_a_lost_frame(server):
    first = server.release(tone_detector())
    agent = server.add_agent().start()
    pid, written = agent.process.pid, 0

    def drop_another():
        nonlocal written
        write_audio(agent.watched / f"{written}.wav", beeps(10, at=[3.1], seed=written))
        written += 1
        return wait_until(lambda: server.count(Run) >= written - 3 and server.count(Run) + 1)

    wait_until(lambda: drop_another() > 2)
    second = server.release(tone_detector(bias=-6.5))
    wait_until(lambda: drop_another() and server.count(Run, Run.detector_id == second.detector_id))
    wait_until(lambda: server.count(Run) == written)

    assert {run.detector_id for run in server.rows(Run)} == {first.detector_id, second.detector_id}
    assert [sum(report.histograms["beep"]) for report in server.rows(ReportRow)] == [19] * written
    assert server.count(DetectionRow) == written
    assert (agent.process.pid, agent.process.poll()) == (pid, None)
