"""Audacity label tracks, including those that BirdNET writes. They have no header and name no audio."""

from collections.abc import Iterable, Iterator
from itertools import islice

from ..errors import ListenpostError
from ..tables import DELIMITERS, HEADER_WITHIN_LINES, Row, Source, is_row, to_number
from . import cells, details
from .entries import Entry, Hints, LabelFile, Layout

ENDING = ".txt"

_LABEL = ("start", "end", "label", "confidence")
_POINT = ("start", "label")
_BAND = ("mark", "low_hz", "high_hz")


def read(source: Source, hints: Hints) -> LabelFile | None:
    recording = cells.named_recording(source, hints)
    if not source.text.strip():
        is_track = source.name.lower().endswith(ENDING)
        return LabelFile(source.name, "audacity", recording=recording) if is_track else None
    found = next(filter(None, (_first_label(source, delimiter) for delimiter in "\t;,")), None)
    if found is None:
        return None
    entries: list[Entry] = []
    awaits_band = False

    def add(row: Row) -> None:
        nonlocal awaits_band
        awaited, awaits_band = awaits_band, False
        if "mark" not in row.cells:
            entries.append(_entry(row, recording, hints))
            awaits_band = True
        elif awaited:
            # A negative frequency is one that was never set.
            known = {name: row[name] for name in _BAND[1:] if not row[name].startswith("-")}
            try:
                low, high = cells.read_band(Row(row.source, row.line, known))
            except ListenpostError:
                entries.pop()
                raise
            entries[-1] = entries[-1]._replace(low_hz=low, high_hz=high)

    _, problems = cells.collect(_rows(source, *found), add)
    from_birdnet = bool(entries) and all(entry.kind == "detection" for entry in entries)
    name = "birdnet-audacity" if from_birdnet else "audacity"
    return LabelFile(source.name, name, entries, problems, recording=recording)


def write(entries: Iterable[Entry], layout: Layout) -> Iterator[str]:
    return cells.tab_lines(line for entry in entries for line in _lines(entry))


def _lines(entry: Entry) -> Iterator[tuple[object, ...]]:
    # As in BirdNET's tracks, a fourth cell marks a detection. Audacity passes over it.
    score = [1.0 if entry.score is None else entry.score] if entry.kind == "detection" else []
    yield float(entry.start), float(entry.end), cells.marked(entry), *score
    if entry.low_hz is not None or entry.high_hz is not None:
        yield "\\", *(-1.0 if hz is None else float(hz) for hz in (entry.low_hz, entry.high_hz))


def _first_label(source: Source, delimiter: str) -> tuple[str, int] | None:
    """Only a title may stand above it: a line of several cells heads some other kind of table."""
    if delimiter not in source.text[:10_000]:
        return None
    for line, row in islice(source.split(delimiter, delimiter != "\t"), HEADER_WITHIN_LINES):
        is_number = [to_number(cell) is not None for cell in row]
        if (is_number[:1] == [True] and len(row) > 1) if delimiter == "\t" else is_number[:3] == [1, 1, 0]:
            return delimiter, line
        if any(row[1:]) or (row and sum(map(row[0].count, DELIMITERS)) > 1):
            break
    return None


def _rows(source: Source, delimiter: str, first_line: int) -> Iterator[Row]:
    for line, row in source.split(delimiter, delimiter != "\t"):
        if line >= first_line and is_row(row):
            is_point = len(row) < 2 or (to_number(row[1]) is None and not any(row[2:]))
            names = _BAND if row[0].startswith("\\") else _POINT if is_point else _LABEL
            fault = "it has more cells than a label" if names is _LABEL and any(row[len(names) :]) else ""
            yield Row(source.name, line, dict(zip(names, row, strict=False)), fault=fault)


def _entry(row: Row, recording: str, hints: Hints) -> Entry:
    span = cells.read_span(row, "start", "end" if "end" in row.cells else "start")
    target = cells.read_name(row, "label") or hints.label
    if row["confidence"]:
        score = details.read_score(row, "confidence")
        return Entry(recording, *span, target=target, kind="detection", score=score, origin="birdnet")
    return cells.unmarked(Entry(recording, *span, target=target, origin="audacity"))
