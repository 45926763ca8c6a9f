"""A lead's pages: the list of campaigns, a new one, its progress and its settings."""

from typing import Annotated, Any

from fastapi import APIRouter, Form, Request
from fastapi.responses import Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from ..agreement.tables import excluded_people
from ..archives.tables import Archive
from ..jobs.tables import Job
from ..people import logins
from ..people.pages import Places
from ..people.roles import annotators, works_alone
from ..people.tables import Person
from ..results.tables import RecordingRow
from ..review.campaigns import BOX_HOLDS, campaigns_of
from ..review.media import PALETTES
from ..review.tables import Campaign, Member
from ..study import Study
from ..web.common import Lead, TheStudy, go_to, render
from . import example_pages, messages, pilot, settings, stages
from .forms import LARGEST_PANEL, MOST_TASKS, NewCampaign, Settings, Source
from .known import known_scores
from .layout import render_campaign

router = APIRouter()
for part in (example_pages, messages, stages):
    router.include_router(part.router)


@router.get("/campaigns")
def campaigns_page(request: Request, study: TheStudy, lead: Lead) -> Response:
    with study.read() as session:
        return render(
            request, "campaigns.html", campaigns=campaigns_of(session, lead), is_alone=works_alone(session)
        )


@router.get("/campaigns/new")
def new_campaign_page(request: Request, study: TheStudy, _: Lead) -> Response:
    with study.read() as session:
        return render(request, "campaign_new.html", 200, is_alone=works_alone(session), **_choices(session))


@router.post("/campaigns")
def create(study: TheStudy, lead: Lead, form: Annotated[NewCampaign, Form()]) -> Response:
    with study.write() as session:
        return go_to(f"/campaigns/{settings.start_campaign(session, lead, form).id}")


@router.get("/campaigns/{campaign}")
def campaign_page(request: Request, study: TheStudy, _: Lead, campaign: str) -> Response:
    return _progress(request, study, campaign)


@router.post("/campaigns/{campaign}/invite")
def invite(request: Request, study: TheStudy, _: Lead, campaign: str, places: Places) -> Response:
    """A lead may bring in annotators, and no other role."""
    with study.read() as session:
        session.get_one(Campaign, campaign)
    return _progress(
        request, study, campaign, link=logins.invite(study, "annotator", places=places), places=places
    )


@router.get("/campaigns/{campaign}/settings")
def settings_page(request: Request, study: TheStudy, lead: Lead, campaign: str) -> Response:
    with study.read() as session:
        row = session.get_one(Campaign, campaign)
        is_fixed = settings.is_view_fixed(session, row, lead)
        choices = _choices(session)
        # An expert who has left the study must stay on offer, or saving any setting would unseat them.
        if (
            row.reference_id
            and (expert := session.get_one(Person, row.reference_id)) not in choices["people"]
        ):
            choices["people"] = [expert, *choices["people"]]
        return render_campaign(
            request, session, row, "campaign_settings.html", is_view_fixed=is_fixed, **choices
        )


@router.post("/campaigns/{campaign}/settings")
def save_settings(study: TheStudy, lead: Lead, campaign: str, form: Annotated[Settings, Form()]) -> Response:
    with study.write() as session:
        settings.change_settings(session, campaign, lead, form)
    return go_to(f"/campaigns/{campaign}")


@router.post("/campaigns/{campaign}/tasks")
def add_tasks(study: TheStudy, lead: Lead, campaign: str, form: Annotated[Source, Form()]) -> Response:
    with study.write() as session:
        settings.ask_for_tasks(session, session.get_one(Campaign, campaign), lead, form)
    return go_to(f"/campaigns/{campaign}")


def _choices(session: Session) -> dict[str, Any]:
    sites = (
        select(RecordingRow.site).where(RecordingRow.site.is_not(None)).distinct().order_by(RecordingRow.site)
    )
    return {
        "archives": session.scalars(select(Archive).order_by(Archive.id.desc())).all(),
        "sites": session.scalars(sites).all(),
        "people": annotators(session),
        "palettes": PALETTES,
        "box_rules": BOX_HOLDS,
        "most_tasks": MOST_TASKS,
        "largest_panel": LARGEST_PANEL,
    }


def _progress(request: Request, study: Study, campaign: str, **context: Any) -> Response:
    jobs = select(Job).filter_by(kind="campaign").where(Job.arguments["campaign"].as_string() == campaign)
    members = select(Person, Member).join(Member).filter_by(campaign_id=campaign).order_by(Person.login)
    with study.read() as session:
        row = session.get_one(Campaign, campaign)
        if row.state == "pilot":
            context |= {
                "pilot": pilot.pilot_progress(session, campaign),
                "findings": pilot.findings(session, campaign),
            }
        return render_campaign(
            request,
            session,
            row,
            "campaign.html",
            job=session.scalar(jobs.order_by(Job.id.desc()).limit(1)),
            members=session.execute(members).all(),
            scores={
                (person, use): score
                for use in ("practice", "check")
                for person, score in known_scores(session, campaign, use).items()
            },
            excluded=excluded_people(session, campaign),
            available=sum(one.id != row.reference_id for one in annotators(session)),
            largest_panel=LARGEST_PANEL,
            **context,
        )
