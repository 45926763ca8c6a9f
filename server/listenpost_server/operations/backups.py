"""A folder of backups. Each is a subfolder named by its time; they share one copy of the stored files.

2025-05-01T030000Z/backup.json   the Manifest, written last
2025-05-01T030000Z/study.db      always SQLite, which later releases migrate as they would a study's
2025-05-01T030000Z/keys/
2025-05-01T030000Z/files.txt     its files' digests, in order
files/
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

from pydantic import StringConstraints, ValidationError

from listenpost_proto.base import Id, Record, Sha256
from listenpost_proto.errors import ListenpostError, explain

from ..settings import Settings
from ..storage import Storage, digest_of

FORMAT = 1
MANIFEST, DATABASE, FILE_LIST = "backup.json", "study.db", "files.txt"
# In the study's folder: an empty file, as old as the last backup that lacked nothing.
LAST_BACKUP = "last-backup"
NAME_FORMAT = "%Y-%m-%dT%H%M%SZ"
_NAME = re.compile(r"\d{4}-\d\d-\d\dT\d{6}Z")
# No step of it can be "..".
_PartName = Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*(/\w[\w.-]*)*$")]


class _Versioned(Record):
    format: int


class Manifest(_Versioned):
    listenpost_version: str
    study: Id
    created: datetime
    rows: int
    files: int
    parts: dict[_PartName, Sha256]


@dataclass(frozen=True)
class Backup:
    folder: Path
    manifest: Manifest

    @property
    def storage(self) -> Storage:
        return Storage(self.folder.parent / "files")

    def check_parts(self, *names: str) -> None:
        """Those named, or all."""
        for name in names or sorted({DATABASE, FILE_LIST, "keys/study", *self.manifest.parts}):
            path = self.folder / name
            if not path.is_file() or digest_of(path) != self.manifest.parts.get(name):
                raise ListenpostError(f"{path} is missing or damaged. Name an older backup beside it.")


def backups_in(folder: Path) -> list[Path]:
    """The oldest first."""
    return sorted(one.parent for one in folder.glob(f"*/{MANIFEST}") if _NAME.fullmatch(one.parent.name))


def open_backup(path: Path) -> Backup:
    """`path` is one backup, or a folder of them, of which the newest is meant."""
    path = path.resolve()
    folder = path if (path / MANIFEST).is_file() else max(backups_in(path), default=None)
    if folder is None:
        raise ListenpostError(f"{path} holds no backup. Name the folder that `listenpost backup` was given.")
    text = (folder / MANIFEST).read_bytes()
    try:
        if _Versioned.model_validate_json(text).format > FORMAT:
            raise ListenpostError(f"{folder} was made by a newer Listenpost. Upgrade this one.")
        return Backup(folder, Manifest.model_validate_json(text))
    except ValidationError as error:
        raise ListenpostError(f"{folder / MANIFEST} is damaged ({explain(error)}).") from None


def listed_digests(backup: Path) -> Iterator[str]:
    with (backup / FILE_LIST).open() as lines:
        yield from map(str.strip, lines)


def last_backup(settings: Settings) -> datetime | None:
    with suppress(FileNotFoundError):
        return datetime.fromtimestamp((settings.data / LAST_BACKUP).stat().st_mtime, UTC)
    return None
