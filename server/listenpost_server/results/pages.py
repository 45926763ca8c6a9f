"""The Detections page, and the routes of all the other results."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response
from pydantic import Field

from ..web.common import Lead, Reader, TheStudy
from . import finding
from .activity import pages as activity
from .asking import ask_for_clip
from .common import render_results
from .exports import api
from .exports import pages as exports
from .presence import pages as presence
from .selection import Selection
from .sites import pages as sites
from .tallies.upkeep import PAGE_S, catch_up
from .totals import Sum, sums

router = APIRouter()
for part in (activity, sites, presence, exports, api):
    router.include_router(part.router)

PER_PAGE = 25
# Further in, finding a page would take too long; filters and exports reach the rest.
PAGES = 10


class _Listing(Selection):
    order: Literal["score", "time"] = "score"
    page: int = Field(default=1, ge=1, le=PAGES)


@router.get("/detections")
def detections_page(
    request: Request, study: TheStudy, _: Reader, listing: Annotated[_Listing, Query()]
) -> Response:
    stale, before = catch_up(study, PAGE_S), (listing.page - 1) * PER_PAGE
    with study.read() as session:
        find = finding.highest if listing.order == "score" else finding.newest
        ids = find(session, listing, before + PER_PAGE + 1)[before:]
        return render_results(
            request,
            session,
            "detections.html",
            listing,
            stale,
            total=sums(session, listing).get((), Sum()),
            detections=finding.load(session, ids[:PER_PAGE]),
            clips=finding.clips_of(session, ids),
            has_more=len(ids) > PER_PAGE,
            pages=PAGES,
        )


@router.post("/api/detections/{detection}/ask")
def ask(study: TheStudy, _: Lead, detection: str) -> dict[str, str]:
    """An empty message means that the clip is here."""
    return {"message": ask_for_clip(study, detection)}
