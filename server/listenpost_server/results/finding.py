"""The first few detections of a selection. Tallies say which groups hold them; the rest are not read."""

from collections.abc import Collection, Iterator
from typing import Any

from sqlalchemy import Select, select
from sqlalchemy.orm import Session, contains_eager

from .selection import LOCAL_S, Selection
from .tables import ClipRow, DetectionRow, RecordingRow, Run
from .tallies.tables import DetectionTally

_GROUPS_A_QUERY = 500


def in_groups(selection: Selection, groups: Collection[str], *columns: Any) -> Select[Any]:
    joined = select(*columns).select_from(RecordingRow).join(Run).join(DetectionRow)
    return joined.where(RecordingRow.group_id.in_(groups), selection.of_detections())


def highest(session: Session, selection: Selection, count: int) -> list[str]:
    """Ids. Each tally holds a detection with its best score, so the best `count` tallies hold them all."""
    tallies = select(DetectionTally.group_id, DetectionTally.target, DetectionTally.best)
    tallies = tallies.where(selection.of_tallies()).order_by(
        DetectionTally.best.desc(), DetectionTally.group_id
    )
    if not (rows := session.execute(tallies.limit(count)).all()):
        return []
    query = in_groups(selection, {row.group_id for row in rows}, DetectionRow.id).where(
        DetectionRow.target.in_({row.target for row in rows}),
        DetectionRow.score >= (rows[-1].best if len(rows) == count else 0),
    )
    # Ties go by group, as among the tallies, so that pages neither skip nor repeat.
    order = DetectionRow.score.desc(), RecordingRow.group_id, DetectionRow.id
    return list(session.scalars(query.order_by(*order).limit(count)))


def newest(session: Session, selection: Selection, count: int) -> list[str]:
    """Ids, day by day. Within a day those with no known hour come last, and last of all those with no day."""
    found: list[str] = []
    for of_day, groups in _days(session, selection):
        query = in_groups(of_day, groups, DetectionRow.id)
        if of_day is selection:
            query = query.where(RecordingRow.day.is_(None), RecordingRow.local_s.is_(None))
        order = (
            LOCAL_S.desc().nulls_last(),
            RecordingRow.name.desc(),
            DetectionRow.start.desc(),
            DetectionRow.id,
        )
        found += session.scalars(query.order_by(*order).limit(count - len(found)))
        if len(found) == count:
            break
    return found


def load(session: Session, ids: list[str]) -> list[DetectionRow]:
    """In that order, with their runs and recordings."""
    query = select(DetectionRow).join(Run).options(contains_eager(DetectionRow.run).joinedload(Run.recording))
    rows = {row.id: row for row in session.scalars(query.where(DetectionRow.id.in_(ids)))}
    return [rows[key] for key in ids if key in rows]


def clips_of(session: Session, ids: Collection[str]) -> dict[str | None, ClipRow]:
    """By detection: its highest frame's."""
    query = select(ClipRow).where(ClipRow.detection_id.in_(ids))
    return {clip.detection_id: clip for clip in session.scalars(query.order_by(ClipRow.score, ClipRow.id))}


def _days(session: Session, selection: Selection) -> Iterator[tuple[Selection, set[str]]]:
    """Stretches of days from the newest back, each with its groups. Each is twice as full as the last."""
    query = select(DetectionTally.day, DetectionTally.group_id, DetectionTally.count).where(
        selection.of_tallies()
    )
    dated = query.where(DetectionTally.day.is_not(None)).order_by(DetectionTally.day.desc())
    groups: set[str] = set()
    held, enough, first, last = 0, 1000, None, None
    with session.execute(dated.execution_options(yield_per=200)) as rows:
        for day, group, count in rows:
            if day != first and (held >= enough or len(groups) >= _GROUPS_A_QUERY):
                yield selection.model_copy(update={"first_day": first, "last_day": last}), groups
                groups, held, enough, last = set(), 0, 2 * enough, None
            groups.add(group)
            held, first, last = held + count, day, last or day
    if groups:
        yield selection.model_copy(update={"first_day": first, "last_day": last}), groups
    undated = query.with_only_columns(DetectionTally.group_id).where(DetectionTally.day.is_(None))
    for group in session.scalars(undated.distinct().order_by(DetectionTally.group_id)).all():
        yield selection, {group}
