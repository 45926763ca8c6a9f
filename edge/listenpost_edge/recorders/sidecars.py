"""Files that recorders leave beside their audio: CONFIG.TXT, the BAR's logs and SoundTrap's log."""

import os
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from pathlib import Path
from typing import cast

from .bar_logs import parse_gps_log, parse_log
from .clues import AUDIOMOTH, BAR, SOUNDTRAP, Clues, clean_name, group, parse_offset, parse_time, same_serial
from .find import absolute

# The recording's own folder and those above it.
_LEVELS = 4
_MAX_BYTES = 16 * 2**20
_MAX_PER_FOLDER = 32
_SIDECAR = re.compile(
    r"config\.txt|reclog\.csv|gps_log\.csv|[^.].*_logfile\.txt|logfile.*\.txt", re.IGNORECASE
)
_AUDIOMOTH_NAME = re.compile(r"([0-9A-F]{16}_)?(\d{8}_)?\d{6}(_\d{3})?T?(_SYNC)?|[0-9A-F]{8}")
# The root of a FAT card has no time of change, so what we know of a folder must also expire.
_LISTING_VALID_S = 30


@dataclass(frozen=True)
class Config:
    clues: Clues
    written: datetime | None
    sample_rate: int | None


def read_sidecars(path: Path, clock: datetime, recorder: str | None, device_id: str | None) -> list[Clues]:
    """Clues from those sidecars that belong to the recorder that made `path`, the nearest first."""
    if recorder == SOUNDTRAP:
        return _soundtrap(path, clock)
    if recorder in (None, AUDIOMOTH) and (config := find_config(path, device_id)):
        if config.written and clock < config.written:
            warning = "it is older than its CONFIG.TXT, whose settings may have been different then"
            return [replace(config.clues, warning=warning)]
        return [config.clues]
    return _bar(path, clock, recorder, device_id) if recorder in (None, BAR) else []


def find_config(path: Path, device_id: str | None) -> Config | None:
    """The nearest CONFIG.TXT, unless it is another recorder's."""
    if not device_id and not _AUDIOMOTH_NAME.fullmatch(path.stem):
        return None
    nearest = (file for files in _nearby(path) for file in files if file.name.lower() == "config.txt")
    file = next(nearest, None)
    config = _parsed(file, parse_config) if file else None
    if not config or not config.clues.device_id:
        return None
    # A name carries the deployment's id in place of the recorder's, where one is set.
    return config if device_id in (None, config.clues.device_id, config.clues.deployment_id) else None


def parse_config(text: str) -> Config:
    lines = (line.partition(":") for line in text.splitlines())
    fields = {key.strip(): value.strip() for key, _, value in lines if value.strip() != "-"}
    written, _, zone = fields.get("Device time", "").partition("(")
    clues = Clues(
        "CONFIG.TXT",
        AUDIOMOTH,
        device_id=clean_name(fields.get("Device ID", "")),
        deployment_id=clean_name(fields.get("Deployment ID", "")),
        zone=parse_offset(fields.get("Time zone") or zone.removesuffix(")")),
    )
    rate = group(r"^([1-9]\d{3,5})$", fields.get("Sample rate (Hz)", ""))
    time = parse_time(written)
    return Config(clues, time and time.replace(tzinfo=None), int(rate) if rate else None)


def _soundtrap(path: Path, clock: datetime) -> list[Clues]:
    start = _parsed(path.with_suffix(".log.xml"), _soundtrap_start)
    if not start:
        return []
    # The name is in UTC or in the zone of the computer that unpacked it; the difference tells which.
    ahead = clock - start.replace(tzinfo=None)
    offset = timedelta(minutes=15) * round(ahead / timedelta(minutes=15))
    if abs(ahead - offset) <= timedelta(minutes=1) and abs(offset) <= timedelta(hours=14):
        return [Clues("log.xml", zone=timezone(offset))]
    return [Clues("log.xml", time=start)]


def _soundtrap_start(text: str) -> datetime | None:
    return parse_time(group(r'SamplingStartTimeUTC="([-\d:T]{19})', text) + "Z")


def _bar(path: Path, clock: datetime, recorder: str | None, device_id: str | None) -> list[Clues]:
    found = []
    for files in _nearby(path):
        logs = [
            _parsed(file, parse_gps_log if file.stem.lower() == "gps_log" else parse_log) for file in files
        ]
        states = [
            state
            for log in logs
            if log and (recorder == BAR or log.started_at(clock)) and (state := log.at(clock))
        ]
        serials = {state.device_id for state in states if state.device_id}
        if not serials:
            found += states
            continue
        if len(serials) == 1 and (not device_id or same_serial(device_id, *serials)):
            return found + states
        # Another recorder's logs lie here, so only those that name this one can be trusted.
        return found + [
            s for s in states if device_id and s.device_id and same_serial(device_id, s.device_id)
        ]
    return found


def _nearby(path: Path) -> list[tuple[Path, ...]]:
    listings = []
    for folder in _upwards(path.absolute().parent):
        try:
            status = folder.stat()
            version = (status.st_ino, status.st_mtime_ns, time.monotonic() // _LISTING_VALID_S)
            listings.append(_listing(folder, version))
        except OSError, ValueError:
            continue
    return listings


@lru_cache(maxsize=64)
def _upwards(folder: Path) -> list[Path]:
    folder = absolute(folder)
    return [folder, *folder.parents][:_LEVELS]


@lru_cache(maxsize=64)
def _listing(folder: Path, version: object) -> tuple[Path, ...]:
    """Cached, or a folder of n recordings would be listed n times."""
    with os.scandir(folder) as entries:
        names = sorted(entry.name for entry in entries if _SIDECAR.fullmatch(entry.name))
    return tuple(folder / name for name in names[:_MAX_PER_FOLDER])


def _parsed[T](path: Path, parse: Callable[[str], T]) -> T | None:
    try:
        status = path.stat()
        version = (status.st_size, status.st_mtime_ns)
        return cast(T, _parse_file(path, version, parse)) if path.is_file() else None
    except OSError, ValueError:
        return None


@lru_cache(maxsize=2 * _MAX_PER_FOLDER)
def _parse_file(path: Path, version: object, parse: Callable[[str], object]) -> object:
    with path.open("rb") as file:
        # Logs hold garbage bytes (FL006), and all that we look for is ASCII.
        return parse(file.read(_MAX_BYTES).decode("ascii", "ignore"))
