"""Our label file: `file,start,end,low_hz,high_hz,label`, and then whichever details are known."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..tables import Row, Source, find_table, read_table
from . import cells, details
from .entries import WHOLE, Entry, Hints, LabelFile, Layout

_FIRST = {
    "file": ("filename", "recording", "path", "filepath"),
    "start": ("start_s", "start_time_s", "start_time"),
    "end": ("end_s", "end_time_s", "end_time"),
    "low_hz": ("low_freq", "low_freq_hz"),
    "high_hz": ("high_freq", "high_freq_hz"),
    "label": ("target",),
}
_COLUMNS = {**_FIRST, "channel": (), **details.TABLE_COLUMNS}


def read_by_hint(source: Source, hints: Hints) -> LabelFile | None:
    """Other programs' files have a start and an end too, so this is tried after them."""
    return read(source, hints, ("start", "end")) if hints.label_column else None


def read(
    source: Source, hints: Hints, required: Sequence[str] = ("start", "end", "label")
) -> LabelFile | None:
    table = find_table(source, _COLUMNS, required)
    # An unknown column may be the one that names the recordings.
    if table is None or ("file" not in table.header and cells.unknown_columns(table, [hints.label_column])):
        return None
    recording = "" if "file" in table.header else cells.named_recording(source, hints)
    column = cells.chosen_column(table, hints) or "label"
    unknown = cells.unknown_columns(table, [column])
    read_details = details.details_reader(table.header)

    def entry(row: Row) -> Entry:
        known = read_details(row)
        if known.get("by_time") and row["start_time"] and not (known["start_time"] and known.get("end_time")):
            raise row.error("start_time and end_time must be like 2024-05-31T18:30:00+00:00")
        file = row.verbatim("file") if known.get("start_time") and known.get("by_time") else None
        file = recording or cells.read_file(row, "file") if file is None else file
        target, channel = cells.read_name(row, column), cells.read_channel(row)
        if not target and file.lower().rstrip(":") in ("total", "totals", "sum"):
            raise row.error("it is a row of totals, not a label")
        if not (target or cells.is_filled(row, "start") or cells.is_filled(row, "end")):
            known["kind"] = "reviewed"
        known["extras"] = cells.read_extras(row, unknown)
        if known.get("kind") == "reviewed":
            return Entry(file, *_reviewed_span(row), target=target, channel=channel, **known)
        box = *cells.read_span(row), *cells.read_band(row)
        return Entry(file, *box, target or hints.label, channel=channel, **known)

    entries, problems = cells.collect(table.rows(), entry)
    # A campaign asks about pieces of a recording, and a file that lists what was finished lists all of it.
    if "exhaustive" not in table.header and any(map(_is_partial, entries)):
        entries = [one._replace(exhaustive=False) for one in entries]
    return LabelFile(source.name, "csv", entries, problems, table.heading(column), unknown, recording)


def read_reviewed(path: Path) -> list[Entry]:
    """A table of finished audio: `file`, and perhaps `start`, `end`, `label` and `channel`."""
    return [
        Entry(
            cells.read_file(row, "file"),
            *_reviewed_span(row),
            target=cells.read_name(row, "label"),
            kind="reviewed",
            channel=cells.read_channel(row),
            exhaustive=False,
        )
        for row in read_table(path, _COLUMNS, required=("file",))
    ]


def write(entries: Iterable[Entry], layout: Layout) -> Iterator[str]:
    fields = [field for field in ("channel", *details.COLUMNS) if field in layout.fields]
    extras = details.extras_besides(layout, _COLUMNS)
    yield from cells.csv_lines([[*_FIRST, *(details.COLUMNS.get(x, [x])[0] for x in fields), *extras]])
    yield from cells.csv_lines(
        (
            entry.file,
            *((None, None) if entry.end == WHOLE else (entry.start, entry.end)),
            *(entry.low_hz, entry.high_hz, entry.target),
            *[details.detail(entry, field) for field in fields],
            *details.extra_cells(entry, extras),
        )
        for entry in entries
    )


def _reviewed_span(row: Row) -> tuple[float, float]:
    return (
        cells.read_span(row) if cells.is_filled(row, "start") or cells.is_filled(row, "end") else (0.0, WHOLE)
    )


def _is_partial(entry: Entry) -> bool:
    return bool(entry.campaign) or (entry.kind == "reviewed" and (entry.end != WHOLE or bool(entry.target)))
