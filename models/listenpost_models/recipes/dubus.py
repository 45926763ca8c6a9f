"""The recipe `dubus`: the small CNN of Dubus et al. 2024, on undersampled sections, stopped early."""

import copy
import math

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from ..course import Course, Fit, Progress, RecipeSettings, stages
from ..frame_sets import FrameSet
from ..networks import fastest_device, logits_of
from .published import as_fit, cross_entropy, hold_out, run_epoch, split_frames

_POSITIVE_SHARE = 0.2


class Settings(RecipeSettings):
    """As the paper has them for variable calls."""

    epochs: int = Field(default=25, ge=1, le=1000)
    batch: int = Field(default=4, ge=2, le=1024)
    rate: float = Field(default=1e-3, gt=0, le=1)
    patience: int = Field(default=10, ge=1)


class DubusNetwork(nn.Module):
    def __init__(self, targets: int) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for before, channels, size, stride in ((1, 64, 8, 4), (64, 128, 3, 2), (128, 256, 3, 2)):
            layers += [nn.Conv2d(before, channels, size, stride), nn.BatchNorm2d(channels), nn.ReLU()]
        self.body = nn.Sequential(*layers)
        dense = (nn.Linear(256, 128), nn.ReLU(), nn.Linear(128, 16), nn.ReLU(), nn.Dropout(0.25))
        self.head = nn.Sequential(*dense, nn.Linear(16, targets))

    def forward(self, frames: Tensor) -> Tensor:
        logits: Tensor = self.head(self.body(frames.mT[:, None]).amax((2, 3)))
        return logits


def train(course: Course, settings: Settings, progress: Progress) -> Fit:
    sides = split_frames(course)
    training = undersample(sides.training, course.rng)
    network = DubusNetwork(len(course.targets)).to(fastest_device())
    adam = torch.optim.Adam(network.parameters(), settings.rate)
    lowest, best_epoch, best_state = math.inf, 0, network.state_dict()
    for epoch, stage in enumerate(stages(progress, *[1] * settings.epochs), 1):
        run_epoch(network, adam, training, course.rng.permutation(len(training.truth)), settings.batch, stage)
        logits = torch.from_numpy(logits_of(network, sides.validation.inputs)).float()
        if (loss := float(cross_entropy(logits, sides.validation.truth))) < lowest:
            lowest, best_epoch, best_state = loss, epoch, copy.deepcopy(network.state_dict())
        if epoch - best_epoch >= settings.patience:
            break
    network.load_state_dict(best_state)
    note = (
        f"Measured on held-out {sides.split.units}. Those also chose the epoch, number {best_epoch}, "
        "so the figures lean high."
    )
    return as_fit(network, hold_out(network, sides.split.held_out, course, note), training, course)


def undersample(frames: FrameSet, rng: np.random.Generator) -> FrameSet:
    """Random negatives go until positives are a fifth."""
    positives, negatives = np.flatnonzero(frames.is_positive), np.flatnonzero(~frames.is_positive)
    most = round(len(positives) * (1 - _POSITIVE_SHARE) / _POSITIVE_SHARE)
    return frames[np.concatenate([positives, rng.permutation(negatives)[:most]])]
