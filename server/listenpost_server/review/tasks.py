"""The queue of questions for people."""

import secrets
from collections import defaultdict
from datetime import timedelta

from sqlalchemy import ColumnElement, exists, func, or_, select
from sqlalchemy.orm import Session, joinedload

from listenpost_proto.base import Verdict

from ..database.base import insert_new, now
from ..people.tables import Person
from ..results.tables import ClipRow, Group, RecordingRow
from .labels import ANSWERS_TASK, STANDS, Consensus, consensus
from .tables import Campaign, LabelRow, ReviewedSpanRow, Task

DEVICES_CAMPAIGN = "devices"
_CAMPAIGN = {
    "id": DEVICES_CAMPAIGN,
    "panel_size": 1,
    "instructions": (
        "Say yes if a call, or a good part of one, lies between the two lines. "
        "Uncertain is for a call that is faint, masked or like another species'. "
        "A miss does less harm than a false yes."
    ),
}
_HOLD = timedelta(minutes=5)


def add_task(session: Session, clip: ClipRow) -> None:
    """Held-out audio is put to people only at random or on request, never by a detector's choice."""
    if clip.sha256 is None or (clip.recording.group.side == "test" and clip.reason in ("uncertain", "best")):
        return
    insert_new(session, Campaign, **_CAMPAIGN)
    insert_new(
        session,
        Task,
        id=secrets.token_hex(12),
        campaign_id=DEVICES_CAMPAIGN,
        clip_id=clip.id,
        priority=0 if clip.reason == "requested" else 1,
        recording_id=clip.recording_id,
        channel=clip.channel,
        target=clip.target,
        start=clip.frame_start,
        end=clip.frame_end,
    )


def count_open(session: Session) -> int:
    return session.scalar(select(func.count()).select_from(Task).filter_by(is_open=True)) or 0


def take_tasks(session: Session, person: Person, count: int) -> list[Task]:
    """The person's next tasks, held for them for a few minutes so that nobody else is asked too."""
    is_free = or_(Task.held_until.is_(None), Task.held_until < now(), Task.held_by == person.id)
    query = (
        select(Task)
        .filter_by(is_open=True)
        .where(is_free, ~exists().where(ANSWERS_TASK, LabelRow.author_id == person.id))
        .order_by(Task.priority, Task.id)
    )
    tasks = list(session.scalars(query.limit(count).with_for_update(skip_locked=True)))
    for task in tasks:
        task.held_by, task.held_until = person.id, now() + _HOLD
    return tasks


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
    } | {"author_id": person.id, "origin": "simulated" if person.simulated else "person"}
    session.add(LabelRow(**fields, verdict=verdict, supersedes_id=earlier.id if earlier else None))
    if not earlier:
        session.add(ReviewedSpanRow(**fields))
    task.is_open = len(by_author.keys() | {person.id}) < task.campaign.panel_size
    task.held_by = task.held_until = None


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
