"""Detection histories: what is known of a target at each site on each occasion."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Annotated, Literal, Self

from pydantic import Field
from sqlalchemy import BigInteger, ColumnElement, cast, extract, func, select
from sqlalchemy.orm import Session

from listenpost_proto.errors import ListenpostError

from ..clock import DAY_S, clock_seconds
from ..finding import highest, load
from ..selection import PEOPLE, Selection
from ..sites.placing import name_key
from ..sites.tables import Site, SiteName
from ..tallies.tables import DetectionTally, EffortTally
from ..totals import Sum, sums
from .tables import PresenceCheck

Status = Literal["present", "not detected", "unreviewed", "no effort"]
DEFAULT_DAYS = 7
Days = Annotated[int, Field(ge=1, le=366)]
Best = Annotated[int, Field(ge=1, le=100)]


@dataclass(frozen=True)
class Occasions:
    """Stretches of equal length from the first day, counted from 0. The last may be cut short."""

    first_day: date
    last_day: date
    days: int

    @property
    def count(self) -> int:
        return max(0, self.number(self.last_day) + 1)

    def number(self, day: date) -> int:
        return (day - self.first_day).days // self.days

    def column(self, table: type[DetectionTally | EffortTally]) -> ColumnElement[int]:
        """The same number, in a query."""
        seconds = cast(extract("epoch", table.day), BigInteger) - int(clock_seconds(self.first_day))
        return (seconds // (self.days * DAY_S)).label("occasion")

    def start(self, number: int) -> date:
        return self.first_day + timedelta(days=number * self.days)

    def selection(self, target: str | None, site: str, number: int) -> Selection:
        last_day = min(self.last_day, self.start(number + 1) - timedelta(days=1))
        return Selection.model_construct(
            target=target, site=site, first_day=self.start(number), last_day=last_day
        )


class View(Selection):
    """A selection in occasions of so many days. The page and the export read it alike."""

    days: Days | None = None

    def like(self, check: PresenceCheck | None) -> Self:
        """With that check's occasions, unless it has some of its own."""
        if check is None or self.days or self.first_day or self.last_day:
            return self
        return self.model_copy(update={x: getattr(check, x) for x in ("first_day", "last_day", "days")})

    def is_of(self, check: PresenceCheck, occasions: Occasions) -> bool:
        own = occasions.first_day, self.last_day, occasions.days
        return own == (check.first_day, check.last_day, check.days)


def occasions_of(session: Session, selection: View, most: int) -> Occasions | None:
    """Days that the selection leaves open come from the effort at all sites. None if there is none."""
    query = select(func.min(EffortTally.day), func.max(EffortTally.day)).where(
        EffortTally.site_id.is_not(None)
    )
    first, last = session.execute(query.where(selection.model_copy(update={"site": None}).of_effort())).one()
    first, last = selection.first_day or first, selection.last_day or last
    if not first or not last:
        return None
    if (occasions := Occasions(first, last, selection.days or DEFAULT_DAYS)).count > most:
        raise ListenpostError(
            f"From {first} to {last} there are {occasions.count:,} occasions, and the limit is {most:,}. "
            "Choose fewer days or longer occasions."
        )
    return occasions


def histories(session: Session, selection: Selection, occasions: Occasions) -> list[tuple[Site, list[Sum]]]:
    """Every site, with its sum for each occasion."""
    cells: dict[int, list[Sum]] = defaultdict(lambda: [Sum() for _ in range(occasions.count)])
    within = Selection.model_construct(
        target=selection.target,
        site=selection.site,
        first_day=occasions.first_day,
        last_day=occasions.last_day,
    )
    for (site_id, number), one in sums(session, within, "site_id", occasions.column).items():
        cells[site_id][number] = one
    query = select(Site).order_by(Site.name)
    query = query.join(SiteName).where(SiteName.name == name_key(selection.site)) if selection.site else query
    return [(site, cells[site.id]) for site in session.scalars(query)]


def status(cell: Sum, best_are_rejected: bool = False) -> Status:
    """Only people confirm, and only people's rejections make an occasion with detections a zero."""
    if cell.confirmed:
        return "present"
    if cell.detections > cell.refuted and not best_are_rejected:
        return "unreviewed"
    return "not detected" if cell.seconds else "no effort"


def are_best_rejected(session: Session, of_cell: Selection, best: int) -> bool:
    found = load(session, highest(session, of_cell, best))
    return all(one.judge in PEOPLE and one.verdict == "no" for one in found)
