"""Kaleidoscope's cluster.csv and id.csv. A row is a detection until someone fills in its MANUAL ID."""

from collections.abc import Iterable, Iterator

from ..tables import Row, Source, find_table
from . import cells, details
from .entries import Entry, Hints, LabelFile, Layout

_MATCH, _MANUAL = "TOP1MATCH", "MANUAL ID"
_COLUMNS = {
    **dict.fromkeys(["INDIR", "FOLDER", "IN FILE", "channel", "OFFSET", "DURATION", "Fmin", "Fmax"], ()),
    _MATCH: ("AUTO ID", "common_name"),
    _MANUAL: (),
    "confidence": (),
    # They have no zone, and are often placeholders.
    **dict.fromkeys(["DATE", "TIME", "HOUR", "DATE-12", "TIME-12", "HOUR-12"], ()),
}
_HEADER = ("INDIR", "FOLDER", "IN FILE", "CHANNEL", "OFFSET", "DURATION", _MATCH, _MANUAL)


def read(source: Source, hints: Hints) -> LabelFile | None:
    table = find_table(source, _COLUMNS, ("IN FILE", "OFFSET", "DURATION"))
    if table is None:
        return None
    column = table.heading(_MATCH) if _MATCH in table.header else _MANUAL
    from_birdnet = "confidence" in table.header
    # The bat file gives averages over pulses, in kHz, which are not the band of anything.
    has_bands = "auto" not in column.lower() and "pulses" not in map(str.lower, table.header)
    unknown = cells.unknown_columns(table)

    def entry(row: Row) -> Entry:
        start, guess = row.number("OFFSET"), cells.read_name(row, _MATCH)
        manual, folders = cells.read_name(row, _MANUAL), map(row.verbatim, ("INDIR", "FOLDER"))
        found = Entry(
            "/".join([*filter(None, folders), cells.read_file(row, "IN FILE")]),
            *cells.checked_span(row, start, round(start + row.number("DURATION"), 9)),
            *(cells.read_band(row, "Fmin", "Fmax") if has_bands else (None, None)),
            manual or guess or hints.label,
            kind="detection" if guess and not manual else "label",
            score=details.read_score(row, "confidence") if row["confidence"] else None,
            channel=cells.read_channel(row, first=0),
            origin="birdnet" if from_birdnet else "kaleidoscope",
            extras=cells.read_extras(row, unknown),
        )
        return cells.unmarked(found) if manual else found

    entries, problems = cells.collect(table.rows(), entry)
    return LabelFile(
        source.name, "birdnet-kaleidoscope" if from_birdnet else "kaleidoscope", entries, problems, column
    )


def without_non_species(entry: Entry) -> Entry | None:
    """A person's Noise says that no target is there, and their NoID that they could not tell."""
    word = entry.target.lower() if entry.origin == "kaleidoscope" else ""
    if word not in ("noise", "noid"):
        return entry
    if entry.kind == "detection":
        return None
    return entry._replace(target="", kind="reviewed" if word == "noise" else "label")


def write(entries: Iterable[Entry], layout: Layout) -> Iterator[str]:
    with_bands = bool({"low_hz", "high_hz"} & set(layout.fields))
    yield from cells.csv_lines([[*_HEADER, *(["Fmin", "Fmax"] if with_bands else [])]])
    yield from cells.csv_lines(
        [*_cells(entry), *([entry.low_hz, entry.high_hz] if with_bands else [])] for entry in entries
    )


def _cells(entry: Entry) -> tuple[object, ...]:
    name = cells.base_name(entry.file)
    folder = entry.file[: -len(name)][:-1]
    names = (entry.target, "") if entry.kind == "detection" else ("", cells.marked(entry))
    return "", folder, name, entry.channel, entry.start, entry.end - entry.start, *names
