"""The page on which a lead chooses examples, practice items and check items."""

from typing import Annotated, Literal, get_args

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import Response
from pydantic import Field

from listenpost_proto.base import Name, Text
from listenpost_proto.errors import ListenpostError

from ..review.answers import Hertz
from ..review.campaigns import known_answers
from ..review.tables import Assignment, Campaign
from ..review.views import describe
from ..web.common import Lead, NameField, TheStudy, go_to
from . import forms, known
from .known import Use
from .layout import render_campaign

router = APIRouter(prefix="/campaigns/{campaign}/examples")
_PER_PAGE = 12


class Kept(forms.Form):
    task: Name
    author: forms.Number
    use: Use
    explanation: Text = ""
    duration_s: Annotated[float, Field(gt=0)] | None = None
    low_hz: Hertz | None = None
    high_hz: Hertz | None = None


@router.get("")
def examples_page(
    request: Request,
    study: TheStudy,
    _: Lead,
    campaign: str,
    elsewhere: bool = False,
    verdict: Literal["", "yes", "uncertain", "no"] = "",
    page: Annotated[int, Query(ge=1, le=10**6)] = 1,
) -> Response:
    with study.read() as session:
        row = session.get_one(Campaign, campaign)
        query = known.trusted_answers(row, elsewhere=elsewhere)
        query = query.where(Assignment.answer["verdict"].as_string() == verdict) if verdict else query
        answers = session.scalars(query.offset((page - 1) * _PER_PAGE).limit(_PER_PAGE + 1)).all()
        return render_campaign(
            request,
            session,
            row,
            "campaign_examples.html",
            kept={use: known_answers(session, campaign, use) for use in get_args(Use)},
            answers=[(one, known.uses_for(row, one)) for one in answers[:_PER_PAGE]],
            clip_of=lambda one: describe(one.task) | {"boxes": one.answer["boxes"]},
            shown={"elsewhere": elsewhere, "verdict": verdict, "page": page},
            has_more=len(answers) > _PER_PAGE,
        )


@router.post("")
def keep(
    request: Request, study: TheStudy, _: Lead, campaign: str, form: Annotated[Kept, Form()]
) -> Response:
    if form.low_hz is not None and (form.high_hz or 0) <= form.low_hz:
        raise ListenpostError("The band must run from a low to a higher frequency.")
    with study.write() as session:
        row = session.get_one(Campaign, campaign)
        elsewhere = session.get_one(Assignment, (form.task, form.author)).campaign_id != campaign
        chosen = known.trusted_answers(row, elsewhere=elsewhere)
        # None after a double click.
        if source := session.scalar(
            chosen.where(Assignment.task_id == form.task, Assignment.person_id == form.author)
        ):
            known.keep_answer(
                session, campaign, source, form.use, **form.model_dump(exclude={"task", "author", "use"})
            )
    return go_to(f"/campaigns/{campaign}/examples?{request.url.query}#answers")


@router.post("/checks")
def keep_checks(
    study: TheStudy, _: Lead, campaign: str, count: Annotated[int, Form(ge=1, le=200)]
) -> Response:
    """The newest answers, but for the uncertain ones, which nobody could be held to."""
    verdict = Assignment.answer["verdict"].as_string()
    with study.write() as session:
        query = known.trusted_answers(session.get_one(Campaign, campaign), elsewhere=False)
        for source in session.scalars(
            query.where(verdict.is_(None) | (verdict != "uncertain")).limit(count)
        ).all():
            known.keep_answer(session, campaign, source, "check")
    return go_to(f"/campaigns/{campaign}/examples")


@router.post("/drop")
def drop(study: TheStudy, _: Lead, campaign: str, task: NameField) -> Response:
    with study.write() as session:
        known.drop_known(session, campaign, task)
    return go_to(f"/campaigns/{campaign}/examples")
