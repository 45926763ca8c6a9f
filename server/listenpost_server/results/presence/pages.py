"""The Presence page."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import Response
from sqlalchemy import select

from listenpost_proto.errors import ListenpostError

from ...web.common import Lead, NameField, Reader, TheStudy, go_to
from ..common import BLANK_IS_NONE, render_results
from ..selection import Day
from ..tallies.upkeep import PAGE_S, catch_up
from ..totals import Sum, targets
from .checks import start_check, stop_check
from .occasions import DEFAULT_DAYS, Best, Days, View, histories, occasions_of, status
from .tables import PresenceCell, PresenceCheck

router = APIRouter()
_MOST_OCCASIONS = 120


@router.get("/presence")
def presence_page(request: Request, study: TheStudy, _: Reader, view: Annotated[View, Query()]) -> Response:
    stale = catch_up(study, PAGE_S)
    with study.read() as session:
        target = view.target or next(iter(targets(session)), None)
        check = session.get(PresenceCheck, target) if target else None
        view = view.model_copy(update={"target": target, "site": None, "verdict": "all", "min_score": None})
        view = view.like(check)
        try:
            occasions, error = occasions_of(session, view, _MOST_OCCASIONS), ""
        except ListenpostError as problem:
            occasions, error = None, str(problem)
        is_checked = bool(check and occasions and view.is_of(check, occasions))
        cells = select(PresenceCell.site_id, PresenceCell.occasion, PresenceCell.state).filter_by(
            target=target
        )
        states = {row[:2]: row[2] for row in session.execute(cells)} if is_checked else {}
        grid = [
            (site, [(one, _shown(one, states.get((site.id, number)))) for number, one in enumerate(row)])
            for site, row in (histories(session, view, occasions) if occasions else [])
        ]
        return render_results(
            request,
            session,
            "presence.html",
            view,
            stale,
            days=view.days or DEFAULT_DAYS,
            occasions=occasions,
            error=error,
            grid=grid,
            check=check,
            campaign_id=check and check.campaign_id,
            is_checked=is_checked,
        )


@router.post("/presence")
def start(
    study: TheStudy,
    _: Lead,
    target: NameField,
    first_day: Annotated[Day, Form()],
    days: Annotated[Days, Form()],
    best: Annotated[Best, Form()],
    last_day: Annotated[Day | None, BLANK_IS_NONE, Form()] = None,
) -> Response:
    with study.write() as session:
        start_check(
            session,
            PresenceCheck(target=target, first_day=first_day, last_day=last_day, days=days, best=best),
        )
    return _back_to(target)


@router.post("/presence/stop")
def stop(study: TheStudy, _: Lead, target: NameField) -> Response:
    with study.write() as session:
        stop_check(session, target)
    return _back_to(target)


def _shown(cell: Sum, state: str | None) -> str:
    known = status(cell, state == "rejected")
    waits = {"review": "in review", "clip": "clip asked for", "unheard": "cannot be heard"}
    return waits.get(state or "", known) if known == "unreviewed" else known


def _back_to(target: str) -> Response:
    return go_to(f"/presence?{urlencode({'target': target})}")
