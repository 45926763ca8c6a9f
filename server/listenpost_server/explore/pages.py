"""The Explore pages."""

from typing import Annotated

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import Response
from sqlalchemy import func, select

from listenpost_proto.base import Id, Text

from ..archives.tables import Archive
from ..fleet.releases import current_release
from ..fleet.tables import Device
from ..results.tables import RecordingRow
from ..review.answers import Hertz
from ..review.tables import Campaign
from ..web.common import Lead, RowNumber, TheStudy, go_to, render
from . import api
from .audio import files_of
from .boxing import MAX_EXAMPLE_BYTES, open_recording
from .indexing import resume_indexing
from .sampler import release_sampler, released_sampler
from .starting import remove_exploration
from .tables import Exploration

router = APIRouter()
router.include_router(api.router)
_RECORDINGS_LISTED = 500


@router.get("/explore")
def explore_page(request: Request, study: TheStudy, _: Lead, archive: RowNumber | None = None) -> Response:
    with study.read() as session:
        explorations = select(Exploration, Campaign.task_count).join(Campaign).order_by(Exploration.id.desc())
        return render(
            request,
            "explore.html",
            explorations=session.execute(explorations).all(),
            archives=session.scalars(select(Archive).order_by(Archive.id.desc())).all(),
            chosen=archive,
            has_clips=session.scalar(files_of(None).limit(1)) is not None,
            may_sample=session.scalar(select(func.count(Device.id))) and not current_release(session),
            sampler=released_sampler(session),
            limit=MAX_EXAMPLE_BYTES,
        )


@router.get("/explore/example")
def example_page(
    request: Request,
    study: TheStudy,
    _: Lead,
    target: Text = "",
    archive: RowNumber | None = None,
    recording: Id | None = None,
    find: Annotated[Text, Query()] = "",
) -> Response:
    with study.read() as session:
        held = RecordingRow.id.in_(select(files_of(archive).subquery().c.recording_id))
        query = select(RecordingRow).where(held, RecordingRow.name.icontains(find.strip(), autoescape=True))
        query = query.order_by(RecordingRow.name, RecordingRow.id).limit(_RECORDINGS_LISTED)
        recordings = [open_recording(session, recording)] if recording else session.scalars(query).all()
        return render(
            request,
            "explore_example.html",
            settings={"target": target, "archive": archive},
            recordings=recordings,
            find=find,
            is_findable=bool(find) or len(recordings) == _RECORDINGS_LISTED,
        )


@router.post("/explore/sampler")
def sample(
    study: TheStudy, person: Lead, low_hz: Annotated[Hertz, Form()], high_hz: Annotated[Hertz, Form()]
) -> Response:
    release_sampler(study, person, (low_hz, high_hz))
    return go_to("/explore")


@router.get("/explore/{number}")
def exploration_page(
    request: Request,
    study: TheStudy,
    _: Lead,
    number: RowNumber,
    near: api.Lot | None = None,
    clusters: bool = False,
) -> Response:
    with study.read() as session:
        row = session.get_one(Exploration, number)
        settings = {"id": row.id, "near": near, "shows_clusters": clusters, "targets": [row.target]}
        return render(request, "exploration.html", exploration=row, settings=settings)


@router.post("/explore/{number}/index")
def index(
    study: TheStudy, person: Lead, number: RowNumber, afresh: Annotated[bool, Form()] = False
) -> Response:
    with study.write() as session:
        resume_indexing(session, session.get_one(Exploration, number), person, afresh=afresh)
    return go_to(f"/explore/{number}")


@router.post("/explore/{number}/remove")
def remove(study: TheStudy, _: Lead, number: RowNumber) -> Response:
    with study.write() as session:
        remove_exploration(session, session.get_one(Exploration, number))
    return go_to("/explore")
