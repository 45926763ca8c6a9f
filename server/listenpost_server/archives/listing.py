"""Which files an archive has, and what remains to be done for each. Only a page of them is ever held."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqlalchemy import Row, Select, delete, insert, select
from sqlalchemy.orm import aliased

from listenpost_edge.agent.edges import GAPLESS_S
from listenpost_edge.recorders.find import find_recordings

from ..database.portions import portions
from ..results.tables import RecordingRow
from ..study import Study
from .examining import FileTask, JoinTask
from .folders import may_read
from .tables import IS_READ, READ, Archive, ArchiveFile, decode_path, encode_path

_PAGE = 500


def list_files(study: Study, archive: Archive) -> int:
    """Note the files that are new. Says how many were left out for lying outside the allowed folders."""
    folder, outside = Path(archive.folder), 0
    for page in portions(find_recordings([folder]), _PAGE):
        allowed = [path for path in page if may_read(study.settings, archive, path)]
        outside += len(page) - len(allowed)
        paths = {encode_path(path.relative_to(folder)): path for path in allowed}
        with study.read() as session:
            known = select(ArchiveFile.encoded_path).filter_by(archive_id=archive.id)
            for name in session.scalars(known.where(ArchiveFile.encoded_path.in_(paths))).all():
                del paths[name]
        if rows := [{"encoded_path": name, "size": _size(path)} for name, path in paths.items()]:
            with study.write() as session:
                session.execute(insert(ArchiveFile).values(archive_id=archive.id), rows)
    return outside


def file_tasks(study: Study, archive: Archive) -> Iterator[FileTask]:
    for (file,) in _paged(study, select(ArchiveFile).filter_by(archive_id=archive.id)):
        if may_read(study.settings, archive, Path(archive.folder) / file.path):
            is_done = file.status in READ and archive.detector_id in (None, file.detector_id)
            known = file.signature if is_done else None
            yield FileTask(file.id, file.path, int(file.size), known, file.notes_id != archive.notes_id)


def join_tasks(study: Study, archive: Archive) -> Iterator[JoinTask]:
    """Each file that another follows without a gap, unless the frames across that join are scored."""
    later, its = aliased(ArchiveFile), aliased(RecordingRow)
    ends_at = ArchiveFile.clock_s + RecordingRow.duration_s
    longest = (
        select(later.id)
        .join(its, its.id == later.recording_id)
        .where(later.archive_id == archive.id, later.stream == ArchiveFile.stream)
        .where(later.clock_s.between(ends_at - GAPLESS_S, ends_at + GAPLESS_S), later.ends.is_not(None))
        .where(later.status.in_(READ), later.detector_id == archive.detector_id)
        .order_by(its.duration_s.desc(), later.id)
        .limit(1)
        .scalar_subquery()
    )
    following = aliased(ArchiveFile)
    query = (
        select(ArchiveFile, following)
        .select_from(ArchiveFile)
        .where(ArchiveFile.archive_id == archive.id, ArchiveFile.detector_id == archive.detector_id)
        .join(RecordingRow, RecordingRow.id == ArchiveFile.recording_id)
        .join(following, following.id == longest.correlate(ArchiveFile, RecordingRow))
        .where(IS_READ, ArchiveFile.ends.is_not(None), RecordingRow.replaced_by.is_(None))
        .where(ArchiveFile.next_id.is_distinct_from(following.recording_id))
    )
    for tail, head in _paged(study, query):
        paths = decode_path(tail.encoded_path), decode_path(head.encoded_path)
        if all(may_read(study.settings, archive, Path(archive.folder) / path) for path in paths):
            yield JoinTask(tail.id, head.recording_id, paths, (tail.ends, head.ends))


def forget_moved(study: Study, archive: Archive) -> None:
    """Drop the missing files that were found again under another name, or that never held a recording."""
    other = aliased(ArchiveFile)
    is_found = select(other.id).filter_by(archive_id=archive.id, recording_id=ArchiveFile.recording_id)
    is_found = is_found.where(other.status.in_(READ))
    with study.write() as session:
        missing = delete(ArchiveFile).filter_by(archive_id=archive.id, status="missing")
        session.execute(missing.where(is_found.exists() | ArchiveFile.recording_id.is_(None)))


def _paged(study: Study, query: Select[*tuple[Any, ...]]) -> Iterator[Row[*tuple[Any, ...]]]:
    """No transaction stays open between pages, since a scan can take days."""
    last = 0
    while True:
        with study.read() as session:
            page = session.execute(
                query.where(ArchiveFile.id > last).order_by(ArchiveFile.id).limit(_PAGE)
            ).all()
        if not page:
            return
        last = page[-1][0].id
        yield from page


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0
