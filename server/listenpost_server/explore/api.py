"""The calls behind the Explore pages."""

import tempfile
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

from fastapi import APIRouter, Body, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import Field
from sqlalchemy.orm import Session

from listenpost_models.search.examples import Example
from listenpost_models.search.picking import ENOUGH_CALLS, GRID
from listenpost_models.search.sounds import MOST_SOUNDS
from listenpost_proto.base import Channel, Id, Name, Seconds

from ..review.answers import Answer, Box, Hertz
from ..web.common import Lead, RowNumber, TheStudy
from .audio import seconds_of
from .boxing import MAX_EXAMPLE_BYTES, store_example, stretch_to_box
from .grids import cluster_grid, next_grid, store_answers
from .indexing import resume_indexing
from .knowing import answers_of
from .starting import Wish, start_exploration
from .tables import Exploration

router = APIRouter(prefix="/api/explore")
Lot = Annotated[int, Field(ge=-1, lt=2**53)]


@router.post("")
def start(
    study: TheStudy,
    person: Lead,
    target: Annotated[Name, Body()],
    archive: Annotated[RowNumber | None, Body()] = None,
    frame_s: Annotated[Seconds | None, Body()] = None,
    low_hz: Annotated[Hertz | None, Body()] = None,
    high_hz: Annotated[Hertz | None, Body()] = None,
    clip: Annotated[Id | None, Body()] = None,
    box: Box | None = None,
) -> dict[str, int]:
    """With no `archive`, devices' clips are explored. An example is a `box` in a `clip` from /stretch."""
    example = Example((box.start, box.end), (box.low_hz, box.high_hz)) if box else None
    wish = Wish(target, archive, frame_s, low_hz, high_hz, clip, example)
    return {"id": start_exploration(study, person, wish).id}


@router.put("/example")
async def upload_example(request: Request, study: TheStudy, _: Lead, name: Name) -> dict[str, str]:
    if int(request.headers.get("content-length", 0)) > MAX_EXAMPLE_BYTES:
        raise HTTPException(413, f"An example may have {MAX_EXAMPLE_BYTES >> 20} MB. Cut the call out of it.")
    name = PureWindowsPath(name).name or "The example"
    with tempfile.TemporaryDirectory() as folder:
        # Under its own name, as that may give its recorder and day, and so its side.
        plain = "".join(one for one in name if one.isascii() and (one.isalnum() or one in "-_.+$"))
        path = Path(folder, plain[-100:].strip(".") or "example")
        with path.open("wb") as file:
            async for piece in request.stream():
                file.write(piece)
        return {"recording": await run_in_threadpool(store_example, study, path, name)}


@router.post("/stretch")
def stretch(
    study: TheStudy,
    _: Lead,
    recording: Annotated[Id, Body()],
    channel: Annotated[Channel, Body()] = 0,
    start: Annotated[Seconds, Body()] = 0,
    seconds: Annotated[float | None, Body(ge=0.1, le=600)] = None,
) -> dict[str, Any]:
    return stretch_to_box(study, recording, channel, start, seconds)


@router.post("/{number}/grid")
def grid(
    study: TheStudy,
    _: Lead,
    number: RowNumber,
    count: Annotated[int, Body(ge=1, le=GRID)] = GRID,
    near: Annotated[Lot | None, Body()] = None,
) -> dict[str, Any]:
    with study.read() as session:
        row = session.get_one(Exploration, number)
    return vars(next_grid(study, row, count, near))


@router.post("/{number}/clusters")
def clusters(study: TheStudy, _: Lead, number: RowNumber) -> dict[str, Any]:
    with study.read() as session:
        row = session.get_one(Exploration, number)
    return vars(cluster_grid(study, row))


@router.post("/{number}/answers", status_code=204)
def answer(
    study: TheStudy,
    person: Lead,
    number: RowNumber,
    answers: Annotated[dict[Lot, Answer], Body(max_length=100)],
) -> None:
    with study.write() as session:
        store_answers(session, session.get_one(Exploration, number), person, answers)


@router.post("/{number}/news")
def news(study: TheStudy, person: Lead, number: RowNumber) -> dict[str, Any]:
    """How far it has come. Audio that has been added since is indexed, unless indexing was stopped."""
    with study.read() as session:
        row = session.get_one(Exploration, number)
        is_idle = row.job is None or row.job.state == "done"
        if not is_idle or seconds_of(session, row.archive_id) == row.known_s:
            return _news(session, row)
    with study.write() as session:
        resume_indexing(session, row := session.get_one(Exploration, number), person)
        return _news(session, row)


def _news(session: Session, row: Exploration) -> dict[str, Any]:
    answers = answers_of(session, row)
    return {
        "calls": len(answers.yeses),
        "noes": len(answers.noes),
        "has_enough": len(answers.yeses) >= ENOUGH_CALLS,
        "heard_s": min(row.heard_s, row.known_s),
        "known_s": row.known_s,
        "state": row.job.state if row.job else "done",
        "message": row.job.message if row.job else "",
        "is_thinned": row.frames > MOST_SOUNDS,
    }
