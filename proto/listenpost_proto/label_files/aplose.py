"""APLOSE's results and task status. A row names APLOSE's own segment, so its time finds the recording."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta

from ..errors import ListenpostError
from ..tables import Row, Source, Table, find_table
from . import cells
from .entries import WHOLE, Entry, Hints, LabelFile, Layout

_HEADER = (
    *("dataset", "filename", "start_time", "end_time", "start_frequency", "end_frequency", "annotation"),
    *("annotator", "start_datetime", "end_datetime", "is_box", "confidence_indicator_label"),
    *("confidence_indicator_level", "comments"),
)
_COLUMNS = {
    **dict.fromkeys([*_HEADER, "min_frequency", "max_frequency", "type", "is_update_of_id"], ()),
    "dataset": ("project",),
    "annotation_id": ("result_id",),
    "created_at_phase": (),
}
_KEPT = ("dataset", "confidence_indicator_label", "confidence_indicator_level")
_STATES = {"FINISHED", "CREATED", "UNASSIGNED"}
# APLOSE lists a detector as one more annotator.
_DETECTOR = re.compile(r"(?i)birdnet|kaleidoscope|pamguard|detector")
_STAMP = re.compile(r"(\d{4})\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)\D?(\d\d)(?:[._](\d{1,6}))?")


def read(source: Source, hints: Hints) -> LabelFile | None:
    table = find_table(source, _COLUMNS, ("start_datetime", "end_datetime", "annotation"))
    if table is None:
        return _read_status(source)
    unknown = cells.unknown_columns(table)
    last = table.header.index("created_at_phase") if "created_at_phase" in table.header else len(table.header)
    verifiers = [name for name in table.header[last + 1 :] if name in unknown]
    corrected = (
        {row["is_update_of_id"] for row in table.rows()} if "is_update_of_id" in table.header else set()
    )
    corrected.discard("")

    def entry(row: Row) -> Entry | None:
        # Without a label it is a comment on the segment.
        if not row["annotation"]:
            return None
        first, final = _time(row, "start_datetime"), _time(row, "end_datetime")
        span = cells.checked_span(row, 0.0, (final - first).total_seconds())
        if row["start_time"] or row["end_time"]:
            span = cells.read_span(row, "start_time", "end_time")
        band = ("min_frequency", "max_frequency") if row["max_frequency"] else _HEADER[4:6]
        is_weak = (
            row["type"].upper() == "WEAK" if row["type"] else row["is_box"].lower() in ("0", "0.0", "false")
        )
        annotator = cells.read_name(row, "annotator")
        votes = Counter(row[name].lower() for name in verifiers)
        is_doubted = votes["false"] > votes["true"] or re.match(r"0/[1-9]", row["confidence_indicator_level"])
        found = Entry(
            row.verbatim("filename"),
            *span,
            *cells.read_band(row, *band),
            cells.read_name(row, "annotation"),
            kind="weak" if is_weak else "label",
            verdict="uncertain" if is_doubted else "yes",
            annotator=annotator,
            origin="aplose",
            start_time=first,
            end_time=final,
            note=cells.read_note(row, "comments").removesuffix(f" |- {annotator}"),
            by_time=True,
            extras=cells.read_extras(row, [*_KEPT, *unknown]),
        )
        if row["annotation_id"] in corrected:
            return found._replace(kind="superseded")
        return found._replace(kind="detection") if _DETECTOR.search(annotator) else found

    entries, problems = cells.collect(table.rows(), entry)
    return LabelFile(source.name, "aplose", entries, problems, table.heading("annotation"))


def _read_status(source: Source) -> LabelFile | None:
    table = find_table(source, _COLUMNS, ("dataset", "filename"))
    if table is None or not _holds_states(table):
        return None
    annotators = cells.unknown_columns(table)

    def finished(row: Row) -> list[Entry]:
        for name in annotators:
            if row[name] and row[name].upper() not in _STATES:
                raise row.error(f'{name} is "{row[name][:40]}", which is no status of a task')
        segment = Entry(cells.read_file(row, "filename"), kind="reviewed", origin="aplose")
        return [
            segment._replace(annotator=name[: cells.MAX_NAME], exhaustive=False, by_time=True)
            for name in annotators
            if row[name].upper() == "FINISHED"
        ]

    found, problems = cells.collect(table.rows(), finished)
    return LabelFile(source.name, "aplose-status", [entry for some in found for entry in some], problems)


def _holds_states(table: Table) -> bool:
    first = next(table.rows(), None)
    return first is not None and any(cell.upper() in _STATES for cell in first.cells.values())


def _time(row: Row, column: str) -> datetime:
    time = cells.read_time(row[column])
    if time is None:
        raise row.error(
            f'{column} is "{row[column][:40]}", not a time with its zone like 2024-05-31T18:30:00.000+00:00. '
            "If a spreadsheet changed it, use the file as APLOSE wrote it."
        )
    return time


def with_segments(entries: list[Entry]) -> list[Entry]:
    """Give the reviewed segments their times: those of the task status, or else those that have labels."""
    timed = [(entry, entry.start_time) for entry in entries if entry.by_time and entry.start_time]
    if not timed:
        return entries
    # A box may carry another segment's name, so where there are weak labels they alone are believed.
    named = [pair for pair in timed if pair[0].kind == "weak"] or timed
    starts = _segment_starts(named)
    lengths = {entry.file: entry.end for entry, _ in timed if entry.kind == "weak"}
    usual = next(iter(Counter(lengths.values()).most_common(1)), (WHOLE, 0))[0]
    # A name gives its segment's start on some clock. The segments with labels show which.
    shifts = {
        timedelta(seconds=round((start - clock).total_seconds()))
        for file, start in starts.items()
        if (clock := _clock(file))
    }

    starts = _segment_starts(timed) | starts

    def segment(file: str, annotator: str) -> Entry:
        start, length = starts.get(file), lengths.get(file, usual)
        if start is None and len(shifts) == 1 and (clock := _clock(file)):
            start = clock + min(shifts)
        found = Entry(
            file, end=length, kind="reviewed", annotator=annotator, origin="aplose", exhaustive=False
        )
        if start is None or length == WHOLE:
            return found._replace(end=WHOLE)
        return found._replace(start_time=start, end_time=start + timedelta(seconds=length), by_time=True)

    def is_status(entry: Entry) -> bool:
        return entry.by_time and not entry.start_time

    finished = [entry for entry in entries if is_status(entry)] or [
        x for x in entries if x.by_time and x.exhaustive and x.file and x.kind != "detection"
    ]
    rest = [x._replace(exhaustive=False) if x.by_time else x for x in entries if not is_status(x)]
    return rest + [segment(*key) for key in dict.fromkeys((x.file, x.annotator) for x in finished)]


def _segment_starts(timed: list[tuple[Entry, datetime]]) -> dict[str, datetime]:
    return {x.file: _snapped(time - timedelta(seconds=x.start)) for x, time in timed if x.file}


def _snapped(time: datetime) -> datetime:
    """Times of day are cut to the millisecond, so one just short of a whole second is that second."""
    return time + timedelta(microseconds=10**6 - time.microsecond) if time.microsecond >= 999_000 else time


def _clock(name: str) -> datetime | None:
    """The time in a name, as if it were UTC."""
    if not (match := _STAMP.search(cells.base_name(name))):
        return None
    year, month, day, hour, minute, second = map(int, match.groups()[:6])
    try:
        return datetime(year, month, day, hour, minute, second, int((match[7] or "").ljust(6, "0")), UTC)
    except ValueError:
        return None


def write(entries: Iterable[Entry], layout: Layout) -> Iterator[str]:
    yield from cells.csv_lines([_HEADER])
    yield from cells.csv_lines(_cells(entry, layout) for entry in entries)


def _cells(entry: Entry, layout: Layout) -> tuple[object, ...]:
    if not entry.start_time or not entry.end_time:
        raise ListenpostError(
            f"APLOSE places labels by their time in UTC, and that of {entry.file} is not known."
        )
    kept = dict(entry.extras)
    annotator = entry.annotator or entry.origin or "listenpost"
    if entry.kind == "detection" and not _DETECTOR.search(annotator):
        annotator += " detector"
    confidence = ("Not sure", "0/1") if entry.verdict == "uncertain" else [kept.get(x) for x in _KEPT[1:]]
    return (
        *(kept.get("dataset") or entry.campaign or "listenpost", cells.base_name(entry.file)),
        *(entry.start, entry.end, *layout.band(entry), entry.target or "unnamed", annotator),
        *(_to_milliseconds(entry.start_time), _to_milliseconds(entry.end_time), int(entry.kind != "weak")),
        *confidence,
        entry.note and f"{entry.note} |- {annotator}",
    )


def _to_milliseconds(time: datetime) -> datetime:
    return time + timedelta(microseconds=round(time.microsecond, -3) - time.microsecond)
