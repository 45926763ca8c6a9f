"""From labelled audio to a detector file."""

import logging
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from listenpost_edge.pipeline.frontend import Floats, to_levels
from listenpost_proto.base import derive_id
from listenpost_proto.card import Card, FrontEnd, Training, Validation
from listenpost_proto.errors import ListenpostError

from .bank import Bank, load_bank
from .export import export_detector
from .material import LabelledAudio
from .parallel import one_thread
from .quick import train_quick
from .sources import Source, describe_targets, open_sources
from .splits import split_sources
from .validation import CANNOT_TELL, validate

RECIPES = {"quick": train_quick}

# Of the steps, for the network that is trained only to be measured.
_TRIAL_SHARE = 0.5
_CHECKED_FRAMES = 32

log = logging.getLogger(__name__)


def check_recipe(recipe: str) -> None:
    if recipe not in RECIPES:
        raise ListenpostError(f'There is no recipe "{recipe}". The recipes are: {", ".join(RECIPES)}.')


def train_detector(
    material: Sequence[LabelledAudio],
    targets: Sequence[str],
    front_end: FrontEnd,
    *,
    recipe: str = "quick",
    seed: int = 0,
    batch: str | None = None,
    progress: Callable[[float], None] = lambda share: None,
    unreadable: Callable[[Path, str], None] = lambda path, why: log.warning("Left out %s: %s", path, why),
    steps: int | None = None,
) -> bytes:
    """The ONNX file with its card. Files that cannot be used go to `unreadable`, and the rest goes on."""
    check_recipe(recipe)
    if not 0 <= seed < 2**63 or (steps is not None and steps < 1):
        raise ListenpostError("The seed cannot be negative, and training takes at least one step")
    # In an order of their own, so that renaming or moving files does not change the weights.
    sources = sorted(open_sources(material, front_end, unreadable), key=_content)
    described = describe_targets(sources, targets)
    figures = [Validation(calls=0, frames=0, note=CANNOT_TELL)] * len(targets)
    rng = np.random.default_rng(seed)
    split = split_sources(sources, targets, front_end.frame_s, rng)
    bank = load_bank(sources, targets, front_end, rng)
    _check_bank(bank, targets)

    with torch.random.fork_rng(devices=[]), one_thread():
        torch.manual_seed(seed)
        network = RECIPES[recipe](bank, rng, lambda share: progress(0.02 + 0.63 * share), steps, 1)
        frames = _sample_frames(bank, rng)
        if split and not (bank := load_bank(split.training, targets, front_end, rng)).lacks().any():
            trial = RECIPES[recipe](
                bank, rng, lambda share: progress(0.65 + 0.32 * share), steps, _TRIAL_SHARE
            )
            note = (
                f"Measured on held-out {split.units}, with a second network trained without them for "
                f"{_TRIAL_SHARE:.0%} of the steps. The detector itself learnt from all the labels."
            )
            figures = validate(trial, split.held_out, described, front_end, note)

    card = Card(
        front_end=front_end,
        targets=tuple(
            target.model_copy(update={"validation": validation})
            for target, validation in zip(described, figures, strict=True)
        ),
        training=Training(
            recipe=recipe,
            seed=seed,
            created=datetime.now(UTC),
            listenpost_version=version("listenpost"),
            labels_hash=derive_id(*map(_content, sources)),
            recordings=tuple(sorted({source.audio.recording for source in sources})),
            groups=tuple(sorted({source.audio.group for source in sources})),
            batch=batch,
        ),
    )
    model = export_detector(network, card, frames)
    progress(1)
    return model


def _check_bank(bank: Bank, targets: Sequence[str]) -> None:
    for name, (no_calls, no_negatives) in zip(targets, bank.lacks(), strict=True):
        if no_calls:
            raise ListenpostError(
                f'"{name}" has no positives: its labels all lie in digital silence. Is their channel right?'
            )
        if no_negatives:
            raise ListenpostError(
                f'"{name}" has no negatives: no whole frame of reviewed audio is free of it. '
                "Add reviewed recordings without it, or use a shorter frame."
            )


def _content(source: Source) -> str:
    """What is known of a source, free of its path and of the order of its labels."""
    known = sorted(record.model_dump_json() for record in (*source.audio.labels, *source.audio.reviewed))
    return derive_id(source.audio.recording, source.channel, *known)


def _sample_frames(bank: Bank, rng: np.random.Generator) -> Floats:
    """Frames with calls and without, for the export to check itself on."""
    columns = bank.front_end.columns
    starts = np.concatenate(
        [rng.choice(bank.calls[:, 1], _CHECKED_FRAMES), rng.choice(bank.negatives, _CHECKED_FRAMES)]
    )
    return to_levels(bank.power[np.minimum(starts, len(bank.power) - columns)[:, None] + np.arange(columns)])
