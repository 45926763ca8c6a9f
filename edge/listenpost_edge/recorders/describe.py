"""Which recorder made a file, when and where: from its header, name and sidecars, and the user's notes.

A time is never guessed. Neither the host's zone nor the file's time of change plays any part.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta, timezone
from pathlib import Path
from typing import Any

from listenpost_proto.errors import ListenpostError

from .clues import BAR, Clues, Position, same_serial
from .deployments import Deployment, FieldNotes
from .headers import read_header
from .names import parse_name
from .sidecars import read_sidecars
from .zones import fixed_offset

NO_NOTES = FieldNotes()
_TOLERANCE = timedelta(seconds=90)


@dataclass(frozen=True)
class Description:
    """`recorder_id` tells recorders apart: a serial number, else the prefix of the file's name.

    `recorder` is the kind, and `device_id` only ever a real serial. `clock` is the start on the
    recorder's clock, after any correction; it is often known when the zone, and so `start`, is not.
    """

    recorder: str | None = None
    device_id: str | None = None
    recorder_id: str | None = None
    start: datetime | None = None
    start_source: str | None = None
    clock: datetime | None = None
    site: str | None = None
    position: Position | None = None
    gain: str | None = None
    battery_v: float | None = None
    temperature_c: float | None = None
    warnings: tuple[str, ...] = ()

    @property
    def day(self) -> date | None:
        return self.clock.date() if self.clock else None


def describe(path: Path, notes: FieldNotes = NO_NOTES) -> Description:
    """Reads no samples and raises nothing: even an unreadable file has a name."""
    sources = _gather(path)
    recorder = _first(clues.recorder for clues in sources)
    device_id = _device_id(sources)
    recorder_id = device_id or _first(clues.prefix for clues in sources)
    if recorder == BAR and device_id and device_id.isdigit():
        # Only the LT has short serials, which its names give with or without the leading zeros.
        recorder, recorder_id = f"{BAR}-LT", device_id.zfill(8)

    warnings = [clues.warning for clues in sources if clues.warning]
    warnings += [f"the recorder stopped early: {clues.stop_reason}" for clues in sources if clues.stop_reason]
    time, time_source = _time(sources, warnings)
    ids = [device_id, *(clues.prefix for clues in sources), *(clues.deployment_id for clues in sources)]
    deployment = _deployment(notes, path, [known for known in ids if known], time, warnings)
    if time:
        time, time_source = _complete(time, time_source, deployment, notes, warnings)
    return Description(
        recorder=recorder,
        device_id=device_id,
        recorder_id=recorder_id,
        start=time if time and time.tzinfo else None,
        start_source=time_source if time and time.tzinfo else None,
        clock=time and time.replace(tzinfo=None),
        site=deployment.site,
        position=deployment.position or _first(clues.position for clues in sources),
        gain=_first(clues.gain for clues in sources),
        battery_v=_first(clues.battery_v for clues in sources),
        temperature_c=_first(clues.temperature_c for clues in sources),
        warnings=tuple(warnings),
    )


def _first[T](values: Iterable[T | None]) -> T | None:
    return next((value for value in values if value is not None), None)


def _gather(path: Path) -> list[Clues]:
    """The header's clues, then the name's, then the sidecars'."""
    sources = []
    try:
        if path.is_file():
            with path.open("rb") as file:
                sources = read_header(file)
    except OSError, ValueError:
        pass  # Whoever opens the audio reports the cause.
    # A name with only the time of day has its date in the folder's name.
    in_day_folder = re.fullmatch(r"\d{6}T?", path.stem) and re.fullmatch(r"\d{8}", path.parent.name)
    sources.append(parse_name(f"{path.parent.name}_{path.name}" if in_day_folder else path.name))
    if time := _first(clues.time for clues in sources):
        recorder = _first(clues.recorder for clues in sources)
        sources += read_sidecars(path, time.replace(tzinfo=None), recorder, _device_id(sources))
    return sources


def _device_id(sources: list[Clues]) -> str | None:
    deployment_ids = {clues.deployment_id for clues in sources}
    ids = [clues.device_id for clues in sources if clues.device_id and clues.device_id not in deployment_ids]
    # The fullest spelling of the best source's serial.
    return max((known for known in ids if same_serial(known, ids[0])), key=len, default=None)


def _time(sources: list[Clues], warnings: list[str]) -> tuple[datetime | None, str]:
    """The best time that the recorder itself gave, naive if it gave no offset, and where it came from."""
    timed = [(clues.time, clues) for clues in sources if clues.time]
    if not timed:
        return None, ""
    time, best = min(timed, key=lambda pair: pair[0].tzinfo is None)
    named = _first(other for other, clues in timed if clues.source == "name")
    if best.time_suspect and named and not named.tzinfo and _apart(named, time) <= timedelta(hours=1):
        return named.replace(tzinfo=time.tzinfo), f"name, offset from {best.source}"
    for other, clues in timed:
        if _apart(other, time) > _TOLERANCE:
            warnings.append(
                f"its {clues.source} says {other.isoformat()}, but its {best.source}, "
                f"which was taken, says {time.isoformat()}"
            )
    if not time.tzinfo and (sidecar := _first(clues for clues in sources if clues.zone)):
        return time.replace(tzinfo=sidecar.zone), f"{best.source}, offset from {sidecar.source}"
    return time, best.source


def _apart(first: datetime, second: datetime) -> timedelta:
    if first.tzinfo and second.tzinfo:
        return abs(first - second)
    return abs(first.replace(tzinfo=None) - second.replace(tzinfo=None))


def _deployment(
    notes: FieldNotes, path: Path, ids: list[str], time: datetime | None, warnings: list[str]
) -> Deployment:
    """What the rows that cover a recording say, where they agree."""
    rows = notes.covering(path, ids, time)
    if not rows:
        if notes.deployments:
            warnings.append("no row of the deployment table covers it")
        return Deployment(line=0)
    agreed: dict[str, Any] = {}
    for field in ("site", "position", "zone", "correction"):
        values = {getattr(row, field) for row in rows} - {None}
        agreed[field] = _first(values) if len(values) == 1 else None
        if len(values) > 1:
            lines = " and ".join(str(row.line) for row in rows)
            warnings.append(f"lines {lines} of the deployment table cover it and differ in {field}")
    return replace(min(rows, key=lambda row: (not row.zone, not row.start)), **agreed)


def _complete(
    time: datetime, source: str, deployment: Deployment, notes: FieldNotes, warnings: list[str]
) -> tuple[datetime, str]:
    """Apply the user's correction and zone."""
    time += deployment.correction or timedelta()
    if not time.tzinfo and (zone := deployment.zone or notes.timezone):
        try:
            offset: timezone = fixed_offset(zone, time, deployment.start)
            time = time.replace(tzinfo=offset)
            source += ", offset from " + ("the deployment table" if deployment.zone else "--timezone")
        except ListenpostError as error:
            warnings.append(f"its start is unknown: {error}")
    if deployment.correction:
        source += ", corrected by the deployment table"
    # AudioMoths start again from 1970 and BARs from the first day of 2010.
    if time.year <= 1970 or (time.year, time.month) == (2010, 1):
        warnings.append("its clock seems to have been reset; give a clock_correction in a deployment table")
    return time, source
