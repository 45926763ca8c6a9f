"""What the user knows and the files do not: the time zone, and which recorder stood where and when."""

import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path

from .clues import Position, same_serial
from .find import absolute
from .zones import fixed_offset, parse_zone


@dataclass(frozen=True)
class Deployment:
    """One row of the table. `start` and `end` are in its zone, else on the recorder's clock."""

    line: int
    recorder: str | None = None
    folder: str | None = None
    site: str | None = None
    position: Position | None = None
    start: datetime | None = None
    end: datetime | None = None
    zone: tzinfo | None = None
    correction: timedelta | None = None

    def covers(self, folder: str, ids: list[str], time: datetime | None) -> bool:
        if self.recorder and not any(same_serial(self.recorder, known) for known in ids):
            return False
        if self.folder and self.folder not in folder:
            return False
        if time is None:
            return not self.start and not self.end
        time += self.correction or timedelta()
        if time.tzinfo and self.zone:
            time = time.astimezone(self.zone)
        return (not self.start or not _before(time, self.start)) and (not self.end or _before(time, self.end))


@dataclass(frozen=True)
class FieldNotes:
    """`timezone` is for recordings whose deployment gives none."""

    timezone: tzinfo | None = None
    deployments: tuple[Deployment, ...] = ()

    def covering(self, path: Path, ids: list[str], time: datetime | None) -> list[Deployment]:
        if not self.deployments:
            return []
        folder = folder_key(str(absolute(path).parent))
        return [deployment for deployment in self.deployments if deployment.covers(folder, ids, time)]


def read_field_notes(timezone: str | None, deployments: Path | None) -> FieldNotes:
    """Raises ListenpostError for anything that would have to be guessed."""
    zone = parse_zone(timezone) if timezone else None
    if deployments:
        from .deployment_table import read_deployments

        return FieldNotes(zone, read_deployments(deployments))
    if zone:
        # Refuse a zone with daylight saving now, and not once for every recording.
        fixed_offset(zone, datetime.now(UTC))
    return FieldNotes(zone)


def folder_key(folder: str) -> str:
    """Whole folder names between slashes, so that `in` finds one path within another."""
    # macOS stores accents apart from their letters.
    plain = " ".join(unicodedata.normalize("NFKC", folder).split())
    parts = plain.replace("\\", "/").casefold().split("/")
    return "/" + "".join(f"{part}/" for part in parts if part not in ("", "."))


def _before(first: datetime, second: datetime) -> bool:
    if first.tzinfo and second.tzinfo:
        return first < second
    return first.replace(tzinfo=None) < second.replace(tzinfo=None)
