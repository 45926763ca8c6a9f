"""Adding tasks to campaigns, and the calls on the queue that other features need."""

import secrets
from collections import defaultdict
from collections.abc import Iterable

from sqlalchemy import ColumnElement, exists, func, select, update
from sqlalchemy.orm import Session, joinedload

from listenpost_proto.base import Verdict

from ..database.base import insert_new
from ..people.tables import Person
from ..results.tables import ClipRow, Group, RecordingRow
from .campaigns import INSTRUCTIONS
from .labels import ANSWERS_TASK, STANDS, Consensus, consensus
from .tables import EVERY_TARGET, Campaign, LabelRow, ReviewedSpanRow, Task

DEVICES_CAMPAIGN = "devices"
_DEVICES = {"id": DEVICES_CAMPAIGN, "name": "Clips from detectors", "instructions": INSTRUCTIONS["clip"]}


def add_task(session: Session, clip: ClipRow) -> None:
    """For every new clip from a detector, on a device or in an archive.

    Held-out audio is put to people only at random or on request, never by a detector's choice.
    """
    if clip.recording.group.side == "test" and clip.reason in ("uncertain", "best"):
        return
    insert_new(session, Campaign, **_DEVICES)
    add_tasks(session, DEVICES_CAMPAIGN, [clip], priority=0 if clip.reason == "requested" else 1)


def add_tasks(session: Session, campaign_id: str, clips: Iterable[ClipRow], priority: int = 1) -> int:
    """Returns how many were new. A clip without audio makes none.

    A task asks about the clip's frame, or all of it if it has none, and about the clip's target, or
    each of the campaign's if it has none.
    """
    campaign = session.get_one(Campaign, campaign_id)
    added = 0
    for clip in clips:
        targets = [clip.target] if clip.target else campaign.targets
        for target in [EVERY_TARGET] if campaign.way == "boxes" else targets:
            added += clip.sha256 is not None and insert_new(
                session,
                Task,
                id=secrets.token_hex(12),
                campaign_id=campaign_id,
                clip_id=clip.id,
                priority=priority,
                recording_id=clip.recording_id,
                channel=clip.channel or 0,
                target=target,
                start=clip.start if clip.frame_start is None else clip.frame_start,
                end=clip.end if clip.frame_end is None else clip.frame_end,
            )
    counts = {"task_count": Campaign.task_count + added, "open_count": Campaign.open_count + added}
    session.execute(update(Campaign).filter_by(id=campaign_id).values(counts))
    return added


def recount_tasks(session: Session, campaign_id: str) -> None:
    """Open and close tasks afresh. Call it after excluding or readmitting someone, and after a ruling."""


def count_open(session: Session) -> int:
    return session.scalar(select(func.count()).select_from(Task).filter_by(is_open=True)) or 0


def take_tasks(session: Session, person: Person, count: int) -> list[Task]:
    answered = exists().where(ANSWERS_TASK, LabelRow.author_id == person.id)
    query = select(Task).filter_by(is_open=True).where(~answered).order_by(Task.priority, Task.id)
    return list(session.scalars(query.limit(count)))


def answer(session: Session, task: Task, person: Person, verdict: Verdict) -> None:
    """Answering again supersedes the person's earlier answer; the same answer again changes nothing."""
    session.refresh(task, with_for_update=True)
    standing = session.scalars(select(LabelRow).join(Task, ANSWERS_TASK).where(Task.id == task.id, STANDS))
    by_author = {label.author_id: label for label in standing}
    earlier = by_author.get(person.id)
    if earlier and earlier.verdict == verdict:
        return
    fields = {
        name: getattr(task, name)
        for name in ("recording_id", "channel", "target", "start", "end", "campaign_id")
    } | {"task_id": task.id, "author_id": person.id, "origin": "simulated" if person.simulated else "person"}
    session.add(LabelRow(**fields, verdict=verdict, supersedes_id=earlier.id if earlier else None))
    if not earlier:
        session.add(ReviewedSpanRow(**fields))
    task.is_open = len(by_author.keys() | {person.id}) < task.campaign.panel_size


def answered_tasks(session: Session, *conditions: ColumnElement[bool]) -> dict[Task, Consensus]:
    """Tasks with the consensus of their answers. Conditions may name the task, its recording or its group."""
    query = (
        select(Task, LabelRow)
        .join(LabelRow, ANSWERS_TASK)
        .join(RecordingRow, RecordingRow.id == Task.recording_id)
        .join(Group)
        .where(STANDS, *conditions)
        .options(joinedload(Task.clip).joinedload(ClipRow.recording))
    )
    answers = defaultdict(list)
    for task, label in session.execute(query):
        answers[task].append(label)
    return {task: consensus(labels) for task, labels in answers.items()}
