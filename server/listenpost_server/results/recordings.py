"""Storing a recording once, and settling for ever whether it may be trained on."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, Select, bindparam, func, select, update
from sqlalchemy.orm import Session

from listenpost_edge.recorders.describe import Description
from listenpost_proto.records import Recording, is_cut_off_copy

from ..database.base import Json, insert_all_new
from .sites.placing import place_recordings
from .tables import Group, RecordingRow, Run

Side = Literal["train", "test"]
# Of the groups that devices bring, every fifth is held out, starting late enough to learn from the first.
_TEST_EVERY = 5
_FIRST_TEST = 3
_AS_STATED = {"id", "name", "recorder", "day", "duration_s", "sample_rate", "channels"}
_BY_ID = select(RecordingRow).where(RecordingRow.id.in_(bindparam("ids", expanding=True)))


def store_recording(session: Session, recording: Recording, side: Side | None = None) -> RecordingRow:
    return store_recordings(session, [recording], side)[recording.id]


def store_recordings(
    session: Session, recordings: Sequence[Recording], side: Side | None = None
) -> dict[str, RecordingRow]:
    """Their rows by id. `side` counts only for groups that are new."""
    rows = _load(session, {one.id for one in recordings})
    unplaced: dict[str, RecordingRow] = {}
    while missing := [one for one in recordings if one.id not in rows]:
        # One that may be a copy of another among them has to find that one stored.
        unlike: dict[str, Recording] = {}
        for one in missing:
            unlike.setdefault(_first_mark(one) or one.id, one)
        unplaced |= _insert(session, list(unlike.values()), side)
        rows |= unplaced
    mark_stale(session, Group.id.in_({row.group_id for row in rows.values()}))
    for recording in recordings:
        row = rows[recording.id]
        # Live audio grows, and a second copy may know what the first did not.
        if recording.duration_s > row.duration_s:
            row.duration_s = recording.duration_s
        if recording.recorder_type and not row.recorder_type:
            row.recorder_type = recording.recorder_type
        if recording.site and not row.stated_site:
            row.stated_site, unplaced[row.id] = recording.site, row
        if recording.start and not row.start:
            _set_start(row, recording.start)
            unplaced[row.id] = row
    place_recordings(session, list(unplaced.values()))
    return rows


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


def _first_mark(recording: Recording) -> str | None:
    return next(iter(recording.marks), None)


def _load(session: Session, ids: Collection[str]) -> dict[str, RecordingRow]:
    return {row.id: row for row in session.scalars(_BY_ID, {"ids": list(ids)})}


def _insert(session: Session, recordings: list[Recording], side: Side | None) -> dict[str, RecordingRow]:
    alike = defaultdict(list)
    if marks := {one.marks[0] for one in recordings if one.marks}:
        for other in session.scalars(select(RecordingRow).where(RecordingRow.first_mark.in_(marks))):
            alike[other.first_mark].append(other)
    rows: list[Json] = []
    replaced = []
    for recording in recordings:
        shorter = [other for other in alike[_first_mark(recording)] if is_cut_off_copy(other, recording)]
        longer = [other for other in alike[_first_mark(recording)] if is_cut_off_copy(recording, other)]
        replaced += [(other, recording.id) for other in shorter]
        rows.append(
            {
                **recording.model_dump(include=_AS_STATED),
                # Copies of the same audio must never land on different sides.
                "group_id": next((other.group_id for other in shorter + longer), recording.group),
                "first_mark": _first_mark(recording),
                "marks": list(recording.marks),
                "replaced_by": longer[0].id if longer else None,
            }
        )
    _insert_groups(session, list(dict.fromkeys(row["group_id"] for row in rows)), side)
    insert_all_new(session, RecordingRow, rows)
    for other, whole in replaced:
        mark_stale(session, Group.id == other.group_id)
        other.replaced_by = whole
        session.execute(update(Run).filter_by(recording_id=other.id).values(is_current=False))
    return _load(session, [one.id for one in recordings])


def _insert_groups(session: Session, ids: list[str], side: Side | None) -> None:
    known = set(session.scalars(select(Group.id).where(Group.id.in_(ids))))
    if new := [one for one in ids if one not in known]:
        so_far = session.scalar(select(func.count()).select_from(Group)) or 0
        rows = [{"id": one, "side": side or _side_of(place)} for place, one in enumerate(new, so_far)]
        insert_all_new(session, Group, rows)


def _side_of(place: int) -> Side:
    return "test" if place % _TEST_EVERY == _FIRST_TEST else "train"
