"""Keeping the queue of detectors' clips short, and in the order of what a label would teach."""

from collections.abc import Mapping, Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from ..database.portions import portions
from ..results.tables import ClipRow
from ..study import Study
from .seats import lock_campaign, rewind
from .tables import Campaign, Task
from .tasks import (
    CHOSEN_BY_DETECTOR,
    DEVICES_CAMPAIGN,
    IS_UNTOUCHED,
    add_detector_tasks,
    priority_of,
    withdraw_tasks,
)

# By the clips' reasons. Audit tasks have room of their own, and as their order is random so is their loss.
MOST_WAITING = {CHOSEN_BY_DETECTOR: 4000, ("audit",): 2000}


def trim_device_tasks(study: Study) -> int:
    """Drop the last of an overlong queue, and say how many. Their clips stay, and rounds may pick them.

    A chore, so that ingest need not count.
    """
    dropped = 0
    for reasons, most in MOST_WAITING.items():
        with study.read() as session:
            if (session.scalar(select(Campaign.open_count).filter_by(id=DEVICES_CAMPAIGN)) or 0) <= most:
                continue
            waiting = select(Task.id).filter_by(campaign_id=DEVICES_CAMPAIGN).join(ClipRow)
            waiting = waiting.where(Task.priority > 0, ClipRow.reason.in_(reasons), IS_UNTOUCHED)
            surplus = session.scalars(waiting.order_by(Task.priority, Task.id).offset(most)).all()
        # A transaction each, as ingest has to wait for it.
        for ids in portions(surplus):
            some = select(Task.id).where(Task.id.in_(ids), Task.priority > 0)
            with study.write() as session:
                dropped += withdraw_tasks(session, DEVICES_CAMPAIGN, some)
    return dropped


def reorder_tasks(session: Session, clips: Sequence[ClipRow], second_opinions: Mapping[str, float]) -> None:
    """Move clips' tasks to where the verifier's scores put them. One that was dropped gets another chance."""
    chosen = [clip for clip in clips if clip.reason in CHOSEN_BY_DETECTOR and clip.id in second_opinions]
    if not chosen or session.get(Campaign, DEVICES_CAMPAIGN) is None:
        return
    lock_campaign(session, DEVICES_CAMPAIGN)
    moved, dropped = [], []
    for clip in chosen:
        priority = priority_of(clip, second_opinions[clip.id])
        frame = {"recording_id": clip.recording_id, "channel": clip.channel or 0, "target": clip.target}
        asked = select(Task).filter_by(**frame, start=clip.frame_start, end=clip.frame_end)
        tasks = session.scalars(asked).all()
        if not tasks and priority < priority_of(clip):
            dropped.append(session.get_one(ClipRow, clip.id))
        moved += [
            {"id": task.id, "priority": priority}
            for task in tasks
            if task.campaign_id == DEVICES_CAMPAIGN and task.clip_id == clip.id and task.priority > 0
        ]
    if moved:
        session.execute(update(Task), moved)
        rewind(session, DEVICES_CAMPAIGN, 1)
    add_detector_tasks(session, dropped, second_opinions)
