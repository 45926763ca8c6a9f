"""The Sites page, and each site's own."""

from collections.abc import Sequence
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response
from pydantic import Field, NaiveDatetime
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from listenpost_proto.base import Text

from ...web.common import Lead, NameField, Reader, RowNumber, TheStudy, go_to
from ..clock import clock_time
from ..common import BLANK_IS_NONE, Selected, render_results
from ..selection import Selection
from ..tables import RecordingRow
from ..tallies.upkeep import PAGE_S, catch_up
from ..totals import Sum, sums
from . import editing
from .plot import lay_out
from .tables import DeploymentRow, Site

router = APIRouter()
_Latitude = Annotated[Annotated[float, Field(ge=-90, le=90)] | None, BLANK_IS_NONE, Form()]
_Longitude = Annotated[Annotated[float, Field(ge=-180, le=180)] | None, BLANK_IS_NONE, Form()]
_Moment = Annotated[NaiveDatetime | None, BLANK_IS_NONE, Form()]


@router.get("/sites")
def sites_page(request: Request, study: TheStudy, _: Reader, selected: Selected) -> Response:
    stale = catch_up(study, PAGE_S)
    selection = selected.model_copy(update={"site": None, "verdict": "all", "min_score": None})
    with study.read() as session:
        sites, totals = (
            session.scalars(select(Site).order_by(Site.name)).all(),
            sums(session, selection, "site_id"),
        )
        return render_results(
            request,
            session,
            "sites.html",
            selection,
            stale,
            sites=[(site, totals.get((site.id,), Sum())) for site in sites],
            unplaced=totals.get((None,)),
            layout=lay_out(sites),
            recorders=_recorders(session, None),
        )


@router.get("/sites/{site_id}")
def site_page(request: Request, study: TheStudy, _: Reader, site_id: RowNumber) -> Response:
    stale = catch_up(study, PAGE_S)
    with study.read() as session:
        site = session.get_one(Site, site_id)
        selection = Selection(site=site.name)
        deployments = select(DeploymentRow).filter_by(site_id=site_id)
        return render_results(
            request,
            session,
            "site.html",
            selection,
            stale,
            site=site,
            by_target=sorted(sums(session, selection, "target").items()),
            recorders=_recorders(session, site_id),
            deployments=session.scalars(deployments.order_by(DeploymentRow.start_s.nulls_first())).all(),
            clock_time=clock_time,
        )


@router.post("/sites/{site_id}")
def change_site(
    study: TheStudy,
    _: Lead,
    site_id: RowNumber,
    name: NameField,
    latitude: _Latitude = None,
    longitude: _Longitude = None,
    timezone: Annotated[Text, Form()] = "",
) -> Response:
    with study.write() as session:
        site = session.get_one(Site, site_id)
        editing.change_site(session, site, name.strip(), latitude, longitude, timezone.strip())
    return go_to(f"/sites/{site_id}")


@router.post("/sites/{site_id}/merge")
def merge_site(study: TheStudy, _: Lead, site_id: RowNumber, into: NameField) -> Response:
    with study.write() as session:
        other = session.scalars(select(Site).filter_by(name=into)).one()
        editing.merge_site(session, session.get_one(Site, site_id), other)
    return go_to(f"/sites/{other.id}")


@router.post("/deployments")
def save_deployment(
    study: TheStudy,
    _: Lead,
    recorder: NameField,
    site: NameField,
    start: _Moment = None,
    end: _Moment = None,
    key: Annotated[RowNumber, Form()] = 0,
) -> Response:
    with study.write() as session:
        row = editing.save_deployment(session, key, recorder.strip(), site.strip(), start, end)
    return go_to(f"/sites/{row.site_id}")


@router.post("/deployments/{key}/remove")
def remove_deployment(study: TheStudy, _: Lead, key: RowNumber) -> Response:
    with study.write() as session:
        row = session.get_one(DeploymentRow, key)
        editing.remove_deployment(session, row)
    return go_to(f"/sites/{row.site_id}")


def _recorders(
    session: Session, site_id: int | None
) -> Sequence[tuple[str | None, int, date | None, date | None]]:
    """Each with its number of recordings there, and its first and last day."""
    figures = func.count(), func.min(RecordingRow.day), func.max(RecordingRow.day)
    query = select(RecordingRow.recorder, *figures).filter_by(site_id=site_id).group_by(RecordingRow.recorder)
    return session.execute(query.order_by(RecordingRow.recorder)).all()
