"""Who gets which task next. Nobody gets one twice, and no task gets more people than it needs.

Queries are built once, since building one takes longer than running it.
"""

from collections.abc import Sequence
from datetime import timedelta
from random import Random
from typing import Any

from sqlalchemy import Select, bindparam, exists, func, select, tuple_, update
from sqlalchemy.orm import Session, joinedload

from ..agreement.tables import is_excluded
from ..database.base import now
from ..people.tables import LEADS, Person
from .campaigns import is_open_to, member_of
from .seats import IS_KNOWN, lock_campaign
from .tables import Assignment, Campaign, KnownAnswer, Member, Task

HOLD = timedelta(minutes=5)
_FIRST_PRIORITY, _LAST_PRIORITY = -(2**31) + 1, 2**31 - 1

_IS_THEIRS = Assignment.person_id == bindparam("person")
_IS_NEW_TO_THEM = ~exists().where(Assignment.task_id == Task.id, _IS_THEIRS, Assignment.answered.is_not(None))
_IS_NOT_HELD = Task.id.not_in(bindparam("held", expanding=True))
_HELD = (
    select(Assignment)
    .where(Assignment.campaign_id == bindparam("campaign"), _IS_THEIRS, Assignment.answered.is_(None))
    .where(Assignment.held_until > bindparam("now"))
    .options(joinedload(Assignment.task).joinedload(Task.clip))
)
_LAPSED = select(Assignment).where(_IS_THEIRS, Assignment.task_id.in_(bindparam("tasks", expanding=True)))
_KNOWN = (
    select(Task)
    .join(KnownAnswer)
    .where(KnownAnswer.campaign_id == bindparam("campaign"), _IS_NEW_TO_THEM, _IS_NOT_HELD)
)
_PRACTICE = (
    _KNOWN.where(KnownAnswer.use == "practice").order_by(KnownAnswer.created).limit(bindparam("count"))
)
# One on another target than the task after it would stand out.
_CHECK = (
    _KNOWN.where(KnownAnswer.use == "check", Task.target == bindparam("target")).order_by(Task.id).limit(1)
)
_HOLDERS = select(func.count()).where(
    Assignment.task_id == Task.id,
    Assignment.purpose == "panel",
    Assignment.held_until > bindparam("now"),
    ~is_excluded(Assignment.campaign_id, Assignment.person_id),
)
_LEFT = (
    select(Task)
    .where(Task.campaign_id == bindparam("campaign"), _IS_NEW_TO_THEM)
    .where(tuple_(Task.priority, Task.id) >= tuple_(bindparam("from_priority"), bindparam("from_id")))
    .order_by(Task.priority, Task.id)
)


class _Walk:
    """Along an index from the person's own place in it, so the cost does not grow with the campaign."""

    def __init__(self, left: Select[Task], *is_free: Any) -> None:
        self.first = left.with_only_columns(Task.priority, Task.id).limit(1)
        free = left.where(Task.priority < bindparam("before"), _IS_NOT_HELD, *is_free)
        self.free = free.options(joinedload(Task.clip)).limit(bindparam("count"))


_WALKS = {
    "panel": _Walk(_LEFT.filter_by(is_open=True), Task.wanted > _HOLDERS.scalar_subquery()),
    "reference": _Walk(_LEFT.filter_by(is_fixed_panel=True).where(~IS_KNOWN)),
}


def take_tasks(session: Session, campaign: Campaign, person: Person, count: int) -> list[Assignment]:
    """What the person holds, topped up to `count` and renewed. Lock the campaign first."""
    if not is_open_to(session, campaign, person):
        return []
    member = member_of(session, campaign.id, person)
    asked: dict[str, Any] = {"campaign": campaign.id, "person": person.id, "now": now()}
    held = [one for one in session.scalars(_HELD, asked) if one.purpose != "panel" or one.task.is_open]
    asked |= {"held": [one.task_id for one in held], "count": count - len(held)}
    chosen = _choose(session, campaign, member, person, asked) if count > len(held) else []
    # One that lapsed is kept, as its answer may yet arrive.
    asked["tasks"] = [task.id for task, _ in chosen]
    lapsed = {one.task_id: one for one in session.scalars(_LAPSED, asked)} if chosen else {}
    for task, purpose in chosen:
        one = lapsed.get(task.id) or Assignment(task=task, person_id=person.id, campaign_id=campaign.id)
        member.turns += 1
        one.purpose, one.turn = purpose, member.turns
        session.add(one)
        held.append(one)
    # A check and the task after it may overshoot by one, which the list's length must not show.
    held.sort(key=lambda one: one.turn)
    for place, one in enumerate(held):
        one.held_until = asked["now"] + HOLD if place <= count else None
    return held[:count]


def give_back(session: Session, campaign_id: str, person_id: int | None = None) -> None:
    """Free the seats that one person holds, or that anyone does. Late answers are still taken."""
    lock_campaign(session, campaign_id)
    held = update(Assignment).filter_by(campaign_id=campaign_id, answered=None)
    session.execute((held.filter_by(person_id=person_id) if person_id else held).values(held_until=None))


def _choose(
    session: Session, campaign: Campaign, member: Member, person: Person, asked: dict[str, Any]
) -> list[tuple[Task, str]]:
    """Practice comes first. A check item comes at random before an ordinary task, and never alone."""
    purpose = "reference" if person.id == campaign.reference_id else "panel"
    before = 0 if campaign.state == "pilot" else _LAST_PRIORITY
    tasks = _walk(session, _WALKS[purpose], member, asked | {"before": before})
    if purpose == "reference" or person.role in LEADS or not tasks:
        return [(task, purpose) for task in tasks]
    chosen = [(task, "practice") for task in session.scalars(_PRACTICE, asked)]
    for task in tasks:
        if len(chosen) >= asked["count"]:
            break
        # The lot is secret, so nobody can work out where checks fall.
        if Random(f"{task.lot} {person.id}").random() < campaign.check_share:
            held = asked["held"] + [one.id for one, _ in chosen]
            check = session.scalar(_CHECK, asked | {"held": held, "target": task.target})
            chosen += [(check, "check")] if check else []
        chosen.append((task, purpose))
    return chosen


def _walk(session: Session, walk: _Walk, member: Member, asked: dict[str, Any]) -> Sequence[Task]:
    def place() -> dict[str, Any]:
        is_unset = member.from_id is None
        return {
            "from_priority": _FIRST_PRIORITY if is_unset else member.from_priority,
            "from_id": member.from_id or "",
        }

    first = session.execute(walk.first, asked | place()).first()
    member.from_priority, member.from_id = first or (_LAST_PRIORITY, "")
    return session.scalars(walk.free, asked | place()).all() if first else []
