"""Our label file, `file,start,end,low_hz,high_hz,label,...`, and finding the audio that it names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from .base import MAX_SECONDS
from .errors import ListenpostError, explain
from .labels import Label
from .spans import Span
from .tables import Row, read_table

TABLE_SUFFIXES = {".csv", ".tsv"}

_COLUMNS = {
    "file": ("filename", "recording", "path"),
    "start": ("start_s", "start_time"),
    "end": ("end_s", "end_time"),
    "low_hz": ("low_freq", "low_freq_hz"),
    "high_hz": ("high_freq", "high_freq_hz"),
    "label": ("target",),
    "verdict": (),
    "channel": (),
}


@dataclass(frozen=True)
class LabelRow:
    """A row with only a file says that someone went through it. `unnamed` is a span given no label."""

    file: str
    label: Label | None = None
    unnamed: Span | None = None


@dataclass(frozen=True)
class ReviewedRow:
    """No span means the whole file, and no target means every target."""

    file: str
    span: Span | None
    target: str | None
    channel: int


def read_labels(path: Path) -> list[LabelRow]:
    """The rows of a label file, or of all the tables under a folder."""
    if not path.is_dir():
        rows = read_table(path, _COLUMNS, required=("file", "start", "end", "label"))
        return [_label_row(row) for row in rows]
    tables = [
        table
        for table in sorted(path.rglob("[!.]*"))
        if table.suffix.lower() in TABLE_SUFFIXES and table.is_file()
    ]
    if not tables:
        raise ListenpostError(f"There is no CSV file under {path}")
    return [row for table in tables for row in read_labels(table)]


def read_reviewed(path: Path) -> list[ReviewedRow]:
    """A table of finished audio: `file`, and perhaps `start`, `end`, `label` and `channel`."""
    return [
        ReviewedRow(
            _file(row),
            _span(row) if row["start"] or row["end"] else None,
            row.text("label") or None,
            _channel(row),
        )
        for row in read_table(path, _COLUMNS, required=("file",))
    ]


class AudioIndex:
    """Finds recordings by the names in label files, which may come from any machine and are never opened."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in paths:
            self._by_name[_fold(path.name)].append(path)
            self._by_stem[_fold(path.stem)].append(path)

    def find(self, file: str) -> list[Path]:
        """The best matches: by base name, then by the folders above it. Several mean it is ambiguous."""
        *folders, name = _parts(file)
        # Audio is often converted after labelling, and some programs drop the extension.
        candidates = (
            self._by_name.get(name) or self._by_stem.get(name) or self._by_stem.get(name.rpartition(".")[0])
        )
        shared = {path: _shared_folders(folders, path) for path in candidates or ()}
        return [path for path, count in shared.items() if count == max(shared.values())]


def _shared_folders(folders: list[str], path: Path) -> int:
    pairs = zip(reversed(folders), reversed(_parts(str(path.absolute().parent))), strict=False)
    return [*(ours == theirs for ours, theirs in pairs), False].index(False)


def _parts(file: str) -> list[str]:
    return re.split(r"[\\/]+", _fold(file))


def _fold(name: str) -> str:
    # macOS stores accents apart from their letters, and Windows ignores case.
    return unicodedata.normalize("NFC", name).casefold()


def _file(row: Row) -> str:
    if not row["file"]:
        raise row.error("it names no file")
    return row["file"]


def _span(row: Row) -> Span:
    start, end = row.number("start"), row.number("end")
    if not 0 <= start <= end <= MAX_SECONDS:
        raise row.error(f"it runs from {start:g} to {end:g}; give seconds from the start of the file")
    return start, end


def _channel(row: Row) -> int:
    """Tables count channels from 1, as a scan writes them; records count from 0."""
    channel = row.number("channel") if row["channel"] else 1
    if channel not in range(1, 257):
        raise row.error(f"channel is {channel:g}; channels count from 1")
    return int(channel) - 1


def _label_row(row: Row) -> LabelRow:
    if row["label"]:
        return LabelRow(_file(row), _label(row))
    return LabelRow(_file(row), unnamed=_span(row) if row["start"] or row["end"] else None)


def _label(row: Row) -> Label:
    start, end = _span(row)
    low_hz, high_hz = (row.number(column) if row[column] else None for column in ("low_hz", "high_hz"))
    if low_hz is not None and high_hz is not None and not 0 <= low_hz <= high_hz:
        raise row.error(f"its band runs from {low_hz:g} to {high_hz:g} Hz")
    fields = {
        "target": row.text("label"),
        "verdict": row["verdict"].lower() or "yes",
        "channel": _channel(row),
    }
    try:
        return Label.model_validate(
            fields | {"start": start, "end": end, "low_hz": low_hz, "high_hz": high_hz}
        )
    except ValidationError as error:
        raise row.error(explain(error)) from None
