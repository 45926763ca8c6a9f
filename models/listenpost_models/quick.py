"""The recipe `quick`: the small network, from scratch, on augmented crops."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from listenpost_edge.pipeline.frontend import Floats

from .bank import Bank
from .crops import Cropper
from .muon import Muon
from .networks import SmallNetwork
from .parallel import HALVES, backward_in_halves


class _Settings(NamedTuple):
    steps: int
    positives: int
    positive_weight: float
    # Learning when a call sounds keeps the network from recognising the few recordings that hold it.
    timing_weight: float
    shift_bands: int


_FOR_ONE_TARGET = _Settings(steps=800, positives=10, positive_weight=1, timing_weight=1, shift_bands=5)
# Several targets share the positives, so they need more of them; and pitch is what tells many apart.
_FOR_SEVERAL_TARGETS = _Settings(steps=900, positives=14, positive_weight=2, timing_weight=4, shift_bands=1)
# In each half of a batch, the positives among them.
_CROPS = 32
_MUON_RATE = 0.02
_ADAM_RATE = 5e-3
_MUON_DECAY = 0.3
_ADAM_DECAY = 0.05
_WARM_UP = 0.15


def train_quick(
    bank: Bank, rng: np.random.Generator, progress: Callable[[float], None], steps: int | None, share: float
) -> nn.Module:
    """A new network, trained for that `share` of the `steps`, or of the recipe's own number."""
    targets = bank.absent.shape[1]
    settings = _FOR_ONE_TARGET if targets == 1 else _FOR_SEVERAL_TARGETS
    steps = math.ceil((steps or settings.steps) * share)
    network = SmallNetwork(targets)
    # Muon suits the hidden layers only.
    hidden = [weight for weight in network.parameters() if weight.ndim == 4][1:]
    others = [weight for weight in network.parameters() if all(weight is not x for x in hidden)]
    muon = Muon(hidden, _MUON_DECAY)
    adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=_ADAM_DECAY, fused=True)
    croppers = [Cropper(bank, one, settings.shift_bands) for one in rng.spawn(HALVES)]
    dropouts = [torch.Generator().manual_seed(int(rng.integers(2**62))) for _ in range(HALVES)]

    def loss(twin: SmallNetwork, half: int) -> Tensor:
        crops = croppers[half].draw(settings.positives, _CROPS - settings.positives)
        logits, moments = twin.locate(torch.from_numpy(crops.inputs), dropouts[half])
        of_frames = _cross_entropy(logits, torch.from_numpy(crops.truth), settings.positive_weight)
        of_moments = _cross_entropy(moments, _moments(crops.timing, moments.shape[2]), 2)
        return of_frames + settings.timing_weight * of_moments

    with backward_in_halves(network, loss) as backward:
        for step in range(steps):
            backward()
            done = (step + 0.5) / steps
            pace = min(0.04 + done / _WARM_UP, 1, (1 - done) / (1 - _WARM_UP))
            muon.step(pace * _MUON_RATE)
            adam.param_groups[0]["lr"] = pace * _ADAM_RATE
            adam.step()
            progress(done)
    return network


def _cross_entropy(logits: Tensor, truth: Tensor, positive_weight: float) -> Tensor:
    """What is not known, NaN, adds nothing."""
    weights = torch.where(truth == 1, positive_weight, (truth == 0).float())
    return nn.functional.binary_cross_entropy_with_logits(logits, truth.nan_to_num(), weights)


def _moments(timing: Floats, count: int) -> Tensor:
    """The truth of `count` equal parts of each crop. Next to a call, within sight of it, it is unknown."""
    columns = torch.from_numpy(timing).mT
    holds_call = nn.functional.adaptive_max_pool1d((columns == 1).float(), count)
    may_hold = nn.functional.adaptive_max_pool1d((columns != 0).float(), count)
    is_near = nn.functional.max_pool1d(may_hold, 3, stride=1, padding=1)
    return torch.where(is_near > holds_call, torch.nan, holds_call)
