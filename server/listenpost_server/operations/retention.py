"""Removing the audio of old clips that nothing needs. Their detections, scores and second opinions stay.

A clip first only lets go of its file. A day later, if it is still old and unneeded, the file goes too.
That covers a job or a backup that was under way, and a slip in the setting.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement, SQLColumnExpression, and_, delete, exists, false, select, update
from sqlalchemy.orm import Session

from ..database.base import insert_all_new, now
from ..database.schema import METADATA
from ..results.tables import ClipRow, SecondOpinion
from ..review.tables import Assignment, KnownAnswer, LabelRow, ReviewedSpanRow, Task
from ..storage import DIGEST
from ..study import Study
from ..training.tables import BatchRow
from .tables import BatchFile, Removal

log = logging.getLogger(__name__)

GRACE = timedelta(days=1)
# Not audit samples, which later comparisons draw on, nor anything that a person brought or had cut.
_REASONS = ("uncertain", "best", "requested")
_AT_ONCE = 2000


def remove_old_clips(study: Study) -> None:
    with study.read() as session:
        if study.settings.keep_clips_days is None and session.scalar(select(Removal).limit(1)) is None:
            return
    _read_batches(study)
    _reconsider(study)
    files, clips = _remove_files(study), 0
    for ids in _in_portions(study, ClipRow.sha256.is_not(None) & _may_go(study, ClipRow.sha256)):
        with study.write() as session:
            query = select(ClipRow.id, ClipRow.sha256).where(
                ClipRow.id.in_(ids), _may_go(study, ClipRow.sha256)
            )
            going = {clip: digest for clip, digest in session.execute(query) if digest}
            insert_all_new(session, Removal, [{"clip_id": clip, "digest": going[clip]} for clip in going])
            session.execute(update(ClipRow).where(ClipRow.id.in_(going)).values(sha256=None, removed=now()))
        clips += len(going)
    if clips or files:
        counts = {"clips": clips, "files": files}
        log.info("Retention took the audio of %d clips, and removed %d files.", clips, files, extra=counts)


def _may_go(study: Study, digest: SQLColumnExpression[str | None]) -> ColumnElement[bool]:
    if study.settings.keep_clips_days is None:
        return false()
    is_old = ClipRow.created < now() - timedelta(days=study.settings.keep_clips_days)
    needs = [
        exists().where(
            one.recording_id == ClipRow.recording_id, one.start < ClipRow.end, one.end > ClipRow.start
        )
        for one in (LabelRow, ReviewedSpanRow)
    ]
    was_used = exists().where(Assignment.task_id == Task.id) | exists().where(KnownAnswer.task_id == Task.id)
    # By its recording too, as tasks are not indexed by clip.
    of_clip = (Task.recording_id == ClipRow.recording_id, Task.clip_id == ClipRow.id)
    needs += [exists().where(*of_clip, Task.is_open | was_used), exists().where(BatchFile.sha256 == digest)]
    # Any other table that points to a clip needs it, such as an audit's.
    known = {one.__tablename__ for one in (Task, SecondOpinion, Removal)}
    needs += [
        exists().where(key.parent == ClipRow.id)
        for table in METADATA.tables.values()
        for key in table.foreign_keys
        if key.column.table is ClipRow.__table__ and table.name not in known
    ]
    # Not the bare column, or SQLite would go by its index, and so through all clips for each portion.
    has_reason = ClipRow.reason.concat("").in_(_REASONS)
    return and_(is_old, has_reason, *(~need for need in needs))


def _in_portions(study: Study, condition: ColumnElement[bool]) -> Iterator[Sequence[str]]:
    """Clips' ids. Found without holding up writers, who then wait for one portion at most."""
    last = ""
    while True:
        with study.read() as session:
            query = select(ClipRow.id).where(ClipRow.id > last, condition).order_by(ClipRow.id)
            ids = session.scalars(query.limit(_AT_ONCE)).all()
        if not ids:
            return
        yield ids
        last = ids[-1]


def _read_batches(study: Study) -> None:
    """If one cannot be read this raises, and nothing is removed."""
    with study.read() as session:
        unread = select(BatchRow.sha256).where(~exists().where(BatchFile.sha256 == BatchRow.sha256))
        batches = session.scalars(unread).all()
    for batch in batches:
        # Every digest in it, whatever a batch of that version calls them.
        named = {batch, *re.findall(DIGEST, study.storage.read(batch).decode())}
        with study.write() as session:
            insert_all_new(session, BatchFile, [{"sha256": digest} for digest in named])


def _reconsider(study: Study) -> None:
    is_pending = exists().where(Removal.clip_id == ClipRow.id, ~Removal.is_final)
    for ids in _in_portions(study, is_pending):
        with study.write() as session:
            these = select(Removal.clip_id).join(ClipRow).where(Removal.clip_id.in_(ids))
            back = session.scalars(these.where(~_may_go(study, Removal.digest))).all()
            its_file = select(Removal.digest).where(Removal.clip_id == ClipRow.id).scalar_subquery()
            session.execute(update(ClipRow).where(ClipRow.id.in_(back)).values(sha256=its_file, removed=None))
            session.execute(delete(Removal).where(Removal.clip_id.in_(back)))
            due = update(Removal).where(Removal.clip_id.in_(ids), Removal.created < now() - GRACE)
            session.execute(due.values(is_final=True))


def _remove_files(study: Study) -> int:
    count = 0
    for ids in _in_portions(study, exists().where(Removal.clip_id == ClipRow.id, Removal.is_final)):
        with study.read() as session:
            digests = set(session.scalars(select(Removal.digest).where(Removal.clip_id.in_(ids))))
            unused = digests - _still_used(session, digests)
        stay = {digest for digest in unused if not study.storage.remove(digest, now() - GRACE)}
        with study.write() as session:
            session.execute(delete(Removal).where(Removal.clip_id.in_(ids), Removal.digest.not_in(stay)))
        count += len(unused - stay)
    return count


def _still_used(session: Session, digests: set[str]) -> set[str]:
    """Clips with the same audio share a file."""
    tables = METADATA.tables.values()
    columns = [column for table in tables for column in table.c if column.name.endswith("sha256")]
    queries = [select(column).where(column.in_(digests)) for column in columns]
    queries.append(select(Removal.digest).where(Removal.digest.in_(digests), ~Removal.is_final))
    return {digest for query in queries for digest in session.scalars(query)}
