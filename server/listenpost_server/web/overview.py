"""The first page, which says what to do next."""

from fastapi import APIRouter, Request
from fastapi.responses import Response
from sqlalchemy import func, select

from ..archives.tables import Archive
from ..fleet.releases import current_release
from ..fleet.tables import Device
from ..people.tables import READERS
from ..results.selection import Selection
from ..results.tallies.upkeep import PAGE_S, catch_up
from ..results.totals import EFFORT_SECONDS, sums
from ..review.tables import LabelRow
from ..review.tasks import count_open
from ..training.gate import latest_comparison, passes
from ..training.tables import BatchRow, DetectorRow
from .common import Anyone, TheStudy, go_to, render

router = APIRouter()


@router.get("/")
def overview(request: Request, study: TheStudy, person: Anyone) -> Response:
    if person.role not in READERS:
        return go_to("/review")
    stale = catch_up(study, PAGE_S)
    with study.read() as session:
        last_batch = session.scalar(select(func.max(BatchRow.created)))
        answers = select(func.count()).where(LabelRow.origin != "upload")
        release = current_release(session)
        newest = session.scalar(select(DetectorRow).order_by(DetectorRow.number.desc()).limit(1))
        is_ready = newest and (
            release is None
            or (release.detector_id != newest.id and passes(latest_comparison(session, newest, release)))
        )
        behind = select(Archive).where(Archive.detector_id.is_distinct_from(release and release.detector_id))
        return render(
            request,
            "overview.html",
            release=release,
            ready_detector=newest if is_ready else None,
            devices=session.scalar(select(func.count(Device.id)).filter_by(revoked=None)),
            effort_s=session.scalar(EFFORT_SECONDS),
            archives=session.scalar(select(func.count(Archive.id))),
            by_target=sorted(sums(session, Selection(), "target").items()),
            stale=stale,
            behind=session.scalar(behind.order_by(Archive.id).limit(1)),
            open_tasks=count_open(session),
            new_answers=session.scalar(
                answers.where(LabelRow.created > last_batch) if last_batch else answers
            ),
        )
