"""Storing a recording once, and settling for ever whether it may be trained on."""

from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, Select, func, select, update
from sqlalchemy.orm import Session

from listenpost_edge.recorders.describe import Description
from listenpost_proto.records import Recording, is_cut_off_copy

from ..database.base import insert_new
from .sites.placing import place_recordings
from .tables import Group, RecordingRow, Run

Side = Literal["train", "test"]
# Of the groups that devices bring, every fifth is held out, starting late enough to learn from the first.
_TEST_EVERY = 5
_FIRST_TEST = 3


def store_recording(session: Session, recording: Recording, side: Side | None = None) -> RecordingRow:
    """`side` counts only if the recording's group is new."""
    known = session.get(RecordingRow, recording.id)
    row = known or _insert(session, recording, side)
    mark_stale(session, Group.id == row.group_id)
    # Live audio grows, and a second copy may know what the first did not.
    row.duration_s = max(row.duration_s, recording.duration_s)
    if not known or (recording.site and not row.stated_site) or (recording.start and not row.start):
        row.stated_site = row.stated_site or recording.site
        if not row.start:
            _set_start(row, recording.start)
        place_recordings(session, [row])
    return row


def correct_recording(session: Session, row: RecordingRow, description: Description) -> None:
    """For when the user has changed a time zone or a deployment table. Its group, and so its side, stays."""
    mark_stale(session, Group.id == row.group_id)
    row.stated_site, row.day = description.site, description.day
    _set_start(row, description.start)
    place_recordings(session, [row])


def as_record(row: RecordingRow) -> Recording:
    """Enough to name a recording that is stored."""
    return Recording(id=row.id, duration_s=row.duration_s, sample_rate=row.sample_rate, channels=row.channels)


def mark_stale(session: Session, groups: ColumnElement[bool], **also: bool) -> None:
    """Have their tallies counted again."""
    change = update(Group).where(groups).values(is_stale=True, changes=Group.changes + 1, **also)
    session.connection().execute(change)


def mark_recordings_stale(session: Session, recording_ids: Select[str]) -> None:
    mark_stale(session, Group.id.in_(select(RecordingRow.group_id).where(RecordingRow.id.in_(recording_ids))))


def _set_start(row: RecordingRow, start: datetime | None) -> None:
    offset = start.utcoffset() if start else None
    row.start, row.utc_offset_s = start, None if offset is None else round(offset.total_seconds())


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
        mark_stale(session, Group.id == other.group_id)
        other.replaced_by = recording.id
        session.execute(update(Run).filter_by(recording_id=other.id).values(is_current=False))
    return session.get_one(RecordingRow, recording.id)


def _next_side(session: Session) -> Side:
    so_far = session.scalar(select(func.count()).select_from(Group)) or 0
    return "test" if so_far % _TEST_EVERY == _FIRST_TEST else "train"
