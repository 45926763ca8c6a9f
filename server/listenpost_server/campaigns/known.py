"""Turning a lead's answers into the catalogue, practice items and check items."""

import secrets
from collections.abc import Sequence
from statistics import median
from typing import Literal

from sqlalchemy import Select, exists, func, select, update
from sqlalchemy.orm import Session, aliased, contains_eager

from listenpost_proto.errors import ListenpostError

from ..database.base import insert_new
from ..people.tables import LEADS, Person
from ..review.answers import Answer
from ..review.seats import lock_campaign, recount_tasks
from ..review.tables import EVERY_TARGET, Assignment, Campaign, KnownAnswer, Task

Use = Literal["catalogue", "practice", "check"]
MOST = {"catalogue": 40, "practice": 100, "check": 1000}
_PLACE = ("recording_id", "channel", "target", "start", "end")


def trusted_answers(campaign: Campaign, *, elsewhere: bool) -> Select[Assignment]:
    """By leads and the expert, newest first, and not yet in use here: in this campaign or in the others."""
    trusted = select(Person.id).where(Person.role.in_(LEADS) | (Person.id == campaign.reference_id))
    campaigns = select(Campaign.id).where(
        (Campaign.id != campaign.id) if elsewhere else Campaign.id == campaign.id
    )
    twin = aliased(Task)
    is_used = exists().where(
        KnownAnswer.task_id == twin.id,
        KnownAnswer.use != "unused",
        twin.campaign_id == campaign.id,
        *(getattr(twin, name) == getattr(Task, name) for name in _PLACE),
    )
    query = (
        select(Assignment)
        .join(Task)
        .where(Assignment.campaign_id.in_(campaigns), Assignment.person_id.in_(trusted))
        .where(Assignment.answered.is_not(None), Assignment.purpose.in_(["panel", "second pass"]), ~is_used)
    )
    if campaign.targets:
        query = query.where(Task.target.in_([*campaign.targets, EVERY_TARGET]))
    return query.options(contains_eager(Assignment.task)).order_by(Assignment.answered.desc())


def uses_for(campaign: Campaign, source: Assignment) -> Sequence[Use]:
    """A check item must look like the campaign's other tasks, and a practice item must ask the same."""
    if source.campaign_id == campaign.id:
        return "catalogue", "practice", "check"
    boxes = Answer.model_validate(source.answer).boxes
    is_alike = (boxes is not None) == (campaign.way == "boxes")
    return (
        ("catalogue", "practice")
        if is_alike and all(box.target in campaign.targets for box in boxes or ())
        else ("catalogue",)
    )


def keep_answer(session: Session, campaign_id: str, source: Assignment, use: Use, **details: object) -> None:
    """`details` are columns of KnownAnswer. Boxes give their own duration and band."""
    campaign = lock_campaign(session, campaign_id)
    if use not in uses_for(campaign, source):
        raise ListenpostError(f"An answer from that campaign cannot serve here for {use}.")
    kept = select(func.count()).select_from(KnownAnswer).filter_by(campaign_id=campaign_id, use=use)
    if session.scalars(kept).one() >= MOST[use]:
        raise ListenpostError(f"A campaign may have {MOST[use]:,} items for {use}.")
    given = Answer.model_validate(source.answer)
    measures = (
        {
            "duration_s": median(box.end - box.start for box in given.boxes),
            "low_hz": min(box.low_hz for box in given.boxes),
            "high_hz": max(box.high_hz for box in given.boxes),
        }
        if given.boxes
        else {}
    )
    task_id = _task_here(session, campaign, source.task)
    # The author's note was not written for annotators.
    answer = Answer(verdict=given.verdict, boxes=given.boxes).model_dump(mode="json")
    session.merge(
        KnownAnswer(task_id=task_id, campaign_id=campaign_id, use=use, answer=answer, **details | measures)
    )
    session.execute(update(Assignment).filter_by(task_id=task_id, answered=None).values(held_until=None))
    recount_tasks(session, campaign_id, [task_id])


def drop_known(session: Session, campaign_id: str, task_id: str) -> None:
    """One of the campaign's own tasks goes back into the queue, unless the catalogue has shown its answer."""
    campaign = lock_campaign(session, campaign_id)
    known = session.scalars(select(KnownAnswer).filter_by(campaign_id=campaign_id, task_id=task_id)).one()
    is_own = exists().where(Assignment.task_id == task_id, Assignment.purpose.not_in(["practice", "check"]))
    if session.scalar(select(is_own)) and (known.use != "catalogue" or campaign.state == "draft"):
        session.delete(known)
    else:
        known.use = "unused"
    # Its answer may have been wrong, so it counts for and against nobody.
    session.execute(update(Assignment).filter_by(task_id=task_id).values(is_right=None))
    session.execute(update(Assignment).filter_by(task_id=task_id, answered=None).values(held_until=None))
    recount_tasks(session, campaign_id, [task_id])


def known_scores(session: Session, campaign_id: str, use: Use) -> dict[int, tuple[int, int]]:
    """By person, their right answers and all their answers to practice or check items."""
    items = select(KnownAnswer.task_id).filter_by(campaign_id=campaign_id, use=use)
    query = (
        select(Assignment.person_id, func.count().filter(Assignment.is_right.is_(True)), func.count())
        .where(Assignment.task_id.in_(items), Assignment.is_right.is_not(None))
        .group_by(Assignment.person_id)
    )
    return {person: (right, count) for person, right, count in session.execute(query)}


def _task_here(session: Session, campaign: Campaign, task: Task) -> str:
    """One from another campaign is copied, closed and without its labels, so that they count only there."""
    place = {name: getattr(task, name) for name in _PLACE} | {"campaign_id": campaign.id}
    insert_new(
        session, Task, id=secrets.token_hex(12), clip_id=task.clip_id, wanted=0, is_open=False, **place
    )
    return session.scalars(select(Task.id).filter_by(**place)).one()
