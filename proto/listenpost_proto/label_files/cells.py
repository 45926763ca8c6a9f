"""Reading and writing the cells that several formats share."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import UTC, datetime

from ..base import MAX_SECONDS
from ..errors import ListenpostError
from ..spans import Span
from ..tables import Row, Source, Table, as_text, column_key
from .entries import Entry, Hints

MAX_NAME = 200
MAX_NOTE = 2000
# What spreadsheets, R and pandas write for a missing number.
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"}
_ENDING = re.compile(r"(?i)\.Table\.\d.*|\.BirdNET\..*|\.(txt|csv|tsv)$")
_MARKED = re.compile(r"(.*?) ?\((uncertain|weak)\)")


def collect[T](rows: Iterable[Row], read: Callable[[Row], T | None]) -> tuple[list[T], list[str]]:
    """What each row gives, and a problem for each that is bad."""
    found, problems = [], []
    for row in rows:
        try:
            if row.fault:
                raise row.error(row.fault)
            if (value := read(row)) is not None:
                found.append(value)
        except ListenpostError as error:
            problems.append(str(error))
    return found, problems


def named_recording(source: Source, hints: Hints) -> str:
    folder, slash, name = source.name.rpartition("/")
    return hints.recording or folder + slash + _ENDING.sub("", name)


def base_name(file: str) -> str:
    return file[max(file.rfind("/"), file.rfind("\\")) + 1 :]


def read_file(row: Row, column: str) -> str:
    if not base_name(row[column]):
        raise row.error("it names no file")
    return row.verbatim(column)


def read_name(row: Row, column: str) -> str:
    text = row.text(column)
    if len(text) > MAX_NAME or "\0" in text:
        raise row.error(f"{column} must have at most {MAX_NAME} characters, and no NUL")
    return text


def read_note(row: Row, column: str) -> str:
    return row.verbatim(column)[:MAX_NOTE].replace("\0", "")


def is_filled(row: Row, column: str) -> bool:
    return row[column].lower() not in _MISSING


def checked_span(row: Row, start: float, end: float) -> Span:
    if not 0 <= start <= end <= MAX_SECONDS:
        raise row.error(f"it runs from {start:g} to {end:g}; give seconds from the start of the file")
    return start, end


def read_span(row: Row, start: str = "start", end: str = "end") -> Span:
    return checked_span(row, row.number(start), row.number(end))


def read_band(row: Row, low: str = "low_hz", high: str = "high_hz") -> tuple[float | None, float | None]:
    low_hz = row.number(low) if is_filled(row, low) else None
    high_hz = row.number(high) if is_filled(row, high) else None
    if low_hz is not None and high_hz is not None and low_hz > high_hz:
        raise row.error(f"its band runs from {low_hz:g} to {high_hz:g} Hz")
    if (low_hz or 0) < 0 or (high_hz or 0) < 0:
        raise row.error("its band has a negative frequency")
    return (None, None) if high_hz == 0 else (low_hz, high_hz)


def read_channel(row: Row, first: int = 1) -> int:
    if not is_filled(row, "channel"):
        return 0
    channel = row.number("channel")
    if not (channel.is_integer() and first <= channel < first + 256):
        raise row.error(f"channel is {channel:g}; channels count from {first}")
    return int(channel) - first


def read_time(cell: str) -> datetime | None:
    """None unless it is ISO 8601 with an offset: a zone is never guessed."""
    if not cell:
        return None
    try:
        time = datetime.fromisoformat(re.sub(r" ?UTC$| (?=[+-]\d|Z)", "", cell) + "Z" * cell.endswith("UTC"))
    except ValueError:
        return None
    return time if time.tzinfo and 1900 < time.year < 3000 else None


def unknown_columns(table: Table, used: Collection[str] = ()) -> list[str]:
    return [name for name in table.header if name and name not in table.columns and name not in used]


def read_extras(row: Row, columns: Iterable[str]) -> tuple[tuple[str, str], ...]:
    return tuple([(column.removeprefix("'"), row.verbatim(column)) for column in columns if row[column]])


def chosen_column(table: Table, hints: Hints) -> str:
    """The label column that the user asked for, if any."""
    if not hints.label_column:
        return ""
    for column, heading in zip(table.header, table.headings, strict=True):
        if column_key(heading) == column_key(hints.label_column):
            return column
    has = ", ".join(filter(None, table.headings))
    raise ListenpostError(f'{table.source.name} has no column "{hints.label_column}". It has: {has}')


def marked(entry: Entry) -> str:
    """The target, for formats with no other place for doubt."""
    mark = "weak" if entry.kind == "weak" else "uncertain" if entry.verdict == "uncertain" else ""
    return f"{entry.target} ({mark})".strip() if mark else entry.target


def unmarked(entry: Entry) -> Entry:
    match = _MARKED.fullmatch(entry.target) if entry.target.endswith(")") else None
    if not match:
        return entry
    if match[2] == "weak":
        return entry._replace(target=match[1], kind="weak")
    return entry._replace(target=match[1], verdict="uncertain")


def csv_lines(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    line = io.StringIO()
    # The writer quotes a cell that holds any character of the terminator.
    writer = csv.writer(line, lineterminator="\r\n")
    for row in rows:
        writer.writerow(map(_cell, row))
        yield line.getvalue()[:-2] + "\n"
        line.seek(0)
        line.truncate()


def tab_lines(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    return ("\t".join(map(_unquoted_cell, row)) + "\n" for row in rows)


def _cell(value: object) -> str:
    if isinstance(value, str):
        return as_text(value)
    if isinstance(value, float):
        return f"{value:.9f}".rstrip("0").rstrip(".")
    if isinstance(value, datetime):
        precision = "microseconds" if value.microsecond % 1000 else "milliseconds"
        return value.astimezone(UTC).isoformat(timespec=precision)
    return "" if value is None else str(value)


def _unquoted_cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.6f}"
    if not isinstance(value, str):
        return _cell(value)
    text = as_text(re.sub(r"[\t\r\n]", " ", value).strip())
    # A spreadsheet would take off the opening quote, and run what follows.
    return '"' + text.replace('"', '""') + '"' if text.startswith('"') else text
