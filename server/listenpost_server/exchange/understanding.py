"""Reading an import's files and placing their rows on the study's recordings. Nothing is stored."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import BaseModel, Field

from listenpost_proto.base import Text
from listenpost_proto.errors import ListenpostError
from listenpost_proto.label_files import AudioIndex, Entry, Hints, LabelFile, place, read_label_files
from listenpost_proto.label_files.cells import MAX_NAME
from listenpost_proto.label_files.learning import UNEXPANDED, is_scored, some

from ..study import Study
from ..training.uploads import upload_folder
from .recordings import Known, known_recordings, short_names


class Reading(BaseModel):
    """What a lead can say about how to read the files."""

    label_column: Text = ""
    label: Text = Field(default="", max_length=MAX_NAME)
    recording: Text = ""
    # 0 means every archive, and the recordings in none.
    archive: int = Field(default=0, ge=0, lt=2**31)
    # Someone has checked the rows that have scores, or nobody has checked any row.
    scored_are_labels: bool = False
    all_are_detections: bool = False


@dataclass(frozen=True)
class Understood:
    """`rows` has each recording's labels, detections and reviewed spans, by its id."""

    files: list[LabelFile]
    rows: dict[str, list[Entry]]
    recordings: dict[str, Known]
    names: dict[str, str]
    # By the name in the file: why its rows have no recording.
    unmatched: dict[str, str]
    outside: int


def label_folder(study: Study, key: str) -> Path:
    return upload_folder(study, key) / "labels"


def understand(study: Study, key: str, reading: Reading) -> Understood:
    paths = sorted(label_folder(study, key).glob("*"))
    if not paths:
        raise ListenpostError("Its files are no longer here. Choose them again on the Labels page.")
    files = [_as_told(file, reading) for path in paths for file in _read(path, reading)]
    with study.read() as session:
        known = known_recordings(session, reading.archive)
    names = short_names(known)
    placement = place(files, AudioIndex(known, lambda path: known[path].facts, lambda path: known[path].id))
    unmatched = {
        name: f"No such recording, for {count:,} row(s)." for name, count in placement.missing.items()
    }
    for name, candidates in placement.ambiguous.items():
        unmatched[name] = f"It could be any of {some([names[known[path].id] for path in candidates], 4)}."
    doubted = {path for candidates in placement.ambiguous.values() for path in candidates}
    rows: dict[str, list[Entry]] = defaultdict(list)
    outside: Counter[str] = Counter()
    for path, entries in placement.found.items():
        recording = known[path]
        if path in placement.unexpanded:
            unmatched[path.name] = UNEXPANDED
            continue
        if path in doubted:
            entries = _unreviewed(entries)
        inside = [_cut(entry, recording) for entry in entries if _lies_in(entry, recording)]
        outside[recording.id] = len(entries) - len(inside)
        rows[recording.id] += inside
    # Copies of a recording each match the same rows.
    distinct = {key: list(dict.fromkeys(entries)) for key, entries in rows.items()}
    recordings = {one.id: one for one in known.values() if one.id in rows}
    return Understood(files, distinct, recordings, names, unmatched, outside.total())


def _read(path: Path, reading: Reading) -> list[LabelFile]:
    try:
        files = read_label_files(path, Hints(reading.label_column, reading.label, reading.recording))
    except ListenpostError as error:
        return [LabelFile(path.name, "", problems=[str(error).replace(str(path), path.name)])]
    # Where the server keeps an upload says nothing of its recordings.
    return [replace(file, folder="") for file in files]


def _as_told(file: LabelFile, reading: Reading) -> LabelFile:
    def is_guess(entry: Entry) -> bool:
        return reading.all_are_detections or (is_scored(entry) and not reading.scored_are_labels)

    entries = [x._replace(kind="detection") if x.kind == "label" and is_guess(x) else x for x in file.entries]
    if reading.all_are_detections:
        return replace(file, entries=[x for x in entries if x.kind == "detection"], recording="")
    return replace(file, entries=_unreviewed(entries) if file.problems else entries)


def _unreviewed(entries: list[Entry]) -> list[Entry]:
    """A row that could not be read or placed may be a call, so those left do not speak for the audio."""
    return [entry._replace(exhaustive=False) for entry in entries if entry.kind != "reviewed"]


def _lies_in(entry: Entry, recording: Known) -> bool:
    return entry.start < recording.facts.duration_s and entry.channel < recording.channels


def _cut(entry: Entry, recording: Known) -> Entry:
    end = min(entry.end, recording.facts.duration_s)
    return entry._replace(file=recording.id, start=round(entry.start, 6), end=round(end, 6))
