"""Time zones as users type them, and the fixed offset that each stands for."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from listenpost_proto.errors import ListenpostError

from .clues import parse_offset


def parse_zone(text: str) -> tzinfo:
    """An offset, also as a spreadsheet rewrites it (`10:00:00`, `9.5`), or a name like `Africa/Nairobi`."""
    text = text.strip().replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    offset = re.sub(r"(:\d\d):00$", r"\1", f"+{text}" if text[:1].isdigit() else text)
    if decimal := re.fullmatch(r"(.*\d)[.,](0|25|5|75)0*", offset):
        offset = f"{decimal[1]}:{float(f'0.{decimal[2]}') * 60:02.0f}"
    if zone := parse_offset(offset):
        return zone
    try:
        # Abbreviations such as EST mean different things on different continents.
        if "/" in text:
            return ZoneInfo(text)
    except KeyError, ValueError, OSError:
        pass
    raise ListenpostError(
        f'"{text[:40]}" is not a time zone. Give the offset that the recorder was set to, '
        "such as UTC, UTC+10 or -03:30, or a name such as Australia/Brisbane."
    )


def fixed_offset(zone: tzinfo, clock: datetime, clock_set: datetime | None = None) -> timezone:
    """The offset of a recorder's clock, which ignores daylight saving and keeps the one it was set to."""
    moments = [clock_set] if clock_set else [clock - timedelta(days=days) for days in range(0, 366, 73)]
    offsets = sorted({moment.replace(tzinfo=zone).utcoffset() or timedelta() for moment in moments})
    if len(offsets) > 1:
        choices = " or ".join(str(timezone(offset)) for offset in offsets)
        raise ListenpostError(
            f"{zone} is {choices} by season, but a recorder keeps the offset it was set to. "
            'Give that offset, or a deployment table with the day it was set as "from".'
        )
    return timezone(offsets[0])
