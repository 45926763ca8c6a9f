"""A pilot: a few people answer the same random tasks, and their agreement suggests a panel size."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import ColumnElement, extract, func, select, update
from sqlalchemy.orm import Session

from listenpost_models.panel.bootstrap import Estimate
from listenpost_models.panel.size import LARGEST_PANEL
from listenpost_proto.errors import ListenpostError

from ..agreement.answers import EXPERT, PANEL, SECOND_PASS, Answers, read_answers
from ..agreement.figures import measure
from ..results.tables import RecordingRow
from ..review.queue import give_back
from ..review.seats import IS_KNOWN, lock_campaign, recount_tasks
from ..review.tables import Task

GOOD_ALPHA = 0.8
IS_PILOT = Task.priority < 0
WHOLE = ""
# Taken off a task's priority, so that the pilot's tasks keep their order.
_AHEAD = 2**30
_FEWEST_TASKS = 10


class Finding(NamedTuple):
    target: str
    tasks: int
    alpha: Estimate
    panel_size: int | None


def panel_size_for(alpha: float) -> int:
    """The smallest odd panel whose pooled answer is reliable, by the Spearman-Brown formula."""
    if alpha <= 0:
        return LARGEST_PANEL
    people = math.ceil(GOOD_ALPHA * (1 - alpha) / (alpha * (1 - GOOD_ALPHA)) - 1e-9)
    return min(max(people, 1) // 2 * 2 + 1, LARGEST_PANEL)


def start_pilot(session: Session, campaign_id: str, tasks: int, people: int) -> None:
    campaign = lock_campaign(session, campaign_id)
    if campaign.state not in ("draft", "running"):
        raise ListenpostError("A pilot starts from a draft or a running campaign.")
    drawn = select(Task.id).filter_by(campaign_id=campaign_id).where(~IS_PILOT, ~IS_KNOWN)
    ids = session.scalars(drawn.order_by(Task.lot).limit(tasks)).all()
    if not ids:
        raise ListenpostError("The campaign has no tasks for a pilot yet.")
    session.execute(
        update(Task).where(Task.id.in_(ids)).values(priority=Task.priority - _AHEAD, panel_size=people)
    )
    campaign.state = "pilot"
    give_back(session, campaign_id)
    recount_tasks(session, campaign_id)


def pilot_progress(session: Session, campaign_id: str) -> tuple[int, int]:
    """Tasks that have their whole panel, and all of the pilot's."""
    query = select(Task.is_open, func.count()).filter_by(campaign_id=campaign_id).where(IS_PILOT)
    counts = dict(session.execute(query.where(Task.is_fixed_panel).group_by(Task.is_open)).all())
    return counts.get(False, 0), sum(counts.values())


def findings(session: Session, campaign_id: str) -> dict[str, list[Finding]]:
    """For the whole pilot and, if it spans several, for each month, named like "2024-05"."""
    days = (
        select(RecordingRow.day)
        .join(Task)
        .where(Task.campaign_id == campaign_id, IS_PILOT, Task.is_fixed_panel)
    )
    months = sorted({f"{day:%Y-%m}" for day in session.scalars(days.distinct()) if day})
    found = {}
    for period in [WHOLE, *months] if len(months) > 1 else [WHOLE]:
        conditions = [IS_PILOT, Task.campaign_id == campaign_id, *([_in_month(period)] if period else [])]
        if answered := read_answers(session, *conditions, campaign_id=campaign_id):
            found[period] = [_finding(answers) for answers in answered]
    return found


def _finding(answers: Answers) -> Finding:
    tasks = int((answers.of(PANEL, SECOND_PASS, EXPERT).votes > 1).sum())
    alpha = measure(answers).summary.alpha
    size = None if alpha.value is None or tasks < _FEWEST_TASKS else panel_size_for(alpha.value)
    return Finding(answers.target, tasks, alpha, size)


def end_pilot(session: Session, campaign_id: str, panel_size: int, by_month: Mapping[str, int]) -> None:
    """Opens the whole campaign. The pilot's own tasks keep their panel, unless the new one is larger."""
    campaign = lock_campaign(session, campaign_id)
    if campaign.state != "pilot":
        raise ListenpostError("This campaign has no pilot running.")
    campaign.panel_size, campaign.state = panel_size, "running"
    tasks = update(Task).filter_by(campaign_id=campaign_id).execution_options(synchronize_session=False)
    session.execute(
        tasks.where(~IS_PILOT | (Task.panel_size < panel_size), Task.panel_size > 0).values(panel_size=None)
    )
    for month, size in by_month.items():
        may_change = ~IS_PILOT | (func.coalesce(Task.panel_size, panel_size) < size)
        session.execute(tasks.where(_in_month(month), may_change).values(panel_size=size))
    recount_tasks(session, campaign_id)


def _in_month(name: str) -> ColumnElement[bool]:
    year, month = map(int, name.split("-"))
    days = extract("year", RecordingRow.day) == year, extract("month", RecordingRow.day) == month
    return Task.recording_id.in_(select(RecordingRow.id).where(*days).correlate(None))
