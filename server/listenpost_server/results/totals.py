"""Sums over the tallies. Their cost follows the number of recorder-days, not of detections."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, case, func, select
from sqlalchemy.orm import Session

from .clock import HOUR_S
from .selection import PEOPLE, Selection, has_standing
from .tallies.tables import ANY_TARGET, DetectionTally, EffortTally

# Makes a column to sum by from either table of tallies.
Key = Callable[[type[DetectionTally | EffortTally]], ColumnElement[Any]]

EFFORT_SECONDS = select(func.sum(EffortTally.seconds)).filter_by(target=ANY_TARGET)
DETECTIONS_BY_TARGET = select(DetectionTally.target, func.sum(DetectionTally.count)).group_by(
    DetectionTally.target
)


@dataclass(slots=True)
class Sum:
    """`rejected` is by people or the verifier, and `refuted` by people."""

    seconds: float = 0
    detections: int = 0
    confirmed: int = 0
    rejected: int = 0
    refuted: int = 0

    @property
    def kept(self) -> int:
        return self.detections - self.rejected

    @property
    def rate(self) -> float | None:
        """Detections that were not rejected, for each hour listened. None without effort."""
        return self.kept * HOUR_S / self.seconds if self.seconds else None

    def add(self, other: Sum) -> None:
        self.seconds += other.seconds
        self.detections += other.detections
        self.confirmed += other.confirmed
        self.rejected += other.rejected
        self.refuted += other.refuted


def sums(session: Session, selection: Selection, *by: str | Key) -> dict[tuple[Any, ...], Sum]:
    """Detections with their effort, by "site_id", "day", "target" or a Key. Scores are not looked at."""
    found: dict[tuple[Any, ...], Sum] = defaultdict(Sum)
    keys = _keys(EffortTally, by)
    effort = selection.of_effort()
    if "target" in by and not selection.target:
        effort = selection.of_place(EffortTally) & (EffortTally.target != ANY_TARGET)
    connection = session.connection()
    for row in connection.execute(
        select(func.sum(EffortTally.seconds), *keys).where(effort).group_by(*keys)
    ).all():
        found[row[1:]].seconds = row[0] or 0
    keys = _keys(DetectionTally, by)
    is_rejected = has_standing(DetectionTally, "rejected")
    kinds = (
        has_standing(DetectionTally, "confirmed"),
        is_rejected,
        is_rejected & DetectionTally.judge.in_(PEOPLE),
    )
    query = select(func.coalesce(func.sum(DetectionTally.count), 0), *map(_count_of, kinds), *keys)
    scoreless = selection.model_copy(update={"min_score": None})
    for row in connection.execute(query.where(scoreless.of_tallies()).group_by(*keys)).all():
        one = found[row[4:]]
        one.detections, one.confirmed, one.rejected, one.refuted = row[:4]
    return dict(found)


def targets(session: Session) -> list[str]:
    """Those that were listened for."""
    names = session.scalars(select(EffortTally.target).distinct().order_by(EffortTally.target))
    return [name for name in names if name != ANY_TARGET]


def _keys(table: type[DetectionTally | EffortTally], by: Sequence[str | Key]) -> list[ColumnElement[Any]]:
    return [getattr(table, key) if isinstance(key, str) else key(table) for key in by]


def _count_of(kind: ColumnElement[bool]) -> ColumnElement[int]:
    return func.coalesce(func.sum(case((kind, DetectionTally.count), else_=0)), 0)
