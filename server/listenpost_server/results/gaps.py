"""The time in which live devices did not listen, and why."""

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from listenpost_proto.base import derive_id, microseconds
from listenpost_proto.records import Gap, Report
from listenpost_proto.wire import MalformedError

from ..database.base import insert_new
from .tables import GapRow, RecordingRow


def store_gap(session: Session, device: str, gap: Gap) -> bool:
    if gap.end < gap.start:
        raise MalformedError("the gap ends before it starts")
    fields = {"start": gap.start, "duration_s": (gap.end - gap.start).total_seconds(), "cause": gap.cause}
    return insert_new(session, GapRow, id=derive_id(device, gap.id), device_id=device, **fields)


def store_silences(session: Session, device: str, report: Report, recording: RecordingRow) -> None:
    for first, last in report.silences:
        if (start := recording.time_at(first)) and (end := recording.time_at(last)):
            key = derive_id(report.id, microseconds(first))
            store_gap(session, device, Gap(id=key, start=start, end=end, cause="silence"))


def gap_seconds(session: Session) -> list[tuple[str, str, float]]:
    """By device and cause, the longest first."""
    total = func.sum(GapRow.duration_s)
    query = select(GapRow.device_id, GapRow.cause, total).group_by(GapRow.device_id, GapRow.cause)
    return [
        (device, cause, seconds) for device, cause, seconds in session.execute(query.order_by(total.desc()))
    ]
