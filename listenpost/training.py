"""Training a detector from folders of recordings and label files."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from listenpost_edge.pipeline.detector import Detector
from listenpost_models.defaults import Band, choose_front_end
from listenpost_models.folders import LabelledFolder, label_recordings
from listenpost_models.sources import describe_targets, open_sources
from listenpost_models.training import check_recipe, train_detector
from listenpost_proto.card import Card, FrontEnd
from listenpost_proto.errors import ListenpostError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """The detector's file and card, and the recordings that were left out, each with its cause."""

    path: Path
    card: Card
    unreadable: dict[Path, str]


def train(
    audio: Paths,
    labels: Paths,
    output: str | os.PathLike[str],
    *,
    targets: str | Iterable[str] | None = None,
    frame: float | None = None,
    band: Band | None = None,
    recipe: str = "quick",
    all_reviewed: bool = False,
    reviewed: str | os.PathLike[str] | None = None,
    unlabelled: Paths | None = None,
    seed: int = 0,
    steps: int | None = None,
    progress: Callable[[float], None] = lambda share: None,
    note: Callable[[str], None] = log.info,
    warn: Callable[[str], None] = log.warning,
) -> Trained:
    """Train a detector and write it to `output`. The options are those of `listenpost train`.

    `progress` takes the share done, `note` what is being trained on, and `warn` what was left out.
    """
    check_recipe(recipe)
    _check_writable(Path(output))
    folder = label_recordings(
        _paths(audio),
        _paths(labels),
        targets=[targets] if isinstance(targets, str) else list(targets or ()),
        all_reviewed=all_reviewed,
        reviewed_file=Path(reviewed) if reviewed else None,
    )
    unreadable: dict[Path, str] = {}

    def leave_out(path: Path, cause: str) -> None:
        unreadable[path] = cause
        warn(f"Left out {path}: {cause}")

    for path, cause in folder.unreadable.items():
        leave_out(path, cause)
    _check_labels(folder, warn)
    front_end = choose_front_end(folder.material, folder.recordings, frame, band)
    note(_describe_front_end(front_end, frame, band))
    sources = open_sources(folder.material, front_end, leave_out)
    if folder.unlabelled:
        note(
            f"Not used: {len(folder.unlabelled)} recording(s) with no labels. "
            "If they hold no calls, add --all-reviewed."
        )
    if unlabelled:
        note(f"Not used: --unlabelled. The recipe {recipe} learns from labelled audio only.")
    for target in describe_targets(sources, folder.targets):
        note(f"{target.name}: {target.calls} call(s); {target.negative_s / 3600:.3g} hours taken as negative")

    material = [audio for audio in folder.material if audio.path not in unreadable]
    model = train_detector(
        material,
        folder.targets,
        front_end,
        recipe=recipe,
        seed=seed,
        steps=steps,
        progress=progress,
        unreadable=leave_out,
    )
    _write(Path(output), model)
    return Trained(Path(output), Detector(model).card, unreadable)


def _paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]


def _check_labels(folder: LabelledFolder, warn: Callable[[str], None]) -> None:
    for warning in folder.warnings:
        warn(warning)
    if not folder.targets:
        raise ListenpostError("The label files hold no labels, so there are no positives")
    called = {label.target for audio in folder.material for label in audio.labels if label.verdict == "yes"}
    for target in folder.targets:
        if target not in called:
            raise ListenpostError(f'"{target}" has no positives: no usable recording has a yes label for it')


def _describe_front_end(front_end: FrontEnd, frame: float | None, band: Band | None) -> str:
    chosen = [flag for flag, given in (("--frame", frame), ("--band", band)) if given is None]
    text = f"Frames of {front_end.frame_s:g} s, band {front_end.low_hz:g}-{front_end.high_hz:g} Hz"
    return f"{text} (to choose for yourself, give {' and '.join(chosen)})" if chosen else text


def _check_writable(path: Path) -> None:
    if path.name == "-" or path.is_dir():
        raise ListenpostError(f"Cannot write a detector to {path}. Name a file, such as detector.onnx.")
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()


def _write(path: Path, model: bytes) -> None:
    """An older detector stays until the new one is whole."""
    partial = path.with_name(f".{path.name}.part")
    with _writing(path):
        partial.write_bytes(model)
        partial.replace(path)


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ListenpostError(f"Cannot write {path}: {error.strerror}") from None
