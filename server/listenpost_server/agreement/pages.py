"""The agreement page and the disputes, for leads."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Form, HTTPException, Query, Request
from fastapi.responses import Response
from sqlalchemy import select
from sqlalchemy.orm import Session

from listenpost_models.panel.alpha import reliability
from listenpost_models.panel.boxes import mean_box
from listenpost_models.panel.ratings import VERDICTS
from listenpost_proto.base import Name, Text

from ..campaigns.known import known_scores
from ..campaigns.layout import render_campaign
from ..people.tables import Person
from ..review.labels import STANDS
from ..review.tables import Campaign, LabelRow, Member, Task
from ..review.views import describe
from ..web.common import Lead, TheStudy, go_to
from . import exclusions
from .answers import EXPERT, SECOND_PASS, Answers, read_answers
from .disputes import Disputes, Settlement, find_disputes, settle
from .figures import count_marks, measure, plotted
from .tables import Exclusion

router = APIRouter()
PersonId = Annotated[int, Form(ge=0, lt=2**31)]
_PER_PAGE = 8
_CAPACITIES = {EXPERT: "expert", SECOND_PASS: "second pass"}


@router.get("/campaigns/{campaign_id}/agreement")
def agreement_page(
    request: Request, study: TheStudy, _: Lead, campaign_id: Name, target: Text = ""
) -> Response:
    with study.read() as session:
        campaign = session.get_one(Campaign, campaign_id)
        marks = count_marks(session, campaign.id)
        targets = _targets(campaign, {name for counts in marks.values() for name, _ in counts})
        answers = _answers(session, campaign, targets, target)
        checks = known_scores(session, campaign.id, "check")
        standing = select(Exclusion).filter_by(campaign_id=campaign.id, lifted=None)
        excluded = {one.person_id: one for one in session.scalars(standing)}
        members = select(Member.person_id, Member.answers).filter_by(campaign_id=campaign.id)
        given = {person: count for person, count in session.execute(members) if count}
        people = {one.id: one for one in session.scalars(select(Person).order_by(Person.login))}
        figures = measure(answers) if answers else None
        taking_part = given.keys() | marks.keys() | excluded.keys()
        return render_campaign(
            request,
            session,
            campaign,
            "agreement.html",
            targets=targets,
            target=target or next(iter(targets), ""),
            figures=figures,
            reliability=reliability,
            names=[people[person].name for person in answers.people] if answers else [],
            points=plotted(figures.summary, figures.expert) if figures else [],
            disputes=len(find_disputes(answers).waiting) if answers else 0,
            people=people,
            listed=[person for person in people.values() if person.id in taking_part],
            given=given,
            marks=marks,
            checks=checks,
            excluded=excluded,
        )


@router.get("/campaigns/{campaign_id}/disputes")
def disputes_page(
    request: Request,
    study: TheStudy,
    _: Lead,
    campaign_id: Name,
    target: Text = "",
    settled: bool = False,
    skip: Annotated[int, Query(ge=0)] = 0,
) -> Response:
    with study.read() as session:
        campaign = session.get_one(Campaign, campaign_id)
        labelled = select(LabelRow.target).filter_by(campaign_id=campaign.id).distinct()
        targets = _targets(campaign, set(session.scalars(labelled)))
        counts, shown = (0, 0), []
        if answers := _answers(session, campaign, targets, target):
            found = find_disputes(answers)
            counts = len(found.waiting), len(found.settled)
            units = (list(found.settled)[::-1] if settled else found.waiting.tolist())[
                skip : skip + _PER_PAGE
            ]
            shown = list(_described(session, answers, found, units))
        target = target or next(iter(targets), "")
        page = {"targets": targets, "target": target, "settled": settled, "skip": skip, "counts": counts}
        return render_campaign(request, session, campaign, "disputes.html", disputes=shown, **page)


@router.post("/api/tasks/{task}/settle", status_code=204)
def settle_task(study: TheStudy, lead: Lead, task: Name, said: Settlement) -> None:
    with study.write() as session:
        settle(session, session.get_one(Task, task), lead, said)


@router.post("/campaigns/{campaign_id}/exclude")
def exclude(
    study: TheStudy, lead: Lead, campaign_id: Name, person: PersonId, reason: Annotated[Text, Form()] = ""
) -> Response:
    with study.write() as session:
        exclusions.exclude(session, campaign_id, person, lead, reason.strip())
    return go_to(f"/campaigns/{campaign_id}/agreement#annotators")


@router.post("/campaigns/{campaign_id}/include")
def include(study: TheStudy, lead: Lead, campaign_id: Name, person: PersonId) -> Response:
    with study.write() as session:
        exclusions.include(session, campaign_id, person, lead)
    return go_to(f"/campaigns/{campaign_id}/agreement#annotators")


def _targets(campaign: Campaign, labelled: set[str]) -> list[str]:
    return list(dict.fromkeys([*campaign.targets, *sorted(labelled)]))


def _answers(session: Session, campaign: Campaign, targets: list[str], target: str) -> Answers | None:
    if target and target not in targets:
        raise HTTPException(404, "This campaign has no such target.")
    found = read_answers(session, campaign_id=campaign.id, target=target or targets[0]) if targets else []
    return next(iter(found), None)


def _described(
    session: Session, answers: Answers, found: Disputes, units: list[int]
) -> Iterator[dict[str, Any]]:
    names = {person.id: person.name for person in session.scalars(select(Person))}
    for unit in units:
        task = session.get_one(Task, answers.tasks[found.task[unit]].id)
        theirs = select(LabelRow).filter_by(task_id=task.id, target=answers.target).where(STANDS)
        remarks = {x.author_id: x for x in session.scalars(theirs) if x.purpose != "ruling"}
        votes: dict[str, list[dict[str, Any]]] = {verdict: [] for verdict in VERDICTS[::-1]}
        for place in np.flatnonzero(found.ratings.unit == unit).tolist():
            person, capacity = answers.people[found.ratings.annotator[place]], found.capacity[place]
            vote = {
                "name": names[person],
                "capacity": _CAPACITIES.get(capacity),
                "label": remarks.get(person),
            }
            votes[VERDICTS[found.ratings.value[place]]].append(vote)
        ruling, box = found.settled.get(unit), None
        if answers.is_boxes:
            # Settling again names the same box, so that the new label supersedes the old.
            drawn = ruling or mean_box(found.groups[unit])
            box = {name: round(getattr(drawn, name), 6) for name in ("start", "end", "low_hz", "high_hz")}
        yield {
            "data": {"task": describe(task), "target": answers.target, "box": box, "origin": task.clip.start},
            "votes": votes,
            "ruling": ruling and {"verdict": VERDICTS[ruling.value], "name": names[ruling.annotator]},
        }
