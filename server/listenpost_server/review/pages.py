"""The review page and its API. An annotator learns no score, file name, time or reason."""

from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException, Query, Request
from fastapi.responses import Response

from listenpost_proto.base import Verdict
from listenpost_proto.card import FrontEnd

from ..results.tables import ClipRow
from ..study import Study
from ..web.common import Annotator, Reader, TheStudy, render
from . import media, tasks
from .tables import Task

router = APIRouter()
Speed = Annotated[float | None, Query(ge=media.SPEEDS[0], le=media.SPEEDS[-1])]
# The task on screen, and two more that load while it is answered.
_AHEAD = 3
_CACHED = {"Cache-Control": "private, max-age=3600"}


@router.get("/review")
def review_page(request: Request, _: Annotator) -> Response:
    return render(request, "review.html")


@router.post("/api/tasks/next")
def next_tasks(study: TheStudy, person: Annotator) -> dict[str, Any]:
    with study.write() as session:
        taken = [_describe(task) for task in tasks.take_tasks(session, person, _AHEAD)]
        return {"tasks": taken, "open": tasks.count_open(session)}


@router.post("/api/tasks/{task}/answer", status_code=204)
def answer(
    study: TheStudy, person: Annotator, task: str, verdict: Annotated[Verdict, Body(embed=True)]
) -> None:
    with study.write() as session:
        tasks.answer(session, session.get_one(Task, task), person, verdict)


@router.get("/api/tasks/{task}/spectrogram.png")
def task_spectrogram(study: TheStudy, _: Annotator, task: str) -> Response:
    return _spectrogram(study, _clip_of(study, task))


@router.get("/api/tasks/{task}/audio.wav")
def task_audio(study: TheStudy, _: Annotator, task: str, speed: Speed = None) -> Response:
    return _audio(study, _clip_of(study, task), speed)


@router.get("/api/clips/{clip}/spectrogram.png")
def clip_spectrogram(study: TheStudy, _: Reader, clip: str) -> Response:
    return _spectrogram(study, clip)


@router.get("/api/clips/{clip}/audio.wav")
def clip_audio(study: TheStudy, _: Reader, clip: str, speed: Speed = None) -> Response:
    return _audio(study, clip, speed)


def _describe(task: Task) -> dict[str, Any]:
    front_end = FrontEnd.model_validate(task.clip.front_end)
    speed = media.audible_speed(front_end)
    return {
        "id": task.id,
        "target": task.target,
        "instructions": task.campaign.instructions,
        "seconds": round(task.clip.end - task.clip.start, 4),
        "frame": [round(time - task.clip.start, 4) for time in (task.start, task.end)],
        "frequencies": media.frequency_ticks(front_end),
        "speed": speed,
        "speeds": [other for other in media.SPEEDS if other == 1 or speed / 4 <= other <= speed * 4],
    }


def _clip_of(study: Study, task: str) -> str:
    with study.read() as session:
        return session.get_one(Task, task).clip_id


def _stored(study: Study, clip: str) -> tuple[Path, FrontEnd]:
    with study.read() as session:
        row = session.get_one(ClipRow, clip)
    if row.sha256 is None or row.front_end is None:
        raise HTTPException(404, "This clip has no audio to play.")
    return study.storage.path(row.sha256), FrontEnd.model_validate(row.front_end)


def _spectrogram(study: Study, clip: str) -> Response:
    return Response(media.spectrogram_png(*_stored(study, clip)), media_type="image/png", headers=_CACHED)


def _audio(study: Study, clip: str, speed: float | None) -> Response:
    path, front_end = _stored(study, clip)
    wav = media.playable_wav(path, front_end, speed or media.audible_speed(front_end))
    return Response(wav, media_type="audio/wav", headers=_CACHED)
