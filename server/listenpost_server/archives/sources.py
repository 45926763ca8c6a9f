"""Finding the file that holds a recording, also after its folder was moved or renamed."""

import os
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from listenpost_edge.recorders.signature import content_mark

from ..results.tables import ClipRow
from ..study import Study
from .folders import is_folder, may_read, roots
from .tables import IS_READ, Archive, ArchiveFile

_FILES_COMPARED = 5
_FOLDERS_SEARCHED = 5000
_SEARCH_DEPTH = 3


class Sources:
    """Looks for each lost folder once, so make a new one for each piece of work."""

    def __init__(self, study: Study) -> None:
        self._study = study
        self._searched: set[int] = set()

    def find(self, recording_id: str) -> Path | str:
        """The file, or why there is none."""
        with self._study.read() as session:
            query = select(Archive, ArchiveFile).join(ArchiveFile).filter_by(recording_id=recording_id)
            places = session.execute(query.order_by(ArchiveFile.id)).all()
            upload = select(ClipRow.sha256).filter_by(recording_id=recording_id)
            uploaded = session.scalar(upload.where(ClipRow.reason.in_(["upload", "example"])))
        for archive, file in places:
            if self._holds(archive, file):
                return Path(archive.folder) / file.path
        for archive, file in places:
            if archive.id not in self._searched:
                self._searched.add(archive.id)
                if follow_move(self._study, archive) and self._holds(archive, file):
                    return Path(archive.folder) / file.path
        if uploaded:
            return self._study.storage.path(uploaded)
        if not places:
            return "its recording is in no archive"
        if is_folder(Path(places[0][0].folder)):
            return "its file has been moved or changed; scan the archive again to find it"
        return "its archive's folder is not there; is the card or disk plugged in?"

    def _holds(self, archive: Archive, file: ArchiveFile) -> bool:
        path = Path(archive.folder) / file.path
        return may_read(self._study.settings, archive, path) and _has_mark(path, file.mark)


def follow_move(study: Study, archive: Archive) -> bool:
    """If the archive's files are no longer in its folder but in one nearby, make that its folder."""
    with study.read() as session:
        sample = sample_files(session, archive)
    if not sample or holds_any(Path(archive.folder), sample):
        return False
    for folder in islice(_nearby(study, archive), _FOLDERS_SEARCHED):
        if holds_any(folder, sample):
            archive.folder = str(folder)
            with study.write() as session:
                session.execute(update(Archive).filter_by(id=archive.id).values(folder=archive.folder))
            return True
    return False


def sample_files(session: Session, archive: Archive) -> list[ArchiveFile]:
    """A few of its files, by which its folder can be recognised. Marks are hashes, so they shuffle."""
    files = select(ArchiveFile).filter_by(archive_id=archive.id).where(IS_READ)
    return list(session.scalars(files.order_by(ArchiveFile.mark).limit(_FILES_COMPARED)))


def holds_any(folder: Path, files: list[ArchiveFile]) -> bool:
    return any(_has_mark(folder / file.path, file.mark) for file in files)


def _has_mark(path: Path, mark: str | None) -> bool:
    try:
        return content_mark(path) == mark
    except OSError:
        return False


def _nearby(study: Study, archive: Archive) -> Iterator[Path]:
    """Folders under the nearest ones that are left of its path, and under the allowed ones; nearest first."""
    above = [parent for parent in Path(archive.folder).parents[:-1] if is_folder(parent)][:2]
    waiting = deque((folder, 0) for folder in (*above, *roots(study.settings)))
    seen = set()
    while waiting:
        folder, depth = waiting.popleft()
        if folder in seen or not may_read(study.settings, archive, folder):
            continue
        seen.add(folder)
        yield folder
        if depth < _SEARCH_DEPTH and len(waiting) < _FOLDERS_SEARCHED:
            waiting.extend((one, depth + 1) for one in subfolders(folder))


def subfolders(folder: Path) -> list[Path]:
    try:
        with os.scandir(folder) as entries:
            names = [one.name for one in entries if one.is_dir() and not one.name.startswith(".")]
    except OSError:
        return []
    return [folder / name for name in sorted(names) if name.isprintable()]
