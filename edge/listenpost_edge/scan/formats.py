"""Detections as Raven selection tables and Audacity labels, one file a recording."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from .rows import DetectionRow

_RAVEN_COLUMNS = (
    *("Selection", "View", "Channel", "Begin Time (s)", "End Time (s)", "Low Freq (Hz)", "High Freq (Hz)"),
    *("Begin File", "File Offset (s)", "Annotation", "Score"),
)

Lines = Iterator[tuple[object, ...]]


def _raven(rows: list[DetectionRow]) -> Lines:
    yield _RAVEN_COLUMNS
    for number, row in enumerate(rows, 1):
        box = row.start, row.end, row.low_hz, row.high_hz
        yield number, "Spectrogram 1", row.channel, *box, row.file.name, row.start, row.label, row.score


def _audacity(rows: list[DetectionRow]) -> Lines:
    for row in rows:
        yield row.start, row.end, row.label
        yield "\\", row.low_hz, row.high_hz


# By name: how a file's name ends, and its lines.
FORMATS: dict[str, tuple[str, Callable[[list[DetectionRow]], Lines]]] = {
    "raven": (".Table.1.selections.txt", _raven),
    "audacity": (".txt", _audacity),
}


def write_labels(name: str, output: Path, stem: str, rows: list[DetectionRow]) -> None:
    """Written even without rows: that says the recording was scanned."""
    ending, lines = FORMATS[name]
    path = output / name / f"{stem}{ending}"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", errors="replace", newline="") as file:
        file.writelines("\t".join(map(_cell, line)) + "\n" for line in lines(rows))


def _cell(value: object) -> str:
    # Neither format can quote.
    return f"{value:.6f}" if isinstance(value, float) else re.sub(r"[\t\r\n]", " ", str(value))
