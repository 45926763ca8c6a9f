"""The Improve page, from which the whole loop is run."""

from collections import Counter
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Request
from fastapi.responses import Response
from pydantic import ValidationError
from sqlalchemy import select

from listenpost_proto.base import Text
from listenpost_proto.errors import ListenpostError, explain

from ..agreement.consensus import consensus
from ..archives.adding import stop_scan
from ..archives.tables import Archive
from ..fleet.rollouts import open_rollouts
from ..jobs.kinds import KINDS
from ..jobs.queue import enqueue
from ..training import gate
from ..training.batches import check_batch
from ..training.detectors import get_detector
from ..training.material import CALLS_COUNTED
from ..training.outline import model_card, recipes_for
from ..web.common import Lead, NameField, TheStudy, go_to, render
from . import reviewing
from .options import Options, read_options, save_options
from .picking import start_round
from .standing import ENOUGH_CALLS, needs_overrule, read_standing

router = APIRouter()
router.include_router(reviewing.router)
_ROUNDS_SHOWN = 20
_Tick = Annotated[bool, Form()]


@router.get("/rounds")
def rounds_page(request: Request, study: TheStudy, _: Lead) -> Response:
    with study.read() as session:
        now = read_standing(session)
        history = [
            (one, Counter(answer.verdict for answer in consensus(session, campaign_id=one.campaign_id)))
            for one in now.rounds[:_ROUNDS_SHOWN]
            if one.campaign_id
        ]
        return render(
            request,
            "rounds.html",
            now=now,
            history=history,
            kinds=KINDS,
            calls_counted=CALLS_COUNTED,
            enough_calls=ENOUGH_CALLS,
            recipes=recipes_for(model_card(session)),
            rollouts=open_rollouts(session),
        )


async def _options(request: Request, _: Lead) -> Options:
    """An empty field means its default."""
    form = await request.form()
    given = {name: value for name, value in form.items() if value != ""}
    try:
        return Options.model_validate({**given, "targets": form.getlist("targets")})
    except ValidationError as error:
        raise ListenpostError(f"Those settings were not saved ({explain(error)})") from None


@router.post("/rounds/settings")
def settings(study: TheStudy, person: Lead, options: Annotated[Options, Depends(_options)]) -> Response:
    with study.write() as session:
        if options.recipe not in (None, *(recipes := recipes_for(model_card(session)))):
            raise ListenpostError(f"The recipe must be one of: {', '.join(recipes)}.")
        save_options(session, person, options)
    return go_to("/rounds")


@router.post("/rounds/train")
def train(study: TheStudy, person: Lead) -> Response:
    with study.read() as session:
        options, card = read_options(session), model_card(session)
    check_batch(study, options.recipe, options.wishes(card))
    with study.write() as session:
        enqueue(session, "learn", person)
    return go_to("/rounds")


@router.post("/rounds/start")
def start(study: TheStudy, person: Lead) -> Response:
    with study.write() as session:
        start_round(session, person)
    return go_to("/rounds")


@router.post("/rounds/measure")
def measure(study: TheStudy, person: Lead) -> Response:
    with study.write() as session:
        enqueue(session, "curve", person)
    return go_to("/rounds")


@router.post("/rounds/release")
def release(
    study: TheStudy,
    person: Lead,
    detector: NameField,
    overrule: _Tick = False,
    reason: Annotated[Text, Form()] = "",
) -> Response:
    gate.release_detector(study, detector, person, overrule=overrule, reason=reason)
    return go_to("/rounds")


@router.post("/rounds/rescan")
def rescan(study: TheStudy, person: Lead, detector: NameField) -> Response:
    """Its runs replace the results that everyone sees, so the detector must get past the gate."""
    with study.write() as session:
        row = get_detector(session, detector)
        if needs_overrule(session, row):
            raise ListenpostError(
                f"Detector {row.number} has not been shown to be better than the released one. "
                "To rescan with it all the same, release it first."
            )
        archives = session.scalars(select(Archive).where(Archive.detector_id.is_distinct_from(row.id))).all()
        for archive in archives:
            stop_scan(session, archive)
            archive.detector_id = row.id
            archive.job_id = enqueue(session, "archive", person, archive_id=archive.id).id
    return go_to(f"/archives/{archives[0].id}" if len(archives) == 1 else "/archives")
