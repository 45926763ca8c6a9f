"""What one source (a name, a header or a sidecar) says about a recording, and the spellings they share."""

import math
import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

AUDIOMOTH = "AudioMoth"
BAR = "Frontier Labs BAR"
SOUNDTRAP = "SoundTrap"

# Latitude and longitude in decimal degrees.
Position = tuple[float, float]

_OFFSET = re.compile(r"(?:UTC|GMT)?\s*(?:([+-])\s*(\d{1,2})(?::?(\d\d))?)?", re.ASCII | re.IGNORECASE)
_TIME = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?)(.*)", re.ASCII)
_POSITION = re.compile(r"([+-]?\d{1,2}(?:\.\d+)?)(?:[ ,]+|(?=[+-]))([+-]?\d{1,3}(?:\.\d+)?)(?!\d)", re.ASCII)


@dataclass(frozen=True)
class Clues:
    """`time` is naive where the source gives no offset. `zone` is an offset that comes without a time."""

    source: str
    recorder: str | None = None
    device_id: str | None = None
    deployment_id: str | None = None
    prefix: str | None = None
    time: datetime | None = None
    zone: timezone | None = None
    position: Position | None = None
    gain: str | None = None
    battery_v: float | None = None
    temperature_c: float | None = None
    triggered: bool = False
    time_expansion: int = 1
    stop_reason: str | None = None
    # Firmware fault OAD004: the time may be up to an hour off.
    time_suspect: bool = False
    warning: str | None = None


def parse_offset(text: str) -> timezone | None:
    """`Z`, `UTC`, `UTC-3:30`, `+10:00` or `+1000`. The sign covers the minutes too."""
    text = text.strip()
    match = _OFFSET.fullmatch("UTC" if text == "Z" else text)
    if not text or not match:
        return None
    hours, minutes = int(match[2] or 0), int(match[3] or 0)
    if hours > 14 or minutes not in (0, 15, 30, 45):
        return None
    offset = timedelta(hours=hours, minutes=minutes)
    return timezone(-offset if match[1] == "-" else offset)


def parse_time(text: str) -> datetime | None:
    """An ISO 8601 time from a header, with or without an offset."""
    match = _TIME.fullmatch(text.strip())
    try:
        time = datetime.fromisoformat(match[1]).replace(tzinfo=parse_offset(match[2])) if match else None
    except ValueError:
        return None
    return time if time and is_plausible(time) else None


def is_plausible(time: datetime) -> bool:
    """A clock reset to 1970 shows 1969 west of Greenwich."""
    return 1969 <= time.year < 2100


def parse_position(text: str) -> Position | None:
    """`-27.3886+152.8717` or `52.1 4.47`. Recorders write 0 0 when they have no fix."""
    match = _POSITION.match(text.strip())
    if not match:
        return None
    latitude, longitude = float(match[1]), float(match[2])
    on_earth = abs(latitude) <= 90 and abs(longitude) <= 180
    return (latitude, longitude) if on_earth and (latitude or longitude) else None


def parse_number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def clean_name(text: str) -> str | None:
    """Text from a file, made fit to be a name in a record."""
    return "".join(filter(str.isprintable, text[:200])).strip() or None


def same_serial(first: str, second: str) -> bool:
    return first.casefold().lstrip("0") == second.casefold().lstrip("0")


def group(pattern: str, text: str) -> str:
    """The first group of the first match, or nothing."""
    match = re.search(pattern, text, re.ASCII)
    return match[1] if match else ""
