"""The recipe `van-osta`: the ResNet-34 of van Osta et al. 2023, with grid search and final fit."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Annotated, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import Field
from torch import Tensor, nn

from listenpost_proto.errors import ListenpostError

from ..course import Course, Fit, Progress, RecipeSettings, stages
from ..frame_sets import FrameSet, load_frames, shifted_calls
from ..held_out import HeldOut
from ..networks import fastest_device, logits_of, quick_precision
from ..pretrained import Pretrained, find_pretrained
from ..resnet import ResNet
from ..sources import Source
from .published import as_fit, cross_entropy, hold_out, lacking, run_epoch, split_frames

WEIGHTS = "timm/resnet34.a1_in1k"
_DECAY_AN_EPOCH = 0.9
_SHIFTED_COPIES = 3
_IMAGENET_MEANS = (0.485, 0.456, 0.406)
_IMAGENET_SPREADS = (0.229, 0.224, 0.225)
_NOT_MEASURED = "Cannot tell: with one value for each setting there is no search, and nothing is held out."


class Settings(RecipeSettings):
    """The first three are the grid. `size` is the side that pictures are resized to; 0 leaves them alone."""

    epochs: tuple[Annotated[int, Field(ge=1, le=1000)], ...] = Field(default=(10, 20), min_length=1)
    batch: tuple[Annotated[int, Field(ge=2, le=1024)], ...] = Field(default=(32, 64), min_length=1)
    rate: tuple[Annotated[float, Field(gt=0, le=1)], ...] = Field(default=(1e-4, 1e-3), min_length=1)
    size: int = Field(default=0, ge=0, le=512)


class _Choice(NamedTuple):
    epochs: int
    batch: int
    rate: float


class VanOstaNetwork(nn.Module):
    def __init__(self, targets: int, size: int, pretrained: Pretrained) -> None:
        super().__init__()
        self._size = size
        self.body = ResNet((3, 4, 6, 3))
        pretrained.load_into(self.body)
        self.head = nn.Linear(self.body.channels, targets)

    def forward(self, frames: Tensor) -> Tensor:
        pictures = frames.mT.flip(1)[:, None]
        if self._size:
            pictures = nn.functional.interpolate(pictures, (self._size, self._size), mode="bilinear")
        means, spreads = (frames.new_tensor(x)[:, None, None] for x in (_IMAGENET_MEANS, _IMAGENET_SPREADS))
        with quick_precision(self):
            features = self.body((pictures - means) / spreads)
        logits: Tensor = self.head(features.float().mean((2, 3)))
        return logits


def train(course: Course, settings: Settings, progress: Progress) -> Fit:
    pretrained = find_pretrained(WEIGHTS, course.weights)

    def new_network() -> nn.Module:
        network = VanOstaNetwork(len(course.targets), settings.size, pretrained)
        return network.to(fastest_device())

    grid = [_Choice(*values) for values in product(settings.epochs, settings.batch, settings.rate)]
    runs = len(settings.batch) * len(settings.rate) if len(grid) > 1 else 0
    searching, fitting = stages(progress, 0.7 * runs, 1)
    choice, held_out = grid[0], HeldOut(note=_NOT_MEASURED)
    if runs:
        choice, held_out = _search(course, settings, new_network, searching)
    frames = load_frames(course.sources, course.names, course.front_end, course.rng)
    if names := lacking(frames, course):
        raise ListenpostError(f'"{names[0]}" needs whole reviewed frames both with and without a call')
    frames, network = _with_shifts(frames, course.sources, course), new_network()
    for _ in _epochs(network, frames, choice, course.rng, fitting):
        pass
    fit = as_fit(network, held_out, frames, course)
    return replace(fit, weights=pretrained.sha256, chosen=choice._asdict())


def _search(
    course: Course, settings: Settings, new_network: Callable[[], nn.Module], progress: Progress
) -> tuple[_Choice, HeldOut]:
    """The choice with the best F1 on the validation side; of equals, that with the lowest loss."""
    sides = split_frames(course)
    training = _with_shifts(sides.training, sides.split.training, course)
    note = (
        f"Measured on held-out {sides.split.units} with the best network of the search, which those also "
        "chose, so the figures lean high. The detector was then trained on all the labels."
    )
    runs = list(product(settings.batch, settings.rate))
    best = None
    for (batch, rate), stage in zip(runs, stages(progress, *[1] * len(runs)), strict=True):
        network = new_network()
        # The rate depends only on the epoch, so a short run is the start of a long one.
        for epoch in _epochs(
            network, training, _Choice(max(settings.epochs), batch, rate), course.rng, stage
        ):
            if epoch in settings.epochs:
                merit = _merit(network, sides.validation)
                if best is None or merit > best[0]:
                    held_out = hold_out(network, sides.split.held_out, course, note)
                    best = merit, _Choice(epoch, batch, rate), held_out
    assert best
    return best[1:]


def _merit(network: nn.Module, frames: FrameSet) -> tuple[float, float]:
    logits = logits_of(network, frames.inputs)
    found, calls = (logits > 0) & ~np.isnan(frames.truth), frames.truth > 0.5
    f1 = 2 * (found & calls).sum() / max(int(found.sum() + calls.sum()), 1)
    return f1, -float(cross_entropy(torch.from_numpy(logits).float(), frames.truth))


def _with_shifts(frames: FrameSet, sources: Sequence[Source], course: Course) -> FrameSet:
    return frames + shifted_calls(sources, course.names, course.front_end, course.rng, _SHIFTED_COPIES)


def _epochs(
    network: nn.Module, frames: FrameSet, choice: _Choice, rng: np.random.Generator, progress: Progress
) -> Iterator[int]:
    """Yields each epoch's number once it is done."""
    adam = torch.optim.Adam(network.parameters(), choice.rate)
    decay = torch.optim.lr_scheduler.ExponentialLR(adam, _DECAY_AN_EPOCH)
    chances = sampling_chances(frames)
    for epoch, stage in enumerate(stages(progress, *[1] * choice.epochs), 1):
        run_epoch(
            network, adam, frames, rng.choice(len(chances), len(chances), p=chances), choice.batch, stage
        )
        decay.step()
        yield epoch


def sampling_chances(frames: FrameSet) -> NDArray[np.float64]:
    """Each frame weighs one over the size of its class: a target, or none."""
    classes = np.column_stack([frames.truth > 0, ~frames.is_positive])
    weights = (classes / np.maximum(classes.sum(axis=0), 1)).sum(axis=1)
    return np.asarray(weights / weights.sum())
