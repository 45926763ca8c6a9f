"""Training a detector from folders of recordings and label files."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from listenpost_edge.pipeline.detector import Detector
from listenpost_models.catalogue import DEFAULT_RECIPE, Preset, Setting, get_preset, get_recipe
from listenpost_models.defaults import Band, choose_frame_and_band
from listenpost_models.doubts import Doubt, doubtful_labels
from listenpost_models.examples import label_examples
from listenpost_models.folders import LabelledFolder, find_audio, label_recordings
from listenpost_models.outputs import Outputs
from listenpost_models.pretrained import RANDOM
from listenpost_models.training import Outcome, read_settings, train_detector
from listenpost_models.unlabelled import sample_unlabelled
from listenpost_proto.card import Card, FrontEnd
from listenpost_proto.errors import ListenpostError

from .paths import AnyPath, Paths, as_paths

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trained:
    """The files written, the card, the labels to check, and the recordings left out, each with its cause."""

    path: Path
    verifier: Path | None
    report: Path
    card: Card
    doubts: list[Doubt]
    unreadable: dict[Path, str]


def train(
    audio: Paths,
    labels: Paths | None,
    output: AnyPath,
    *,
    targets: str | Iterable[str] | None = None,
    frame: float | None = None,
    band: Band | None = None,
    recipe: str | None = None,
    preset: str | None = None,
    like: AnyPath | None = None,
    all_reviewed: bool = False,
    reviewed: AnyPath | None = None,
    unlabelled: Paths | None = None,
    weights: AnyPath | None = None,
    seed: int | None = None,
    steps: int | None = None,
    settings: Mapping[str, Setting] | None = None,
    progress: Callable[[float], None] = lambda share: None,
    note: Callable[[str], None] = log.info,
    warn: Callable[[str], None] = log.warning,
) -> Trained:
    """Train a detector and write it to `output`. The options are those of `listenpost train`.

    `progress` takes the share done, `note` what is being trained on, and `warn` what was left out.
    """
    settings = {**(settings or {}), **({} if steps is None else {"steps": steps})}
    model = Detector.load(Path(like)).card if like else None
    if base := _base(preset, model):
        recipe, frame, band = (
            recipe or base.recipe,
            base.frame_s if frame is None else frame,
            band or base.band,
        )
        settings = {**(base.settings if recipe == base.recipe else {}), **settings}
    names = [targets] if isinstance(targets, str) else list(targets or (model.target_names if model else ()))
    seed = (model.training.seed if model else 0) if seed is None else seed
    recipe = recipe or DEFAULT_RECIPE
    was_random = model and model.training.recipe == recipe and not model.training.weights
    read_settings(recipe, settings)
    outputs = Outputs(Path(output))
    unreadable: dict[Path, str] = {}

    def leave_out(path: Path, cause: str) -> None:
        if path not in unreadable:
            unreadable[path] = cause
            warn(f"Left out {path}: {cause}")

    folder = _read_folder(as_paths(audio), as_paths(labels), names, frame, all_reviewed, reviewed)
    for path, cause in folder.unreadable.items():
        leave_out(path, cause)
    _check_labels(folder, warn)
    front_end = get_recipe(recipe).make_front_end(
        *choose_frame_and_band(folder.material, folder.recordings, frame, band)
    )
    note(_describe_front_end(front_end, frame, band))
    others = folder.unlabelled + (find_audio(as_paths(unlabelled)) if unlabelled else [])
    if folder.unlabelled:
        note(f"{len(folder.unlabelled)} recording(s) have no labels. If free of calls, add --all-reviewed.")
    if others and not get_recipe(recipe).takes_unlabelled:
        note(f"The recipe {recipe} learns from labelled audio only.")
        others = []

    outcome = train_detector(
        folder.material,
        folder.targets,
        front_end,
        unlabelled=sample_unlabelled(others, folder.material, front_end.hop_s, seed, leave_out),
        recipe=recipe,
        settings=settings,
        weights=str(weights) if weights else RANDOM if was_random else None,
        seed=seed,
        progress=progress,
        note=note,
        unreadable=leave_out,
    )
    if model:
        _compare(outcome.card, model, warn)
    return write_trained(outputs, outcome, unreadable)


def write_trained(outputs: Outputs, outcome: Outcome, unreadable: dict[Path, str]) -> Trained:
    doubts = doubtful_labels(outcome.held_out, outcome.card)
    outputs.write(outcome, doubts)
    verifier = outputs.verifier if outcome.verifier else None
    return Trained(outputs.detector, verifier, outputs.report, outcome.card, doubts, unreadable)


def _base(preset: str | None, model: Card | None) -> Preset | None:
    """What stands in for the options that were not given."""
    if preset and model:
        raise ListenpostError("Give either --preset or --like, not both")
    if model:
        band = model.front_end.low_hz, model.front_end.high_hz
        return Preset(model.training.recipe, model.front_end.frame_s, band, model.training.settings)
    return get_preset(preset) if preset else None


def _read_folder(
    audio: list[Path],
    labels: list[Path],
    targets: list[str],
    frame: float | None,
    all_reviewed: bool,
    reviewed: AnyPath | None,
) -> LabelledFolder:
    if labels:
        table = Path(reviewed) if reviewed else None
        return label_recordings(
            audio, labels, targets=targets, all_reviewed=all_reviewed, reviewed_file=table
        )
    if all_reviewed or reviewed:
        raise ListenpostError("--all-reviewed and --reviewed need --labels")
    return label_examples(audio, targets, frame)


def _check_labels(folder: LabelledFolder, warn: Callable[[str], None]) -> None:
    for warning in folder.warnings:
        warn(warning)
    if not folder.targets:
        raise ListenpostError("The label files or folders hold no labels, so there are no positives")
    called = {label.target for audio in folder.material for label in audio.labels if label.verdict == "yes"}
    for target in folder.targets:
        if target not in called:
            raise ListenpostError(f'"{target}" has no positives: no usable recording has a yes label for it')


def _describe_front_end(front_end: FrontEnd, frame: float | None, band: Band | None) -> str:
    chosen = [flag for flag, given in (("--frame", frame), ("--band", band)) if given is None]
    text = f"Frames of {front_end.frame_s:g} s, band {front_end.low_hz:g}-{front_end.high_hz:g} Hz"
    return f"{text} (to choose for yourself, give {' and '.join(chosen)})" if chosen else text


def _compare(card: Card, model: Card, warn: Callable[[str], None]) -> None:
    parts = {
        "labels_hash": "labels or audio",
        "weights": "pretrained weights",
        "listenpost_version": "version",
    }
    for name, what in parts.items():
        if getattr(card.training, name) != getattr(model.training, name):
            warn(f"Not an exact repeat: the detector in --like had other {what}.")
