"""Training a detector from folders of recordings and label files."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from listenpost_edge.pipeline.detector import Detector
from listenpost_models.defaults import choose_front_end
from listenpost_models.folders import label_recordings
from listenpost_models.training import train_detector
from listenpost_proto.card import Card

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class Trained:
    """The detector's file and card, and the input that was left out or looked wrong."""

    path: Path
    card: Card
    unreadable: dict[Path, str]
    warnings: list[str]


def train(
    audio: Paths,
    labels: Paths,
    output: str | os.PathLike[str],
    *,
    targets: str | Iterable[str] | None = None,
    frame: float | None = None,
    band: tuple[float, float] | None = None,
    recipe: str = "quick",
    all_reviewed: bool = False,
    reviewed: str | os.PathLike[str] | None = None,
    unlabelled: Paths | None = None,
    seed: int = 0,
    steps: int | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> Trained:
    """Train a detector and write it to `output`. The options are those of `listenpost train`."""
    folder = label_recordings(
        _paths(audio),
        _paths(labels),
        targets=[targets] if isinstance(targets, str) else list(targets or ()),
        all_reviewed=all_reviewed,
        reviewed_file=Path(reviewed) if reviewed else None,
    )
    front_end = choose_front_end(folder.material, folder.recordings, frame, band)
    model = train_detector(
        folder.material, folder.targets, front_end, recipe=recipe, seed=seed, progress=progress, steps=steps
    )
    Path(output).write_bytes(model)
    return Trained(Path(output), Detector(model).card, folder.unreadable, folder.warnings)


def _paths(paths: Paths) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
