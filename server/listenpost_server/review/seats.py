"""How many more people each task needs. Whoever changes that holds the lock on its campaign."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, exists, func, literal, select, tuple_, update
from sqlalchemy.orm import Session

from listenpost_models.panel.stopping import is_decided

from ..agreement.tables import is_excluded
from .tables import Assignment, Campaign, KnownAnswer, LabelRow, Member, Task

VERDICTS = ("yes", "uncertain", "no")
IS_KNOWN = exists().where(KnownAnswer.task_id == Task.id)
_IS_RULED = exists().where(LabelRow.task_id == Task.id, LabelRow.purpose == "ruling")
_IS_SETTLED = IS_KNOWN | _IS_RULED
_FILLS_SEAT = (
    (Assignment.task_id == Task.id)
    & Assignment.answered.is_not(None)
    & ((Assignment.purpose == "panel") | (Assignment.purpose == "second pass"))
    & (Assignment.person_id != bindparam("expert"))
    & ~is_excluded(Assignment.campaign_id, Assignment.person_id)
)
_VOTES = (
    select(Task.id, _IS_SETTLED, Assignment.purpose, Assignment.answer["verdict"].as_string())
    .outerjoin(Assignment, _FILLS_SEAT)
    .where(Task.id.in_(bindparam("tasks", expanding=True)))
)
_LOCKED = (
    select(Campaign)
    .where(Campaign.id == bindparam("id"))
    .with_for_update(key_share=True)
    .execution_options(populate_existing=True)
)
_AT_ONCE = 500


class Vote(NamedTuple):
    purpose: str
    verdict: str | None


def lock_campaign(session: Session, campaign_id: str) -> Campaign:
    """On PostgreSQL this makes the campaign's writers take turns, as all writers do on SQLite."""
    session.flush()
    return session.scalars(_LOCKED, {"id": campaign_id}).one()


def is_fixed_panel(campaign: Campaign, lot: float) -> bool:
    return not campaign.stops_early or lot < campaign.fixed_share


def panel_wanted(size: int, is_fixed: bool, votes: Sequence[Vote]) -> int:
    """The fewest further votes that could settle a task, so that nobody is asked in vain."""
    verdicts = [vote.verdict for vote in votes if vote.purpose == "panel"]
    if is_fixed:
        return max(0, size - len(verdicts))
    leader = max(VERDICTS, key=verdicts.count)
    return next(more for more in range(size + 1) if is_decided(verdicts + [leader] * more, size))


def panel_wanted_for(task: Task, votes: Sequence[Vote]) -> int:
    return panel_wanted(task.panel_size or task.campaign.panel_size, task.is_fixed_panel, votes)


def votes_on(session: Session, campaign: Campaign, task_ids: Collection[str]) -> dict[str, list[Vote] | None]:
    """The answers that fill seats. None for a task that a lead has settled."""
    votes: dict[str, list[Vote] | None] = {}
    found: dict[str, list[Vote]] = defaultdict(list)
    asked = {"tasks": list(task_ids), "expert": campaign.reference_id or 0}
    for task_id, is_settled, *vote in session.execute(_VOTES, asked):
        votes[task_id] = None if is_settled else found[task_id]
        if vote[0]:
            found[task_id].append(Vote(*vote))
    return votes


def set_seats(session: Session, task: Task, votes: Sequence[Vote] | None) -> None:
    task.wanted = 0 if votes is None else panel_wanted_for(task, votes) or _lacks_second_pass(task, votes)
    is_open = task.wanted > 0
    if is_open != task.is_open:
        task.is_open = is_open
        task.campaign.open_count += 1 if is_open else -1
        if is_open:
            rewind(session, task.campaign_id, task.priority)


def _lacks_second_pass(task: Task, votes: Sequence[Vote]) -> int:
    # Later digits of the lot than those that choose the fixed panels, so the two shares are independent.
    is_drawn = task.lot * 1000 % 1 < task.campaign.second_pass_share
    return int(is_drawn and all(vote.purpose == "panel" for vote in votes))


def rewind(session: Session, campaign_id: str, priority: int) -> None:
    """Make everyone's search for tasks start early enough to find new ones of this priority."""
    is_past = tuple_(Member.from_priority, Member.from_id) > tuple_(literal(priority), literal(""))
    moved = update(Member).filter_by(campaign_id=campaign_id).where(is_past)
    session.execute(moved.values(from_priority=priority, from_id=""))


def recount_tasks(session: Session, campaign_id: str, task_ids: Collection[str] | None = None) -> None:
    """Open and close tasks afresh: all of them after an exclusion or new settings, or those named."""
    campaign = lock_campaign(session, campaign_id)
    if task_ids is None:
        task_ids = _reset_untouched(session, campaign)
    ids = list(task_ids)
    for first in range(0, len(ids), _AT_ONCE):
        votes = votes_on(session, campaign, ids[first : first + _AT_ONCE])
        chosen = select(Task).where(Task.id.in_(votes)).execution_options(populate_existing=True)
        for task in session.scalars(chosen).all():
            set_seats(session, task, votes[task.id])
        session.flush()


def _reset_untouched(session: Session, campaign: Campaign) -> Sequence[str]:
    """Tasks with no answers are alike, so a few statements do them all. Returns the others."""
    in_campaign = Task.campaign_id == campaign.id

    def change(*conditions: ColumnElement[bool], **values: object) -> None:
        statement = update(Task).where(in_campaign, *conditions).values(values)
        session.execute(statement.execution_options(synchronize_session=False))

    is_fixed = (Task.lot < (campaign.fixed_share if campaign.stops_early else 1)) | (Task.priority < 0)
    change(Task.is_fixed_panel != is_fixed, is_fixed_panel=is_fixed)
    is_touched = _IS_SETTLED | exists().where(Assignment.task_id == Task.id, Assignment.answered.is_not(None))
    size = func.coalesce(Task.panel_size, campaign.panel_size)
    for one, fixed in session.execute(select(size, Task.is_fixed_panel).where(in_campaign).distinct()).all():
        wanted = panel_wanted(one, fixed, [])
        is_stale = (size == one) & (Task.is_fixed_panel == fixed) & (Task.wanted != wanted)
        change(is_stale, ~is_touched, wanted=wanted, is_open=True)
    campaign.open_count = session.scalar(select(func.count()).where(in_campaign, Task.is_open)) or 0
    session.execute(
        update(Member).filter_by(campaign_id=campaign.id).values(from_priority=None, from_id=None)
    )
    return session.scalars(select(Task.id).where(in_campaign, is_touched)).all()
