"""The first few detections of a selection. Tallies say which groups hold them; the rest are not read."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any

from sqlalchemy import Row, Select, case, func, select
from sqlalchemy.orm import Session, contains_eager

from .clock import clock_seconds
from .selection import LOCAL_S, Selection
from .tables import ClipRow, DetectionRow, RecordingRow, Run
from .tallies.tables import DetectionTally

_TALLIES_A_QUERY = 500
_TALLIES = select(
    *(getattr(DetectionTally, name) for name in ("group_id", "day", "target", "judge", "best")),
    DetectionTally.count.label("size"),
)


def in_groups(selection: Selection, groups: Collection[str], *columns: Any) -> Select[*tuple[Any, ...]]:
    joined = select(*columns).select_from(RecordingRow).join(Run).join(DetectionRow)
    return joined.where(RecordingRow.group_id.in_(groups), selection.of_detections())


def highest(session: Session, selection: Selection, count: int) -> list[str]:
    """Ids. Each tally holds a detection with its best score, so the best `count` tallies hold them all."""
    query = _TALLIES.where(selection.of_tallies()).order_by(
        DetectionTally.best.desc(), DetectionTally.group_id
    )
    if not (tallies := session.execute(query.limit(count)).all()):
        return []
    found = _counted_in(selection, tallies)
    if len(tallies) == count:
        found = found.where(DetectionRow.score >= tallies[-1].best)
    # Ties go by group, as among the tallies, so that pages neither skip nor repeat.
    order = DetectionRow.score.desc(), RecordingRow.group_id, DetectionRow.id
    return list(session.scalars(found.order_by(*order).limit(count)))


def newest(session: Session, selection: Selection, count: int) -> list[str]:
    """Ids, day by day. Within a day those with no known hour come last, and last of all those with no day."""
    found: list[str] = []
    for tallies in _by_days(session, selection, count):
        days = {"first_day": tallies[-1].day, "last_day": tallies[0].day}
        query = _counted_in(selection.model_copy(update=days), tallies)
        if tallies[0].day is None:
            query = query.where(RecordingRow.day.is_(None), RecordingRow.local_s.is_(None))
        eves = {one.day: clock_seconds(one.day) - 1e-3 for one in tallies if one.day}
        time = func.coalesce(LOCAL_S, case(eves, value=RecordingRow.day)) if eves else LOCAL_S
        order = time.desc(), RecordingRow.name.desc(), DetectionRow.start.desc(), DetectionRow.id
        found += session.scalars(query.order_by(*order).limit(count - len(found)))
        if len(found) == count:
            break
    return found


def load(session: Session, ids: list[str]) -> list[DetectionRow]:
    """In that order, with their runs and recordings."""
    query = select(DetectionRow).join(Run).join(RecordingRow).where(DetectionRow.id.in_(ids))
    eager = contains_eager(DetectionRow.run).contains_eager(Run.recording)
    rows = {row.id: row for row in session.scalars(query.options(eager))}
    return [rows[key] for key in ids if key in rows]


def clips_of(session: Session, ids: Collection[str]) -> dict[str | None, ClipRow]:
    """By detection: its highest frame's, of those that have audio if any has."""
    query = select(ClipRow).where(ClipRow.detection_id.in_(ids))
    order = ClipRow.sha256.is_not(None), ClipRow.score, ClipRow.id
    return {clip.detection_id: clip for clip in session.scalars(query.order_by(*order))}


def _counted_in(selection: Selection, tallies: Sequence[Row[*tuple[Any, ...]]]) -> Select[*tuple[Any, ...]]:
    """Naming their judges and targets lets the index pass over the other detections."""
    return in_groups(selection, {one.group_id for one in tallies}, DetectionRow.id).where(
        DetectionRow.judge.in_({one.judge for one in tallies}),
        DetectionRow.target.in_({one.target for one in tallies}),
    )


def _by_days(session: Session, selection: Selection, enough: int) -> Iterator[list[Row[*tuple[Any, ...]]]]:
    """The tallies of whole days, from the newest back, in ever larger lots. Then each undated one."""
    query = _TALLIES.where(selection.of_tallies())
    dated = query.where(DetectionTally.day.is_not(None)).order_by(DetectionTally.day.desc())
    lot: list[Row[*tuple[Any, ...]]] = []
    held = 0
    with session.execute(dated.execution_options(yield_per=200)) as rows:
        for tally in rows:
            if lot and tally.day != lot[-1].day and (held >= enough or len(lot) >= _TALLIES_A_QUERY):
                yield lot
                lot, held, enough = [], 0, 2 * held
            lot.append(tally)
            held += tally.size
    if lot:
        yield lot
    undated = session.execute(query.where(DetectionTally.day.is_(None)).order_by(DetectionTally.group_id))
    yield from (list(tallies) for _, tallies in groupby(undated.all(), lambda one: one.group_id))
