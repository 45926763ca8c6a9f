"""From labelled audio to a detector file."""

import logging
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch

from listenpost_edge.pipeline.frontend import to_levels
from listenpost_proto.base import derive_id
from listenpost_proto.card import Card, FrontEnd, Target, Training
from listenpost_proto.errors import ListenpostError

from . import quick
from .bank import load_bank
from .export import export_detector
from .material import LabelledAudio
from .sources import open_sources

log = logging.getLogger(__name__)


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
    """The ONNX file, with its card."""
    if recipe != "quick":
        raise ListenpostError(f'There is no recipe "{recipe}"')
    sources = open_sources(material, front_end, unreadable)
    cards = [
        Target(
            name=name,
            calls=sum(len(source.calls(name)) for source in sources),
            negative_s=sum(source.negative_s(name) for source in sources),
        )
        for name in targets
    ]
    for target in cards:
        if not target.calls or not target.negative_s:
            raise ListenpostError(f'"{target.name}" has no {"negatives" if target.calls else "positives"}')
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    bank = load_bank(sources, targets, front_end, rng)
    network = quick.fit(bank, rng, steps, progress)
    training = Training(
        recipe=recipe,
        seed=seed,
        created=datetime.now(UTC),
        listenpost_version=version("listenpost"),
        labels_hash=derive_id(*(repr((a.recording, a.labels, a.reviewed)) for a in material)),
        recordings=tuple(sorted({source.audio.recording for source in sources})),
        groups=tuple(sorted({source.audio.group for source in sources})),
        batch=batch,
    )
    starts = rng.integers(0, len(bank.power) - front_end.columns + 1, 32)
    frames = to_levels(bank.power[starts[:, None] + np.arange(front_end.columns)])
    return export_detector(
        network, Card(front_end=front_end, targets=tuple(cards), training=training), frames
    )
