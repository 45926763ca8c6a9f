"""The Reports and Studies pages, and the documents that they list."""

from collections import defaultdict
from dataclasses import asdict
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import Response
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from listenpost_models.documents import POLICY
from listenpost_models.panel.size import LARGEST_PANEL
from listenpost_models.studies.plans import Plan
from listenpost_models.studies.results import TITLES, Kind
from listenpost_proto.base import Name, Text

from ..agreement.tables import is_excluded
from ..jobs.queue import IS_ACTIVE, enqueue
from ..jobs.tables import Job
from ..people.tables import LEADS, Person
from ..review.tables import Campaign, ReviewedSpanRow
from ..training.detectors import all_detectors, get_detector
from ..web.common import Lead, Reader, RowNumber, TheStudy, go_to, render
from .tables import Document

router = APIRouter()
Skip = Annotated[int, Query(ge=0, lt=2**31)]
_PER_PAGE = 20


@router.get("/reports")
def reports_page(
    request: Request, study: TheStudy, _: Reader, detector: Text = "", skip: Skip = 0
) -> Response:
    with study.read() as session:
        return render(
            request,
            "reports.html",
            detectors=all_detectors(session),
            chosen=detector,
            people=session.scalars(
                select(Person).where(Person.role != "viewer").order_by(Person.login)
            ).all(),
            **_listing(session, "report", skip),
        )


@router.post("/reports")
def ask_for_report(
    study: TheStudy,
    lead: Lead,
    detector: Annotated[Name, Form()],
    trainers: Annotated[list[RowNumber] | None, Form()] = None,
) -> Response:
    with study.write() as session:
        people = sorted({session.get_one(Person, one).id for one in trainers or ()})
        enqueue(session, "report", lead, detector=get_detector(session, detector).id, trainers=people)
    return go_to("/reports")


@router.get("/studies")
def studies_page(
    request: Request, study: TheStudy, person: Reader, source: Text = "", skip: Skip = 0
) -> Response:
    with study.read() as session:
        sources = _sources(session) if person.role in LEADS else {}
        chosen = sources.get(source) or next(iter(sources.values()), None)
        others = len(chosen["people"]) - 1 if chosen else 0
        plans = [(Plan(kind), title) for kind, title in TITLES.items()]
        page = {"sources": sources, "chosen": chosen, "others": others, "plans": plans}
        return render(request, "studies.html", 200, **page, **_listing(session, "study", skip))


@router.post("/studies")
def ask_for_study(
    study: TheStudy,
    lead: Lead,
    kind: Annotated[Kind, Form()],
    target: Annotated[Name, Form()],
    expert: Annotated[RowNumber, Form()],
    campaign: Annotated[Text, Form()] = "",
    panels: Annotated[int, Form(ge=2, le=30)] = Plan.panels,
    largest: Annotated[int, Form(ge=2, le=LARGEST_PANEL)] = Plan.largest,
    steps: Annotated[int, Form(ge=10, le=1000)] = Plan.steps,
    seed: Annotated[RowNumber, Form()] = Plan.seed,
) -> Response:
    plan = asdict(Plan(kind, panels, largest, steps, seed))
    with study.write() as session:
        campaign = campaign and session.get_one(Campaign, campaign).id
        expert = session.get_one(Person, expert).id
        enqueue(session, "study", lead, campaign=campaign, target=target, expert=expert, plan=plan)
    return go_to("/studies")


@router.get("/reports/{number}.{form}")
@router.get("/studies/{number}.{form}")
def document(
    study: TheStudy, _: Reader, number: RowNumber, form: Literal["html", "json"], save: bool = False
) -> Response:
    with study.read() as session:
        row = session.get_one(Document, number)
        content, media = (row.html, "text/html") if form == "html" else (row.figures, "application/json")
    headers = {
        "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
        "Content-Disposition": f'{"attachment" if save else "inline"}; filename="{row.kind}-{row.id}.{form}"',
    }
    return Response(content, media_type=media, headers=headers)


def _listing(session: Session, kind: str, skip: int) -> dict[str, Any]:
    """With the jobs that are at work, and the last one if it failed."""
    newest = select(Document).filter_by(kind=kind).order_by(Document.id.desc())
    documents = session.scalars(newest.offset(skip).limit(_PER_PAGE + 1)).all()
    jobs = select(Job).filter_by(kind=kind).order_by(Job.id.desc())
    last = session.scalar(jobs.limit(1))
    return {
        "documents": documents[:_PER_PAGE],
        "older": skip + _PER_PAGE if len(documents) > _PER_PAGE else None,
        "jobs": session.scalars(jobs.where(IS_ACTIVE)).all(),
        "failed": last if last and last.state == "failed" else None,
    }


def _sources(session: Session) -> dict[str, dict[str, Any]]:
    """Each campaign's targets, and the imported ones, that two people or more have labelled."""
    span = ReviewedSpanRow
    columns = span.campaign_id, span.target, span.author_id
    query = select(*columns, func.count()).where(span.origin != "upload", span.purpose != "ruling")
    query = query.where(~is_excluded(span.campaign_id, span.author_id)).group_by(*columns)
    people = defaultdict(list)
    for campaign_id, target, author, count in session.execute(query.order_by(func.count().desc(), *columns)):
        people[campaign_id, target].append((session.get_one(Person, author), count))
    return {
        f"{campaign_id or ''}:{target}": {
            "campaign": session.get(Campaign, campaign_id or ""),
            "target": target,
            "people": some,
        }
        for (campaign_id, target), some in people.items()
        if len(some) > 1
    }
