"""Bringing a backup back, into whichever database and storage the settings name."""

import os
import shutil
import sqlite3
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from sqlalchemy import create_engine, delete, select
from sqlalchemy.exc import SQLAlchemyError

from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import sync_folder, write_durably

from ..database.base import now
from ..database.migrate import upgrade
from ..fleet.recovery import after_restore
from ..fleet.tables import Device
from ..people.tables import Login, PersonInvitation
from ..settings import Settings, without_secrets
from ..storage import DIGEST, Storage, digest_of, side_by_side
from ..study import Study, storage_of
from .backing_up import Warn, explained
from .backups import DATABASE, NAME_FORMAT, Backup, listed_digests
from .databases import load_postgresql, opened, revision_of, save_as_sqlite, sqlite_file, tables_of
from .locks import as_restore, server_aside, unfit_to_serve


@dataclass(frozen=True)
class Restored:
    # Where the study that was replaced has been put.
    set_aside: Path | None
    # What someone should now look at.
    notes: list[str]


def check_backup(backup: Backup, warn: Warn) -> None:
    """Reads all of it, as a restore would, and writes nothing."""
    with explained("check"):
        backup.check_parts()
        _each_sound_file(backup, lambda digest, path: None, warn)


def restore(backup: Backup, settings: Settings, warn: Warn, *, replace: bool = False) -> Restored:
    """A damaged database or key stops it before anything changes. A damaged clip is told to `warn`."""
    data, study = settings.data, Study(settings)
    if data.resolve() in (backup.folder, backup.folder.parent):
        raise ListenpostError("That is the backup's own folder. Name the study's with --data.")
    if sys.platform != "win32" and data.exists() and data.stat().st_uid not in (0, os.geteuid()):
        raise ListenpostError(
            f"Run this as the user who owns {data}, or its server could not read the files."
        )
    with explained("restore"), as_restore(data):
        backup.check_parts()
        occupied = _occupied(study)
        if occupied and not replace:
            raise ListenpostError(
                f"{occupied} already holds a study. Name an empty one, or add --replace to set it aside."
            )
        storage = storage_of(settings, backup.manifest.study)
        storage.check()
        scratch, id_file = data / "restore.db", data / "keys" / "study"
        is_other = id_file.parent.exists() and not _says(id_file, backup.manifest.study)
        try:
            _bring_up_to_date(backup, scratch)
            # Files only add to those of the same study, so its server need not stop for them.
            if not is_other:
                _put_files(backup, storage, warn)
            with server_aside(data), unfit_to_serve(data):
                aside = _set_aside(study, is_other) if occupied else None
                if is_other:
                    _put_files(backup, storage, warn)
                _put_database(scratch, study)
                _put_keys(backup, data)
                return Restored(aside, _recover(settings, _revoked_in(aside)))
        finally:
            study.engine.dispose()
            scratch.unlink(missing_ok=True)


def _occupied(study: Study) -> str | None:
    """The name of the place that holds a study already."""
    settings, file = study.settings, sqlite_file(study.engine)
    if file is None:
        with study.engine.connect() as connection:
            tables, place = tables_of(connection), without_secrets(settings.database_url or "")
            if tables and not (revision_of(connection) and {"people", "clips"} <= set(tables)):
                raise ListenpostError(f"{place} holds another program's tables. Create an empty database.")
            if tables:
                return place
    is_there = (settings.data / "keys").exists() or (file or settings.data / DATABASE).exists()
    return str(settings.data) if is_there else None


def _says(file: Path, text: str) -> bool:
    return file.exists() and file.read_bytes() == text.encode()


def _bring_up_to_date(backup: Backup, scratch: Path) -> None:
    with (backup.folder / DATABASE).open("rb") as file:
        write_durably(scratch, file)
    with opened(scratch) as database:
        upgrade(database, "head")
        # Some will have been ended or used since.
        database.execute(delete(Login))
        database.execute(delete(PersonInvitation))


def _put_files(backup: Backup, storage: Storage, warn: Warn) -> None:
    def put(digest: str, path: Path) -> None:
        # The study's own copy may be the damaged one that this restore is for.
        if not storage.holds(digest):
            storage.remove(digest, now())
            with path.open("rb") as file:
                storage.put_as(digest, file)

    _each_sound_file(backup, put, warn)


def _each_sound_file(backup: Backup, use: Callable[[str, Path], None], warn: Warn) -> None:
    def fault(digest: str) -> str | None:
        path = backup.storage.path(digest)
        if not (DIGEST.fullmatch(digest) and path.is_file() and digest_of(path) == digest):
            return f"{path} is missing or damaged."
        use(digest, path)
        return None

    for message in filter(None, side_by_side(fault, listed_digests(backup.folder))):
        warn(message)


def _set_aside(study: Study, is_other: bool) -> Path:
    data = study.settings.data
    aside = data / f"replaced-{now().strftime(NAME_FORMAT)}"
    while aside.exists():
        aside = aside.with_name(f"{aside.name}+")
    aside.mkdir(mode=0o700)
    file = sqlite_file(study.engine)
    if file is None:
        with study.engine.connect() as connection:
            is_filled = revision_of(connection)
        if is_filled:
            save_as_sqlite(study.engine, aside / "postgresql.db")
    # Moved, not read, as it may be damaged. Its log of changes must never meet the restored file.
    file = file or data / DATABASE
    moved = [file.with_name(file.name + end) for end in ("", "-wal", "-shm")]
    if is_other or study.settings.storage_url:
        moved.append(data / "files")
    if is_other:
        moved.append(data / "keys")
    elif (data / "keys").exists():
        shutil.copytree(data / "keys", aside / "keys")
    for path in filter(Path.exists, moved):
        shutil.move(path, aside / path.name)
    return aside


def _put_database(scratch: Path, study: Study) -> None:
    if file := sqlite_file(study.engine):
        for end in ("-wal", "-shm"):
            file.with_name(file.name + end).unlink(missing_ok=True)
        shutil.move(scratch, file)
        sync_folder(file.parent)
    else:
        load_postgresql(scratch, study.engine)


def _put_keys(backup: Backup, data: Path) -> None:
    """Those that are there stay: devices that have followed a rotation refuse the older key."""
    for name in backup.manifest.parts:
        if name.startswith("keys/") and not (data / name).exists():
            write_durably(data / name, (backup.folder / name).read_bytes())


def _revoked_in(aside: Path | None) -> list[str]:
    """As far as the replaced database can still be read."""
    revoked: list[str] = []
    for file in aside.glob("*.db") if aside else ():
        engine = create_engine("sqlite://", creator=partial(sqlite3.connect, _read_only(file), uri=True))
        with suppress(SQLAlchemyError), engine.connect() as connection:
            revoked += connection.scalars(select(Device.id).where(Device.revoked.is_not(None))).all()
        engine.dispose()
    return revoked


def _read_only(file: Path) -> str:
    return f"{file.resolve().as_uri()}?mode=ro"


def _recover(settings: Settings, revoked: list[str]) -> list[str]:
    study = Study.prepared(settings)
    try:
        return [
            "Everyone must log in again, and open invitations are withdrawn. People, passwords and API "
            "tokens are as they were at the backup: remove again any that were removed since.",
            *after_restore(study, revoked),
        ]
    finally:
        study.engine.dispose()
