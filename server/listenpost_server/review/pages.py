"""The review page, and the choice of a campaign where there are several."""

from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from ..campaigns.tables import CampaignReport
from ..people.roles import works_alone
from ..people.tables import LEADS, Person
from ..study import Study
from ..web.common import Annotator, TheStudy, go_to, render
from . import api
from .campaigns import BOX_HOLDS, campaigns_of, campaigns_waiting, is_open_to, known_answers, may_see
from .tables import Campaign, Member
from .views import describe

router = APIRouter()
router.include_router(api.router)


@router.get("/review")
def review_page(request: Request, study: TheStudy, person: Annotator, choose: bool = False) -> Response:
    with study.read() as session:
        campaigns, waiting = campaigns_of(session, person), campaigns_waiting(session, person)
        members = taking_part(session, person)
        reported = set(session.scalars(select(CampaignReport.campaign_id))) & members.keys()
        if choose or len(waiting) > 1 or (reported and person.role not in LEADS):
            context = {"campaigns": campaigns, "waiting": waiting, "members": members, "reported": reported}
            return render(request, "review_choice.html", 200, **context)
        return _workspace(request, study, session, next(iter(waiting), None), person)


@router.get("/review/{campaign}")
def campaign_page(
    request: Request, study: TheStudy, person: Annotator, campaign: str, guided: bool = False
) -> Response:
    with study.read() as session:
        row = visible_campaign(session, campaign, person)
        return _workspace(request, study, session, row, person, is_guided=guided)


def visible_campaign(session: Session, campaign_id: str, person: Person) -> Campaign:
    campaign = session.get_one(Campaign, campaign_id)
    if not may_see(campaign, person):
        raise HTTPException(404, "This campaign has not started yet.")
    return campaign


def lesson_of(session: Session, campaign: Campaign) -> dict[str, Any]:
    """What the templates need to show the instructions and the catalogue."""
    examples = known_answers(session, campaign.id, "catalogue")
    return {
        "campaign": campaign,
        "box_holds": BOX_HOLDS[campaign.box_holds] if campaign.way == "boxes" else "",
        "catalogue": [(one, describe(one.task) | {"boxes": one.answer["boxes"]}) for one in examples],
    }


def taking_part(session: Session, person: Person) -> dict[str, Member]:
    """By campaign, where they have answered: merely waiting on the review page makes a member too."""
    members = session.scalars(select(Member).filter_by(person_id=person.id).where(Member.answers > 0))
    return {member.campaign_id: member for member in members}


def _workspace(
    request: Request,
    study: Study,
    session: Session,
    campaign: Campaign | None,
    person: Person,
    *,
    is_guided: bool = False,
) -> Response:
    # Answers wait in the browser under this name, which no other person or study shares.
    settings: dict[str, Any] = {
        "person": person.id,
        "store": f"listenpost {study.keys.study_id[:8]} {person.id}",
    }
    if campaign is None:
        return render(request, "review.html", settings=settings | {"way": "clip", "targets": []})
    is_new = not (is_guided or person.role in LEADS or campaign.id in taking_part(session, person))
    if campaign.state == "finished" or (is_new and is_open_to(session, campaign, person)):
        return go_to(f"/review/{campaign.id}/guide")
    return render(
        request,
        "review.html",
        settings=settings | {"campaign": campaign.id, "way": campaign.way, "targets": campaign.targets},
        is_alone=works_alone(session),
        has_others=len(campaigns_of(session, person)) > 1,
        **lesson_of(session, campaign),
    )
