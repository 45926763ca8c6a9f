"""Taking in what devices send, a group at a time. A receipt is given only after the commit."""

import logging
from collections.abc import Iterator, Sequence
from datetime import timedelta

from sqlalchemy import delete, func, select
from sqlalchemy.exc import DataError, IntegrityError
from sqlalchemy.orm import Session

from listenpost_proto import wire
from listenpost_proto.records import Clip, Problem
from listenpost_proto.wire import MalformedError, Part, Receipt

from ..database.base import insert_new, now
from ..results.reports import check_audio
from ..storage import StorageError
from ..study import Study
from .commits import commit, commit_together
from .storing import Delivery, count_messages, store_messages, store_problem
from .tables import PartRow, ProblemRow

log = logging.getLogger(__name__)

# A device sends all of a message's parts again if it gets no receipt, so old ones are of no use.
_PARTS_KEPT = timedelta(days=1)
_MOST_PARTS = 4 * wire.MAX_PARTS
_UNSTORABLE = DataError, IntegrityError, OverflowError
_REJECTED = "A message"
# For each device and day. More are only counted.
_CAUSES_KEPT = 20


def receive_parts(
    study: Study, parts: Sequence[tuple[str, Part]], era: float = 0
) -> Iterator[tuple[str, Receipt]]:
    """Parts come with their devices, and so do receipts. A message with no receipt will be sent again."""
    rejected: list[tuple[str, str, str]] = []
    deliveries = []
    for device, part, body in _whole_messages(study, parts):
        try:
            deliveries.append(_checked(device, part, body))
        except MalformedError as error:
            rejected.append((device, part.message, str(error)))
        except Exception:
            log.exception("Could not read a message from %s, which keeps it.", device)
    for group, failure in commit_together(study, _with_audio_stored(study, deliveries), store_messages):
        if failure is None:
            stamp = era, now().timestamp()
            yield from ((one.device, Receipt(message=one.id, stamp=stamp)) for one in group)
        elif isinstance(failure, MalformedError):
            rejected.append((group[0].device, group[0].id, str(failure)))
        elif isinstance(failure, _UNSTORABLE) or isinstance(failure.__cause__, OverflowError):
            rejected.append((group[0].device, group[0].id, "it holds values that cannot be stored"))
        else:
            log.error("Could not store a message from %s, which keeps it.", group[0].device, exc_info=failure)
    reject(study, [(device, cause) for device, _, cause in rejected])
    yield from ((device, Receipt(message=message, rejected=cause)) for device, message, cause in rejected)


def reject(study: Study, causes: Sequence[tuple[str, str]]) -> None:
    """Note, for the Devices page, why each device's message was of no use."""

    def write(session: Session) -> None:
        count_messages(session, {"rejected": {"unknown": len(causes)}})
        lately = ProblemRow.name == _REJECTED, ProblemRow.created > now() - timedelta(days=1)
        for device, cause in dict.fromkeys(causes):
            kept = session.scalar(select(func.count()).where(ProblemRow.device_id == device, *lately)) or 0
            if kept < _CAUSES_KEPT and store_problem(session, device, Problem(name=_REJECTED, cause=cause)):
                log.warning("Rejected a message from %s: %s", device, cause)

    if causes:
        commit(study, write)


def _whole_messages(study: Study, parts: Sequence[tuple[str, Part]]) -> list[tuple[str, Part, bytes]]:
    """Each with its device and its last part. One that is too large is passed on, to be rejected."""
    whole, pieces = [], []
    for device, part in parts:
        if part.count == 1 or _is_too_large(part):
            whole.append((device, part, part.data))
        else:
            pieces.append((device, part))

    def assemble(session: Session) -> list[tuple[str, Part, bytes]]:
        session.execute(delete(PartRow).where(PartRow.created < now() - _PARTS_KEPT))
        bodies = ((device, part, _assemble(session, device, part)) for device, part in pieces)
        return [(device, part, body) for device, part, body in bodies if body is not None]

    return whole + commit(study, assemble) if pieces else whole


def _assemble(session: Session, device: str, part: Part) -> bytes | None:
    key = {"device_id": device, "message": part.message}
    insert_new(session, PartRow, **key, index=part.index, data=part.data)
    held = session.scalars(select(PartRow.message).filter_by(device_id=device)).all()
    if len(held) > _MOST_PARTS:
        session.execute(delete(PartRow).filter_by(device_id=device).where(PartRow.message != part.message))
    if held.count(part.message) < part.count:
        return None
    body = b"".join(session.scalars(select(PartRow.data).filter_by(**key).order_by(PartRow.index)))
    session.execute(delete(PartRow).filter_by(**key))
    return body


def _is_too_large(part: Part) -> bool:
    return part.count > wire.MAX_PARTS or len(part.data) > wire.PART_BYTES


def _checked(device: str, part: Part, body: bytes) -> Delivery:
    if _is_too_large(part):
        raise MalformedError(
            f"a message may have {wire.MAX_PARTS} parts of {wire.PART_BYTES} bytes, and this is larger"
        )
    message = wire.decode_message(part.kind, body)
    if isinstance(message, Clip) and message.audio is not None:
        check_audio(message, message.audio)
    return Delivery(device, part.message, part.kind, message)


def _with_audio_stored(study: Study, deliveries: list[Delivery]) -> list[Delivery]:
    """If storage fails, only the messages that hold no audio."""
    audio = [one.message.audio if isinstance(one.message, Clip) else None for one in deliveries]
    try:
        names = iter(study.storage.put_many([one for one in audio if one]))
    except (OSError, StorageError) as error:
        log.error("Cannot store clips, so devices keep them and will try again: %s", error)
        return [one for one, held in zip(deliveries, audio, strict=True) if not held]
    return [
        one._replace(sha256=next(names)) if held else one for one, held in zip(deliveries, audio, strict=True)
    ]
