"""What a file says about itself: which recorder made it, and when."""

import re
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

_STAMP = re.compile(r"(?P<prefix>.*?)_?(?P<year>20\d\d)-?(?P<month>[01]\d)-?(?P<day>[0-3]\d)[_T]\d\d")


@dataclass(frozen=True)
class Description:
    """`recorder_id` tells recorders apart: a serial number, else the prefix of the file's name."""

    recorder_id: str | None = None
    start: datetime | None = None
    day: date | None = None
    site: str | None = None


def describe(path: Path) -> Description:
    match = _STAMP.match(path.name)
    try:
        day = date(*(int(match[part]) for part in ("year", "month", "day"))) if match else None
    except ValueError:
        return Description()
    return Description(recorder_id=match["prefix"] or None if match else None, day=day)
