"""A test sample from folders of recordings and label files."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from listenpost_edge.recorders.describe import describe
from listenpost_edge.recorders.identify import identify
from listenpost_edge.recorders.index import index_audio
from listenpost_proto.errors import ListenpostError, UnreadableError
from listenpost_proto.label_files import AudioIndex, Entry
from listenpost_proto.label_files.learning import labels_to_learn, reviewed_to_learn, some
from listenpost_proto.labels import ReviewedSpan
from listenpost_proto.records import Recording
from listenpost_proto.tables import read_table

from ..folders import doubts_about, find_audio, known_audio
from ..material import LabelledAudio
from ..panel.files.reading import find_name, purpose_of
from ..panel.files.table import by_name
from ..sources import Source
from ..truth import reviewed
from .drawn import has_weights, judged_frames
from .records import RECORDER_TYPE, SITE, Sample
from .units import Piece
from .wording import counted

_STRETCH_FRAMES = 10
Rows = dict[Path, list[Entry]]


@dataclass(frozen=True)
class Files:
    """The options of `listenpost evaluate` that say what the sample is."""

    audio: Sequence[Path]
    labels: Sequence[Path] = ()
    annotators: Sequence[Path] = ()
    all_reviewed: bool = False
    reviewed: Path | None = None
    expert: str | None = None
    trainers: Sequence[str] | None = None
    subgroups: Path | None = None


def read_sample(
    files: Files,
    targets: Sequence[str],
    frame_s: float,
    warnings: list[str],
    unreadable: Callable[[Path, str], None],
) -> Sample:
    if files.all_reviewed and files.reviewed:
        raise ListenpostError("Give either --all-reviewed or --reviewed, not both")
    index = index_audio(find_audio(files.audio))
    rows, people, is_nameless = _read_rows(files, index, warnings)
    everything = [row for found in rows.values() for row in found]
    targets = _labelled_targets(everything, targets, warnings)
    finished = reviewed_to_learn(files.reviewed, index, warnings) if files.reviewed else {}
    subgroups = _read_subgroups(files.subgroups, index, warnings) if files.subgroups else {}
    expert = people[find_name(files.expert, people, "annotator")] if files.expert else None
    trainers = files.trainers and [people[find_name(x, people, "annotator")] for x in files.trainers]
    is_drawn = has_weights(everything)
    if is_drawn and (files.all_reviewed or files.reviewed):
        raise ListenpostError("Weights make a sample of frames. Drop --all-reviewed or --reviewed.")
    if is_drawn and (others := {row.target for row in everything if row.kind == "label"} - set(targets)):
        warnings.append(f"The sample's frames of {some(sorted(map(repr, others)))} are of no target here.")
    # Whose rows are the reference: the expert's, those of --labels if they name nobody, or else everyone's.
    decider = expert or ("" if is_nameless else None)

    wanted = [path for path in index.paths if files.all_reviewed or path in rows or path in finished]
    if unlabelled := len(index.paths) - len(wanted):
        warnings.append(f"{unlabelled} recording(s) have no labels. If free of calls, add --all-reviewed.")
    pieces, picked = [], 0
    for recording, same in _identified(wanted, unreadable):
        found, path = [row for one in same for row in rows.get(one, ())], same[0]
        if is_drawn:
            piece = Piece(
                LabelledAudio(path, recording.id, recording.group), {}, list(judged_frames(found, expert))
            )
        else:
            done = [row for one in same for row in finished.get(one, ())] if files.reviewed else None
            deciding = [row for row in found if decider in (None, row.annotator)]
            audio = known_audio(path, recording, deciding, targets, warnings, files.all_reviewed, done)
            own = {
                name: [x for x in found if x.annotator == name and purpose_of(x) != "ruling"]
                for name in people
            }
            marks = {name: known_audio(path, recording, its, targets, []) for name, its in own.items() if its}
            piece = Piece(_typical(audio, recording, frame_s), marks)
            picked += bool(audio.reviewed) and not piece.audio.reviewed
        named = {
            RECORDER_TYPE: describe(path).recorder,
            SITE: recording.site,
            "subgroup": subgroups.get(path),
        }
        pieces.append(replace(piece, subgroups={kind: name for kind, name in named.items() if name}))
    notes = [
        f"In {counted(picked, 'recording')} only single frames were judged. Those are left out, as a "
        "detector may have chosen them. If they were drawn at random, give each label a weight."
    ]
    reference = "the labels of {expert}" if expert else "the labels that were given"
    if decider is None and people:
        reference = "the majority of those who labelled each frame, a tie being uncertain"
    is_simulated = any(row.origin == "simulated" for row in everything)
    return Sample(pieces, reference, expert, trainers, is_simulated, notes * bool(picked))


def _read_rows(files: Files, index: AudioIndex, warnings: list[str]) -> tuple[Rows, list[str], bool]:
    """Each recording's rows, the annotators, and whether there are `labels` that name none of them."""
    if not (files.labels or files.annotators or files.all_reviewed):
        raise ListenpostError("Give the labels to test against, with --labels or --annotator")
    if len({path.stem.casefold() for path in files.annotators}) < len(files.annotators):
        raise ListenpostError(
            "Each --annotator is named after its file or folder, so those names must differ"
        )
    rows: Rows = defaultdict(list, labels_to_learn(files.labels, index, warnings) if files.labels else {})
    is_nameless = bool(rows) and not any(row.annotator for found in rows.values() for row in found)
    for own in files.annotators:
        for path, found in labels_to_learn([own], index, warnings).items():
            rows[path] += [row._replace(annotator=row.annotator or own.stem) for row in found]
    people, number = by_name(row.annotator for found in rows.values() for row in found if row.annotator)
    spelt = {"": ""} | {name: people[place] for name, place in number.items()}
    return (
        {path: [x._replace(annotator=spelt[x.annotator]) for x in rows[path]] for path in rows},
        people,
        is_nameless,
    )


def _labelled_targets(rows: list[Entry], targets: Sequence[str], warnings: list[str]) -> list[str]:
    """A misspelt target would turn every call into a false alarm, so only those with a row count."""
    names = sorted({row.target for row in rows} - {""})
    doubts = list(doubts_about(targets, names)) if names else []
    if names and not set(targets) & set(names):
        raise ListenpostError(f"The labels name none of the detector's targets. {doubts[0]}")
    warnings += doubts
    return [target for target in targets if target in names or not names]


def _identified(
    paths: list[Path], unreadable: Callable[[Path, str], None]
) -> Iterator[tuple[Recording, list[Path]]]:
    """Each recording once, with all its copies."""
    copies: dict[str, tuple[Recording, list[Path]]] = {}
    for path in paths:
        try:
            recording = identify(path)
        except UnreadableError as error:
            unreadable(path, str(error))
        else:
            copies.setdefault(recording.id, (recording, []))[1].append(path)
    yield from copies.values()


def _typical(audio: LabelledAudio, recording: Recording, frame_s: float) -> LabelledAudio:
    """Less the frames that were singled out for judging, unless they join up into a long stretch."""
    source = Source(audio, 0, recording.duration_s)
    stretches = {key: reviewed(audio, *key) for key in {(x.target, x.channel) for x in audio.reviewed}}

    def is_typical(span: ReviewedSpan) -> bool:
        around = stretches[span.target, span.channel]
        start, end = around[bisect_right(around, (span.start, math.inf)) - 1]
        is_long = end - start >= min(_STRETCH_FRAMES * frame_s, 0.9 * recording.duration_s)
        return is_long or not source.is_picked((span.start, span.end), frame_s)

    return replace(audio, reviewed=tuple(filter(is_typical, audio.reviewed)))


def _read_subgroups(path: Path, index: AudioIndex, warnings: list[str]) -> dict[Path, str]:
    found: dict[Path, str] = {}
    missing = []
    columns = {"file": ("filename", "recording", "path"), "subgroup": ("group",)}
    for row in read_table(path, columns, required=tuple(columns)):
        paths, name = index.find(row.verbatim("file")), row.text("subgroup")
        if index.differ(paths):
            raise row.error(f"it could be any of {some([str(x) for x in paths])}")
        if any(found.setdefault(one, name).casefold() != name.casefold() for one in paths):
            raise row.error("that recording already has another subgroup")
        missing += [row.text("file")] * (not paths)
    if missing:
        warnings.append(f"No recording was found for the subgroups of {some(missing)}.")
    names, number = by_name(found.values())
    return {one: names[number[name]] for one, name in found.items()}
