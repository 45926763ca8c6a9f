"""Making a backup while the server runs."""

import heapq
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from sqlite3 import Error as SqliteError

from sqlalchemy.exc import DBAPIError

from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import sync_folder, write_durably

from ..database.base import now
from ..settings import Settings
from ..storage import Storage, digest_of, side_by_side
from ..study import Study
from .backups import (
    DATABASE,
    FILE_LIST,
    FORMAT,
    LAST_BACKUP,
    MANIFEST,
    NAME_FORMAT,
    Backup,
    Manifest,
    backups_in,
    listed_digests,
    open_backup,
)
from .databases import count_rows, digests_named, opened, revision_of, save_as_sqlite, sqlite_file
from .locks import holding

Warn = Callable[[str], None]
_LOCK, _SCRATCH = "backup.lock", "unfinished"


def back_up(settings: Settings, folder: Path, warn: Warn, keep: int | None = None) -> Backup:
    """Adds a backup to the folder. A stored file that is lost or damaged is told to `warn`, and left out."""
    study, faults = Study(settings), 0

    def note(fault: str) -> None:
        nonlocal faults
        faults += 1
        warn(fault)

    with explained("back up"):
        _check_study(study)
        _check_folder(study, folder)
        with holding(folder / _LOCK, f"Another backup into {folder} is running."):
            backup = _write(study, folder, note)
            # After a fault, the older ones may hold what this one lacks.
            if keep and not faults:
                _keep_newest(folder, keep)
    study.engine.dispose()
    # Only pages and metrics read this, and the study's disk may be the one that is failing.
    with suppress(OSError):
        if not faults:
            write_durably(settings.data / LAST_BACKUP, b"", private=False)
    return backup


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except (DBAPIError, SqliteError) as error:
        raise ListenpostError(f"Cannot {doing} the database: {getattr(error, 'orig', error)}") from None
    except OSError as error:
        raise ListenpostError(f"Cannot {doing} the study: {error}") from None


def _check_study(study: Study) -> None:
    data, file = study.settings.data, sqlite_file(study.engine)
    if not (data / "keys" / "study").is_file():
        raise ListenpostError(f"{data} holds no study. Name its folder with --data.")
    if file is None or file.exists():
        with study.engine.connect() as connection:
            if revision_of(connection):
                return
    raise ListenpostError("The database holds no study. Is LISTENPOST_DATABASE_URL as the server has it?")


def _check_folder(study: Study, folder: Path) -> None:
    if earlier := backups_in(folder):
        # A damaged backup is no reason to make no more.
        with suppress(FileNotFoundError):
            if (earlier[-1] / "keys" / "study").read_text() != study.keys.study_id:
                raise ListenpostError(f"{folder} holds the backups of another study. Name a new folder.")
    elif folder.exists():
        names = {path.name for path in folder.iterdir()} - {"lost+found", _LOCK}
        if names and not (_SCRATCH in names and names <= {_SCRATCH, "files"}):
            raise ListenpostError(f"{folder} holds other things. Name a new folder, or one of backups.")


def _write(study: Study, folder: Path, warn: Warn) -> Backup:
    scratch, created = folder / _SCRATCH, now()
    while (folder / created.strftime(NAME_FORMAT)).exists():
        time.sleep(0.2)
        created = now()
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(mode=0o700)
    # The database first: a file is stored before any row points to it, so none can then be missed.
    save_as_sqlite(study.engine, scratch / DATABASE)
    # Names that end in .tmp are keys half written.
    shutil.copytree(study.settings.data / "keys", scratch / "keys", ignore=shutil.ignore_patterns("*.tmp"))
    copies = Storage(folder / "files")
    with opened(scratch / DATABASE) as database:
        if (found := database.exec_driver_sql("PRAGMA quick_check(1)").scalar()) != "ok":
            raise ListenpostError(f"The study's database is damaged, so no backup was made: {found}")
        rows = sum(count_rows(database).values())
        files = _copy_files(study.storage, copies, scratch / FILE_LIST)
        for digest in digests_named(database):
            if not copies.path(digest).exists():
                warn(f"The study needs the file {digest}, and its storage has no sound copy.")
    parts = {}
    for path in filter(Path.is_file, sorted(scratch.rglob("*"))):
        with path.open("r+b") as file:
            os.fsync(file.fileno())
        parts[path.relative_to(scratch).as_posix()] = digest_of(path)
    fields = {"format": FORMAT, "listenpost_version": version("listenpost"), "study": study.keys.study_id}
    manifest = Manifest.model_validate(
        fields | {"created": created, "rows": rows, "files": files, "parts": parts}
    )
    sync_folder(scratch / "keys")
    write_durably(scratch / MANIFEST, manifest.model_dump_json(indent=1).encode())
    final = scratch.rename(folder / created.strftime(NAME_FORMAT))
    sync_folder(folder)
    return Backup(final, manifest)


def _copy_files(storage: Storage, copies: Storage, file_list: Path) -> int:
    def copy(digest: str) -> str | None:
        try:
            if not copies.path(digest).exists():
                storage.copy_to(digest, copies.path(digest))
        except FileNotFoundError:
            # Removed since it was listed, or damaged. If a row needs it, that is told afterwards.
            return None
        return digest

    count = 0
    with file_list.open("w", newline="\n") as lines:
        for digest in filter(None, side_by_side(copy, storage.digests())):
            lines.write(f"{digest}\n")
            count += 1
    return count


def _keep_newest(folder: Path, keep: int) -> None:
    backups = backups_in(folder)
    for old in backups[:-keep]:
        # Without its manifest it is no backup, should this be interrupted.
        (old / MANIFEST).unlink()
        shutil.rmtree(old)
    for kept in backups[-keep:]:
        open_backup(kept).check_parts(FILE_LIST)
    copies = Storage(folder / "files")
    # Both are in order, so neither is held in memory. No digest comes after "g".
    needed = chain(heapq.merge(*map(listed_digests, backups[-keep:])), ["g"])
    upcoming = next(needed)
    for digest in copies.digests():
        while upcoming < digest:
            upcoming = next(needed)
        if digest != upcoming:
            copies.path(digest).unlink()
