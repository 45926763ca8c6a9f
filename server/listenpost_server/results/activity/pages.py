"""The Activity page."""

import math
from collections.abc import Sequence
from itertools import groupby

from fastapi import APIRouter, Request
from fastapi.responses import Response

from ...web.common import Reader, TheStudy
from ..common import Selected, render_results
from ..tallies.upkeep import PAGE_S, catch_up
from ..totals import Sum
from .series import by_day, by_hour, daylight_of, detector_changes
from .sun import Daylight

router = APIRouter()


@router.get("/activity")
def activity_page(request: Request, study: TheStudy, _: Reader, selected: Selected) -> Response:
    stale, selection = (
        catch_up(study, PAGE_S),
        selected.model_copy(update={"verdict": "all", "min_score": None}),
    )
    with study.read() as session:
        days, hours, light = (
            by_day(session, selection),
            by_hour(session, selection),
            daylight_of(session, selection),
        )
        return render_results(
            request,
            session,
            "activity.html",
            selection,
            stale,
            days=days,
            hours=hours,
            top_rate=_top_rate,
            changes=detector_changes(session, selection),
            light=light,
            night=_night(light) if light else [],
        )


def _top_rate(sums: Sequence[Sum]) -> float:
    """A round number for the top of an axis."""
    highest = max((one.rate or 0 for one in sums), default=0) or 1
    decade = 10.0 ** math.floor(math.log10(highest))
    return next(step * decade for step in (1, 1.5, 2, 3, 4, 6, 8, 10) if step * decade >= highest * 0.9999)


def _night(light: Daylight) -> list[tuple[int, int, float]]:
    """The first minute, the minutes and the darkness of each stretch of even shade."""
    stretches, minute = [], 0
    for dark, minutes in groupby(light.dark.round(1).tolist()):
        stretches.append((minute, len(list(minutes)), dark))
        minute += stretches[-1][1]
    return [stretch for stretch in stretches if stretch[2]]
