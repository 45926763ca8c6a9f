"""The calls behind the review page. An annotator reaches only the tasks that were given to them."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Body, HTTPException, Query
from fastapi.responses import JSONResponse, Response
from sqlalchemy import bindparam, exists, select
from sqlalchemy.orm import Session

from listenpost_proto.base import Name
from listenpost_proto.card import FrontEnd

from ..campaigns.tables import Notice
from ..people.tables import LEADS, Person
from ..results.tables import ClipRow
from ..study import Study
from ..web.common import Annotator, Reader, TheStudy
from . import media, queue
from .answering import store_answer
from .answers import Answer
from .campaigns import campaigns_waiting, member_of
from .seats import lock_campaign
from .tables import Assignment, Campaign, KnownAnswer, Task
from .views import describe, front_end_of

router = APIRouter()
Speed = Annotated[float | None, Query(ge=media.SPEEDS[0], le=media.SPEEDS[-1])]
MOST_AHEAD = 36
_CACHED = {"Cache-Control": "private, max-age=3600"}

_IS_GIVEN = exists().where(Assignment.task_id == Task.id, Assignment.person_id == bindparam("person"))
_IS_EXAMPLE = exists().where(KnownAnswer.task_id == Task.id, KnownAnswer.use == "catalogue")
_TO_SHOW = (
    select(_IS_GIVEN | _IS_EXAMPLE, ClipRow.sha256, Campaign.palette, Campaign.front_end, ClipRow.front_end)
    .add_columns(Task.end - Task.start)
    .select_from(Task)
    .join(ClipRow)
    .join(Campaign)
    .where(Task.id == bindparam("task"))
)
_NOTICE = select(Notice.text).filter_by(campaign_id=bindparam("campaign")).order_by(Notice.id.desc()).limit(1)


class _Shown(NamedTuple):
    path: Path
    front_end: FrontEnd
    palette: str = "magma"


@router.post("/api/tasks/next")
def next_tasks(
    study: TheStudy,
    person: Annotator,
    campaign: Annotated[Name | None, Body()] = None,
    count: Annotated[int, Body(ge=1, le=MOST_AHEAD)] = 3,
) -> Response:
    """From that campaign, or else from the newest that has any."""
    with study.write() as session:
        for key in [campaign] if campaign else [one.id for one in campaigns_waiting(session, person)]:
            row = lock_campaign(session, key)
            if taken := queue.take_tasks(session, row, person, count):
                described = [describe(one.task) | {"practice": one.purpose == "practice"} for one in taken]
                return JSONResponse({"tasks": described} | _news(session, row, person))
    return JSONResponse({"tasks": []})


def _news(session: Session, campaign: Campaign, person: Person) -> dict[str, Any]:
    """What is left is told only to leads, who get no check items: it would stand still after one."""
    is_plain = campaign.panel_size == 1 and not campaign.second_pass_share and campaign.state != "pilot"
    tells_left = is_plain and person.role in LEADS and person.id != campaign.reference_id
    return {
        "done": member_of(session, campaign.id, person).answers,
        "left": campaign.open_count if tells_left else None,
        "notice": session.scalar(_NOTICE, {"campaign": campaign.id}),
    }


@router.post("/api/tasks/give-back", status_code=204)
def give_back(study: TheStudy, person: Annotator, campaign: Name) -> None:
    with study.write() as session:
        queue.give_back(session, campaign, person.id)


@router.post("/api/tasks/{task}/answer")
def answer(study: TheStudy, person: Annotator, task: str, said: Answer, by: int | None = None) -> Response:
    """Only a practice item gets a reply. `by` keeps a waiting answer from going to the next to log in."""
    if by not in (None, person.id):
        raise HTTPException(401, "Someone else has logged in on this browser.")
    with study.write() as session:
        feedback = store_answer(session, task, person, said, only_if_given=person.role not in LEADS)
    return JSONResponse(feedback) if feedback else Response(status_code=204)


@router.get("/api/tasks/{task}/spectrogram.png")
def task_spectrogram(study: TheStudy, person: Annotator, task: str) -> Response:
    return _spectrogram(_of_task(study, person, task))


@router.get("/api/tasks/{task}/audio.wav")
def task_audio(study: TheStudy, person: Annotator, task: str, speed: Speed = None) -> Response:
    return _audio(_of_task(study, person, task), speed)


@router.get("/api/clips/{clip}/spectrogram.png")
def clip_spectrogram(study: TheStudy, _: Reader, clip: str) -> Response:
    return _spectrogram(_of_clip(study, clip))


@router.get("/api/clips/{clip}/audio.wav")
def clip_audio(study: TheStudy, _: Reader, clip: str, speed: Speed = None) -> Response:
    return _audio(_of_clip(study, clip), speed)


def _of_task(study: Study, person: Person, task: str) -> _Shown:
    with study.read() as session:
        row = session.connection().execute(_TO_SHOW, {"task": task, "person": person.id}).one()
    is_theirs, digest, palette, campaign_view, clip_view, seconds = row
    if not (is_theirs or person.role in LEADS):
        raise HTTPException(404, "That task was not given to you.")
    return _Shown(_path(study, digest), front_end_of(campaign_view, clip_view, seconds), palette)


def _of_clip(study: Study, clip: str) -> _Shown:
    with study.read() as session:
        row = session.get_one(ClipRow, clip)
    # Uploads and examples are whole recordings, which have not been through the speech filter.
    path = _path(study, None if row.reason in ("upload", "example") else row.sha256)
    return _Shown(path, front_end_of(None, row.front_end, row.end - row.start))


def _path(study: Study, digest: str | None) -> Path:
    if digest is None:
        raise HTTPException(404, "This clip has no audio to play.")
    return study.storage.path(digest)


def _spectrogram(shown: _Shown) -> Response:
    return Response(media.spectrogram_png(*shown), media_type="image/png", headers=_CACHED)


def _audio(shown: _Shown, speed: float | None) -> Response:
    wav = media.playable_wav(shown.path, shown.front_end, speed or media.audible_speed(shown.front_end))
    return Response(wav, media_type="audio/wav", headers=_CACHED)
