"""From labelled audio to a detector file."""

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from types import ModuleType
from typing import get_origin

import numpy as np
import torch
from pydantic import ValidationError

from listenpost_proto.base import ID_LENGTH, derive_id, sha256
from listenpost_proto.card import Card, FrontEnd, Training
from listenpost_proto.errors import ListenpostError, explain

from .catalogue import DEFAULT_RECIPE, Setting, get_recipe
from .course import Course, Fit, Progress, RecipeSettings, stages
from .export import export_detector
from .held_out import HeldOut, measure
from .material import LabelledAudio
from .parallel import one_thread
from .sources import Source, describe_targets, open_sources

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    """ONNX files with their cards, and the frames that the figures on the cards come from."""

    detector: bytes
    verifier: bytes | None
    card: Card
    held_out: HeldOut


def read_settings(recipe: str, given: Mapping[str, Setting]) -> RecipeSettings:
    kind: type[RecipeSettings] = _module(recipe).Settings
    if unknown := set(given) - set(kind.model_fields):
        known = ", ".join(kind.model_fields)
        raise ListenpostError(f'The recipe {recipe} has no setting "{min(unknown)}". It has: {known}.')
    grids = {name for name, field in kind.model_fields.items() if get_origin(field.annotation) is tuple}
    try:
        return kind(**{k: np.ravel(value).tolist() if k in grids else value for k, value in given.items()})
    except ValidationError as error:
        raise ListenpostError(f"That setting cannot be used ({explain(error)})") from None


def train_detector(
    material: Sequence[LabelledAudio],
    targets: Sequence[str],
    front_end: FrontEnd,
    *,
    unlabelled: Sequence[LabelledAudio] = (),
    recipe: str = DEFAULT_RECIPE,
    settings: Mapping[str, Setting] | None = None,
    weights: str | None = None,
    seed: int = 0,
    batch: str | None = None,
    progress: Progress = lambda share: None,
    note: Callable[[str], None] = log.info,
    unreadable: Callable[[Path, str], None] = lambda path, why: log.warning("Left out %s: %s", path, why),
) -> Outcome:
    """Files that cannot be used go to `unreadable`, and the rest goes on."""
    chosen = read_settings(recipe, settings or {})
    if not 0 <= seed < 2**63:
        raise ListenpostError("The seed cannot be negative")
    # In an order of their own, so that renaming or moving files does not change the weights.
    sources = sorted(open_sources(material, front_end, unreadable), key=_content)
    can_presume = get_recipe(recipe).takes_unlabelled
    others = sorted(open_sources(unlabelled if can_presume else (), front_end, unreadable), key=_content)
    described = describe_targets(sources, targets, others if can_presume else None, front_end.frame_s)
    for target in described:
        note(f"{target.name}: {target.calls} call(s); {target.negative_s / 3600:.3g} hours taken as negative")
    course = Course(sources, others, described, front_end, np.random.default_rng(seed), weights, note)

    learning, exporting = stages(progress, 20, 1)
    # Our own recipes bring their own threads.
    with torch.random.fork_rng(), one_thread() if front_end.version == "mel-1" else nullcontext():
        torch.manual_seed(seed)
        fit: Fit = _module(recipe).train(course, chosen, learning)

    heard = [source.audio for source in (*sources, *others)]
    training = Training(
        recipe=recipe,
        seed=seed,
        created=datetime.now(UTC),
        listenpost_version=version("listenpost"),
        labels_hash=derive_id(*map(_content, (*sources, *others))),
        recordings=tuple(sorted({audio.recording for audio in heard})),
        groups=tuple(sorted({audio.group for audio in heard})),
        batch=batch,
        settings=chosen.model_dump(exclude_none=True),
        chosen=fit.chosen,
        weights=fit.weights,
    )
    outcome = _export(fit, front_end, training)
    exporting(1)
    return outcome


def _export(fit: Fit, front_end: FrontEnd, training: Training) -> Outcome:
    targets = tuple(
        target.model_copy(update={"validation": measure(fit.held_out, column, target, front_end.frame_s)})
        for column, target in enumerate(fit.targets)
    )
    card, verifier = Card(front_end=front_end, targets=targets, training=training), None
    if fit.verifier:
        its_card = card.model_copy(update={"is_verifier": True, "context_weight": fit.context_weight})
        verifier = export_detector(fit.verifier, its_card, fit.examples)
        card = card.model_copy(update={"verifier": sha256(verifier)[:ID_LENGTH]})
    return Outcome(export_detector(fit.network, card, fit.examples), verifier, card, fit.held_out)


def _module(recipe: str) -> ModuleType:
    return import_module(f".recipes.{get_recipe(recipe).module}", __package__)


def _content(source: Source) -> str:
    """What is known of a source, free of its path and of the order of its labels."""
    known = sorted(record.model_dump_json() for record in (*source.audio.labels, *source.audio.reviewed))
    return derive_id(source.audio.recording, source.channel, *known)
