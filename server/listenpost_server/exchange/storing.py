"""Storing people's labels from files, each once, with the audio that training needs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from sqlalchemy import insert, select
from sqlalchemy.orm import Session

from listenpost_proto import spans
from listenpost_proto.label_files import Entry

from ..archives.cutting import MAX_SAMPLES
from ..archives.stretches import Stretch
from ..database.base import now
from ..people.logins import add_person, find_person
from ..review.labels import STANDS
from ..review.tables import LabelRow, ReviewedSpanRow
from .recordings import Known
from .tables import ImportedLabel

# Clips lie on a grid, so that a later import of the same audio stores none of it again.
_CLIP_S = 60.0
_BOX = ("channel", "target", "start", "end", "low_hz", "high_hz")


class Authors:
    """A name that nobody here has becomes a person who cannot log in. No name means `importer`."""

    def __init__(self, session: Session, entries: Iterable[Entry], importer: int) -> None:
        self._ids = {"": importer}
        for entry in entries:
            if entry.annotator not in self._ids:
                person = find_person(session, entry.annotator)
                if person is None:
                    is_simulated = entry.origin == "simulated"
                    person = add_person(session, entry.annotator, "annotator", simulated=is_simulated)
                    person.is_removed = True
                self._ids[entry.annotator] = person.id

    def of(self, entry: Entry) -> int:
        return self._ids[entry.annotator]


class Stored(NamedTuple):
    added: int
    known: int
    withdrawn: int


class _New(NamedTuple):
    entry: Entry
    author: int
    supersedes: int | None


def store_labels(
    session: Session, key: str, recording_id: str, entries: list[Entry], authors: Authors, replace: bool
) -> Stored:
    """With `replace`, an author's imported labels that their reviewed audio now lacks are withdrawn."""
    labels = [entry for entry in entries if entry.kind == "label"]
    reviewed = [entry for entry in entries if entry.kind == "reviewed"]
    # An export that comes back adds nothing to its campaigns. But a file that speaks for the whole recording
    # must stand alone: it would otherwise have holes just where detectors had chosen clips.
    scope: dict[str, Any] = {"recording_id": recording_id}
    if any(span.exhaustive for span in reviewed):
        scope["campaign_id"] = None
    columns = [getattr(LabelRow, name) for name in ("id", "author_id", "verdict", *_BOX)]
    query = select(*columns, STANDS.label("stands"), ImportedLabel.import_id).select_from(LabelRow)
    earlier = session.execute(query.filter_by(**scope).outerjoin(ImportedLabel)).all()

    stated = {(_place(entry), authors.of(entry), entry.verdict) for entry in labels}
    unstated = {
        (_place(old), old.author_id): old
        for old in earlier
        if old.stands and old.import_id and (_place(old), old.author_id, old.verdict) not in stated
    }
    new = []
    for entry in _unseen(labels, [old for old in earlier if old.stands or not replace], authors):
        changed = unstated.pop((_place(entry), authors.of(entry)), None)
        new.append(_New(entry, authors.of(entry), changed.id if changed else None))
    withdrawn = [
        _New(Entry(recording_id, verdict="no", **{x: getattr(old, x) for x in _BOX}), old.author_id, old.id)
        for old in unstated.values()
        if replace
        and old.verdict != "no"
        and any(authors.of(span) == old.author_id and _covers(span, old) for span in reviewed)
    ]
    _insert(session, key, new + withdrawn)
    _store_reviewed(session, scope, reviewed, authors)
    return Stored(len(new), len(labels) - len(new), len(withdrawn))


def _unseen(labels: list[Entry], earlier: list[Any], authors: Authors) -> Iterator[Entry]:
    """A label that names no author is known whoever gave it, since any lead may import the same file."""
    said = defaultdict(set)
    for old in earlier:
        said[_place(old), old.verdict].add(old.author_id)
    for entry in labels:
        people = said[_place(entry), entry.verdict]
        if authors.of(entry) not in people if entry.annotator else not people:
            people.add(authors.of(entry))
            yield entry


def stretches_of(recording: Known, entries: list[Entry]) -> Iterator[Stretch]:
    """All the audio that is labelled or reviewed."""
    duration_s = recording.facts.duration_s
    step = min(_CLIP_S, MAX_SAMPLES / 2 / recording.facts.sample_rate / recording.channels)
    # The last is up to half as long again, and never a sliver.
    count = max(1, round(duration_s / step))
    cells = {
        (entry.channel, min(cell, count - 1))
        for entry in entries
        for first in [int(entry.start / step)]
        for cell in range(first, max(first + 1, math.ceil(entry.end / step)))
    }
    for channel, cell in sorted(cells):
        end = duration_s if cell == count - 1 else (cell + 1) * step
        yield Stretch(recording.id, channel, round(cell * step, 6), round(end, 6))


def _place(label: Any) -> tuple[int, str, float, float, int]:
    """To the millisecond, which every format keeps. Calls that sound together differ in their band."""
    # A format with no way to leave the band out starts it at zero.
    start, end = (round(round(time, 6), 3) for time in (label.start, label.end))
    return label.channel, label.target, start, end, round(label.low_hz or 0)


def _covers(span: Entry, label: Any) -> bool:
    is_alike = (span.target, span.channel) == (label.target, label.channel)
    return is_alike and span.start <= label.start < span.end


def _shared(entry: Entry, author: int) -> dict[str, Any]:
    return {
        **{name: getattr(entry, name) for name in ("channel", "target", "start", "end")},
        "recording_id": entry.file,
        "author_id": author,
        "origin": "simulated" if entry.origin == "simulated" else "import",
        "created": entry.labelled_at or now(),
    }


def _insert(session: Session, key: str, labels: list[_New]) -> None:
    if not labels:
        return
    rows = [
        _shared(entry, author)
        | {name: getattr(entry, name) for name in ("verdict", "low_hz", "high_hz", "note")}
        | {"supersedes_id": old}
        for entry, author, old in labels
    ]
    statement = insert(LabelRow).returning(LabelRow.id, sort_by_parameter_order=True)
    ids = session.connection().execute(statement, rows).scalars().all()
    session.connection().execute(
        insert(ImportedLabel),
        [
            {"label_id": label_id, "import_id": key, "source": _source(entry), "share": entry.share}
            for label_id, (entry, _, _) in zip(ids, labels, strict=True)
        ],
    )


def _source(entry: Entry) -> str:
    return ", ".join(filter(None, [entry.origin or "csv", entry.campaign]))


def _store_reviewed(session: Session, scope: dict[str, Any], entries: list[Entry], authors: Authors) -> None:
    """Only what its author has not finished already."""
    wanted = defaultdict(list)
    for entry in entries:
        wanted[entry.annotator, entry.channel, entry.target].append(entry)
    earlier = session.scalars(select(ReviewedSpanRow).filter_by(**scope)).all()
    for (name, channel, target), group in wanted.items():
        author = authors.of(group[0])
        done = [
            (x.start, x.end)
            for x in earlier
            if (x.channel, x.target) == (channel, target) and (x.author_id == author or not name)
        ]
        session.add_all(
            ReviewedSpanRow(**_shared(group[0]._replace(start=start, end=end), author))
            for start, end in spans.subtract([(x.start, x.end) for x in group], done)
            if end - start > 0.001
        )
