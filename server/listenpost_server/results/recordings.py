"""Storing a recording once, and settling for ever whether it may be trained on."""

from typing import Literal

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from listenpost_proto.records import Recording, is_cut_off_copy

from ..database.base import insert_new
from .tables import Group, RecordingRow, Run

Side = Literal["train", "test"]
# Of the groups that devices bring, every fifth is held out, starting late enough to learn from the first.
_TEST_EVERY = 5
_FIRST_TEST = 3


def store_recording(session: Session, recording: Recording, side: Side | None = None) -> RecordingRow:
    """`side` counts only if the recording's group is new."""
    row = session.get(RecordingRow, recording.id) or _insert(session, recording, side)
    # Live audio grows, and a second copy may know what the first did not.
    row.duration_s = max(row.duration_s, recording.duration_s)
    row.site = row.site or recording.site
    if recording.start and not row.start:
        offset = recording.start.utcoffset()
        row.start, row.utc_offset_s = recording.start, round(offset.total_seconds()) if offset else 0
    return row


def _insert(session: Session, recording: Recording, side: Side | None) -> RecordingRow:
    first_mark = next(iter(recording.marks), None)
    alike = session.scalars(select(RecordingRow).filter_by(first_mark=first_mark)).all() if first_mark else []
    shorter = [other for other in alike if is_cut_off_copy(other, recording)]
    longer = [other for other in alike if is_cut_off_copy(recording, other)]
    # Copies of the same audio must never land on different sides.
    group = next((other.group_id for other in shorter + longer), recording.group)
    if session.get(Group, group) is None:
        insert_new(session, Group, id=group, side=side or _next_side(session))
    insert_new(
        session,
        RecordingRow,
        **recording.model_dump(
            include={"id", "name", "recorder", "day", "duration_s", "sample_rate", "channels"}
        ),
        group_id=group,
        first_mark=first_mark,
        marks=list(recording.marks),
        replaced_by=longer[0].id if longer else None,
    )
    for other in shorter:
        other.replaced_by = recording.id
        session.execute(update(Run).filter_by(recording_id=other.id).values(is_current=False))
    return session.get_one(RecordingRow, recording.id)


def _next_side(session: Session) -> Side:
    so_far = session.scalar(select(func.count()).select_from(Group)) or 0
    return "test" if so_far % _TEST_EVERY == _FIRST_TEST else "train"
