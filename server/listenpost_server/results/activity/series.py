"""Detections and effort by day and by hour, and what else a reader must know to judge them."""

import math
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from ...training.tables import DetectorRow
from ..presence.occasions import Occasions
from ..selection import Selection, has_standing
from ..sites.tables import Site
from ..tallies.counting import add_hours
from ..tallies.tables import DetectionTally, EffortTally
from ..totals import Sum, sums
from .sun import Daylight, Place, daylight

_MOST_BARS = 370
_PLACES = 24


@dataclass(frozen=True)
class ByDay:
    """Over a long time, one sum stands for several days."""

    periods: Occasions | None
    sums: list[Sum]
    undated: Sum


def by_day(session: Session, selection: Selection) -> ByDay:
    days = {day: one for (day,), one in sums(session, selection, "day").items()}
    undated = days.pop(None, Sum())
    if not days:
        return ByDay(None, [], undated)
    first, last = selection.first_day or min(days), selection.last_day or max(days)
    periods = Occasions(first, last, math.ceil(((last - first).days + 1) / _MOST_BARS))
    totals = [Sum() for _ in range(periods.count)]
    for day, one in days.items():
        totals[periods.number(day)].add(one)
    return ByDay(periods, totals, undated)


def by_hour(session: Session, selection: Selection) -> list[Sum]:
    """Rejected detections are left out."""
    seconds = add_hours(session, select(EffortTally.hours).where(selection.of_effort()))
    kept = select(DetectionTally.hours).where(selection.of_tallies(), has_standing(DetectionTally, "kept"))
    is_confirmed = has_standing(DetectionTally, "confirmed")
    confirmed, others = (add_hours(session, kept.where(kind)) for kind in (is_confirmed, ~is_confirmed))
    found = confirmed + others
    return [Sum(float(seconds[hour]), round(found[hour]), round(confirmed[hour])) for hour in range(24)]


def detector_changes(session: Session, selection: Selection) -> list[tuple[date, str]]:
    """The first day, and each on which a detector listened that had not on the last day with effort."""
    query = select(EffortTally.day, EffortTally.detector_id).where(
        selection.of_effort(), EffortTally.day.is_not(None)
    )
    used: dict[Any, set[str]] = defaultdict(set)
    for day, detector in session.execute(query.distinct()):
        used[day].add(detector)
    numbers = dict(session.execute(select(DetectorRow.id, DetectorRow.number)).all())
    changes, before = [], set[str]()
    for day in sorted(used):
        if new := used[day] - before:
            changes.append((day, ", ".join(sorted(str(numbers.get(one, one[:6])) for one in new))))
        before = used[day]
    return changes


def daylight_of(session: Session, selection: Selection) -> Daylight | None:
    """At some sites and days that are spread over the effort. None if no site has a position."""
    span = func.min(EffortTally.day), func.max(EffortTally.day), func.max(EffortTally.offset_s)
    query = select(EffortTally.site_id, *span).where(selection.of_effort(), EffortTally.offset_s.is_not(None))
    sites = {site.id: site for site in session.scalars(select(Site).where(Site.latitude.is_not(None)))}
    rows = session.execute(
        query.group_by(EffortTally.site_id, EffortTally.offset_s).order_by(EffortTally.site_id)
    )
    stays: list[Any] = [row for row in rows if row.site_id in sites]
    if not stays:
        return None
    places = []
    for number in range(_PLACES):
        site_id, first, last, offset_s = stays[number * len(stays) // _PLACES]
        # Steps of the golden ratio spread the days evenly, however few a site gets.
        day = first + timedelta(days=int((number * 0.618034 + 0.5) % 1 * ((last - first).days + 1)))
        places.append(Place(sites[site_id].latitude or 0, sites[site_id].longitude or 0, day, offset_s))
    return daylight(places)
