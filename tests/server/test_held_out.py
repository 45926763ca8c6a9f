"""No recording on the test side reaches a batch, whichever way it was labelled."""

import io

import soundfile

from listenpost_proto.base import derive_id
from listenpost_server.results.tables import ClipRow, RecordingRow
from listenpost_server.review.answers import Answer
from listenpost_server.review.tables import Campaign, LabelRow, Task
from listenpost_server.rounds.tables import Round
from listenpost_server.training.batches import load_batch, prepare_batch
from listenpost_server.training.detectors import add_detector
from listenpost_server.training.gate import release_detector
from listenpost_server.training.outline import Wishes
from tests.server import test_exchange as exchange
from tests.server.auditing import answer_campaign, draw, scan_archive, without_speech_filter
from tests.server.campaigning import make_campaign, post, sqlite_only
from tests.server.messages import clip, recording, rows, send, upload
from tests.support import beeps, tone_detector, write_audio


def as_wav(samples):
    soundfile.write(wav := io.BytesIO(), samples, 8000, format="WAV")
    return wav.getvalue()


def say_yes_to_all(study):
    box = Answer(boxes=[{"target": "beep", "start": 2, "end": 2.5, "low_hz": 1900, "high_hz": 2100}])
    for campaign in rows(study, Campaign):
        said = box if campaign.way == "boxes" else "yes"
        answer_campaign(study, campaign.id, lambda task, name, said=said: task.is_open and said)


@sqlite_only
def test_no_test_recording_reaches_a_batch_by_any_route(study, client_of, tmp_path, monkeypatch):
    without_speech_filter(monkeypatch)
    admin, detector = client_of("admin"), add_detector(study, tone_detector(), "tones")
    release_detector(study, detector.id, admin.person)
    audio = {
        f"MOTH_2024060{day}_060000.wav": beeps(90, at=[2.1, 9.1, 20.1], rate=8000, seed=day)
        for day in range(1, 5)
    }
    for name, samples in audio.items():
        write_audio(tmp_path / "card" / name, samples, 8000)
    scan_archive(study, admin, tmp_path / "card", detector, uncertain_clips=2, best_clips=1, audit_clips=1)
    [held_out] = [one for one in rows(study, RecordingRow) if one.group.side == "test"]
    other = next(one for one in rows(study, RecordingRow) if one.group.side == "train")

    post(admin, "/rounds/start")
    exchange.run_jobs(study)
    make_campaign(study, admin, source="random", way="boxes", archive=1, seconds=30)
    draw(study, admin, archive=1, labels=50, seed=0)
    assert admin.post("/api/explore/stretch", json={"recording": held_out.id}).status_code == 400
    shown = admin.post("/api/explore/stretch", json={"recording": other.id}).json()["clip"]["id"]
    box = {"target": "beep", "start": 2.1, "end": 2.4, "low_hz": 1900, "high_hz": 2100}
    admin.post("/api/explore", json={"target": "beep", "archive": 1, "clip": shown, "box": box})
    exchange.run_jobs(study)
    tiles = admin.post("/api/explore/1/grid", json={"count": 12}).json()["tiles"]
    admin.post(
        "/api/explore/1/answers", json={one["id"]: {"verdict": "yes"} for one in tiles}
    ).raise_for_status()
    table = "\n".join(["file,start,end,label", *(f"{name},9.1,9.4,beep" for name in audio)])
    exchange.store(study, admin, exchange.send(admin, {"calls.csv": table}))
    # Sent for training: the held-out file under another name, its beginning, and more of its day.
    files = {
        "renamed.wav": audio[held_out.name],
        "cut off.wav": audio[held_out.name][: 80 * 8000],
        held_out.name.replace("060000", "180000"): beeps(5, at=[2.1], rate=8000, seed=8),
        "new.wav": beeps(5, at=[2.1], rate=8000, seed=9),
    }
    table = "\n".join(["file,start,end,label", *(f"{name},2.1,2.4,beep" for name in files)])
    upload(
        study,
        admin,
        {f"audio/{name}": as_wav(x) for name, x in files.items()} | {"labels/a.csv": table},
        side="train",
    )
    days = [recording(f"{day}.wav", day) for day in range(1, 6)]
    send(study, *[clip(one, one.day.day, reason="requested") for one in days])
    say_yes_to_all(study)
    post(admin, "/rounds/1/approve")
    # Nobody answers these, so they can only enter as unlabelled audio.
    send(study, *[clip(one, 50 + one.day.day, reason="best") for one in days])
    send(
        study,
        *[
            clip(one, 70 + one.day.day, reason="audit", score=0.01, audit_pool=derive_id(one.id))
            for one in days
        ],
    )

    batch = load_batch(study, prepare_batch(study, "best", Wishes(background_frames=60), lambda share: None))
    test_side = {one.id for one in rows(study, RecordingRow) if one.group.side == "test"}
    clips = {one.id: one for one in rows(study, ClipRow)}
    taken = [clips[one.clip] for one in (*batch.clips, *batch.unlabelled)]
    held_back = [one for one in clips.values() if one.recording_id in test_side]
    assert not {one.recording_id for one in taken} & test_side
    assert not set(batch.digests) & {one.sha256 for one in held_back}
    assert not {one.group for one in (*batch.clips, *batch.unlabelled)} & set(batch.test_groups)

    # The routes were really taken: each brought the batch something, and had test audio to offer.
    routes = {"upload", "import", "stretch", "sample", "audit", "best", "uncertain", "requested"}
    assert {one.reason for one in taken} >= routes | {"explore", "background"}
    assert {one.reason for one in held_back} >= routes
    assert sum(one.reason == "upload" for one in held_back) == 3
    assert {one.origin for one in rows(study, LabelRow, LabelRow.recording_id.in_(test_side))} >= {
        "upload",
        "import",
        "simulated",
    }
    of_round = {
        task.clip_id for task in rows(study, Task, Task.campaign_id == rows(study, Round)[0].campaign_id)
    }
    assert of_round & {one.id for one in taken}
    assert not of_round & {one.id for one in held_back}, "the test side is never queried"
    assert "explore" not in {one.reason for one in held_back}
