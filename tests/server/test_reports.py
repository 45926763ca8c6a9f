import io

import pytest
import soundfile

from listenpost_proto.base import derive_id
from listenpost_proto.errors import ListenpostError
from listenpost_server.agreement.exclusions import exclude
from listenpost_server.archives.adding import Choices, save_archive
from listenpost_server.people.tables import Person
from listenpost_server.reports.tables import Document
from listenpost_server.results.recordings import store_recording
from listenpost_server.results.tables import ClipRow
from listenpost_server.training.detectors import add_detector
from tests.server.campaigning import post, sqlite_only
from tests.server.messages import clip, recording, report, rows, run_next_job, send, upload
from tests.server.panels import Panel, box
from tests.server.reporting import assert_report_is_made
from tests.server.test_exchange import run_jobs
from tests.support import beeps, tone_detector, write_audio


def on_side(study, side, *recordings):
    with study.write() as session:
        for one in recordings:
            store_recording(session, one, side)


def run_study(study, lead, **form):
    post(lead, "/studies", **{"target": "beep", "steps": 10, "panels": 2, **form})
    run_next_job(study)
    address = f"/studies/{rows(study, Document)[-1].id}"
    assert "data:image/svg+xml" in lead.get(f"{address}.html").text
    return lead.get(f"{address}.json").json()


def test_a_report_weighs_the_audit_clips_and_sets_the_detector_among_its_annotators(study, client_of):
    lead, viewer = client_of("lead"), client_of("viewer")
    taught = recording("taught.wav", 9)
    add_detector(study, tone_detector({"beep": 3300}), "The first")
    detector = add_detector(study, tone_detector(recordings=[taught.id]), "The second")
    post(lead, "/reports", detector=detector.id)
    with pytest.raises(ListenpostError, match="no audio to test detector 2 on"):
        run_next_job(study)

    days = [recording(f"secret-{day}.wav", day, site=f"Secret Marsh {day}") for day in (1, 2)]
    on_side(study, "test", *days)
    for day in days:
        drawn = {"reason": "audit", "audit_pool": derive_id(day.name)}
        clips = [
            clip(day, 30.0 * at + 5, call=at < 16, score=0.9 if at < 16 else 0.01, **drawn)
            for at in range(20)
        ]
        send(study, report(day, bins={0: 400, 95: 32}, audit_pool=drawn["audit_pool"]), *clips)
    send(study, clip(taught))
    panel = Panel(study, panel_size=3)
    stored = sorted(rows(study, ClipRow), key=lambda row: (row.recording_id, row.start))
    letters = "".join("y" if row.score > 0.4 else "n" for row in stored)
    unseen = "".join(x if row.reason == "audit" else "." for x, row in zip(letters, stored, strict=True))
    panel.say({"Hidden 1": letters, "Hidden 2": unseen, "Hidden 3": unseen.replace("y", "n")})
    with study.write() as session:
        exclude(session, panel.id, panel.people["Hidden 3"].id, lead.person)

    figures = assert_report_is_made(study, lead, detector.id)
    assert figures["accuracy"]["confusion"] == [[800, 0, 0], [0, 0, 0], [0, 0, 64]]
    assert [(x["name"], x["mmae"]["value"]) for x in figures["rounds"]] == [
        ("Detector 1", 1),
        ("Detector 2", 0),
    ]
    assert [x["of"] for x in figures["agreement"] if x["kind"] == "people"] == [
        "Annotator 1 (trainer) with Annotator 2"
    ]
    assert [(x["name"], x["calls"]) for x in figures["subgroups"]] == [("Site 1", 16), ("Site 2", 16)]
    assert figures["answer"]["verdict"] == "yes"
    assert "Site 1 is Secret Marsh 1" in lead.get("/reports").text

    saved = viewer.get("/reports/1.html?save=true")
    assert saved.headers["content-disposition"] == 'attachment; filename="report-1.html"'
    assert "default-src 'none'; img-src data:" in saved.headers["content-security-policy"]
    assert "labels are simulated" in saved.text
    assert "cannot bound recall" in saved.text
    seen = (saved.text + viewer.get("/reports").text + viewer.get("/reports/1.json").text).lower()
    assert ("secret" in seen, "hidden 1" in seen) == (False, False)

    if study.engine.name == "sqlite":
        figures = assert_report_is_made(study, lead, detector.id, trainers=[panel.people["Hidden 2"].id])
        assert "also labelled its training audio" in figures["answer"]["why"]


@sqlite_only
def test_uploaded_audio_gives_a_report_but_no_people_to_compare_with(study, client_of):
    lead, wav, starts = client_of("lead"), io.BytesIO(), [2.1 + 4 * at for at in range(12)]
    soundfile.write(wav, beeps(50, starts), 16000, format="WAV")
    labels = "\n".join(["file,start,end,label", *(f"a.wav,{x},{x + 0.3},beep" for x in starts[1:])])
    detector = add_detector(study, tone_detector(), "It")
    upload(study, lead, {"audio/a.wav": wav.getvalue(), "labels/calls.csv": labels}, side="test")
    figures = assert_report_is_made(study, lead, detector.id)
    assert figures["accuracy"]["false_alarms_per_hour"]["value"] == pytest.approx(3600 / 50)
    assert "No frame was judged by two people" in figures["answer"]["why"]


def test_studies_of_a_campaign_train_on_no_test_audio(study, client_of):
    lead, days = client_of("lead"), [recording(f"{day}.wav", day) for day in (1, 2, 3, 4)]
    on_side(study, "train", *days[:3])
    on_side(study, "test", days[3])
    send(study, *[clip(day, 5.0 * at, call=at % 2 == 0) for day in days for at in range(1, 21)])
    panel = Panel(study, way="boxes", panel_size=2, expert="Expert")
    for name, every in {"Expert": 2, "Careful": 2, "Hasty": 4}.items():
        for place in range(80):
            panel.draw(name, place, *[box(0.8, 1.1)] * (place % every == 1))
    assert "Up to 9 models, about 30 s" in lead.get("/studies").text
    form = {"campaign": panel.id, "expert": panel.people["Expert"].id}

    figures = run_study(study, lead, kind="panel-labels", **form)
    # A panel of two says yes only where both did.
    assert [row["scores"]["F1"]["mean"]["value"] for row in figures["rows"]] == pytest.approx([6 / 7, 2 / 3])
    assert figures["is_simulated"]
    if study.engine.name == "sqlite":
        expert, careful, hasty = run_study(study, lead, kind="annotators", **form)["rows"]
        assert (careful["f1"], hasty["f1"], hasty["leaning"]) == (1, pytest.approx(2 / 3), "conservative")
        # Of the three days on the training side, one is held out as the test. A stretch holds two frames.
        assert expert["frames"] == 2 * 20 * 2
    assert "Expert" not in client_of("viewer").get("/studies").text


@sqlite_only
def test_imported_labels_can_be_studied(study, client_of, tmp_path, monkeypatch):
    monkeypatch.setattr("listenpost_server.archives.stretches.speech_filter_file", lambda session: None)
    lead, starts = client_of("admin"), [2.1 + 5 * at for at in range(24)]
    write_audio(tmp_path / "card" / "20240501_050000.wav", beeps(120, starts, 8000), 8000)
    save_archive(study, lead.person, Choices(str(tmp_path / "card"), timezone="UTC"))
    run_next_job(study)
    marked = {"Annotator 1": starts, "Annotator 2": starts, "Annotator 3": starts[::2]}
    lines = [f"20240501_050000.wav,{x},{x + 0.3},beep,{name}" for name in marked for x in marked[name]]
    lead.put(
        f"/api/uploads/{'0' * 32}/labels/all.csv",
        content="\n".join(["file,start,end,label,annotator", *lines]),
    )
    page = lead.post(f"/api/imports/{'0' * 32}").json()["page"]
    run_jobs(study)
    post(lead, page, take=[0], is_reviewed="on")
    run_jobs(study)
    assert "Imported labels: beep" in lead.get("/studies").text
    [expert] = rows(study, Person, Person.name == "Annotator 1")
    figures = run_study(study, lead, kind="panel-labels", expert=expert.id)
    assert figures["rows"][0]["scores"]["F1"]["mean"]["value"] == pytest.approx(6 / 7)
