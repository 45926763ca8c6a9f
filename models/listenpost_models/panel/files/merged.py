"""`listenpost consensus`, as a function."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import get_args

from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import STANDARD_OUTPUT, write_file
from listenpost_proto.label_files import Entry, write_entries
from listenpost_proto.label_files.cells import csv_lines
from listenpost_proto.label_files.writing import chunks

from ..boxes import Box, settled
from ..marking import merge_boxes
from ..merging import Method, merge, soft_labels
from ..ratings import NO, UNCERTAIN, VERDICTS, YES, numbered
from .labels import ASSUMED, Sheet, audio_of, moved, notes_on, read_sheets
from .reading import Labelled, Paths, as_paths, purpose_of, read_input
from .table import Answered


@dataclass(frozen=True)
class Merged:
    """`rows` are tuples under `columns` for a table, and entries for label files."""

    columns: tuple[str, ...]
    rows: list[tuple[object, ...]] | list[Entry]
    notes: list[str]
    # The rows of the input that were left out.
    problems: list[str]


def consensus(
    paths: Paths,
    output: str | PathLike[str] | None = None,
    *,
    method: Method = "majority",
    all_reviewed: bool = False,
) -> Merged:
    """Merge several people's labels into one set, and write it as CSV if `output` is given."""
    if method not in get_args(Method):
        raise ListenpostError(f'No method is named "{method}". Choose from {", ".join(get_args(Method))}.')
    sources, out = as_paths(paths), None if output is None else Path(output)
    if (
        out
        and out != STANDARD_OUTPUT
        and out.exists()
        and any(x.exists() and out.samefile(x) for x in sources)
    ):
        raise ListenpostError(f"{out} is what is being read. Give -o another name.")
    found = read_input(sources, all_reviewed)
    if isinstance(found, Answered):
        columns, rows = _of_table(found, method)
        if out:
            write_file(out, chunks(csv_lines([columns, *rows])))
        return Merged(columns, rows, [f"Labels: {found.scale.description}.", *found.notes], found.problems)
    entries, notes = _of_labels(found, method, all_reviewed)
    if out:
        write_entries(entries, out)
    return Merged(Entry._fields, entries, found.notes + notes, found.problems)


def _of_labels(found: Labelled, method: Method, all_reviewed: bool) -> tuple[list[Entry], list[str]]:
    """As on the server, a settlement decides first, then the expert, and a second pass has no vote."""
    entries = found.entries
    by_purpose = defaultdict(list)
    for entry in entries:
        by_purpose[purpose_of(entry)].append(entry)
    panel = [x for x in entries if purpose_of(x) not in ("ruling", "expert", "second pass")]
    voting = by_purpose["expert"] + _outside(panel, [x for x in by_purpose["expert"] if x.kind == "reviewed"])
    sheets = read_sheets(voting, all_reviewed, found.weak)[1]
    labels = [label for sheet in sheets for label in merge_sheet(sheet, method)]
    labels = _with_settlements(labels, [x for x in by_purpose["ruling"] if x.kind == "label"])
    # A label says by itself that its whole recording was reviewed, if the input's did.
    implied = {audio_of(label) for label in labels if label.exhaustive}
    spans = dict.fromkeys(
        x
        for sheet in sheets
        for x in sheet.places
        if x.origin != ASSUMED and not (x.exhaustive and audio_of(x) in implied)
    )
    origin = "simulated" if any(x.origin == "simulated" for x in entries) else ""
    labels.sort(key=lambda x: (x.file, x.start, x.end, x.target))
    return [x._replace(origin=origin) for x in (*labels, *spans)], notes_on(sheets)


def _outside(entries: list[Entry], spans: list[Entry]) -> list[Entry]:
    """Those that no one span holds. Clips overlap, so two spans may cover a clip that neither is."""
    question = attrgetter("file", "channel", "target", "campaign")
    # Each start, with the furthest end of the spans up to it.
    reaches = defaultdict[object, list[tuple[float, float]]](lambda: [(-inf, -inf)])
    for span in sorted(spans, key=attrgetter("start")):
        reach = reaches[question(span)]
        reach.append((span.start, max(span.end, reach[-1][1])))

    def is_held(entry: Entry) -> bool:
        reach = reaches[question(entry)]
        return entry.end <= reach[bisect_right(reach, (entry.start, inf)) - 1][1]

    return [entry for entry in entries if not is_held(entry)]


def _with_settlements(labels: list[Entry], rulings: list[Entry]) -> list[Entry]:
    """One on a clip replaces the label of that very span, and one on a box its best match."""
    rows = labels + rulings
    keys = [(x.file, x.channel, x.target, x.high_hz is None and (x.start, x.end)) for x in rows]
    stretches = numbered(keys)[0].tolist()
    boxes = [
        Box(at, x.start, x.end, 0, YES, x.low_hz, x.high_hz) for at, x in zip(stretches, rows, strict=True)
    ]
    replaced = settled(boxes[: len(labels)], boxes[len(labels) :])
    return [x for place, x in enumerate(labels) if place not in replaced] + [
        x._replace(annotator="", campaign="", labelled_at=None, note="", extras=())
        for x in rulings
        if x.verdict != "no" or x.high_hz is None
    ]


def _of_table(table: Answered, method: Method) -> tuple[tuple[str, ...], list[tuple[object, ...]]]:
    ratings, scale = table.ratings, table.scale
    if method != "soft":
        otherwise = {"two-way": NO, "three-way": UNCERTAIN}.get(scale.kind, ratings.values)
        labels = [*scale.labels, "uncertain"]
        merged = [labels[value] for value in merge(ratings, method, otherwise).tolist()]
        return ("item", "label"), list(zip(table.items, merged, strict=True))
    if scale.is_verdicts:
        return ("item", "label"), list(zip(table.items, soft_labels(ratings).round(9).tolist(), strict=True))
    counts = ratings.counts.tocoo()
    shares = zip(
        counts.row.tolist(), (-counts.data / ratings.votes[counts.row]).tolist(), counts.col, strict=True
    )
    rows = [
        (table.items[unit], scale.labels[value], round(-share, 9)) for unit, share, value in sorted(shares)
    ]
    return ("item", "label", "share"), list(rows)


def merge_sheet(sheet: Sheet, method: Method) -> Iterator[Entry]:
    def label(place: Entry, value: int, share: float) -> Entry:
        soft = round(share, 6) if method == "soft" else None
        place = place._replace(exhaustive=place.exhaustive and place.origin != ASSUMED)
        return place._replace(kind="label", target=sheet.target, verdict=VERDICTS[value], share=soft)

    if sheet.clips:
        values, shares = merge(sheet.clips, method, UNCERTAIN), soft_labels(sheet.clips)
        yield from map(label, sheet.places, values.tolist(), shares.tolist(), strict=True)
    if not sheet.boxes:
        return
    merged = merge_boxes(sheet.boxes, method)
    for box, share in merged:
        if box.value != NO or method == "soft":
            low_hz, high_hz = (None if hz is None else round(hz, 3) for hz in (box.low_hz, box.high_hz))
            place = moved(sheet.places[box.stretch], round(box.start, 6), round(box.end, 6))
            yield label(place._replace(low_hz=low_hz, high_hz=high_hz), box.value, share)
    # Where most heard the target but agreed on no box, the audio must not pass for empty.
    boxed, people = {box.stretch for box, _ in merged if box.value != NO}, sheet.boxes.finished.sum(axis=0)
    for stretch, heard in Counter(x for x, _ in {(box.stretch, box.annotator) for box in sheet.weak}).items():
        if stretch not in boxed and 2 * heard > people[stretch]:
            yield label(sheet.places[stretch], UNCERTAIN, 0.5)._replace(share=None)
