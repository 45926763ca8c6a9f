"""Who gets which task next. Nobody gets one twice, and no task gets more people than it needs."""

from collections.abc import Sequence
from datetime import timedelta
from random import Random

from sqlalchemy import ColumnElement, Select, exists, func, literal, select, tuple_, update
from sqlalchemy.orm import Session, joinedload

from ..agreement.tables import is_excluded
from ..database.base import now
from ..people.tables import LEADS, Person
from .campaigns import is_open_to, member_of
from .seats import IS_KNOWN, lock_campaign
from .tables import Assignment, Campaign, KnownAnswer, Member, Task

HOLD = timedelta(minutes=5)
_LAST_PRIORITY = 2**31 - 1
_WITH_CLIP = joinedload(Assignment.task).joinedload(Task.clip)


def take_tasks(session: Session, campaign_id: str, person: Person, count: int) -> list[Assignment]:
    """What the person holds, topped up to `count`, and held for a few minutes more."""
    campaign = lock_campaign(session, campaign_id)
    if not is_open_to(session, campaign, person):
        return []
    member = member_of(session, campaign_id, person)
    theirs = select(Assignment).filter_by(campaign_id=campaign_id, person_id=person.id, answered=None)
    unanswered = {one.task_id: one for one in session.scalars(theirs.options(_WITH_CLIP))}
    held = [one for one in unanswered.values() if _still_holds(one)]
    chosen = _choose(session, campaign, member, person, count - len(held), [one.task_id for one in held])
    for task, purpose in chosen:
        # One that lapsed is kept, as its answer may yet arrive.
        one = unanswered.get(task.id) or Assignment(task=task, person_id=person.id, campaign_id=campaign_id)
        member.turns += 1
        one.purpose, one.turn = purpose, member.turns
        session.add(one)
        held.append(one)
    until = now() + HOLD
    for one in held:
        one.held_until = until
    # A check and the task after it may overshoot, which the list's length must not show.
    return sorted(held, key=lambda one: one.turn)[:count]


def give_back(session: Session, campaign_id: str, person_id: int | None = None) -> None:
    """Free the seats that one person holds, or that anyone does. Late answers are still taken."""
    held = update(Assignment).filter_by(campaign_id=campaign_id, answered=None)
    session.execute((held.filter_by(person_id=person_id) if person_id else held).values(held_until=None))


def _still_holds(assignment: Assignment) -> bool:
    is_needed = assignment.purpose != "panel" or assignment.task.is_open
    return is_needed and assignment.held_until is not None and assignment.held_until > now()


def _choose(
    session: Session, campaign: Campaign, member: Member, person: Person, count: int, held: list[str]
) -> list[tuple[Task, str]]:
    """Practice comes first. A check item comes at random before an ordinary task, and never alone."""
    if count <= 0:
        return []
    is_reference = person.id == campaign.reference_id
    tasks = _ordinary(session, campaign, member, count, held, is_reference=is_reference)
    if is_reference or person.role in LEADS or not tasks:
        return [(task, "reference" if is_reference else "panel") for task in tasks]
    practice = _known(member, "practice", held).order_by(KnownAnswer.created).limit(count)
    chosen = [(task, "practice") for task in session.scalars(practice)]
    for task in tasks:
        if len(chosen) >= count:
            break
        # The lot is secret, so nobody can work out where checks fall.
        if Random(f"{task.lot} {person.id}").random() < campaign.check_share:
            checks = _known(member, "check", held + [one.id for one, _ in chosen])
            # One on another target would stand out.
            check = session.scalar(checks.where(Task.target == task.target).order_by(Task.id).limit(1))
            chosen += [(check, "check")] if check else []
        chosen.append((task, "panel"))
    return chosen


def _known(member: Member, use: str, held: list[str]) -> Select[Task]:
    query = select(Task).join(KnownAnswer).filter_by(campaign_id=member.campaign_id, use=use)
    return query.where(~_answered_by(member), Task.id.not_in(held))


def _answered_by(member: Member) -> ColumnElement[bool]:
    is_theirs = (Assignment.task_id == Task.id) & (Assignment.person_id == member.person_id)
    return exists().where(is_theirs, Assignment.answered.is_not(None))


def _ordinary(
    session: Session, campaign: Campaign, member: Member, count: int, held: list[str], *, is_reference: bool
) -> Sequence[Task]:
    """Walks an index from the person's own place in it, so the cost does not grow with the campaign."""
    kind = {"is_fixed_panel": True} if is_reference else {"is_open": True}
    left = select(Task).filter_by(campaign_id=campaign.id, **kind).where(~_answered_by(member))
    left = left.order_by(Task.priority, Task.id)
    if is_reference:
        left = left.where(~IS_KNOWN)
    if member.from_id is not None:
        place = tuple_(literal(member.from_priority), literal(member.from_id))
        left = left.where(tuple_(Task.priority, Task.id) >= place)
    first = session.execute(left.with_only_columns(Task.priority, Task.id).limit(1)).first()
    member.from_priority, member.from_id = first or (_LAST_PRIORITY, "")
    if first is None:
        return []
    if campaign.state == "pilot":
        left = left.where(Task.priority < 0)
    if not is_reference:
        holders = select(func.count()).where(
            Assignment.task_id == Task.id,
            Assignment.purpose == "panel",
            Assignment.held_until > now(),
            ~is_excluded(Assignment.campaign_id, Assignment.person_id),
        )
        left = left.where(Task.wanted > holders.scalar_subquery())
    return session.scalars(left.where(Task.id.not_in(held)).options(joinedload(Task.clip)).limit(count)).all()
