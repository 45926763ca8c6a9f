"""Material without label files: folders of yes and no clips, and clean reference recordings."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from listenpost_edge.recorders.audio import EmptyError, open_audio
from listenpost_edge.recorders.find import absolute
from listenpost_edge.recorders.identify import identify
from listenpost_proto.errors import ListenpostError, UnreadableError
from listenpost_proto.labels import Label, ReviewedSpan
from listenpost_proto.records import Recording

from .call_finding import find_calls
from .folders import LabelledFolder, find_audio
from .material import LabelledAudio

DEFAULT_TARGET = "target"
_YES = {"yes", "positive", "positives", "pos", "present", "1"}
_NO = {"no", "negative", "negatives", "neg", "absent", "noise", "background", "other", "0"}
# A file of a call is a clip if it is at most this many frames long, and otherwise is searched for calls.
_CLIP_FRAMES = 1.25
_MAX_CLIP_S = 10
_MAX_REFERENCE_S = 600


def label_examples(paths: Sequence[Path], targets: Sequence[str], frame_s: float | None) -> LabelledFolder:
    """Each file holds what its folder is named after."""
    if len(targets) > 1 and not all(path.is_dir() for path in paths):
        raise ListenpostError(
            "With several targets and no label file, put each one's files in its own folder"
        )
    folder = LabelledFolder([], {}, list(targets), {}, [], [])
    named: dict[Path, str | None] = {}
    for root in paths:
        for path in find_audio([root]):
            try:
                folder.recordings[path] = identify(path)
                named[path] = _target_of(path, root, targets)
            except EmptyError:
                continue
            except UnreadableError as error:
                folder.unreadable[path] = str(error)
    if not targets:
        # Or a forgotten --labels would train on whatever is loudest on a card.
        if all(named.values()):
            raise ListenpostError(
                "Give --labels; or, for example recordings, --target with the name of what they hold"
            )
        folder.targets.extend(sorted({name for name in named.values() if name}))
    _refuse_contradictions(named, folder)
    clip_s = _CLIP_FRAMES * frame_s if frame_s else _clip_length(named, folder)
    for path, name in named.items():
        recording = folder.recordings[path]
        try:
            labels = _calls(path, recording, name, clip_s) if name in folder.targets and name else []
        except UnreadableError as error:
            folder.unreadable[path] = str(error)
            continue
        # A reference recording may hold faint calls that were not found, so it gives no negatives.
        is_whole = [label.end - label.start for label in labels] in ([], [recording.duration_s])
        reviewed = [
            ReviewedSpan(target=target, start=0, end=recording.duration_s)
            for target in folder.targets
            if is_whole or target != name
        ]
        folder.material.append(LabelledAudio(path, recording.id, recording.group, (*labels,), (*reviewed,)))
    return folder


def _target_of(path: Path, root: Path, targets: Sequence[str]) -> str | None:
    """None for a negative. Yes and no count at any depth, and else the topmost folder names the sound."""
    below = absolute(path).parent.relative_to(absolute(root)).parts if root.is_dir() else ()
    folders = [*below] or [absolute(path).parent.name]
    folded = [name.strip().casefold() for name in (absolute(root).name, *folders)]
    if _NO.intersection(folded):
        return None
    if asked := [target for target in targets if target.casefold() in folded]:
        return asked[0]
    if below and folded[1] not in _YES:
        return below[0]
    if len(targets) > 1:
        raise ListenpostError(f"Which target does {path} hold? Put it in a folder named after one.")
    return targets[0] if targets else DEFAULT_TARGET


def _refuse_contradictions(named: dict[Path, str | None], folder: LabelledFolder) -> None:
    first: dict[str, Path] = {}
    for path, name in named.items():
        twin = first.setdefault(folder.recordings[path].id, path)
        if named[twin] != name:
            raise ListenpostError(
                f"{twin} and {path} are the same audio, in folders that say different things"
            )


def _clip_length(named: dict[Path, str | None], folder: LabelledFolder) -> float:
    """Files are clips if the negatives were cut to the same short length; else 0."""
    yes, no = (
        [folder.recordings[path].duration_s for path, name in named.items() if bool(name) == is_yes]
        for is_yes in (True, False)
    )
    length = float(np.median(yes or [0]))
    is_alike = no and abs(np.median(no) - length) <= 0.1 * length
    return _CLIP_FRAMES * length if is_alike and length <= _MAX_CLIP_S else 0


def _calls(path: Path, recording: Recording, target: str, clip_s: float) -> list[Label]:
    whole = [Label(target=target, start=0, end=recording.duration_s)]
    if recording.duration_s <= clip_s:
        return whole
    if recording.duration_s > _MAX_REFERENCE_S:
        raise UnreadableError(
            f"it is over {_MAX_REFERENCE_S // 60} minutes long, too long for a reference recording. "
            "Label its calls and give --labels, or give it as --unlabelled"
        )
    with open_audio(path) as audio:
        found = find_calls(audio.read(0, audio.length)[:, 0], audio.sample_rate, target)
    if not found and recording.duration_s > _MAX_CLIP_S:
        raise UnreadableError("no sound stands out in it. Label its calls and give --labels")
    return found or whole
