import json
from datetime import timedelta
from unittest.mock import patch

from sqlalchemy import delete, event, insert, select, update

from listenpost_proto.base import derive_id
from listenpost_server.audits.tables import Audit, AuditUnit
from listenpost_server.database.base import now
from listenpost_server.operations import retention
from listenpost_server.operations.retention import remove_old_clips
from listenpost_server.operations.tables import Removal
from listenpost_server.people.logins import add_person
from listenpost_server.results.tables import ClipRow
from listenpost_server.review.tables import LabelRow, ReviewedSpanRow, Task
from listenpost_server.review.tasks import answer
from listenpost_server.training.tables import BatchRow, DetectorRow
from tests.server.campaigning import sqlite_only
from tests.server.messages import DETECTOR, clip, recording, report, rows, send


def keep_for(study, days):
    study.settings = study.settings.model_copy(update={"keep_clips_days": days})


def send_old(study, *clips):
    """A hundred days old, with no open task."""
    send(study, *clips)
    with study.write() as session:
        session.execute(update(ClipRow).values(created=now() - timedelta(days=100)))
        session.execute(update(Task).values(is_open=False))


def a_day_later(study):
    with patch.object(retention, "now", lambda: now() + timedelta(hours=25)):
        remove_old_clips(study)


def label(session, table, row, **fields):
    """From elsewhere, on the clip's last tenth of a second."""
    place = {"recording_id": row.recording_id, "channel": 0, "start": row.end - 0.1, "end": row.end + 1}
    author = add_person(session, f"Importer {row.id}", "viewer", simulated=True)
    session.add(table(**place, target="other", author_id=author.id, origin="import", **fields))


def with_audio(study):
    return {row.id for row in rows(study, ClipRow) if row.sha256 and study.storage.holds(row.sha256)}


def test_only_old_clips_that_nothing_needs_lose_their_audio(study):
    names = ("unneeded", "answered", "labelled", "reviewed", "open", "in a batch", "in an audit", "young")
    clips = {name: clip(start=10 * place) for place, name in enumerate(names, 1)}
    clips["sample"] = clip(start=200, reason="audit", audit_pool=derive_id("pool"))
    clips["twin of open"] = clip(start=300, audio=clips["open"].audio)
    send_old(study, *clips.values())
    with study.write() as session:
        row = {name: session.get_one(ClipRow, one.id) for name, one in clips.items()}
        task = {name: session.scalar(select(Task).filter_by(clip_id=one.id)) for name, one in clips.items()}
        task["open"].is_open = task["answered"].is_open = True
        answer(
            session, task["answered"], add_person(session, "Annotator 1", "annotator", simulated=True), "no"
        )
        label(session, LabelRow, row["labelled"], verdict="yes")
        label(session, ReviewedSpanRow, row["reviewed"])
        row["young"].created = now() - timedelta(days=28)
        batch = study.storage.put(json.dumps({"unlabelled": [{"sha256": row["in a batch"].sha256}]}).encode())
        session.add(BatchRow(id=batch[:24], sha256=batch, clips=0))
        session.add(DetectorRow(id=DETECTOR, sha256=batch, size=0, card_json=""))
        session.flush()
        numbers = dict.fromkeys(("labels", "panel_size", "seed", "threshold", "hop_s"), 1)
        session.add(Audit(id=1, detector_id=DETECTOR, target="beep", design="ours", scope="all", **numbers))
        session.flush()
        numbers = dict.fromkeys(("audit_id", "channel", "start", "end", "score", "stratum", "weight"), 1)
        session.add(AuditUnit(recording_id=recording().id, clip_id=row["in an audit"].id, **numbers))

    everything, files = {one.id for one in clips.values()}, set(study.storage.digests())
    a_day_later(study)
    assert with_audio(study) == everything
    keep_for(study, 30)
    for _ in range(2):
        remove_old_clips(study)
    assert set(study.storage.digests()) == files
    a_day_later(study)
    assert everything - with_audio(study) == {clips["unneeded"].id, clips["twin of open"].id}
    assert files - set(study.storage.digests()) == {row["unneeded"].sha256}
    assert (len(rows(study, ClipRow)), rows(study, Removal)) == (len(clips), [])


@sqlite_only
def test_within_a_day_a_label_or_a_longer_time_brings_the_audio_back(study, client_of):
    found = report(starts=(10,))
    first, second = clip(start=10, reason="best", detection=found.detection_id("beep", 10)), clip(start=20)
    send_old(study, found, first, second)
    admin = client_of("admin")
    keep_for(study, 30)
    remove_old_clips(study)
    assert with_audio(study) == set()
    assert "Removed so far: 2" in admin.get("/server").text
    page = admin.get("/detections").text
    assert "Removed after" in page
    assert "Withheld" not in page

    keep_for(study, None)
    remove_old_clips(study)
    assert with_audio(study) == {first.id, second.id}

    keep_for(study, 30)
    remove_old_clips(study)
    with study.write() as session:
        label(session, LabelRow, session.get_one(ClipRow, second.id), verdict="no")
    a_day_later(study)
    assert with_audio(study) == {second.id}
    assert [row.id for row in rows(study, ClipRow, ClipRow.removed.is_not(None))] == [first.id]


@sqlite_only
def test_ten_times_the_clips_take_the_database_ten_times_the_steps(study, monkeypatch):
    monkeypatch.setattr(retention, "_AT_ONCE", 50)
    keep_for(study, 30)
    send(study, report())
    old = {"recording_id": recording().id, "reason": "best", "start": 0, "end": 2, "sha256": "0" * 64}
    old["created"], steps = now() - timedelta(days=100), []
    event.listen(
        study.engine, "checkout", lambda raw, *_: raw.set_progress_handler(lambda: steps.append(1), 100)
    )

    def steps_for(count):
        with study.write() as session:
            session.execute(delete(Removal))
            session.execute(delete(ClipRow))
            session.execute(insert(ClipRow), [{"id": derive_id(n), **old} for n in range(count)])
        steps.clear()
        remove_old_clips(study)
        taken = len(steps)
        assert len(rows(study, Removal)) == count
        return taken

    assert steps_for(1000) < 12 * steps_for(100)
