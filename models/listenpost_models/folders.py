"""Folders of recordings and label files, joined into material."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from listenpost_edge.recorders.audio import EmptyError, open_audio
from listenpost_edge.recorders.find import find_recordings
from listenpost_edge.recorders.identify import identify
from listenpost_edge.recorders.index import index_audio
from listenpost_proto.errors import ListenpostError, UnreadableError
from listenpost_proto.label_files import Entry, reviewed_audio
from listenpost_proto.label_files.learning import labels_to_learn, reviewed_to_learn, some
from listenpost_proto.labels import Label, ReviewedSpan
from listenpost_proto.records import Recording

from .majority import by_majority
from .material import LabelledAudio
from .truth import channels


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
    index = index_audio(find_audio(paths))
    warnings: list[str] = []
    rows = labels_to_learn(label_files, index, warnings)
    finished = reviewed_to_learn(reviewed_file, index, warnings) if reviewed_file else {}
    names = sorted({row.target for found in rows.values() for row in found if row.kind == "label"} - {""})
    targets = list(dict.fromkeys(targets)) or names
    warnings += doubts_about(targets, names)

    folder = LabelledFolder([], {}, targets, {}, warnings, [])
    copies: dict[str, list[Path]] = defaultdict(list)
    for path in index.paths:
        try:
            if all_reviewed or path in rows or path in finished:
                folder.recordings[path] = identify(path)
                copies[folder.recordings[path].id].append(path)
            else:
                with open_audio(path):
                    folder.unlabelled.append(path)
        except UnreadableError as error:
            # Recorders leave empty files, and only one with labels is a loss.
            if path in rows or not isinstance(error, EmptyError):
                folder.unreadable[path] = str(error)

    # Copies pool their labels, or a call boxed in one would be a negative in the other.
    for same in copies.values():
        found = [row for path in same for row in rows.get(path, ())]
        done = [row for path in same for row in finished.get(path, ())] if reviewed_file else None
        recording = folder.recordings[same[0]]
        folder.material.append(known_audio(same[0], recording, found, targets, warnings, all_reviewed, done))
    if any(recording.channels > 1 for recording in folder.recordings.values()) and not any(
        any(channels(audio)) for audio in folder.material
    ):
        warnings.append("Only channel 1 of each recording is used. A column `channel` can name another.")
    return folder


def known_audio(
    path: Path,
    recording: Recording,
    rows: list[Entry],
    targets: Sequence[str],
    warnings: list[str],
    all_reviewed: bool = False,
    finished: list[Entry] | None = None,
) -> LabelledAudio:
    """What a recording's rows come to. `finished`, if given, is the only audio that was reviewed."""
    found = by_majority(rows)
    kept = _fit(_labels(found, targets), recording, path, warnings)
    if finished is not None:
        done = finished
    elif all_reviewed:
        done = [Entry("", channel=channel) for channel in sorted({x.channel for x in kept} or {0})]
    else:
        done = reviewed_audio(found)
    refused = [
        Entry("", x.start, x.end, target=x.target, channel=x.channel) for x in kept if x.verdict == "no"
    ]
    spans = _reviewed_spans(done + refused, recording, targets)
    return LabelledAudio(path, recording.id, recording.group, kept, spans)


def find_audio(paths: Sequence[Path]) -> list[Path]:
    for path in paths:
        if not path.exists():
            raise ListenpostError(f"There is no file or folder {path}")
    files = list(dict.fromkeys(find_recordings(paths)))
    if not files:
        raise ListenpostError(f"There are no recordings under {some([str(path) for path in paths])}")
    return files


def _labels(rows: list[Entry], targets: Sequence[str]) -> list[Label]:
    """A sound that nobody named may be any target."""
    labels = [row for row in rows if row.kind == "label"]
    unnamed = [row._replace(verdict="uncertain") for row in labels if not row.target]
    named = [row for row in labels if row.target in targets]
    return [row.label() for row in named + [row._replace(target=name) for row in unnamed for name in targets]]


def doubts_about(targets: Sequence[str], names: list[str]) -> Iterator[str]:
    for target in targets:
        if target not in names:
            yield f'No label is "{target}". The labels are: {some(names) or "none"}.'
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
    rows: Iterable[Entry], recording: Recording, targets: Sequence[str]
) -> tuple[ReviewedSpan, ...]:
    spans = (
        ReviewedSpan(target=target, start=row.start, end=end, channel=row.channel)
        for row in rows
        for end in [min(row.end, recording.duration_s)]
        for target in targets
        if row.target in ("", target) and row.start < end and row.channel < recording.channels
    )
    return tuple(dict.fromkeys(spans))
