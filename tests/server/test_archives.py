"""Archives through their pages and their job, on real files."""

import os
import shutil
from collections import Counter
from contextlib import suppress
from datetime import date

import numpy as np
import pytest
import soundfile

from listenpost_edge.pipeline.detector import Detector
from listenpost_edge.pipeline.scorer import score_blocks
from listenpost_edge.recorders.identify import identify
from listenpost_proto.errors import ListenpostError
from listenpost_server.archives import reading, storing
from listenpost_server.archives.stretches import Stretch, chosen_stretches, cut_stretches, random_stretches
from listenpost_server.archives.tables import Archive, ArchiveFile
from listenpost_server.jobs import queue
from listenpost_server.jobs.tables import Job
from listenpost_server.results.sites.tables import Site
from listenpost_server.results.tables import ClipRow, DetectionRow, Effort, RecordingRow, ReportRow, Run
from listenpost_server.review.tables import Task
from listenpost_server.training.detectors import add_detector
from tests.edge.test_speech import SENTENCES, speak
from tests.server.auditing import without_speech_filter
from tests.server.messages import report, rows, run_next_job, send
from tests.support import beeps, tone_detector, write_audio

FEW = {"uncertain_clips": 2, "best_clips": 2, "audit_clips": 1}
sqlite_only = pytest.mark.parametrize("study", ["sqlite"], indirect=True)


@pytest.fixture
def admin(client_of):
    return client_of("admin")


@pytest.fixture
def detector(study):
    return add_detector(study, tone_detector(), "tones").id


@pytest.fixture
def card(tmp_path):
    folder = tmp_path / "disk" / "cards" / "card"
    write_audio(folder / "MOTH_20240501_060000.wav", beeps(10, at=[2.1, 7.1], seed=1))
    write_audio(folder / "MOTH_20240501_180000.wav", beeps(10, at=[4.1], level=0.05, seed=2))
    return folder


def scan(study, client, folder, path="/archives", table=None, **fields):
    files = {"table": ("deployments.csv", table)} if table else None
    response = client.post(path, data={"folder": str(folder), **FEW, **fields}, files=files)
    assert response.status_code == 303, response.text
    return run_next_job(study)


def scan_again(study, client):
    assert client.post("/archives/1/scan").status_code == 303
    return run_next_job(study)


def state_of(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")
    }


def test_an_archive_gives_runs_detections_and_tasks_and_is_only_read(study, admin, detector, card):
    whole = (card / "MOTH_20240501_060000.wav").read_bytes()
    (card / "copy.wav").write_bytes(whole)
    (card / "cut & dried.wav").write_bytes(whole[:200_000])
    (card / "empty.wav").touch()
    (card / "noise.wav").write_bytes(b"not audio")
    before = state_of(card)
    assert scan(study, admin, card, detector=detector, timezone="UTC+10") == ""
    assert state_of(card) == before

    current = {run.id for run in rows(study, Run, Run.is_current)}
    assert sorted(one.start for one in rows(study, DetectionRow) if one.run_id in current) == [1.5, 3.5, 6.5]
    assert [(one.start, one.end) for one in rows(study, Effort) if one.run_id in current] == [(0, 10)] * 2
    assert {sum(one.histograms["beep"]) for one in rows(study, ReportRow) if one.run_id in current} == {19}
    clips = rows(study, ClipRow)
    assert Counter(clip.reason for clip in clips)["best"] == 2
    assert {clip.reason for clip in clips} == {"best", "uncertain", "audit"}
    assert len(rows(study, Task)) == len({(clip.recording_id, clip.frame_start) for clip in clips})
    page = admin.get("/archives/1").text
    assert all(text in page for text in ("it has no bytes", "noise.wav", "cut &amp; dried.wav", "recovered"))
    assert "listenpost_effort_seconds 20.0" in admin.get("/metrics").text

    scan_again(study, admin)
    assert [clip.id for clip in rows(study, ClipRow)] == [clip.id for clip in clips]


def test_gapless_files_give_what_one_long_recording_would(study, admin, detector, tmp_path):
    samples = beeps(30, at=[3.1, 9.85, 19.6, 20.2])
    for number in range(3):
        write_audio(tmp_path / "card" / f"20240501_0600{number}0.wav", samples[number * 160000 :][:160000])
    # The audit then takes every frame with a call.
    scan(study, admin, tmp_path / "card", detector=detector, timezone="UTC", audit_clips=12)
    with study.read() as session:
        found = session.query(DetectionRow).all()
        spans = sorted((one.run.recording.start.second + one.start, one.end - one.start) for one in found)
    scores, _ = score_blocks(Detector(tone_detector()), 16000, [samples])
    edges = np.flatnonzero(np.diff(scores[:, 0] >= 0.8, prepend=False, append=False)).reshape(-1, 2)
    assert spans == [(first / 2, (stop - first + 1) / 2) for first, stop in edges]
    assert sum(sum(one.histograms["beep"]) for one in rows(study, ReportRow)) == len(scores)
    across = rows(study, ClipRow, ClipRow.frame_start == 9.5)
    assert across
    assert all(soundfile.info(study.storage.path(clip.sha256)).duration == 2 for clip in across)


@sqlite_only
def test_a_recording_that_a_device_reported_counts_once(study, admin, detector, card):
    heard = identify(card / "MOTH_20240501_060000.wav")
    send(study, report(heard, starts=[1.5, 6.5], detector=detector, effort=[(0, 10)]))
    scan(study, admin, card, detector=detector)
    assert [len(rows(study, table)) for table in (RecordingRow, Run, Effort, DetectionRow)] == [2, 2, 2, 3]
    assert not rows(study, ClipRow, ClipRow.recording_id == heard.id)


@sqlite_only
def test_the_archives_detector_is_the_one_shown_and_any_file_name_will_do(study, admin, detector, card):
    other = add_detector(study, tone_detector(bias=-5), "bolder").id
    with suppress(OSError, UnicodeError):  # Not every system allows such a name.
        (card / "MOTH_20240501_180000.wav").rename(card / os.fsdecode(b"caf\xe9 100%.wav"))
    for number, chosen in enumerate((detector, other, detector)):
        scan(study, admin, card, "/archives/1" if number else "/archives", detector=chosen)
        assert [run.detector_id for run in rows(study, Run, Run.is_current)] == [chosen] * 2
    assert [one.status for one in rows(study, ArchiveFile)] == ["ok", "ok"]
    assert admin.get("/api/v1/exports/detections").text.count(detector) == 3


@sqlite_only
def test_a_scan_that_was_cut_short_resumes_to_the_same_end(study, admin, detector, card, monkeypatch):
    read, real = [], storing.Store.file

    def failing(self, session, task, outcome):
        read.append(task.path.name)
        if len(read) == 2:
            raise KeyboardInterrupt
        real(self, session, task, outcome)

    monkeypatch.setattr(storing.Store, "file", failing)
    monkeypatch.setattr(reading, "_TRANSACTION_S", 0)
    with pytest.raises(KeyboardInterrupt):
        scan(study, admin, card, detector=detector)
    scan_again(study, admin)
    assert read == ["MOTH_20240501_060000.wav", *["MOTH_20240501_180000.wav"] * 2]
    assert len(rows(study, DetectionRow)) == 3
    assert len({one.audit_pool for one in rows(study, ReportRow)}) == 1

    # A day whose audit sample is drawn does not take later recordings into it.
    write_audio(card / "MOTH_20240501_200000.wav", beeps(10, at=[4.1], seed=3))
    scan_again(study, admin)
    pools = {one.audit_pool for one in rows(study, ReportRow)}
    assert len(pools) == 2
    assert {clip.audit_pool for clip in rows(study, ClipRow, ClipRow.reason == "audit")} == pools
    assert len(rows(study, ClipRow, ClipRow.reason == "best")) == 2


@sqlite_only
def test_a_long_scan_lets_other_jobs_go_first_and_can_be_stopped(study, admin, card, monkeypatch):
    monkeypatch.setattr(queue, "TURN_S", -1)
    admin.post("/archives", data={"folder": str(card)})
    job = queue.claim(study)
    with study.write() as session:
        other = queue.enqueue(session, "train", admin.person)
    with pytest.raises(queue.GaveWay):
        reading.read_archive(queue.Work(study, job), 1)
    queue.requeue(study, job)
    assert queue.claim(study).id == other.id
    job = queue.claim(study)
    admin.post("/archives/1/stop")
    assert not queue.update_running(study, job, progress=0.5)
    assert "was stopped" in admin.get("/archives/1").text


def test_a_clip_is_cut_on_request_after_a_move_and_once_the_card_is_back(
    study, admin, detector, card, tmp_path
):
    scan(study, admin, card, detector=detector, **dict.fromkeys(FEW, 0))
    first, second, third = rows(study, DetectionRow)
    moved = shutil.move(card, card.parent.with_name("card of May"))
    assert admin.post(f"/api/detections/{first.id}/ask").json() == {"message": ""}
    (clip,) = rows(study, ClipRow)
    assert (clip.reason, clip.detection_id) == ("requested", first.id)
    assert clip.score == pytest.approx(first.score, abs=1e-4)
    assert rows(study, Archive)[0].folder == str(moved)

    far = shutil.move(moved, tmp_path / ".unplugged")
    assert "plugged in" in admin.post(f"/api/detections/{second.id}/ask").json()["message"]
    assert admin.get(f"/api/clips/{clip.id}/audio.wav").status_code == 200
    with pytest.raises(ListenpostError, match="is not there"):
        scan_again(study, admin)

    # Named as a new archive, and with a file renamed, it is known all the same.
    (far / "MOTH_20240501_180000.wav").rename(far / "evening.wav")
    scan(study, admin, far, detector=detector, **dict.fromkeys(FEW, 0))
    assert [one.folder for one in rows(study, Archive)] == [str(far)]
    assert [one.status for one in rows(study, ArchiveFile)] == ["ok", "ok"]
    assert {one.detection_id for one in rows(study, ClipRow)} == {first.id, second.id}
    assert [one.id for one in rows(study, DetectionRow)] == [first.id, second.id, third.id]


@sqlite_only
def test_a_corrected_table_corrects_times_and_sites(study, admin, card):
    scan(study, admin, card)
    assert "2 recording(s) have no known start" in admin.get("/archives/1").text
    for zone, site, hour in (("UTC+10", "Ridge", 20), ("-03:00", "Creek", 9)):
        table = f"Our survey\nRecorder;Site;Lat;Lon;Time zone\nMOTH;{site};-27,5;152,9;{zone}\n"
        scan(study, admin, card, "/archives/1", table)
        (morning,) = rows(study, RecordingRow, RecordingRow.name.contains("0600"))
        assert (morning.site, morning.start.hour, morning.time_at(0).hour) == (site, hour, 6)
    assert [(one.latitude, one.longitude) for one in rows(study, Site)] == [(-27.5, 152.9)] * 2
    for fields, files, cause in (
        ({"timezone": "EST"}, None, "is not a time zone"),
        ({"best_clips": -1}, None, "best_clips"),
        ({}, {"table": ("../field.csv", "recorder,from\nMOTH,01/02/2024\n")}, "field.csv, line 2"),
    ):
        response = admin.post("/archives/1", data={"folder": str(card), **fields}, files=files)
        assert (response.status_code, cause in response.text) == (400, True)
    assert [job.state for job in rows(study, Job)] == ["done"] * 3


@sqlite_only
def test_leads_name_only_allowed_folders(study, client_of, admin, card, tmp_path, monkeypatch):
    lead = client_of("lead")
    refusals = [lead.post("/archives", data={"folder": str(one)}) for one in (card, card / "no such")]
    assert [(one.status_code, "Archives must be in" in one.text) for one in refusals] == [(400, True)] * 2
    assert "own files" in admin.post("/archives", data={"folder": str(study.settings.data / "keys")}).text
    assert "cannot read" in admin.post("/archives", data={"folder": str(card / "no such")}).text

    study.settings = study.settings.model_copy(update={"archive_roots": str(card.parent)})
    private = write_audio(tmp_path / "private" / "secret.wav", beeps(2)).parent
    (card / "link").symlink_to(private, target_is_directory=True)
    for folder in (private, card / "link", card / ".." / ".." / ".." / "private", "../../private"):
        assert {one.post("/archives", data={"folder": str(folder)}).status_code for one in (lead, admin)} == {
            400
        }
    assert "Left out 1 file(s)" in scan(study, lead, "card")
    assert len(rows(study, RecordingRow)) == 2
    assert "secret" not in lead.get("/archives/1").text
    assert {client_of(role).get("/archives").status_code for role in ("viewer", "annotator")} == {403}

    assert lead.post("/archives/1/remove").status_code == 303
    assert (rows(study, Archive), len(rows(study, RecordingRow))) == ([], 2)


def test_a_detection_withheld_for_speech_is_cut_once_speech_is_let_through(
    study, admin, detector, tmp_path, monkeypatch
):
    samples, voice = beeps(5, at=[1.6], level=0.2) / 32768, speak(SENTENCES[0], "en-us", 16000)[:60_000]
    samples[8000:][: len(voice)] += voice * 0.05 / voice.std()
    write_audio(tmp_path / "card" / "MOTH_20240501_060000.flac", samples)
    scan(study, admin, tmp_path / "card", detector=detector, uncertain_clips=0, audit_clips=0)
    scan_again(study, admin)
    withheld = [one.id for one in rows(study, DetectionRow, DetectionRow.withheld)]
    assert withheld
    assert rows(study, ClipRow, ClipRow.detection_id.in_(withheld), ClipRow.sha256.is_not(None)) == []

    without_speech_filter(monkeypatch)
    scan_again(study, admin)
    assert rows(study, DetectionRow, DetectionRow.withheld | DetectionRow.clip_request.is_not(None)) == []
    clips = rows(study, ClipRow, ClipRow.detection_id.in_(withheld))
    assert [bool(one.sha256) for one in clips] == [True] * len(withheld)


def test_stretches_are_drawn_chosen_and_cut_without_a_detector(study, admin, card):
    samples = beeps(10, seed=5) / 32768
    voice = speak(SENTENCES[0], "en-us", 16000)
    samples[8000:][: len(voice)] += voice * 0.05 / voice.std()
    write_audio(card / "MOTH_20240502_060000.flac", samples)
    scan(study, admin, card, timezone="UTC+10")
    with study.read() as session:
        everything = chosen_stretches(session, 1, 4)
        drawn = [random_stretches(session, 1, 4, 4, seed) for seed in (0, 0, 1)]
        assert random_stretches(session, 1, 100, 4, 0) == everything
        assert chosen_stretches(session, 1, 4, hours=[18]) == everything[3:6]
        assert chosen_stretches(session, 1, 4, first_day=date(2024, 5, 2), limit=2) == everything[6:8]
        assert chosen_stretches(session, 1, 4, sites=["Nowhere"]) == []
    assert [(one.start, one.end) for one in everything] == [(0, 4), (4, 8), (8, 10)] * 3
    assert drawn[0] == drawn[1] != drawn[2]
    assert drawn[0] == [one for one in everything if one in drawn[0]]

    (card / "MOTH_20240501_180000.wav").write_bytes(b"overwritten")
    beyond = Stretch(everything[0].recording_id, 0, 11, 12)
    cuts = cut_stretches(study, [everything[1], everything[3], everything[6], beyond], "stretch", 1.0)
    assert {one: cause.split(";")[0] for one, cause in cuts.failed.items()} == {
        everything[3]: "its file has been moved or changed",
        everything[6]: "it holds human speech",
        beyond: "it does not lie within its recording",
    }
    (clip,) = rows(study, ClipRow, ClipRow.sha256.is_not(None))
    assert cuts.clips == {everything[1]: clip.id}
    assert (clip.start, clip.frame_start, clip.frame_end, clip.end) == (3, 4, 8, 9)
    stored = soundfile.read(study.storage.path(clip.sha256), dtype="int16")[0]
    assert np.array_equal(stored, beeps(10, at=[2.1, 7.1], seed=1)[3 * 16000 : 9 * 16000])
    shutil.rmtree(card)
    assert cut_stretches(study, [everything[1]], "stretch", 1.0).clips == cuts.clips
