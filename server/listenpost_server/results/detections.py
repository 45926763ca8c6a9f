"""Storing detections, so that one call is one row however many reports speak of it, in whatever order."""

from collections.abc import Collection, Sequence

from sqlalchemy import insert, select, update
from sqlalchemy.orm import Session

from listenpost_proto.records import Detection, Report
from listenpost_proto.wire import MalformedError

from ..database.base import insert_new
from ..database.portions import portions
from .recordings import mark_recordings_stale
from .tables import ClipRow, Continuation, DetectionRow, Run


def store_detections(session: Session, reports: Sequence[Report]) -> None:
    stated = [(report, _by_id(report)) for report in reports]
    known = _known(session, [key for _, detections in stated for key in detections])
    rows, grown = [], []
    for report, detections in stated:
        run_id = report.run_id
        for key, found in detections.items():
            if key in known:
                grown.append((key, found))
            else:
                rows.append({"id": key, "run_id": run_id, **dict(found)})
                known.add(key)
    if rows:
        session.connection().execute(insert(DetectionRow), rows)
    for key, found in grown:
        _extend(session, key, found)
    for report, detections in stated:
        for target, rest in report.continued.items():
            of_target = [(found.start, key) for key, found in detections.items() if found.target == target]
            if not of_target:
                raise MalformedError("the report continues a detection that it does not hold")
            _absorb(session, max(of_target)[1], rest, report.recording.duration_s)


def whole_detections(session: Session, keys: Collection[str]) -> dict[str, str]:
    """For each, the id of the row that stands for it."""
    parts = session.scalars(select(Continuation).where(Continuation.id.in_(keys))).all() if keys else []
    return {key: key for key in keys} | {part.id: whole_detection(session, part.id)[0] for part in parts}


def whole_detection(session: Session, key: str) -> tuple[str, float]:
    """The id of the row that stands for a detection, and how much earlier that row's recording starts."""
    offset_s = 0.0
    while continuation := session.get(Continuation, key):
        key, offset_s = continuation.of_id, offset_s + continuation.offset_s
    return key, offset_s


def _by_id(report: Report) -> dict[str, Detection]:
    stated = (*report.detections, *report.restated)
    detections = {report.detection_id(found.target, found.start): found for found in stated}
    if len(detections) < len(stated):
        raise MalformedError("the report holds the same detection twice")
    return detections


def _known(session: Session, keys: list[str]) -> set[str]:
    return {
        key
        for some in portions(keys)
        for column in (DetectionRow.id, Continuation.id)
        for key in session.scalars(select(column).where(column.in_(some)))
    }


def _extend(session: Session, key: str, part: Detection | DetectionRow) -> None:
    key, offset_s = whole_detection(session, key)
    row = session.get_one(DetectionRow, key)
    row.end = max(row.end, round(part.end + offset_s, 6))
    row.score = max(row.score, part.score)
    row.withheld |= part.withheld
    _mark_stale(session, row)


def _absorb(session: Session, key: str, rest: str, offset_s: float) -> None:
    whole, earlier_s = whole_detection(session, key)
    if whole == rest:
        raise MalformedError("the report continues a detection with itself")
    # Pointing at the first part keeps the chain short in a chorus that lasts for days.
    if insert_new(session, Continuation, id=rest, of_id=whole, offset_s=earlier_s + offset_s):
        session.execute(update(ClipRow).filter_by(detection_id=rest).values(detection_id=whole))
        if row := session.get(DetectionRow, rest):
            _extend(session, rest, row)
            _mark_stale(session, row)
            session.delete(row)


def _mark_stale(session: Session, row: DetectionRow) -> None:
    """Across a join at midnight, it is in another group than the report."""
    mark_recordings_stale(session, select(Run.recording_id).filter_by(id=row.run_id))
