"""Taking in what devices send. A receipt is given only after the commit."""

import logging
from datetime import timedelta

from sqlalchemy import delete, func, select, update
from sqlalchemy.exc import DataError, IntegrityError
from sqlalchemy.orm import Session

from listenpost_proto import wire
from listenpost_proto.base import derive_id
from listenpost_proto.records import Clip, ClipGone, Gap, Problem, Recording, Report, Summary
from listenpost_proto.wire import MalformedError, Message, Part, Receipt

from .. import metrics
from ..database.base import insert_new, now
from ..results.gaps import store_gap
from ..results.recordings import mark_recordings_stale, store_recording
from ..results.reports import store_clip, store_report
from ..results.tables import DetectionRow, Run
from ..review.tasks import add_task
from ..study import Study
from .tables import Device, PartRow, ProblemRow

log = logging.getLogger(__name__)

# A device sends all of a message's parts again if it gets no receipt, so old ones are of no use.
_PARTS_KEPT = timedelta(days=1)


def receive_part(study: Study, device: str, part: Part) -> Receipt | None:
    """None while the message is incomplete. If storing fails, this raises and the device resends."""
    try:
        if part.count > wire.MAX_PARTS or len(part.data) > wire.PART_BYTES:
            raise MalformedError(
                f"a message may have {wire.MAX_PARTS} parts of {wire.PART_BYTES} bytes, and this is larger"
            )
        with study.write() as session:
            body = part.data if part.count == 1 else _assemble(session, device, part)
            if body is None:
                return None
            is_new = _store(study, session, device, wire.decode_message(part.kind, body))
    except (MalformedError, DataError, IntegrityError, OverflowError) as error:
        cause = str(error) if isinstance(error, MalformedError) else "it holds values that cannot be stored"
        reject(study, device, cause)
        return Receipt(message=part.message, rejected=cause)
    metrics.MESSAGES.labels(part.kind, "stored" if is_new else "duplicate").inc()
    return Receipt(message=part.message)


def reject(study: Study, device: str, cause: str) -> None:
    log.warning("Rejected a message from %s: %s", device, cause)
    metrics.MESSAGES.labels("unknown", "rejected").inc()
    with study.write() as session:
        _store_problem(session, device, Problem(name="A message", cause=cause))


def _assemble(session: Session, device: str, part: Part) -> bytes | None:
    key = {"device_id": device, "message": part.message}
    session.execute(delete(PartRow).filter_by(device_id=device).where(PartRow.created < now() - _PARTS_KEPT))
    insert_new(session, PartRow, **key, index=part.index, data=part.data)
    if (session.scalar(select(func.count()).select_from(PartRow).filter_by(**key)) or 0) < part.count:
        return None
    body = b"".join(session.scalars(select(PartRow.data).filter_by(**key).order_by(PartRow.index)))
    session.execute(delete(PartRow).filter_by(**key))
    return body


def _store(study: Study, session: Session, device: str, message: Message) -> bool:
    match message:
        case Report():
            return store_report(session, device, message)
        case Clip():
            if row := store_clip(session, study.storage, message):
                add_task(session, row)
            return row is not None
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
            return _store_problem(session, device, message)
        case Gap():
            return store_gap(session, device, message)
        case Summary():
            session.get_one(Device, device).summary_json = message.model_dump(mode="json")
            return True
        case Recording():
            store_recording(session, message)
            return True


def _store_problem(session: Session, device: str, problem: Problem) -> bool:
    key = derive_id(device, problem.name, problem.cause)
    return insert_new(session, ProblemRow, id=key, device_id=device, **dict(problem))
