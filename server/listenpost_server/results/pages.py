"""The Detections page."""

from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response
from sqlalchemy import select
from sqlalchemy.orm import contains_eager

from ..fleet.tables import Device
from ..review.tables import Task
from ..review.tasks import answered_tasks
from ..web.common import Lead, Reader, TheStudy, render
from .tables import ClipRow, DetectionRow, Run

router = APIRouter()
_PER_PAGE = 30


@router.get("/detections")
def detections_page(
    request: Request,
    study: TheStudy,
    _: Reader,
    target: str = "",
    page: Annotated[int, Query(ge=1, le=10**6)] = 1,
) -> Response:
    query = (
        select(DetectionRow)
        .filter_by(**{"target": target} if target else {})
        .join(Run)
        .where(Run.is_current)
        .options(contains_eager(DetectionRow.run).joinedload(Run.recording))
        .order_by(DetectionRow.score.desc())
    )
    with study.read() as session:
        found = session.scalars(query.offset((page - 1) * _PER_PAGE).limit(_PER_PAGE + 1)).all()
        clips = session.scalars(
            select(ClipRow).where(ClipRow.detection_id.in_([one.id for one in found]))
        ).all()
        answered = answered_tasks(session, Task.recording_id.in_({one.run.recording_id for one in found}))
        verdicts = {
            (t.recording_id, t.channel, t.target, t.start): verdict for t, verdict in answered.items()
        }
        return render(
            request,
            "detections.html",
            detections=found[:_PER_PAGE],
            clips={clip.detection_id: clip for clip in clips},
            verdicts=verdicts,
            target=target,
            page=page,
            has_more=len(found) > _PER_PAGE,
        )


@router.post("/api/detections/{detection}/ask", status_code=204)
def ask_for_clip(study: TheStudy, _: Lead, detection: str) -> None:
    with study.write() as session:
        row = session.get_one(DetectionRow, detection)
        if not session.scalar(select(ClipRow.id).filter_by(detection_id=detection).limit(1)):
            row.clip_request = "wanted"
            session.get_one(Device, row.run.device_id).has_news = True
