"""Adding tasks to campaigns, and taking answers to them."""

import secrets
from collections.abc import Iterable, Iterator
from random import SystemRandom
from typing import Any

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from listenpost_proto.base import Verdict

from ..database.base import insert_all_new, insert_new
from ..people.tables import Person
from ..results.tables import ClipRow
from . import seats
from .answering import store_answer
from .answers import Answer
from .campaigns import INSTRUCTIONS
from .tables import EVERY_TARGET, Campaign, Task

DEVICES_CAMPAIGN = "devices"
_DEVICES = {"id": DEVICES_CAMPAIGN, "name": "Clips from detectors", "instructions": INSTRUCTIONS["clip"]}
# Held-out audio is put to people only at random or on request, never for these reasons.
CHOSEN_BY_DETECTOR = ("uncertain", "best")
_RANDOM = SystemRandom()


def add_task(session: Session, clip: ClipRow) -> None:
    """For every new clip from a detector, on a device or in an archive."""
    if clip.sha256 is None or (clip.reason in CHOSEN_BY_DETECTOR and clip.recording.group.side == "test"):
        return
    insert_new(session, Campaign, **_DEVICES)
    add_tasks(session, DEVICES_CAMPAIGN, [clip], priority=0 if clip.reason == "requested" else 1)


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
    added = insert_all_new(session, Task, rows)
    if added:
        campaign.task_count += added
        campaign.open_count += added
        seats.rewind(session, campaign_id, priority)
    return added


def _tasks_on(campaign: Campaign, clip: ClipRow, priority: int) -> Iterator[dict[str, Any]]:
    targets = (
        [EVERY_TARGET] if campaign.way == "boxes" else [clip.target] if clip.target else campaign.targets
    )
    # One target after another, as a question that changes with every clip invites slips.
    for place, target in enumerate(targets):
        lot = _RANDOM.random()
        is_fixed = seats.is_fixed_panel(campaign, lot)
        yield {
            "id": secrets.token_hex(12),
            "campaign_id": campaign.id,
            "clip_id": clip.id,
            "priority": priority + place,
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
