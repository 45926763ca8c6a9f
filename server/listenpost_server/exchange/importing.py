"""The `import` job: a preview of large files, or storing what the lead chose."""

import shutil
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import update

from listenpost_proto.base import Name, Record, Text
from listenpost_proto.label_files import Entry, reviewed_audio
from listenpost_proto.spans import subtract

from ..archives.cutting import SPEECH
from ..archives.stretches import cut_stretches
from ..jobs.queue import Work
from ..training.uploads import upload_folder
from .checking import best, store_detections
from .preview import make_preview
from .storing import Authors, Stored, store_labels, stretches_of
from .tables import Import
from .understanding import Reading, Understood, understand

MOST_TASKS_A_TARGET = 100_000


class Choices(Record):
    # The names in the files that are taken, each with its name in the study.
    targets: dict[str, Name]
    is_reviewed: bool = False
    # For rows that name none.
    annotator: Text = ""
    replace: bool = False
    least_score: float = 0
    most: Annotated[int, Field(ge=1, le=MOST_TASKS_A_TARGET)] = 500


def import_labels(work: Work, key: str, choices: dict[str, Any] | None = None) -> str:
    if choices is None:
        make_preview(work.study, key)
        return "Read the label files. Nothing is stored yet."
    chosen = Choices.model_validate(choices)
    with work.study.read() as session:
        reading = Reading.model_validate(session.get_one(Import, key).reading)
    found = understand(work.study, key, reading)
    failed: Counter[str] = Counter()
    notes = [
        *_import_labels(work, key, found, chosen, failed),
        *_import_detections(work, key, found, chosen, failed),
    ]
    notes += [f"{count:,} clip(s) were not stored: {cause.rstrip('?')}." for cause, count in failed.items()]
    is_complete = not (failed.keys() - {SPEECH})
    outcome = " ".join([*notes, *([] if is_complete else ["Import again to try those once more."])])
    with work.study.write() as session:
        session.execute(
            update(Import).filter_by(id=key).values(outcome=outcome or "There was nothing to store.")
        )
    if is_complete:
        shutil.rmtree(upload_folder(work.study, key), ignore_errors=True)
    return outcome


def _import_labels(
    work: Work, key: str, found: Understood, chosen: Choices, failed: Counter[str]
) -> Iterator[str]:
    # People did not look for a target that only a program names.
    named = {x.target for entries in found.rows.values() for x in entries if x.kind != "detection"}
    chosen = chosen.model_copy(
        update={"targets": {x: name for x, name in chosen.targets.items() if x in named}}
    )
    rows = {
        recording: kept
        for recording, entries in found.rows.items()
        if (kept := _chosen(entries, chosen, found.recordings[recording].facts.duration_s))
    }
    if not rows:
        return
    with work.study.write() as session:
        authors = Authors(
            session, (entry for entries in rows.values() for entry in entries), work.job.person_id
        )
    counts: list[Stored] = []
    for recording, entries in rows.items():
        with work.study.write() as session:
            counts.append(store_labels(session, key, recording, entries, authors, chosen.replace))
        work.progress(0.2 * len(counts) / len(rows))
    added, known, withdrawn = map(sum, zip(*counts, strict=True))
    stretches = [
        x for recording, entries in rows.items() for x in stretches_of(found.recordings[recording], entries)
    ]
    cuts = cut_stretches(work.study, stretches, "import", 0, on_progress=work.part(0.2, 0.7))
    failed.update(cuts.failed.values())
    yield f"Stored {added:,} new label(s) on {len(rows):,} recording(s)."
    if known:
        yield f"{known:,} were here already."
    if withdrawn:
        yield f"Withdrew {withdrawn:,} earlier label(s)."


def _import_detections(
    work: Work, key: str, found: Understood, chosen: Choices, failed: Counter[str]
) -> Iterator[str]:
    detections = [
        entry._replace(target=chosen.targets[entry.target])
        for entries in found.rows.values()
        for entry in entries
        if entry.kind == "detection" and entry.target in chosen.targets
    ]
    if not detections:
        return
    taken = best(detections, chosen.least_score, chosen.most)
    added, known, causes = store_detections(work.study, key, taken, found.recordings, work.part(0.7, 1))
    failed.update(causes)
    yield f"Made {added:,} new task(s) from {len(detections):,} detection(s)."
    if known:
        yield f"{known:,} had a task already."


def _chosen(entries: list[Entry], chosen: Choices, duration_s: float) -> list[Entry]:
    """Labels and reviewed spans, each for one target and under its name in the study."""
    labels = [entry for entry in entries if entry.kind == "label"]
    reviewed = [x._replace(end=min(x.end, duration_s)) for x in reviewed_audio(entries) if chosen.is_reviewed]
    # A sound that nobody named, or a detection that nobody checked, must not be taken for absence.
    doubts = [entry._replace(verdict="uncertain") for entry in labels if not entry.target]
    kept = [entry for entry in labels if entry.target] + doubts + _around(reviewed, entries)
    return [
        entry._replace(target=name, annotator=entry.annotator or chosen.annotator)
        for entry in kept
        for name in (
            [chosen.targets.get(entry.target)] if entry.target else dict.fromkeys(chosen.targets.values())
        )
        if name
    ]


def _around(reviewed: list[Entry], entries: list[Entry]) -> list[Entry]:
    holes = [(entry.start, entry.end) for entry in entries if entry.kind == "detection"]
    return [
        span._replace(start=start, end=end)
        for span in reviewed
        for start, end in subtract([(span.start, span.end)], holes if span.exhaustive else [])
    ]
