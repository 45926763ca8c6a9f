"""Folders of recordings and label files, joined into material."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from listenpost_edge.recorders.audio import open_audio
from listenpost_edge.recorders.find import find_recordings
from listenpost_edge.recorders.identify import identify
from listenpost_proto.errors import ListenpostError, UnreadableError
from listenpost_proto.label_files import AudioIndex, LabelRow, ReviewedRow, read_labels, read_reviewed
from listenpost_proto.labels import Label, ReviewedSpan
from listenpost_proto.records import Recording

from .material import LabelledAudio
from .truth import channels

_Row = TypeVar("_Row", LabelRow, ReviewedRow)


@dataclass(frozen=True)
class LabelledFolder:
    """`material` and `recordings` hold the files of which something is known; the rest is `unlabelled`."""

    material: list[LabelledAudio]
    recordings: dict[Path, Recording]
    targets: list[str]
    unreadable: dict[Path, str]
    warnings: list[str]
    unlabelled: list[Path]


def label_recordings(
    paths: Sequence[Path],
    label_files: Sequence[Path],
    *,
    targets: Sequence[str] = (),
    all_reviewed: bool = False,
    reviewed_file: Path | None = None,
) -> LabelledFolder:
    """A recording that the label files name counts as reviewed, unless the last two options say otherwise.

    With no `targets`, every label is one.
    """
    if all_reviewed and reviewed_file:
        raise ListenpostError("Give either --all-reviewed or --reviewed, not both")
    files = _find(paths)
    warnings: list[str] = []
    rows = _match([row for path in label_files for row in read_labels(path)], files, "labels", warnings)
    finished = (
        _match(read_reviewed(reviewed_file), files, "reviewed spans", warnings) if reviewed_file else {}
    )
    labels = {path: [row.label for row in rows[path] if row.label] for path in rows}
    names = sorted({label.target for found in labels.values() for label in found})
    targets = list(dict.fromkeys(targets)) or names
    warnings += _doubts_about(targets, names)
    unnamed = [(path, row.unnamed) for path in rows for row in rows[path] if row.unnamed]
    for path, (start, end) in unnamed:
        labels[path] += [Label(target=name, start=start, end=end, verdict="uncertain") for name in targets]
    if unnamed:
        warnings.append(f"{len(unnamed)} row(s) have times but no label, and count as uncertain.")

    folder = LabelledFolder([], {}, targets, {}, warnings, [])
    copies: dict[str, list[Path]] = defaultdict(list)
    for path in files:
        try:
            if all_reviewed or path in rows or path in finished:
                folder.recordings[path] = identify(path)
                copies[folder.recordings[path].id].append(path)
            else:
                with open_audio(path):
                    folder.unlabelled.append(path)
        except UnreadableError as error:
            folder.unreadable[path] = str(error)

    # Copies pool their labels, or a call boxed in one would be a negative in the other.
    for same in copies.values():
        recording = folder.recordings[same[0]]
        found = [label for path in same for label in labels.get(path, ()) if label.target in targets]
        kept = _fit(found, recording, same[0], warnings)
        if reviewed_file:
            done = [row for path in same for row in finished.get(path, ())]
        else:
            done = [ReviewedRow("", None, None, c) for c in sorted({x.channel for x in kept} or {0})]
        done += [ReviewedRow("", (x.start, x.end), x.target, x.channel) for x in kept if x.verdict == "no"]
        spans = _reviewed_spans(done, recording, targets)
        folder.material.append(LabelledAudio(same[0], recording.id, recording.group, kept, spans))
    if any(recording.channels > 1 for recording in folder.recordings.values()) and not any(
        any(channels(audio)) for audio in folder.material
    ):
        warnings.append("Only channel 1 of each recording is used. A column `channel` can name another.")
    return folder


def _find(paths: Sequence[Path]) -> list[Path]:
    for path in paths:
        if not path.exists():
            raise ListenpostError(f"There is no file or folder {path}")
    files = list(dict.fromkeys(find_recordings(paths)))
    if not files:
        raise ListenpostError(f"There are no recordings under {_some([str(path) for path in paths])}")
    return files


def _match(rows: list[_Row], files: list[Path], what: str, warnings: list[str]) -> dict[Path, list[_Row]]:
    index = AudioIndex(files)
    found = {name: index.find(name) for name in dict.fromkeys(row.file for row in rows)}
    for name, matches in found.items():
        if len({path.resolve() for path in matches}) > 1:
            raise ListenpostError(
                f'The {what} name "{name}", which could be any of {_some([str(path) for path in matches])}. '
                "Put enough of its path in the file column to tell them apart."
            )
    missing = [name for name, matches in found.items() if not matches]
    if missing and len(missing) == len(found):
        raise ListenpostError(
            f"The {what} match no audio. They name {_some(missing, 3)}; "
            f"the recordings are {_some([path.name for path in files], 3)}."
        )
    if missing:
        warnings.append(f"No recording was found for the {what} of {_some(missing)}.")
    matched = defaultdict(list)
    for row in rows:
        for path in found[row.file]:
            matched[path].append(row)
    return dict(matched)


def _doubts_about(targets: Sequence[str], names: list[str]) -> Iterator[str]:
    for target in targets:
        if target not in names:
            yield f'No label is "{target}". The labels are: {_some(names) or "none"}.'
        for name in names:
            if name != target and name.casefold() == target.casefold():
                yield f'"{name}" counts as another sound than "{target}". If it is the same, spell it alike.'


def _fit(labels: list[Label], recording: Recording, path: Path, warnings: list[str]) -> tuple[Label, ...]:
    """The distinct labels that lie in the recording, cut to its end."""
    end = recording.duration_s
    inside = [label for label in labels if label.start < end and label.channel < recording.channels]
    if len(inside) < len(labels):
        warnings.append(
            f"{path}: left out {len(labels) - len(inside)} of its labels, which lie outside its {end:g} s "
            f"or its {recording.channels} channel(s). Times are in seconds, and channels count from 1."
        )
    return tuple(dict.fromkeys(label.model_copy(update={"end": min(label.end, end)}) for label in inside))


def _reviewed_spans(
    rows: Iterable[ReviewedRow], recording: Recording, targets: Sequence[str]
) -> tuple[ReviewedSpan, ...]:
    return tuple(
        ReviewedSpan(target=target, start=start, end=min(end, recording.duration_s), channel=row.channel)
        for row in rows
        for start, end in [row.span or (0, recording.duration_s)]
        for target in targets
        if row.target in (None, target)
        and start < min(end, recording.duration_s)
        and row.channel < recording.channels
    )


def _some(names: Collection[str], most: int = 10) -> str:
    listed = ", ".join(list(names)[:most])
    return f"{listed} and {len(names) - most} more" if len(names) > most else listed
