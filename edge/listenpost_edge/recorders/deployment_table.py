"""Reading the deployment table as a spreadsheet saves it. What is ambiguous is refused, with its line."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dateutil import parser

from listenpost_proto.errors import ListenpostError
from listenpost_proto.tables import Row, find_table, read_source

from .clues import Position, clean_name, is_plausible, parse_offset
from .deployments import Deployment, folder_key
from .zones import fixed_offset, parse_zone

_COLUMNS = {
    "recorder": ("recorder id", "device", "device id", "serial", "serial number"),
    "folder": ("directory", "path"),
    "site": ("site name", "site id", "station"),
    "latitude": ("lat",),
    "longitude": ("lon", "long", "lng"),
    "position": ("coordinates",),
    "from": ("start", "start date", "deployed"),
    "to": ("end", "end date", "until", "retrieved"),
    "from_time": ("start time",),
    "to_time": ("end time",),
    "zone": ("timezone", "tz", "utc offset"),
    "clock_correction": ("correction", "clock correction s"),
}
# Other columns are ignored, unless their name suggests that they stand for one that is missing.
_LOOK_ALIKES = {
    "from": r"start|begin|\bfrom",
    "to": r"\bend(\b|_)|retriev",
    "zone": r"time.?zone|\butc|\bgmt",
    "clock_correction": r"clock|drift",
}
_UNITS = {"": 1, "s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60, "h": 3600, "hour": 3600}
_UNITS |= {"d": 86400, "day": 86400}
_MAX_CORRECTION_S = 100 * 366 * 86400
_YEAR_LAST = re.compile(r"(\d{1,2})[/.-](\d{1,2})[/.-]\d\d")
_DEGREES = r"([+-]?\d+(?:[.,]\d+)?(?:E[+-]0\d(?![\d.,]))?) *°? *([NSEW]?)"


def read_deployments(path: Path) -> tuple[Deployment, ...]:
    source = read_source(path)
    table = find_table(source, _COLUMNS, ["recorder"]) or find_table(source, _COLUMNS, ["folder"])
    if table is None:
        raise ListenpostError(f"{path.name} has no header line with the columns recorder or folder")
    rows = table.sound_rows()
    if not rows:
        raise ListenpostError(f"{path.name} lists no deployments")
    _check_columns(path, {column for row in rows for column in row.cells})
    day_first = _day_first(rows)
    return tuple(_deployment(row, day_first) for row in rows)


def _check_columns(path: Path, present: set[str]) -> None:
    for column, pattern in _LOOK_ALIKES.items():
        for other in sorted(present - set(_COLUMNS)):
            if column not in present and re.search(pattern, other, re.IGNORECASE):
                raise ListenpostError(
                    f'{path.name} has a column "{other[:40]}" but none called {column}. '
                    f"Name it {column} if that is what it holds, or else remove it."
                )


def _deployment(row: Row, day_first: bool | None) -> Deployment:
    recorder = re.sub(r"(?i)^audiomoth (?=\w{16}$)", "", _cell(row, "recorder"))
    if not recorder and not row["folder"]:
        raise row.error("it names neither a recorder nor a folder")
    if re.fullmatch(r"\d[.,]\d+E\+\d+", recorder):
        raise row.error(f'a spreadsheet made the serial into the number "{recorder}"; type it again as text')
    start, end = _moment(row, "from", day_first), _moment(row, "to", day_first)
    if start and end and start.replace(tzinfo=None) >= end.replace(tzinfo=None):
        raise row.error(f'to is "{row["to"]}", which is not after from, "{row["from"]}"')
    try:
        zone = parse_zone(_cell(row, "zone")) if row["zone"] else None
        if zone:
            fixed_offset(zone, datetime.now(UTC), start)
    except ListenpostError as error:
        raise row.error(str(error)) from None
    return Deployment(
        line=row.line,
        recorder=recorder or None,
        folder=folder_key(row.text("folder")) if row["folder"] else None,
        site=clean_name(row.text("site")),
        position=_position(row),
        start=start,
        end=end,
        zone=zone,
        correction=_correction(row),
    )


def _cell(row: Row, column: str) -> str:
    """Without the apostrophe that keeps a spreadsheet from reading `+10:00` as a formula.

    A date is joined with the time of day, where that has a column of its own.
    """
    text = f"{row.text(column)} {row.text(f'{column}_time')}".strip()
    return unicodedata.normalize("NFKC", text).removeprefix("'").replace("\N{MINUS SIGN}", "-")


def _day_first(rows: list[Row]) -> bool | None:
    """One date like 25/03/2024 settles the order for the whole table."""
    dates = [match for row in rows for key in ("from", "to") if (match := _YEAR_LAST.match(_cell(row, key)))]
    orders = {int(date[1]) > 12 for date in dates if max(int(date[1]), int(date[2])) > 12}
    if not orders and all("." in date[0] for date in dates):
        return True
    return orders.pop() if len(orders) == 1 else None


def _moment(row: Row, column: str, day_first: bool | None) -> datetime | None:
    text = _cell(row, column)
    if not text:
        return None
    problem = f'{column} is "{text[:40]}", which'
    date = _YEAR_LAST.match(text)
    if date and day_first is None and int(date[1]) != int(date[2]):
        raise row.error(f"{problem} could have the day or the month first. Write dates as 2024-05-31.")
    # Taken off here, because dateutil reads UTC+1 as west of Greenwich and knows the host's zone names.
    zoned = re.fullmatch(r"(.*:[\d.]+) ?(Z|UTC|(?:UTC)?[+-][\d:]+)", text)
    zone = parse_offset(zoned[2]) if zoned else None
    try:
        early, late = (
            parser.parse(
                zoned[1] if zoned and zone else text,
                default=default.replace(tzinfo=None),
                dayfirst=bool(date and day_first),
                tzinfos=_refuse_zone,
            )
            for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, 1, tzinfo=UTC))
        )
        # What differs between the two was filled in from the defaults.
        if early.date() != late.date() or not is_plausible(early):
            raise ValueError
    except ValueError, ArithmeticError:
        raise row.error(f"{problem} is not a date like 2024-05-31 or 2024-05-31 18:30") from None
    whole_last_day = column == "to" and early != late
    moment: datetime = early.replace(tzinfo=zone) + timedelta(days=whole_last_day)
    return moment


def _refuse_zone(name: str | None, offset: int | None) -> None:
    if name or offset is not None:
        raise ValueError


def _position(row: Row) -> Position | None:
    text = _cell(row, "position") or f"{_cell(row, 'latitude')};{_cell(row, 'longitude')}"
    if text == ";":
        return None
    if match := re.fullmatch(rf"{_DEGREES}(?:[ ,;]+|(?=[+-])){_DEGREES}", text.upper()):
        latitude, longitude = (float(number.replace(",", ".")) for number in (match[1], match[3]))
        letters_fit = match[2] in "NS" and match[4] in "EW"
        if letters_fit and abs(latitude) <= 90 and abs(longitude) <= 180:
            south, west = match[2] == "S", match[4] == "W"
            return -abs(latitude) if south else latitude, -abs(longitude) if west else longitude
    raise row.error(f'"{text[:60]}" is not a latitude and a longitude in decimal degrees, like -27.39 152.87')


def _correction(row: Row) -> timedelta | None:
    text = _cell(row, "clock_correction").lower()
    if not text:
        return None
    seconds = None
    if clock := re.fullmatch(r"([+-]?)(\d{1,6}):([0-5]\d):([0-5]\d)", text):
        seconds = (int(clock[2]) * 3600 + int(clock[3]) * 60 + int(clock[4])) * float(f"{clock[1]}1")
    # Not three decimals: 3,600 could be an hour or under four seconds.
    elif (amount := re.fullmatch(r"([+-]?\d+(?:[.,]\d\d?)?) ?([a-z]*?)s?", text)) and amount[2] in _UNITS:
        seconds = float(amount[1].replace(",", ".")) * _UNITS[amount[2]]
    if seconds is None or abs(seconds) > _MAX_CORRECTION_S:
        raise row.error(
            f'clock_correction is "{text[:40]}". Give the time to add to the clock, '
            "as seconds (-90), with a unit (2 h) or as hours:minutes:seconds (-1:30:00)."
        )
    return timedelta(seconds=seconds)
