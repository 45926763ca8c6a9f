import csv
import io
import secrets
import zipfile

import pytest
from sqlalchemy import func, select

from listenpost_models.folders import label_recordings
from listenpost_models.panel.files import consensus
from listenpost_proto.label_files import FORMATS
from listenpost_server.archives.adding import Choices, save_archive
from listenpost_server.exchange.material import imported_clips
from listenpost_server.exchange.tables import Import
from listenpost_server.jobs.queue import Work, claim, update_running
from listenpost_server.jobs.worker import function_of
from listenpost_server.people.tables import Person
from listenpost_server.results.tables import ClipRow
from listenpost_server.review import tasks
from listenpost_server.review.tables import Campaign, LabelRow, ReviewedSpanRow, Task
from tests.support import beeps, write_audio

DAWN, DUSK = "20240501_050000.wav", "20240501_190000.wav"
RAVEN = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\tSpecies\tNotes\n"
)
TABLE = "20240501_050000.Table.1.selections.txt"
CALLS = f"{RAVEN}1\tSpectrogram 1\t1\t1\t2\t300\t900\twren\t=1+1\n"
CALLS += "2\tSpectrogram 1\t1\t59.75\t61\t300\t900\twren\n"
BIRDNET = "Start (s),End (s),Scientific name,Common name,Confidence,File\n" + "".join(
    f"{start},{start + 3},T t,{name},{score},D:\\card\\{DAWN}\n"
    for start, name, score in [(0, "Wren", 0.9137), (0, "Robin", 0.5), (3, "Wren", 0.7), (6, "Wren", 0.2)]
)
only_sqlite = pytest.mark.parametrize("study", ["sqlite"], indirect=True)


def run_jobs(study):
    while job := claim(study):
        update_running(study, job, state="done", message=function_of(job)(Work(study, job), **job.arguments))


@pytest.fixture
def lead(study, client_of, tmp_path, monkeypatch):
    # The speech model has its own tests, and would take most of the time here.
    monkeypatch.setattr("listenpost_server.archives.stretches.speech_filter_file", lambda session: None)
    write_audio(tmp_path / "card" / DAWN, beeps(100, rate=4000, hz=600), 4000)
    write_audio(tmp_path / "card" / DUSK, beeps(10, rate=4000, hz=600, seed=1), 4000)
    client = client_of("admin", "Lead 1")
    save_archive(study, client.person, Choices(str(tmp_path / "card"), timezone="UTC+2"))
    run_jobs(study)
    return client


def send(client, files):
    key = secrets.token_hex(16)
    for name, content in files.items():
        client.put(f"/api/uploads/{key}/labels/{name}", content=content).raise_for_status()
    return client.post(f"/api/imports/{key}").json()["page"]


def store(study, client, page, **form):
    assert client.post(page, data={"take": [0], "is_reviewed": "on"} | form).status_code == 303
    run_jobs(study)
    with study.read() as session:
        return session.get_one(Import, page.split("/")[-1]).outcome


def counts(study):
    with study.read() as session:
        tables = LabelRow, ReviewedSpanRow, ClipRow, Task, Person, Campaign
        return [session.scalar(select(func.count()).select_from(table)) for table in tables]


def exported(client, **query):
    return list(csv.DictReader(io.StringIO(client.get("/labels/export", params=query).text)))


def test_an_import_shows_what_it_understood_stores_it_once_and_can_be_trained_on(study, lead):
    before = counts(study)
    other = "file,start,end,label\nlost.wav,1,2,<b>owl</b>\nlost.wav,x,2,wren\n"
    page = send(lead, {TABLE: CALLS, "other.csv": other})
    shown = lead.get(page).text
    for words in [
        "Raven selection table; labels from “Species”",
        DAWN,
        "No such recording",
        "other.csv, line 3",
    ]:
        assert words in shown
    assert counts(study) == before

    assert store(study, lead, page, annotator="=Annotator 1").startswith(
        "Stored 2 new label(s) on 1 recording"
    )
    with study.read() as session:
        first, second = sorted(imported_clips(session, "train"), key=lambda clip: -clip.reviewed[0].end)
        assert not imported_clips(session, "test")
    assert [(x.start, x.end, x.verdict) for x in first.labels] == [(1, 2, "yes"), (59.75, 60, "uncertain")]
    assert [(x.start, x.end, x.verdict) for x in second.labels] == [(0, 1, "yes")]
    assert [(x.target, x.start, x.end) for x in first.reviewed + second.reviewed] == [
        ("wren", 0, 60),
        ("wren", 0, 40),
    ]
    assert study.storage.path(first.sha256).exists()

    label, _, span = exported(lead)
    assert (label["file"], label["annotator"], label["note"]) == (DAWN, "'=Annotator 1", "'=1+1")
    assert (label["origin"], label["source"]) == ("import", f"{TABLE} and 1 more (raven)")
    assert label["start_time"] == "2024-05-01T03:00:01.000+00:00"
    assert (span["row_kind"], span["end"]) == ("reviewed", "100")

    stored = counts(study)
    for annotator in ["=annotator 1", ""]:
        assert "2 were here already" in store(study, lead, send(lead, {TABLE: CALLS}), annotator=annotator)
    assert counts(study) == stored


@only_sqlite
def test_every_export_can_be_imported_again_and_adds_nothing(study, lead):
    store(study, lead, send(lead, {TABLE: CALLS}), annotator="Annotator 1")
    stored = counts(study)
    for name in FORMATS.keys() - {"birdnet"}:
        download = lead.get("/labels/export", params={"format": name})
        page = send(lead, {download.headers["content-disposition"].split('"')[1]: download.content})
        assert store(study, lead, page).startswith("Stored 0 new label(s) on 1 recording(s). 2 were here"), (
            name
        )
        assert counts(study) == stored, name


def test_detections_become_blind_tasks_and_their_answers_can_be_exported(study, lead, client_of, tmp_path):
    form = {"take": [0, 1], "name": ["wren", ""], "least_score": 0.3}
    assert "Made 3 new task(s)" in store(study, lead, send(lead, {f"{DAWN}.csv": BIRDNET}), **form)
    stored = counts(study)
    assert stored[:2] == [0, 0]
    assert "3 had a task already" in store(study, lead, send(lead, {"again.csv": BIRDNET}), **form)
    assert counts(study) == stored

    people = [client_of("annotator", f"Annotator {number}").person for number in range(3)]
    with study.write() as session:
        task = session.scalars(select(Task).filter_by(target="wren", start=0)).one()
        assert (task.clip.score, task.campaign.targets) == (None, ["Robin", "wren"])
        assert "2024" not in task.campaign.name
        task.campaign.panel_size, task.campaign.consensus_method = 3, "soft"
        for person, verdict in zip(people, ["yes", "no", "yes"], strict=True):
            tasks.answer(session, task, person, verdict)
    each = [x for x in exported(lead, campaign=task.campaign_id) if x["row_kind"] == "label"]
    assert [(x["annotator"][-1], x["verdict"]) for x in each] == [("0", "yes"), ("1", "no"), ("2", "yes")]
    (tmp_path / "export.csv").write_bytes(lead.get("/labels/export").content)
    assert consensus(tmp_path / "export.csv", method="soft").rows[0].share == 0.666667
    [audio] = label_recordings([tmp_path / "card"], [tmp_path / "export.csv"]).material
    assert [(x.start, x.end) for x in audio.labels + audio.reviewed] == [(0, 3), (0, 3)]
    agreed, span = exported(lead, campaign=task.campaign_id, labels="consensus")
    assert (agreed["verdict"], agreed["share"], agreed["score"]) == ("yes", "0.666667", "0.9137")
    assert (span["row_kind"], span["start"], span["end"]) == ("reviewed", "0", "3")
    tables = lead.get("/labels/export", params={"format": "raven", "labels": "consensus"}).content
    assert zipfile.ZipFile(io.BytesIO(tables)).namelist() == [TABLE]


@only_sqlite
def test_a_correction_withdraws_labels_only_when_asked_to(study, lead):
    store(study, lead, send(lead, {TABLE: CALLS}))
    fewer = {TABLE: CALLS[: CALLS.index("2\tSpec")]}
    assert "Withdrew" not in store(study, lead, send(lead, fewer))
    assert "Withdrew 1" in store(study, lead, send(lead, fewer), replace="on")
    assert [x["start"] for x in exported(lead) if x["row_kind"] == "label"] == ["1"]


@only_sqlite
def test_a_lead_can_say_how_to_read_a_file_and_large_ones_are_read_by_a_job(study, lead, monkeypatch):
    monkeypatch.setattr("listenpost_server.exchange.pages._AT_ONCE_BYTES", 0)
    page = send(lead, {"Labels 1.txt": "1\t2\t\n50\t51\t\n"})
    assert "Reading the files" in lead.get(page).text
    run_jobs(study)
    assert "nothing to import" in lead.get(page).text
    lead.post(f"{page}/read", data={"label": "<i>wren", "recording": DUSK})
    run_jobs(study)
    shown = lead.get(page).text
    assert ("&lt;i&gt;wren" in shown, "<i>" in shown, "1 row(s) lie past the end" in shown) == (
        True,
        False,
        True,
    )
    assert lead.post(f"{page}/discard").status_code == 303
    assert (lead.get(page).status_code, list((study.settings.data / "uploads").iterdir())) == (404, [])


@only_sqlite
def test_a_file_with_a_bad_row_marks_no_audio_as_reviewed(study, lead):
    store(study, lead, send(lead, {TABLE: f"{CALLS}3\tSpectrogram 1\t1\t?\t9\t300\t900\twren\n"}))
    assert counts(study)[:2] == [2, 0]


@only_sqlite
def test_with_the_card_unplugged_labels_are_kept_and_clips_come_later(study, lead, tmp_path):
    page = send(lead, {TABLE: CALLS})
    audio = (tmp_path / "card" / DAWN).read_bytes()
    (tmp_path / "card" / DAWN).unlink()
    assert "2 clip(s) were not stored" in store(study, lead, page)
    (tmp_path / "card" / DAWN).write_bytes(audio)
    assert "not stored" not in store(study, lead, page)
    assert counts(study)[:3] == [2, 1, 2]


@only_sqlite
def test_only_leads_import_and_export(client_of):
    key = "0" * 32
    for client in map(client_of, ["annotator", "viewer"]):
        for path in ["/labels", "/labels/export", f"/labels/imports/{key}"]:
            assert client.get(path).status_code == 403
        for path in [
            f"/api/imports/{key}",
            *(f"/labels/imports/{key}{end}" for end in ["", "/read", "/discard"]),
        ]:
            assert client.post(path).status_code == 403
    assert client_of("lead").get("/labels/export?campaign=none").status_code == 404


@only_sqlite
def test_audio_is_not_reviewed_for_a_target_that_only_a_program_names(study, lead):
    store(study, lead, send(lead, {TABLE: CALLS, "birdnet.csv": BIRDNET}), take=[0, 1, 2])
    assert {row["label"] for row in exported(lead)} == {"wren"}


@only_sqlite
def test_answers_in_a_campaign_leave_no_hole_in_a_recording_that_is_imported_as_reviewed(study, lead):
    store(study, lead, send(lead, {"birdnet.csv": BIRDNET}))
    with study.write() as session:
        tasks.answer(session, session.scalars(select(Task).filter_by(start=3)).one(), lead.person, "yes")
    store(study, lead, send(lead, {"calls.csv": f"file,start,end,label\n{DAWN},3,6,Wren\n"}))
    with study.read() as session:
        first = max(imported_clips(session, "train"), key=lambda clip: clip.reviewed[-1].end)
    assert [(x.start, x.end) for x in first.labels + first.reviewed] == [(3, 6), (0, 60)]
