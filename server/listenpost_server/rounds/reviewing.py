"""The lead's review of a round's answers, and ending a round early."""

from collections import defaultdict
from typing import Annotated

from fastapi import APIRouter, Query, Request
from fastapi.responses import Response
from sqlalchemy import select
from sqlalchemy.exc import NoResultFound
from sqlalchemy.orm import Session

from listenpost_models.learning.worth import chance_of_error

from ..agreement.consensus import consensus
from ..people.tables import Person
from ..review.queue import give_back
from ..review.tables import Assignment, Campaign, Task
from ..review.views import describe
from ..web.common import Lead, RowNumber, TheStudy, go_to, render
from .tables import Pick, Round

router = APIRouter()
_PER_PAGE = 12
_AS_CHANCE = {"yes": 1.0, "uncertain": 0.5, "no": 0.0}


@router.get("/rounds/{number}/review")
def review_page(
    request: Request, study: TheStudy, _: Lead, number: RowNumber, page: Annotated[int, Query(ge=1)] = 1
) -> Response:
    """The answers that go most against the detector come first, as slips are likeliest there."""
    with study.read() as session:
        row, campaign = _with_campaign(session, number)
        scores = dict(session.execute(select(Pick.task_id, Pick.score).filter_by(round_id=number)).all())
        query = select(Assignment, Person.name).join(Person).where(Assignment.campaign_id == campaign.id)
        said, doubts = defaultdict(list), defaultdict[str, float](float)
        for given, name in session.execute(query.order_by(Assignment.answered)):
            if given.answer and given.task_id in scores:
                said[given.task_id].append((name, given.answer))
                # Not by the consensus, which the lead's word would change, moving answers between pages.
                doubt = chance_of_error(scores[given.task_id], _AS_CHANCE[given.answer["verdict"]])
                doubts[given.task_id] = max(doubts[given.task_id], doubt)
        answers = [one for one in consensus(session, campaign_id=campaign.id) if one.task_id in scores]
        answers.sort(key=lambda one: -doubts[one.task_id])
        shown = answers[(page - 1) * _PER_PAGE : page * _PER_PAGE]
        cards = [
            (one, describe(session.get_one(Task, one.task_id)), scores[one.task_id], said[one.task_id])
            for one in shown
        ]
        has_more = len(answers) > page * _PER_PAGE
        context = {"round": row, "cards": cards, "count": len(answers), "page": page, "has_more": has_more}
        return render(request, "round_review.html", 200, **context)


@router.post("/rounds/{number}/approve")
def approve(study: TheStudy, _: Lead, number: RowNumber) -> Response:
    """Also ends it, or answers that came later would pass unseen."""
    with study.write() as session:
        row, campaign = _with_campaign(session, number)
        row.is_approved = True
        _end(session, campaign)
    return go_to("/rounds")


@router.post("/rounds/{number}/end")
def end(study: TheStudy, _: Lead, number: RowNumber) -> Response:
    with study.write() as session:
        _end(session, _with_campaign(session, number)[1])
    return go_to("/rounds")


def _with_campaign(session: Session, number: int) -> tuple[Round, Campaign]:
    row = session.get_one(Round, number)
    if row.campaign is None:
        raise NoResultFound
    return row, row.campaign


def _end(session: Session, campaign: Campaign) -> None:
    give_back(session, campaign.id)
    campaign.state = "finished"
