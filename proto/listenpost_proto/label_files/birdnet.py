"""BirdNET-Analyzer's CSV files. Its Raven, Audacity and Kaleidoscope styles are read with those formats."""

from collections.abc import Iterable, Iterator

from ..tables import Row, Source, find_table
from . import cells, details
from .entries import Entry, Hints, LabelFile, Layout

_COLUMNS = {
    "start": ("Start (s)",),
    "end": ("End (s)",),
    "Common name": (),
    "Confidence": (),
    "file": ("filepath", "filename"),
    "verdict": (),
}
_HEADER = ("Start (s)", "End (s)", "Scientific name", "Common name", "Confidence", "File")
_CONFIDENCE = {"yes": 1.0, "uncertain": 0.5}


def read(source: Source, hints: Hints) -> LabelFile | None:
    table = find_table(source, _COLUMNS, ("start", "end", "Common name", "Confidence"))
    if table is None:
        return None
    recording = "" if "file" in table.header else cells.named_recording(source, hints)
    column = cells.chosen_column(table, hints) or "Common name"
    unknown = cells.unknown_columns(table, [column])
    read_verdict = details.details_reader({"verdict"})

    def entry(row: Row) -> Entry:
        return Entry(
            recording or cells.read_file(row, "file"),
            *cells.read_span(row),
            target=cells.read_name(row, column),
            kind="label" if row["verdict"] else "detection",
            score=details.read_score(row, "Confidence"),
            origin="birdnet",
            extras=cells.read_extras(row, unknown),
            **read_verdict(row),
        )

    entries, problems = cells.collect(table.rows(), entry)
    name = "birdnet-r" if "sensitivity" in map(str.lower, unknown) else "birdnet-csv"
    return LabelFile(source.name, name, entries, problems, table.heading(column), unknown, recording)


def is_placeholder(entry: Entry) -> bool:
    """The row that BirdNET writes when it found nothing."""
    return entry.kind == "detection" and entry.target.lower() in ("nocall", "nocall, nocall", "nocall_nocall")


def write(entries: Iterable[Entry], layout: Layout) -> Iterator[str]:
    yield from cells.csv_lines([_HEADER])
    yield from cells.csv_lines(
        (entry.start, entry.end, _scientific_name(entry), entry.target, _confidence(entry), entry.file)
        for entry in entries
    )


def _scientific_name(entry: Entry) -> str:
    return next(
        (value for name, value in entry.extras if name.lower().startswith("scientific")), entry.target
    )


def _confidence(entry: Entry) -> float:
    known = entry.score if entry.kind == "detection" else entry.share
    return _CONFIDENCE[entry.verdict] if known is None else known
