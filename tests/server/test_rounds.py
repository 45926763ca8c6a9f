"""The loop through its page, on real files. Only one test trains; the others use detectors of set weights."""

import html
import re
import shutil
import zipfile

import onnx
import pytest
from sqlalchemy import update
from typer.testing import CliRunner

from listenpost import cli
from listenpost_edge.pipeline.detector import Detector
from listenpost_models import training
from listenpost_models.learning.batch import unpack
from listenpost_proto.card import CARD_KEY
from listenpost_proto.errors import ListenpostError
from listenpost_server.archives import stretches
from listenpost_server.archives.stretches import Stretch, cut_stretches
from listenpost_server.archives.tables import Archive
from listenpost_server.fleet.tables import Release
from listenpost_server.jobs.tables import Job
from listenpost_server.results.tables import ClipRow, Group, RecordingRow
from listenpost_server.review.campaigns import create_campaign
from listenpost_server.review.tables import Task
from listenpost_server.review.tasks import add_tasks
from listenpost_server.rounds.advancing import advance_rounds
from listenpost_server.rounds.tables import Pick, Round
from listenpost_server.training.batches import freeze_batch, load_batch
from listenpost_server.training.detectors import add_detector
from listenpost_server.training.tables import BatchRow, DetectorRow
from tests.server.messages import clip, recording, rows, run_next_job, send, upload
from tests.server.test_archives import sqlite_only
from tests.server.test_training import labelled
from tests.support import FRONT_END, beeps, tone_detector, write_audio

CALLS = (2.35, 8.35, 14.35, 20.35)


@pytest.fixture
def lead(client_of, monkeypatch):
    # The speech filter has its own tests, and would take most of the time of these.
    monkeypatch.setattr(stretches, "speech_filter_file", lambda session: None)
    return client_of("admin")


@pytest.fixture
def set_weights(monkeypatch):
    """Training gives a detector of set weights, with the card that it would have had. Lists the recipes."""
    asked = []

    def train(material, targets, front_end, *, recipe, batch, **options):
        asked.append(recipe)
        model = onnx.load_from_string(tone_detector(front_end=front_end))
        card = Detector(model.SerializeToString()).card
        trained = card.training.model_copy(update={"batch": batch, "recipe": recipe})
        onnx.helper.set_model_props(
            model, {CARD_KEY: card.model_copy(update={"training": trained}).model_dump_json()}
        )
        return training.Outcome(model.SerializeToString(), None, card, None)

    monkeypatch.setattr(training, "train_detector", train)
    return asked


def add_archive(study, lead, folder):
    """Five recorder-days, of which one is held out."""
    for day in range(1, 6):
        write_audio(folder / f"MOTH_2024050{day}_060000.wav", beeps(30, at=CALLS, seed=day))
    lead.post("/archives", data={"folder": str(folder)})
    run_next_job(study)


def find_calls(study, lead):
    """As a search would leave them: the first two calls of each recording, and a frame without."""
    frames = [Stretch(one.id, 0, x, x + 1) for one in rows(study, RecordingRow) for x in (2, 5, 8)]
    clips = cut_stretches(study, frames, "explore", 0.5, front_end=FRONT_END).clips.values()
    with study.write() as session:
        campaign = create_campaign(session, "Search", ["beep"])
        add_tasks(session, campaign.id, [session.get(ClipRow, one) for one in clips])
    answer(study, lead, campaign.id)


def holds_call(task):
    return any(task.start <= start + 0.15 <= task.end for start in CALLS)


def answer(study, client, campaign):
    while tasks := client.post("/api/tasks/next", json={"campaign": campaign, "count": 36}).json()["tasks"]:
        for task in rows(study, Task, Task.id.in_([one["id"] for one in tasks])):
            client.post(f"/api/tasks/{task.id}/answer", json={"verdict": "yes" if holds_call(task) else "no"})


def page(lead):
    return " ".join(html.unescape(lead.get("/rounds").text).split())


def step(lead):
    return re.search(r'data-step="(\w+)"', page(lead))[1]


def do(study, lead, action):
    response = lead.post(f"/rounds/{action}")
    assert response.status_code == 303, response.text
    assert step(lead) == "wait"
    return run_next_job(study)


def play_round(study, lead):
    do(study, lead, "start")
    answer(study, lead, rows(study, Round)[-1].campaign_id)


def test_the_page_leads_from_an_empty_study_to_a_release_and_says_why_to_stop(
    study, lead, client_of, set_weights, tmp_path
):
    assert step(lead) == "source"
    assert "No label says yes to anything" in lead.post("/rounds/train").text
    assert "needs a detector" in lead.post("/rounds/start").text
    add_archive(study, lead, tmp_path / "card")
    assert step(lead) == "find"
    find_calls(study, lead)
    assert step(lead) == "first"
    lead.post("/rounds/settings", data={"round_size": 10, "background_frames": 40, "steps": ""})
    assert do(study, lead, "train") == "Trained detector 1 on 12 labelled clips."
    batch = load_batch(study, rows(study, BatchRow)[0].id)
    assert (batch.targets, batch.front_end.frame_s, batch.front_end.high_hz) == (("beep",), 1, 3500)
    assert batch.unlabelled
    assert not {one.group for one in batch.clips + batch.unlabelled} & set(batch.test_groups)
    assert "The test audio has 0 call(s), and 10 are needed" in page(lead)

    assert (step(lead), do(study, lead, "start")) == ("round", "Picked 10 frame(s) for round 1.")
    campaign = rows(study, Round)[0].campaign_id
    tasks = rows(study, Task, Task.campaign_id == campaign)
    # The eight calls that the search left on the training side, each once, and none that it had found.
    assert sorted(task.start for task in tasks if holds_call(task)) == [14] * 4 + [20] * 4
    assert "still has tasks" in lead.post("/rounds/start").text
    assert step(lead) == "label"
    answer(study, client_of("annotator", "Annotator 1"), campaign)
    assert step(lead) == "review"
    assert len(load_batch(study, freeze_batch(study)).clips) == 12
    assert lead.get("/rounds/1/review").text.count("Annotator 1") == 10
    doubted = next(task for task in tasks if holds_call(task))
    lead.post(f"/api/tasks/{doubted.id}/settle", json={"target": "beep", "verdict": "uncertain"})
    assert "Settled as uncertain" in lead.get("/rounds/1/review").text
    lead.post("/rounds/1/approve")
    assert (step(lead), do(study, lead, "train")) == ("retrain", "Trained detector 2 on 22 labelled clips.")

    upload(study, lead, labelled("test.wav", 12), side="test")
    assert "Measure on the new test labels" in page(lead)
    do(study, lead, "measure")
    assert "there are 2 so far" in page(lead)
    play_round(study, lead)
    do(study, lead, "train")
    assert "by +0.000 and +0.000: under 0.005 twice running" in page(lead)
    assert "which has 12 calls" in page(lead)
    held_out = {one.id for one in rows(study, RecordingRow) if one.group.side == "test"}
    assert not held_out & {one.recording_id for one in rows(study, ClipRow, ClipRow.reason == "round")}

    newest = {"detector": rows(study, DetectorRow)[-1].id}
    for name in ("release", "rescan"):
        assert step(lead) == name
        assert lead.post(f"/rounds/{name}", data=newest).status_code == 303
    assert (step(lead), rows(study, Archive)[0].detector_id) == ("done", newest["detector"])


@sqlite_only
def test_the_budget_the_gate_and_retraining_by_itself(study, lead, set_weights, tmp_path):
    add_archive(study, lead, tmp_path / "card")
    lead.post(f"/detectors/{add_detector(study, tone_detector(), 'd').id}/release")
    settings = {
        "round_size": 6,
        "total_budget": 8,
        "retrain_after": 8,
        "recipe": "best",
        "background_frames": 0,
    }
    lead.post("/rounds/settings", data=settings)
    for jobs in (0, 1):
        play_round(study, lead)
        advance_rounds(study)
        assert len(rows(study, Job, Job.kind == "learn")) == jobs
    assert len(rows(study, Pick)) == 8
    lead.post(f"/jobs/{rows(study, Job)[-1].id}/cancel")
    advance_rounds(study)
    assert (step(lead), len(rows(study, Job, Job.kind == "learn"))) == ("retrain", 1)
    assert "cannot tell" in do(study, lead, "train")
    assert set_weights == ["best"]
    assert "budget of labels is spent" in lead.post("/rounds/start").text

    newest = {"detector": rows(study, DetectorRow)[-1].id}
    assert [lead.post(f"/rounds/{x}", data=newest).status_code for x in ("release", "rescan")] == [400, 400]
    lead.post("/rounds/release", data=newest | {"overrule": "on", "reason": "It sounds right."})
    assert len(rows(study, Release)) == 2
    assert "released against the gate" in lead.get("/detectors").text


@sqlite_only
def test_rounds_move_on_through_the_archive_and_outlast_lost_files(study, lead, tmp_path):
    # Deep enough that the search for a moved folder finds no other test's.
    card = tmp_path / "disk" / "card"
    add_archive(study, lead, card)
    add_detector(study, tone_detector(), "d")
    lead.post("/rounds/settings", data={"rule": "van-osta", "hours": 0.01})
    play_round(study, lead)
    play_round(study, lead)
    heard = [
        {x.recording_id for x in rows(study, Task, Task.campaign_id == one.campaign_id)}
        for one in rows(study, Round)
    ]
    assert [len(heard[0]), len(heard[1]), len(heard[0] | heard[1]), len(rows(study, Task))] == [2, 2, 4, 16]

    lead.post("/rounds/settings", data={"rule": "van-osta"})
    name = rows(study, RecordingRow, RecordingRow.id.in_(heard[0]))[0].name
    (card / name).unlink()
    assert "no unlabelled frame above 0.5 to ask about. 1 left out (its file" in do(study, lead, "start")
    assert "found no frame left" in page(lead)
    shutil.rmtree(card)
    with pytest.raises(ListenpostError, match=r"No audio could be scored.*plugged in"):
        do(study, lead, "start")
    assert "Start round 3" in page(lead)


def test_a_round_takes_devices_clips_but_no_audit_or_held_out_ones(study, lead):
    lead.post(f"/detectors/{add_detector(study, tone_detector(), 'd').id}/release")
    send(study, clip(start=50.0, reason="audit", audit_pool="0" * 24))
    assert step(lead) == "clips"
    send(study, *[clip(recording(f"{day}.wav", day), call=day < 3) for day in (1, 2, 3, 4)])
    do(study, lead, "start")
    assert sorted(round(one.score) for one in rows(study, Pick)) == [0, 1, 1]
    assert [task.start for task in rows(study, Task, Task.campaign_id == "devices")] == [50]
    lead.post("/rounds/1/end")
    assert (
        lead.post("/api/tasks/next", json={"campaign": rows(study, Round)[0].campaign_id}).json()["tasks"]
        == []
    )


@sqlite_only
@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ({"round_size": "0"}, "round_size"),
        ({"low_hz": "900"}, "both edges"),
        ({"recipe": "dubus"}, "quick, best"),
    ],
)
def test_bad_settings_name_their_cause(lead, form, cause):
    response = lead.post("/rounds/settings", data=form)
    assert (response.status_code, cause in response.text) == (400, True)


@sqlite_only
def test_a_first_detector_takes_frame_and_band_from_boxes(study, lead):
    boxes = (
        "file,start,end,low_hz,high_hz,label\na.wav,2.1,2.4,1800,2200,beep\na.wav,10.1,10.4,1800,2200,beep"
    )
    upload(study, lead, labelled("a.wav", 2) | {"labels/calls.csv": boxes})
    front_end = load_batch(study, freeze_batch(study)).front_end
    assert (front_end.frame_s, front_end.low_hz, front_end.high_hz) == (0.6, 1700, 2300)


@sqlite_only
def test_a_batch_is_downloaded_trained_elsewhere_and_known_again(study, lead, tmp_path):
    add_archive(study, lead, tmp_path / "card")
    with study.write() as session:
        session.execute(update(Group).values(side="train"))
    find_calls(study, lead)
    lead.post("/batches")
    assert "is ready to download" in run_next_job(study)
    batch, path = rows(study, BatchRow)[0].id, tmp_path / "batch.zip"
    path.write_bytes(lead.get(f"/batches/{batch}.zip").content)
    assert b"MOTH" not in path.read_bytes()

    model = tmp_path / "out" / "d.onnx"
    command = ["train", "--batch", str(path), "-o", str(model), "--steps", "4"]
    assert CliRunner().invoke(cli.app, [*command, "--frame", "2"]).exit_code == 2
    assert CliRunner().invoke(cli.app, command, catch_exceptions=False).exit_code == 0
    target = Detector.load(model).card.targets[0]
    assert (target.calls, target.validation.average_precision) == (10, None)
    message = upload(study, lead, {"detector/d.onnx": model.read_bytes()})
    assert f"trained on batch {batch[:8]}" in message
    assert "Labels since: 0" in page(lead)

    zipfile.ZipFile(path).extractall(tmp_path / "unzipped" / "batch")
    damaged = min((tmp_path / "unzipped" / "batch" / "audio").iterdir())
    damaged.write_bytes(b"changed")
    again = unpack(tmp_path / "unzipped", tmp_path / "out")
    assert (again.id, again.damaged) == (batch, [damaged.name])
    path.write_bytes(path.read_bytes()[:100_000])
    (tmp_path / "unzipped" / "batch" / "batch.json").write_text('{"version": 2}')
    for wrong, cause in (
        (path, "not a whole ZIP file"),
        (tmp_path / "card", "is not a batch"),
        (tmp_path / "unzipped", "newer Listenpost"),
    ):
        with pytest.raises(ListenpostError, match=cause):
            unpack(wrong, tmp_path / "out")
