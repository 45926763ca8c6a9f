"""Labels for training. A lost label would teach a detector to miss its call, so doubt is an error."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..errors import ListenpostError
from .entries import Entry, LabelFile
from .matching import AudioIndex, Placement, place
from .ours import read_reviewed
from .reading import entries_of, read_label_files

UNEXPANDED = (
    "Other programs play a triggered recording without its silences, so their times are too early. "
    "Expand it with the AudioMoth Configuration App and label the result. "
    "If the times are right as they are, convert the labels to CSV first."
)


def labels_to_learn(paths: Sequence[Path], index: AudioIndex, warnings: list[str]) -> dict[Path, list[Entry]]:
    """Each recording's labels and reviewed spans. A label with no target may be any of them."""
    files = [file for path in paths for file in _by_people(path, warnings)]
    if len(files) == len(index.paths) == 1 and files[0].recording and not index.find(files[0].recording):
        name = index.paths[0].name
        warnings.append(f"{files[0].name} names no recording, so its labels are taken to be those of {name}.")
        entries = [entry._replace(file=name) for entry in files[0].entries]
        files = [replace(files[0], recording=name, entries=entries)]
    found = _placed(place(files, index), index, "labels", warnings)
    warnings += _doubts([entry for entries in found.values() for entry in entries])
    return {
        path: [
            entry._replace(kind="label", target="") if entry.kind == "detection" else entry
            for entry in entries
        ]
        for path, entries in found.items()
        if any(entry.kind != "detection" for entry in entries)
    }


def reviewed_to_learn(path: Path, index: AudioIndex, warnings: list[str]) -> dict[Path, list[Entry]]:
    file = LabelFile(path.name, "csv", read_reviewed(path), folder=str(path.absolute().parent))
    return _placed(place([file], index), index, "reviewed spans", warnings)


def is_scored(entry: Entry) -> bool:
    """From a table that a detector wrote, such as a scan's, with no sign of whether anyone checked it."""
    return entry.score is not None and entry.origin in ("", "raven")


def some(names: Collection[str], most: int = 10) -> str:
    listed = ", ".join(list(names)[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed


def _by_people(path: Path, warnings: list[str]) -> list[LabelFile]:
    files = read_label_files(path)
    entries_of(files)
    if others := [file.name for file in files if not file.format]:
        warnings.append(f"Passed over, as they are not label files: {some(others)}.")
    guessed = [file.name for file in files if _only_guesses(file)]
    kept = [file for file in files if file.format and not _only_guesses(file)]
    if not kept:
        raise ListenpostError(
            f"{some(guessed, 3)}: these are another program's detections, not labels, and training on them "
            "would copy its mistakes. Check them first: import them on the server's Labels page, or run "
            "`listenpost labels convert FILE -o checked.csv` and fill in the column verdict."
        )
    if guessed:
        warnings.append(f"Passed over, as they hold a program's detections and no labels: {some(guessed)}.")
    return kept


def _only_guesses(file: LabelFile) -> bool:
    if not file.entries:
        return file.format.startswith("birdnet")
    return all(entry.kind == "detection" for entry in file.entries)


def _placed(
    placement: Placement, index: AudioIndex, what: str, warnings: list[str]
) -> dict[Path, list[Entry]]:
    for name, paths in placement.ambiguous.items():
        raise ListenpostError(
            f'The {what} name "{name}", which could be any of {some([str(path) for path in paths])}. '
            "Put enough of its path in the file column to tell them apart, or give one site's audio."
        )
    if placement.unexpanded:
        raise ListenpostError(f"{some(sorted(path.name for path in placement.unexpanded), 3)}: {UNEXPANDED}")
    if placement.missing and not placement.found:
        raise ListenpostError(
            f"The {what} match no audio. They name {some(placement.missing, 3)}; "
            f"the recordings are {some([path.name for path in index.paths], 3)}."
        )
    if placement.missing:
        warnings.append(f"No recording was found for the {what} of {some(placement.missing)}.")
    return dict(placement.found)


def _doubts(entries: list[Entry]) -> Iterator[str]:
    kinds = Counter(entry.kind for entry in entries)
    labels = [entry for entry in entries if entry.kind == "label"]
    if unnamed := sum(not entry.target for entry in labels):
        yield (
            f"{unnamed} row(s) have times but no label, and count as uncertain. "
            "`listenpost labels convert --label NAME` gives them one."
        )
    if len(people := {entry.annotator for entry in entries} - {""}) > 1:
        yield (
            f"The labels are by {len(people)} annotators. Where several reviewed the same audio, "
            "their majority counts; `listenpost consensus` has other methods."
        )
    if kinds["detection"]:
        yield f"{kinds['detection']} row(s) are detections that nobody checked, and are not learned from."
    if scored := sum(map(is_scored, labels)):
        yield f"{scored} label(s) have a score. They count as right, so someone must have checked each."
