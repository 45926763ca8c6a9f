"""How many more people each task needs. Whoever changes that holds the lock on its campaign."""

from collections.abc import Collection, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, bindparam, exists, func, literal, select, tuple_, update
from sqlalchemy.orm import Session

from listenpost_models.panel.ratings import VERDICTS
from listenpost_models.panel.stopping import is_decided

from ..agreement.tables import is_excluded
from ..database.portions import portions
from .tables import Assignment, Campaign, KnownAnswer, LabelRow, Member, Task

IS_KNOWN = exists().where(KnownAnswer.task_id == Task.id)
_IS_SETTLED = IS_KNOWN | exists().where(LabelRow.task_id == Task.id, LabelRow.purpose == "ruling")
_FILLS_SEAT = (
    (Assignment.task_id == Task.id)
    & Assignment.answered.is_not(None)
    & ((Assignment.purpose == "panel") | (Assignment.purpose == "second pass"))
    & Assignment.person_id.is_distinct_from(Campaign.reference_id)
    & ~is_excluded(Assignment.campaign_id, Assignment.person_id)
)
_VOTES = (
    select(Task.id, Task.priority, Task.wanted, Task.is_fixed_panel, Task.lot, Campaign.second_pass_share)
    .add_columns(
        func.coalesce(Task.panel_size, Campaign.panel_size).label("size"), _IS_SETTLED.label("is_settled")
    )
    .add_columns(Assignment.purpose, Assignment.answer["verdict"].as_string().label("verdict"))
    .select_from(Task)
    .join(Campaign)
    .outerjoin(Assignment, _FILLS_SEAT)
    .where(Task.id.in_(bindparam("tasks", expanding=True)))
    .order_by(Task.id)
)
_IS_CAMPAIGN = Campaign.id == bindparam("campaign")
_LOCKED = select(Campaign).where(_IS_CAMPAIGN).with_for_update(key_share=True)
_COUNT_OPEN = update(Campaign).where(_IS_CAMPAIGN).values(open_count=Campaign.open_count + bindparam("more"))
_SET_SEATS = update(Task).where(Task.id == bindparam("task"))


class Seats(NamedTuple):
    task_id: str
    priority: int
    stored: int
    # The people who are still needed for its panel, and for that and its second pass.
    on_panel: int
    wanted: int


def lock_campaign(session: Session, campaign_id: str) -> Campaign:
    """On PostgreSQL this makes the campaign's writers take turns, as all writers do on SQLite."""
    session.flush()
    return session.scalars(
        _LOCKED, {"campaign": campaign_id}, execution_options={"populate_existing": True}
    ).one()


def is_fixed_panel(campaign: Campaign, lot: float) -> bool:
    return not campaign.stops_early or lot < campaign.fixed_share


def panel_wanted(size: int, is_fixed: bool, verdicts: list[str]) -> int:
    """The fewest further votes that could settle a task, so that nobody is asked in vain."""
    if is_fixed:
        return max(0, size - len(verdicts))
    leader = max(VERDICTS, key=verdicts.count)
    return next(more for more in range(size + 1) if is_decided(verdicts + [leader] * more, size))


def seats_of(session: Session, task_ids: Sequence[str]) -> Iterator[Seats]:
    rows = session.connection().execute(_VOTES, {"tasks": task_ids}).all()
    for _, found in groupby(rows, lambda row: row.id):
        votes = list(found)
        task, verdicts = votes[0], [vote.verdict for vote in votes if vote.purpose == "panel"]
        on_panel = 0 if task.is_settled else panel_wanted(task.size, task.is_fixed_panel, verdicts)
        # Later digits of the lot than those that choose the fixed panels, so the two shares are independent.
        is_drawn = task.lot * 1000 % 1 < task.second_pass_share and not task.is_settled
        lacks_second = is_drawn and all(vote.purpose != "second pass" for vote in votes)
        yield Seats(task.id, task.priority, task.wanted, on_panel, on_panel or int(lacks_second))


def store_seats(session: Session, campaign_id: str, task_ids: Sequence[str]) -> None:
    changed = [one for one in seats_of(session, task_ids) if one.wanted != one.stored]
    reopened = [one.priority for one in changed if not one.stored]
    if changed:
        values = [{"task": one.task_id, "wanted": one.wanted, "is_open": one.wanted > 0} for one in changed]
        session.connection().execute(_SET_SEATS, values)
    if more := len(reopened) - sum(not one.wanted for one in changed):
        session.connection().execute(_COUNT_OPEN, {"campaign": campaign_id, "more": more})
    if reopened:
        rewind(session, campaign_id, min(reopened))


def rewind(session: Session, campaign_id: str, priority: int) -> None:
    """Make everyone's search for tasks start early enough to find new ones of this priority."""
    is_past = tuple_(Member.from_priority, Member.from_id) > tuple_(literal(priority), literal(""))
    moved = update(Member).filter_by(campaign_id=campaign_id).where(is_past)
    session.execute(moved.values(from_priority=priority, from_id=""))


def recount_tasks(session: Session, campaign_id: str, task_ids: Collection[str] | None = None) -> None:
    """Open and close tasks afresh: those named, or all of them after new settings."""
    campaign = lock_campaign(session, campaign_id)
    for ids in portions(_reset_untouched(session, campaign) if task_ids is None else task_ids):
        store_seats(session, campaign_id, ids)
    session.refresh(campaign)


def _reset_untouched(session: Session, campaign: Campaign) -> Sequence[str]:
    """Tasks with no answers are alike, so a few statements do them all. Returns the others."""
    in_campaign = Task.campaign_id == campaign.id

    def change(*conditions: ColumnElement[bool], **values: Any) -> None:
        session.connection().execute(update(Task).where(in_campaign, *conditions).values(values))

    is_fixed = (Task.lot < (campaign.fixed_share if campaign.stops_early else 1)) | (Task.priority < 0)
    change(Task.is_fixed_panel != is_fixed, is_fixed_panel=is_fixed)
    is_touched = _IS_SETTLED | exists().where(Assignment.task_id == Task.id, Assignment.answered.is_not(None))
    size = func.coalesce(Task.panel_size, campaign.panel_size)
    for one, fixed in session.execute(select(size, Task.is_fixed_panel).where(in_campaign).distinct()).all():
        wanted = panel_wanted(one, fixed, [])
        change(
            size == one,
            Task.is_fixed_panel == fixed,
            Task.wanted != wanted,
            ~is_touched,
            wanted=wanted,
            is_open=True,
        )
    campaign.open_count = session.scalar(select(func.count()).where(in_campaign, Task.is_open)) or 0
    session.execute(
        update(Member).filter_by(campaign_id=campaign.id).values(from_priority=None, from_id=None)
    )
    return session.scalars(select(Task.id).where(in_campaign, is_touched)).all()
