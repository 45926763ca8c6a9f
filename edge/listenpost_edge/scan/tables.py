"""Writing a scan's CSV files. Each appears whole or not at all."""

import csv
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TextIO

from listenpost_proto.card import Card
from listenpost_proto.files import STANDARD_OUTPUT, replacing
from listenpost_proto.tables import as_text

from .formats import write_labels
from .journal import Scanned
from .rows import SCORE_COLUMNS, DetectionRow, EffortRow, FileRow, score_rows

WriteRows = Callable[[Iterable[Iterable[object]]], None]


class Tables:
    """Opened before the scan starts, so that a place that cannot be written to is found out at once."""

    def __init__(
        self, stack: ExitStack, card: Card, output: Path | None, scores: Path | None, formats: Sequence[str]
    ) -> None:
        def table(path: Path | None, columns: Sequence[str]) -> WriteRows:
            return stack.enter_context(open_table(path, columns)) if path else lambda rows: None

        self._card, self._formats = card, formats
        self._folder = folder = None if output == STANDARD_OUTPUT else output
        self._detections = table(folder / "detections.csv" if folder else output, DetectionRow._fields)
        self._effort = table(folder and folder / "effort.csv", EffortRow._fields)
        self._files = table(folder and folder / "files.csv", FileRow._fields)
        self._scores = table(scores, SCORE_COLUMNS)

    def add(
        self, scanned: Scanned, file: FileRow, detections: list[DetectionRow], effort: list[EffortRow]
    ) -> None:
        self._files([map(cell, file)])
        if not scanned.copy_of:
            self._detections(map(cell, row) for row in detections)
            self._effort(map(cell, row) for row in effort)
        # What is looked up by file, and not added up, is written for copies too.
        name = cell(scanned.path)
        self._scores(
            (name, start, end, as_text(label), *rest)
            for start, end, label, *rest in score_rows(scanned, self._card)
        )
        if self._folder and scanned.result.runs:
            for format_name in self._formats:
                write_labels(format_name, self._folder, scanned.stem, detections)


def cell(value: object) -> object:
    if isinstance(value, str):
        return as_text(value)
    if isinstance(value, datetime):
        return value.isoformat(timespec="milliseconds")
    if isinstance(value, Path):
        # "./" keeps a spreadsheet from running a name like -0000001_..., and leaves it a usable path.
        text = str(value)
        return text if as_text(text) == text else f".{os.sep}{text}"
    return value


@contextmanager
def open_table(path: Path, columns: Sequence[str]) -> Iterator[WriteRows]:
    with _standard_output() if path == STANDARD_OUTPUT else _replacing(path) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        yield writer.writerows


@contextmanager
def _standard_output() -> Iterator[TextIO]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    yield sys.stdout
    sys.stdout.flush()


@contextmanager
def _replacing(path: Path) -> Iterator[TextIO]:
    with replacing(path) as file, io.TextIOWrapper(file, "utf-8", "surrogateescape", newline="") as text:
        yield text
