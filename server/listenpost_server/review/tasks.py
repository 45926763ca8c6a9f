"""Adding tasks to campaigns, and taking answers to them."""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from random import SystemRandom
from typing import Any

from sqlalchemy import Select, delete, exists, func, select
from sqlalchemy.exc import NoResultFound
from sqlalchemy.orm import Session

from listenpost_edge.search.sampling import SAMPLER_TARGET
from listenpost_models.learning.worth import chance_of_error
from listenpost_proto.base import Verdict

from ..database.base import insert_all_new, insert_new
from ..people.tables import Person
from ..results.tables import ClipRow
from . import seats
from .answering import store_answer
from .answers import Answer
from .campaigns import INSTRUCTIONS
from .tables import EVERY_TARGET, Assignment, Campaign, LabelRow, Task

DEVICES_CAMPAIGN = "devices"
_DEVICES = {"id": DEVICES_CAMPAIGN, "name": "Clips from detectors", "instructions": INSTRUCTIONS["clip"]}
# Held-out audio is put to people only at random or on request, never for these reasons.
CHOSEN_BY_DETECTOR = ("uncertain", "best")
# Open, and never given to anyone.
IS_UNTOUCHED = (
    Task.is_open
    & ~exists().where(Assignment.task_id == Task.id)
    & ~exists().where(LabelRow.task_id == Task.id)
    & ~seats.IS_KNOWN
)
_RANDOM = SystemRandom()


def add_task(session: Session, clip: ClipRow) -> None:
    add_detector_tasks(session, [clip])


def add_detector_tasks(
    session: Session, clips: Iterable[ClipRow], second_opinions: Mapping[str, float] | None = None
) -> None:
    """For new clips from detectors, on devices or in archives. The statements do not grow with the clips."""
    ranked = [
        (clip, priority_of(clip, (second_opinions or {}).get(clip.id))) for clip in clips if _asks(clip)
    ]
    if not ranked:
        return
    try:
        campaign = seats.lock_campaign(session, DEVICES_CAMPAIGN)
    except NoResultFound:
        insert_new(session, Campaign, **_DEVICES)
        campaign = seats.lock_campaign(session, DEVICES_CAMPAIGN)
    _insert(session, campaign, [row for clip, place in ranked for row in _tasks_on(campaign, clip, place)])


def priority_of(clip: ClipRow, second_opinion: float | None = None) -> int:
    """What someone asked for comes first, and then from 1 to 101 what a label would teach most.

    An audit clip's place is random, among those that no verifier disputes, and so tells nothing of it.
    """
    if clip.reason == "requested":
        return 0
    if clip.reason in CHOSEN_BY_DETECTOR:
        return 1 + round(100 * (1 - chance_of_error(clip.score or 0, second_opinion)))
    return _RANDOM.randint(51, 101)


def add_tasks(session: Session, campaign_id: str, clips: Iterable[ClipRow], priority: int = 1) -> int:
    """Returns how many were new. A clip without audio makes none.

    A task asks about the clip's frame, or all of it if it has none, and about the clip's target, or
    each of the campaign's if it has none. A campaign in time order keeps the order of `clips`.
    """
    campaign = seats.lock_campaign(session, campaign_id)
    rows = [row for clip in clips if clip.sha256 for row in _tasks_on(campaign, clip, priority)]
    if campaign.in_time_order:
        for place, row in enumerate(sorted(rows, key=lambda row: row["priority"]), campaign.task_count):
            row["priority"] = priority + place
    return _insert(session, campaign, rows)


def add_questions(session: Session, campaign_id: str, questions: Iterable[tuple[ClipRow, str]]) -> int:
    """Each clip about just the target beside it: one target after another, and within each at random."""
    campaign = seats.lock_campaign(session, campaign_id)
    rows = [_task(campaign, clip, target, 1 + campaign.targets.index(target)) for clip, target in questions]
    return _insert(session, campaign, rows)


def withdraw_tasks(session: Session, campaign_id: str, tasks: Select[str]) -> int:
    """Delete those of the selected ids that are this campaign's and untouched. Says how many."""
    campaign = seats.lock_campaign(session, campaign_id)
    named = Task.id.in_(tasks.correlate(None))
    gone = delete(Task).where(named, Task.campaign_id == campaign_id, IS_UNTOUCHED)
    count = session.connection().execute(gone).rowcount
    campaign.task_count -= count
    campaign.open_count -= count
    return count


def _asks(clip: ClipRow) -> bool:
    if clip.sha256 is None or clip.target == SAMPLER_TARGET:
        return False
    return clip.reason not in CHOSEN_BY_DETECTOR or clip.recording.group.side != "test"


def _insert(session: Session, campaign: Campaign, rows: list[dict[str, Any]]) -> int:
    added = insert_all_new(session, Task, rows)
    if added:
        campaign.task_count += added
        campaign.open_count += added
        seats.rewind(session, campaign.id, min(row["priority"] for row in rows))
    return added


def _tasks_on(campaign: Campaign, clip: ClipRow, priority: int) -> Iterator[dict[str, Any]]:
    targets = (
        [EVERY_TARGET] if campaign.way == "boxes" else [clip.target] if clip.target else campaign.targets
    )
    # One target after another, as a question that changes with every clip invites slips.
    for place, target in enumerate(targets):
        yield _task(campaign, clip, target, priority + place)


def _task(campaign: Campaign, clip: ClipRow, target: str, priority: int) -> dict[str, Any]:
    lot = _RANDOM.random()
    is_fixed = seats.is_fixed_panel(campaign, lot)
    return {
        "id": secrets.token_hex(12),
        "campaign_id": campaign.id,
        "clip_id": clip.id,
        "priority": priority,
        "lot": lot,
        "is_fixed_panel": is_fixed,
        "wanted": seats.panel_wanted(campaign.panel_size, is_fixed, []),
        "recording_id": clip.recording_id,
        "channel": clip.channel or 0,
        "target": target,
        "start": clip.start if clip.frame_start is None else clip.frame_start,
        "end": clip.end if clip.frame_end is None else clip.frame_end,
    }


OPEN_TASKS = select(func.coalesce(func.sum(Campaign.open_count), 0)).where(Campaign.state != "finished")


def count_open(session: Session) -> int:
    return session.scalar(OPEN_TASKS) or 0


def answer(session: Session, task: Task, person: Person, said: Answer | Verdict) -> None:
    """For programs that answer, as the demo's simulated annotator does."""
    session.flush()
    store_answer(session, task.id, person, Answer(verdict=said) if isinstance(said, str) else said)
