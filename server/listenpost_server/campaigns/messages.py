"""The volunteers' guide, and the notices and questions that keep a campaign in touch."""

from collections.abc import Sequence
from typing import Annotated

from fastapi import APIRouter, Body, Form, HTTPException, Request
from fastapi.responses import Response
from pydantic import StringConstraints
from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from listenpost_proto.base import Name, Text
from listenpost_proto.errors import ListenpostError

from ..database.base import now
from ..people.tables import Person
from ..review.campaigns import is_open_to, known_answers, member_of
from ..review.pages import lesson_of, taking_part, visible_campaign
from ..review.seats import lock_campaign
from ..review.tables import Assignment, Campaign, Task
from ..review.views import describe
from ..study import Study
from ..web.common import Annotator, Lead, RowNumber, TheStudy, go_to, render
from .layout import render_campaign
from .tables import CampaignReport, Notice, Question

router = APIRouter()
Message = Annotated[Text, StringConstraints(strip_whitespace=True, min_length=1)]
MOST_OPEN_QUESTIONS = 20
_SHOWN = 50


@router.get("/review/{campaign}/guide")
def guide_page(request: Request, study: TheStudy, person: Annotator, campaign: str) -> Response:
    with study.read() as session:
        row = visible_campaign(session, campaign, person)
        theirs = select(Question).filter_by(campaign_id=campaign, author_id=person.id)
        return render(
            request,
            "guide.html",
            member=taking_part(session, person).get(campaign),
            is_open=is_open_to(session, row, person),
            practice=len(known_answers(session, campaign, "practice")),
            notices=_notices(session, campaign),
            questions=session.scalars(theirs.order_by(Question.id.desc()).limit(_SHOWN)).all(),
            report=session.get(CampaignReport, campaign),
            **lesson_of(session, row),
        )


@router.post("/review/{campaign}/start")
def start(study: TheStudy, person: Annotator, campaign: str) -> Response:
    with study.write() as session:
        visible_campaign(session, lock_campaign(session, campaign).id, person)
        member_of(session, campaign, person)
    return go_to(f"/review/{campaign}?guided=1")


@router.post("/review/{campaign}/questions")
def ask(study: TheStudy, person: Annotator, campaign: str, text: Annotated[Message, Form()]) -> Response:
    _ask(study, person, campaign, text, None)
    return go_to(f"/review/{campaign}/guide#questions")


@router.post("/api/review/{campaign}/questions", status_code=204)
def ask_about_task(
    study: TheStudy,
    person: Annotator,
    campaign: str,
    text: Annotated[Message, Body()],
    task: Annotated[Name | None, Body()] = None,
) -> None:
    _ask(study, person, campaign, text, task)


@router.get("/campaigns/{campaign}/messages")
def messages_page(request: Request, study: TheStudy, _: Lead, campaign: str) -> Response:
    questions = select(Question, Task).outerjoin(Task).where(Question.campaign_id == campaign)
    questions = questions.order_by(Question.reply.is_not(None), Question.id.desc())
    notes = select(Assignment, Person.name).filter_by(campaign_id=campaign, has_note=True).join(Person)
    with study.read() as session:
        return render_campaign(
            request,
            session,
            session.get_one(Campaign, campaign),
            "campaign_messages.html",
            notices=_notices(session, campaign),
            questions=session.execute(questions.limit(_SHOWN)).all(),
            notes=session.execute(notes.order_by(Assignment.answered.desc()).limit(_SHOWN)).all(),
            describe=describe,
        )


@router.post("/campaigns/{campaign}/notices")
def post_notice(study: TheStudy, lead: Lead, campaign: str, text: Annotated[Message, Form()]) -> Response:
    with study.write() as session:
        session.add(Notice(campaign_id=session.get_one(Campaign, campaign).id, author_id=lead.id, text=text))
    return go_to(f"/campaigns/{campaign}/messages")


@router.post("/campaigns/{campaign}/notices/{notice}/remove")
def remove_notice(study: TheStudy, _: Lead, campaign: str, notice: RowNumber) -> Response:
    with study.write() as session:
        session.execute(delete(Notice).filter_by(campaign_id=campaign, id=notice))
    return go_to(f"/campaigns/{campaign}/messages")


@router.post("/campaigns/{campaign}/questions/{question}")
def reply(
    study: TheStudy, _: Lead, campaign: str, question: RowNumber, text: Annotated[Message, Form()]
) -> Response:
    with study.write() as session:
        row = session.scalars(select(Question).filter_by(campaign_id=campaign, id=question)).one()
        row.reply, row.replied = text, now()
    return go_to(f"/campaigns/{campaign}/messages")


def _ask(study: Study, person: Person, campaign: str, text: str, task: str | None) -> None:
    theirs = select(Question.id).filter_by(campaign_id=campaign, author_id=person.id, reply=None)
    with study.write() as session:
        visible_campaign(session, campaign, person)
        given = session.get(Assignment, (task, person.id)) if task else None
        if task and (given is None or given.campaign_id != campaign):
            raise HTTPException(404, "That task was not given to you.")
        if len(session.scalars(theirs).all()) >= MOST_OPEN_QUESTIONS:
            raise ListenpostError(
                f"{MOST_OPEN_QUESTIONS} of your questions are waiting. Ask again after a reply."
            )
        session.add(Question(campaign_id=campaign, author_id=person.id, task_id=task, text=text))


def _notices(session: Session, campaign: str) -> Sequence[Notice]:
    query = select(Notice).filter_by(campaign_id=campaign).order_by(Notice.id.desc())
    return session.scalars(query.limit(_SHOWN)).all()
