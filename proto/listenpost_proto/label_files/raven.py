"""Raven selection tables, including those that BirdNET writes."""

from collections.abc import Iterable, Iterator
from typing import Any

from ..errors import ListenpostError
from ..spans import Span
from ..tables import Row, Source, Table, column_key, find_table
from . import cells, details
from .entries import Entry, Hints, LabelFile, Layout

ENDING = ".Table.1.selections.txt"

_BEGIN, _END, _LOW, _HIGH = "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"
_FILE, _PATH, _OFFSET = "Begin File", "Begin Path", "File Offset (s)"
_COLUMNS = {
    **dict.fromkeys(["Selection", "View", "channel", _BEGIN, _END, _FILE, _PATH], ()),
    _LOW: ("Low Frequency (Hz)", "Low Freq"),
    _HIGH: ("High Frequency (Hz)", "High Freq"),
    _OFFSET: ("File Offset",),
    **details.TABLE_COLUMNS,
}
_LABEL_COLUMNS = ("annotation", "species", "class", "soundtype", "commonname", "label", "tags", "calltype")
_HEADER = ("Selection", "View", "Channel", _BEGIN, _END, _LOW, _HIGH, _FILE, _OFFSET, "Annotation")
# Raven rounds the offset to three or four decimals.
_ROUNDING_S = 0.001


def read(source: Source, hints: Hints) -> LabelFile | None:
    table = find_table(source, _COLUMNS, (_BEGIN, _END), quoted_tabs=False)
    if table is None:
        return None
    names = {column_key(name): name for name in table.header}
    from_birdnet = {"confidence", "commonname"} <= set(names) and {"speciescode", "scientificname"} & set(
        names
    )
    column = cells.chosen_column(table, hints) or (
        names["commonname"] if from_birdnet else _guess_label_column(table, names)
    )
    unknown = cells.unknown_columns(table, [column, *([names["confidence"]] if from_birdnet else [])])
    recording = "" if {_FILE, _PATH} & set(table.header) else cells.named_recording(source, hints)
    folder = source.name[: source.name.rfind("/") + 1]
    read_details = details.details_reader(table.header)
    # A selection has a row for each view, and they need not follow each other.
    seen: dict[tuple[object, ...], tuple[int, str]] = {}
    entries: list[Entry] = []

    def add(row: Row) -> None:
        known: dict[str, Any] = {"origin": "raven"}
        if from_birdnet:
            score = details.read_score(row, names["confidence"])
            known = {"origin": "birdnet", "kind": "detection", "score": score}
        known |= read_details(row)
        if from_birdnet and row["verdict"]:
            known["kind"] = "label"
        entry = Entry(
            recording or _file(row, folder),
            *_span(row, _OFFSET in table.header and not recording),
            *cells.read_band(row, _LOW, _HIGH),
            cells.read_name(row, column) if column else "",
            channel=cells.read_channel(row),
            extras=cells.read_extras(row, unknown),
            **known,
        )
        key, view = (row["Selection"], entry.file, entry.channel, entry.start), row.text("View").lower()
        place, first_view = seen.setdefault(key, (len(entries), view))
        # With no View column, nothing tells a selection's rows apart.
        if place == len(entries) or (
            first_view == view and not (row["Selection"] and entries[place] == entry)
        ):
            entries.append(entry)
        else:
            kept, other = (entry, entries[place]) if "spectro" in view else (entries[place], entry)
            entries[place] = kept._replace(target=kept.target or other.target)

    _, problems = cells.collect(table.rows(), add)
    if _OFFSET not in table.header and len({entry.file for entry in entries}) > 1:
        raise ListenpostError(
            f"{source.name} covers several recordings but has no column {_OFFSET}, so its times cannot be "
            "placed in them. In Raven, add the measurement File Offset and save the table again."
        )
    if hints.label:
        entries = [entry if entry.target else entry._replace(target=hints.label) for entry in entries]
    name = "birdnet-table" if from_birdnet else "raven"
    return LabelFile(source.name, name, entries, problems, column, unknown, recording)


def write(entries: Iterable[Entry], layout: Layout) -> Iterator[str]:
    """In a table of several recordings, each one's rows must come together, and its length be known."""
    fields = [field for field in details.COLUMNS if field in layout.fields]
    extras = details.extras_besides(layout, {**_COLUMNS, "Annotation": ()})
    titles = [details.COLUMNS[field][0].replace("_", " ").title() for field in fields]
    paths = [_PATH] * ("folders" in layout.fields)
    yield from cells.tab_lines([[*_HEADER, *paths, *titles, *extras]])
    yield from cells.tab_lines(
        (
            *(number, "Spectrogram 1", entry.channel + 1, before + entry.start, before + entry.end),
            *map(float, layout.band(entry)),
            *(cells.base_name(entry.file), float(entry.start), entry.target),
            *[entry.file for _ in paths],
            *[details.detail(entry, field) for field in fields],
            *details.extra_cells(entry, extras),
        )
        for number, (before, entry) in enumerate(_after_earlier_files(entries, layout), 1)
    )


def _after_earlier_files(entries: Iterable[Entry], layout: Layout) -> Iterator[tuple[float, Entry]]:
    before, file = 0.0, None
    for entry in entries:
        if file is not None and entry.file != file:
            before += layout.recordings[file].duration_s
        file = entry.file
        yield before, entry


def _guess_label_column(table: Table, names: dict[str, str]) -> str:
    """The first of the usual ones that has anything in it."""
    present = [names[key] for key in _LABEL_COLUMNS if key in names]
    filled = (column for column in present if any(row[column] for row in table.rows()))
    return next(filled, present[0] if present else "")


def _file(row: Row, folder: str) -> str:
    """A bare name is taken to lie in `folder`, like its table."""
    path = row.verbatim(_PATH)
    name = cells.base_name(path)
    return path if name and row.verbatim(_FILE) in ("", name) else folder + cells.read_file(row, _FILE)


def _span(row: Row, has_offset: bool) -> Span:
    """Begin Time runs on across all the files that were opened together."""
    begin, end = cells.read_span(row, _BEGIN, _END)
    offset = row.number(_OFFSET) if has_offset else begin
    if abs(offset - begin) <= _ROUNDING_S:
        return begin, end
    return cells.checked_span(row, offset, max(offset, round(offset + end - begin, 9)))
