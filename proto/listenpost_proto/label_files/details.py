"""The optional columns of our CSV, which Raven tables carry too."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, get_args

from ..tables import Row, column_key, to_number
from .cells import is_filled, read_name, read_note, read_time
from .entries import Entry, Kind, Layout

# By field of an entry: its column, then other names for it.
COLUMNS = {
    "kind": ("row_kind",),
    "verdict": ("verdict",),
    "share": ("share",),
    "score": ("score",),
    "annotator": ("annotator", "annotator_name", "author"),
    "campaign": ("campaign",),
    "origin": ("origin",),
    "labelled_at": ("labelled_at", "labeled_at"),
    "start_time": ("start_time",),
    "end_time": ("end_time",),
    "note": ("note", "notes", "comments", "comment"),
    "exhaustive": ("exhaustive",),
    "by_time": ("placed_by_time",),
}
TABLE_COLUMNS = {column: others for column, *others in COLUMNS.values()}

_TRUTHS = {
    "yes": True,
    "y": True,
    "true": True,
    "1": True,
    "no": False,
    "n": False,
    "false": False,
    "0": False,
}
_VERDICTS = {"uncertain": "uncertain"} | {word: "yes" if truth else "no" for word, truth in _TRUTHS.items()}


def _one_of(words: Mapping[str, object], expected: str) -> Callable[[Row, str], object]:
    def read(row: Row, column: str) -> object:
        if (word := row[column].lower()) not in words:
            raise row.error(f'{column} is "{row[column][:40]}"; give {expected}')
        return words[word]

    return read


def read_score(row: Row, column: str) -> float:
    value = row.number(column)
    if not 0 <= value <= 1:
        raise row.error(f"{column} is {value:g}, which is not between 0 and 1")
    return value


_READERS: dict[str, Callable[[Row, str], object]] = {
    "kind": _one_of({kind: kind for kind in get_args(Kind)}, ", ".join(get_args(Kind))),
    "verdict": _one_of(_VERDICTS, "yes, uncertain or no"),
    "share": lambda row, column: read_score(row, column) if is_filled(row, column) else None,
    "score": lambda row, column: to_number(row[column]),
    **dict.fromkeys(["annotator", "campaign", "origin"], read_name),
    # These only inform, so what a spreadsheet made of them is no reason to lose the row.
    **dict.fromkeys(["labelled_at", "start_time", "end_time"], lambda row, column: read_time(row[column])),
    "note": read_note,
    **dict.fromkeys(["exhaustive", "by_time"], _one_of(_TRUTHS, "yes or no")),
}


def details_reader(header: Collection[str]) -> Callable[[Row], dict[str, Any]]:
    present = [
        (field, column, _READERS[field]) for field, (column, *_) in COLUMNS.items() if column in header
    ]

    def read(row: Row) -> dict[str, Any]:
        found = {field: reader(row, column) for field, column, reader in present if row[column]}
        # Giving a detection a verdict is how a person checks it.
        if "verdict" in found and found.get("kind") == "detection":
            found["kind"] = "label"
        return found

    return read


def detail(entry: Entry, field: str) -> object:
    """What to write in a field's column."""
    value = getattr(entry, field)
    if field == "verdict" and entry.kind in ("detection", "reviewed"):
        return None
    if field == "channel":
        return value + 1
    return ("yes" if value else "no") if isinstance(value, bool) else value


def extras_besides(layout: Layout, columns: Mapping[str, Collection[str]]) -> list[str]:
    """An extra with the name of one of the format's own columns would be read back as that."""
    taken = {column_key(name) for column, others in columns.items() for name in (column, *others)}
    return [name for name in layout.extras if column_key(name) not in taken]


def extra_cells(entry: Entry, names: Iterable[str]) -> list[str]:
    cells = dict(entry.extras)
    return [cells.get(name, "") for name in names]
