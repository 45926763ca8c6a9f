"""What a file's name says: the start, the recorder, perhaps a position."""

import re
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from .clues import AUDIOMOTH, BAR, SOUNDTRAP, Clues, clean_name, parse_offset, parse_position

SOURCE = "name"

_YEAR = r"(?P<year>19[7-9]\d|20\d\d)"
_SHORT_DATE = r"(?P<year>\d\d)(?P<month>\d\d)(?P<day>\d\d)"
_TAIL = (
    r"(?P<fraction>(?:\.\d{1,6}|_\d{3})(?![0-9A-SU-Ya-z]))?"
    r"(?P<offset>Z(?![A-Za-z])|[+-]\d\d(?::?\d\d)?(?!\d))?"
    # Something like an offset, but with one digit: the name follows no pattern that we know.
    r"(?![+-]\d(?!\d))"
)
# Most trustworthy first. BAR firmware 3.08 writes a space for a leading zero (FL008).
_STAMPS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"(?<!\d){_YEAR}(?P<dash>[-_]?)(?P<month>[ \d]\d)(?P=dash)(?P<day>[ \d]\d)(?P<between>[T_$ -]?)"
        rf"(?P<hour>\d\d)(?P<colon>[-:._]?)(?P<minute>\d\d)(?P=colon)(?P<second>\d\d)(?!\d){_TAIL}",
        rf"(?<=\d\.){_SHORT_DATE}(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)(?!\d)",
        rf"(?<!\d){_YEAR}-?(?P<month>\d\d)-?(?P<day>\d\d)[T_](?P<hour>\d\d)(?P<minute>\d\d)(?!\d)",
        rf"(?<!\d){_SHORT_DATE}_(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)?(?!\d)",
        rf"(?<!\d)(?P<hour>\d\d)(?P<minute>\d\d)-(?P<day>\d\d)(?P<month>\d\d){_YEAR}(?!\d)",
    )
]
_POSITION = re.compile(r"(?<=[\[_ ])(?:-?\d{1,2}\.\d+ -?\d{1,3}\.\d+|[+-]\d\d(?:\.\d+)?[+-]\d\d[\d.]*)")
_SONG_METERS = {
    r"S4A\d{5}": "Song Meter SM4",
    r"S4U\d{5}": "Song Meter SM4BAT",
    r"SM3\d{5}": "Song Meter SM3",
    r"[S2]M[AMU]\d{5}": "Song Meter",
}
# Unix seconds from 2016, before the first AudioMoth, to 2038; and the first months of a reset clock.
_HEX_TIMES = range(0x5685C180, 2**31)
_HEX_RESET = range(2**24)


def parse_name(name: str) -> Clues:
    stem, dot, suffix = name.rpartition(".")
    stem = stem if dot else name
    if re.fullmatch(r"[0-9A-F]{8}", stem):
        return _hexadecimal(stem, suffix)
    for pattern in _STAMPS:
        for match in pattern.finditer(stem):
            if time := _time(match):
                return _around_stamp(match, time)
    return Clues(SOURCE)


def _hexadecimal(stem: str, suffix: str) -> Clues:
    seconds = int(stem, 16)
    # Dates and running numbers are eight hexadecimal digits too.
    as_written = suffix == "WAV"
    if (seconds in _HEX_TIMES and (as_written or not stem.isdigit())) or (
        seconds in _HEX_RESET and as_written
    ):
        return Clues(SOURCE, AUDIOMOTH, time=datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds))
    return Clues(SOURCE)


def _time(match: re.Match[str]) -> datetime | None:
    parts = {key: value or "" for key, value in match.groupdict().items()}
    year, month, day, hour, minute, second = (
        int(parts.get(key) or 0) for key in ("year", "month", "day", "hour", "minute", "second")
    )
    # Some programs write the end of a day as 24:00:00.
    days, hour = (1, 0) if (hour, minute, second) == (24, 0, 0) else (0, hour)
    microsecond = int(parts.get("fraction", "")[1:].ljust(6, "0"))
    zone = parse_offset(parts.get("offset", ""))
    try:
        time = datetime(year + 2000 * (year < 100), month, day, hour, minute, second, microsecond, zone)
    except ValueError:
        return None
    return time + timedelta(days=days)


def _around_stamp(match: re.Match[str], time: datetime) -> Clues:
    before, after = match.string[: match.start()], match.string[match.end() :]
    # Song Meters put their channels before the date, and BARs an S before a start that has an end.
    prefix = re.sub(r"_(0\+1|_[01]_)_$", "", before).strip("_-. ")
    prefix = "" if prefix == "S" and after.startswith("_E") else prefix
    place = _POSITION.search(f"{before} {_STAMPS[0].sub('', after)}")
    clues = Clues(
        SOURCE,
        prefix=clean_name(prefix),
        time=time,
        position=parse_position(place[0]) if place else None,
        triggered=after == "T",
    )
    if match.re is _STAMPS[1] and prefix.isdigit():
        return replace(clues, recorder=SOUNDTRAP, device_id=clues.prefix)
    if len(match["year"]) == 2:
        return replace(clues, warning="its name has a two-digit year, and was read as year, month, day")
    if re.fullmatch(r"[0-9A-F]{16}", prefix):
        return replace(clues, recorder=AUDIOMOTH, device_id=prefix)
    if clues.triggered:
        return replace(clues, recorder=AUDIOMOTH)
    for pattern, model in _SONG_METERS.items():
        if re.fullmatch(pattern, prefix):
            return replace(clues, recorder=model, device_id=prefix)
    if before.startswith("-0000001_"):
        # A BAR that does not know its serial.
        return replace(clues, recorder=BAR, prefix=clean_name(prefix.partition("_")[2]))
    newer_bar = time.tzinfo and match.groupdict().get("between") == "T" and after.startswith("_")
    serial = re.match(r"(\d{3,8})(_|$)", prefix)
    if newer_bar and serial:
        return replace(clues, recorder=BAR, device_id=serial[1])
    if not prefix and after.startswith("_") and (clues.position or after.upper().startswith("_REC")):
        return replace(clues, recorder=BAR)
    return clues
