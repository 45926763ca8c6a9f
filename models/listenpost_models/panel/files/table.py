"""A table with a row for each answer: `item,annotator,label`, and perhaps `block`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from listenpost_proto.errors import ListenpostError
from listenpost_proto.tables import Source, Table, column_key, find_table

from ..ratings import Ints, Ratings, numbered
from .scale import Scale, fold, scale_of, slips

_COLUMNS = {
    "item": ("item_id", "unit", "task"),
    "annotator": ("annotator_id", "annotator_name", "rater", "worker", "observer"),
    "label": ("answer", "rating", "verdict"),
    "block": ("recording",),
}
_REQUIRED = ("item", "annotator", "label")
_BOX_COLUMNS = {"start", "starts", "starttime", "begintimes"}


@dataclass(frozen=True, eq=False)
class Answered:
    """Items keep the file's order. Annotators are in order of name, so that no figure depends on it."""

    items: list[str]
    annotators: list[str]
    scale: Scale
    ratings: Ratings
    blocks: Ints
    blocks_are: str
    notes: list[str]
    # The rows that were left out.
    problems: list[str]


def find_answers(source: Source) -> Table | None:
    """A label file with a column for its tasks is not such a table."""
    table = find_table(source, _COLUMNS, _REQUIRED)
    if table and column_key(table.heading("item")) != "item":
        return None if _BOX_COLUMNS & set(map(column_key, table.headings)) else table
    return table


def read_answers(tables: Sequence[Table]) -> Answered:
    rows, problems = [], []
    block_of: dict[str, str] = {}
    for row in (row for table in tables for row in table.rows()):
        item, annotator, label = map(row.text, _REQUIRED)
        if row.fault or (label and not (item and annotator)):
            problems.append(str(row.error(row.fault or f"it names no {'annotator' if item else 'item'}")))
        elif label:
            rows.append((item, annotator, label, row.line, row.source))
            block_of[item] = block_of.get(item) or row.text("block")
    odd = slips(Counter(row[2] for row in rows))
    problems += [
        f'{x[4]}, line {x[3]}: the label "{x[2][:40]}" is unlike all others' for x in rows if x[2] in odd
    ]
    rows = [row for row in rows if row[2] not in odd]
    scale = scale_of(Counter(row[2] for row in rows))
    annotators, number = by_name(row[1] for row in rows if row[2] in scale.values)
    latest: dict[tuple[str, int], int] = {}
    changed = []
    for item, annotator, label, line, _ in rows:
        if (value := scale.values.get(label)) is not None:
            if latest.setdefault((item, number[annotator]), value) != value:
                changed.append(line)
            latest[item, number[annotator]] = value
    if not latest:
        names = ", ".join(table.source.name for table in tables)
        raise ListenpostError(" ".join([f"There is no answer in {names}.", *problems[:1]]))

    unit, items = numbered(item for item, _ in latest)
    who, values = np.array([(key[1], value) for key, value in latest.items()], np.intp).T
    ratings = Ratings(unit, who, values, len(items), len(annotators), len(scale.labels))
    blocks = sorted_numbers([(block_of[item], "" if block_of[item] else item) for item in items])
    notes = []
    if changed:
        notes.append(
            f"{len(changed)} row(s), the first on line {changed[0]}, change an annotator's earlier answer "
            "on the same item. The last answer counts."
        )
    if blank := sum(row[2] not in scale.values for row in rows):
        notes.append(f"{blank} row(s) with a label such as NA count as no answer.")
    blocks_are = "blocks" if any(block_of.values()) else "items"
    return Answered(items, annotators, scale, ratings, blocks, blocks_are, notes, problems)


def by_name(spellings: Iterable[str]) -> tuple[list[str], dict[str, int]]:
    """The distinct names in order, as most often spelt, and the number of each spelling."""
    times = Counter(spellings)
    texts = sorted(times, key=lambda text: (fold(text), -times[text], text))
    numbers, _ = numbered(fold(text) for text in texts)
    firsts = np.unique(numbers, return_index=True)[1]
    return [texts[first] for first in firsts], dict(zip(texts, numbers.tolist(), strict=True))


def sorted_numbers[Sortable: (str, tuple[str, str])](names: Sequence[Sortable]) -> Ints:
    place = {name: number for number, name in enumerate(sorted(set(names)))}
    return np.array([place[name] for name in names], np.intp)
