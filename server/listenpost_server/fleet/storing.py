"""What each kind of message does to the database."""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from sqlalchemy import Executable, select, update
from sqlalchemy.orm import Session

from listenpost_proto.base import derive_id
from listenpost_proto.records import Clip, ClipGone, Gap, Problem, Recording, Report, Summary
from listenpost_proto.wire import Message

from ..database.base import insert_new, upsert
from ..results.gaps import store_gap
from ..results.recordings import mark_recordings_stale, store_recording
from ..results.reports import store_clips, store_reports
from ..results.tables import DetectionRow, Run
from ..review.tasks import add_detector_tasks
from .brokers.tables import MessageCount
from .tables import Device, ProblemRow


class Delivery(NamedTuple):
    """A whole message that has been checked."""

    device: str
    id: str
    kind: str
    message: Message
    # Of a clip's audio, once that is in storage.
    sha256: str | None = None


def store_messages(session: Session, deliveries: Sequence[Delivery]) -> None:
    stored: Counter[str] = Counter()
    reports, clips = [], []
    for one in deliveries:
        if isinstance(one.message, Report):
            reports.append((one.device, one.message))
        elif isinstance(one.message, Clip):
            clips.append((one.message, one.sha256))
        else:
            stored[one.kind] += _store_other(session, one.device, one.message)
    if reports:
        stored["report"] = store_reports(session, reports)
    # Last, since adding tasks locks a campaign that people are answering in.
    if clips:
        rows = store_clips(session, clips)
        add_detector_tasks(session, rows)
        stored["clip"] = len(rows)
    duplicates = Counter(one.kind for one in deliveries) - stored
    count_messages(session, {"stored": +stored, "duplicate": duplicates})


def store_problem(session: Session, device: str, problem: Problem) -> bool:
    key = derive_id(device, problem.name, problem.cause)
    return insert_new(session, ProblemRow, id=key, device_id=device, **dict(problem))


def count_messages(session: Session, by_outcome: Mapping[str, Mapping[str, int]]) -> None:
    rows = [
        {"kind": kind, "outcome": outcome, "messages": messages}
        for outcome, by_kind in by_outcome.items()
        for kind, messages in by_kind.items()
    ]
    session.connection().execute(_add_counts(session.get_bind().dialect.name), rows)


@cache
def _add_counts(dialect: str) -> Executable:
    new = upsert(dialect, MessageCount)
    added = {"messages": MessageCount.messages + new.excluded.messages}
    return new.on_conflict_do_update(index_elements=["kind", "outcome"], set_=added)


def _store_other(
    session: Session, device: str, message: ClipGone | Problem | Gap | Summary | Recording
) -> bool:
    match message:
        case ClipGone():
            run = select(Run.recording_id).join(DetectionRow).where(DetectionRow.id == message.detection)
            # A check of presence may be waiting for it.
            mark_recordings_stale(session, run)
            of_device = DetectionRow.run.has(Run.device_id == device)
            asked = (
                update(DetectionRow).filter_by(id=message.detection, clip_request="wanted").where(of_device)
            )
            return session.scalar(asked.values(clip_request="gone").returning(DetectionRow.id)) is not None
        case Problem():
            return store_problem(session, device, message)
        case Gap():
            return store_gap(session, device, message)
        case Summary():
            session.get_one(Device, device).summary_json = message.model_dump(mode="json")
            return True
        case Recording():
            store_recording(session, message)
            return True
