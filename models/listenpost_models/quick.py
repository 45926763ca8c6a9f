"""The recipe `quick`: the small network, from scratch, on augmented crops."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from listenpost_edge.pipeline.frontend import Floats

from .bank import Bank
from .crops import Cropper
from .muon import Muon
from .networks import SmallNetwork
from .parallel import HALVES, backward_in_halves

# Several targets share the positives, so they need more of them and more steps.
_STEPS_FOR_ONE, _STEPS_FOR_SEVERAL = 800, 1200
_POSITIVES_FOR_ONE, _POSITIVES_FOR_SEVERAL = 10, 14
# In each half of a batch.
_CROPS = 32
_MUON_RATE = 0.02
_ADAM_RATE = 5e-3
_MUON_DECAY = 0.3
_ADAM_DECAY = 0.05
# Learning when a call sounds keeps the network from recognising the few recordings that hold it.
_TIMING_WEIGHT = 5
_WARM_UP = 0.15


class Quick:
    def __init__(
        self, targets: int, rng: np.random.Generator, steps: int | None, progress: Callable[[float], None]
    ) -> None:
        self._rng = rng
        self._progress = progress
        self._step = 0
        self._steps = steps or (_STEPS_FOR_ONE if targets == 1 else _STEPS_FOR_SEVERAL)
        self._positives = _POSITIVES_FOR_ONE if targets == 1 else _POSITIVES_FOR_SEVERAL
        self._positive_weight = 1 if targets == 1 else 2
        self._network = SmallNetwork(targets)
        # Muon suits the hidden layers only.
        hidden = [weight for weight in self._network.parameters() if weight.ndim == 4][1:]
        others = [weight for weight in self._network.parameters() if all(weight is not x for x in hidden)]
        self._muon = Muon(hidden, _MUON_DECAY)
        self._adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=_ADAM_DECAY, fused=True)

    def learn(self, bank: Bank, until: float) -> nn.Module:
        """Go on up to that share of all the steps, and return the network as it then is."""
        croppers = [Cropper(bank, rng) for rng in self._rng.spawn(HALVES)]
        dropouts = [torch.Generator().manual_seed(int(self._rng.integers(2**62))) for _ in range(HALVES)]

        def loss(network: SmallNetwork, half: int) -> Tensor:
            crops = croppers[half].draw(self._positives, _CROPS - self._positives)
            logits, moments = network.locate(torch.from_numpy(crops.inputs), dropouts[half])
            of_frames = _cross_entropy(logits, torch.from_numpy(crops.truth), self._positive_weight)
            of_moments = _cross_entropy(moments, _moments(crops.timing, moments.shape[2]), 2)
            return of_frames + _TIMING_WEIGHT * of_moments

        with backward_in_halves(self._network.train(), loss) as backward:
            while self._step < until * self._steps:
                backward()
                done = (self._step + 0.5) / self._steps
                pace = min(0.04 + done / _WARM_UP, 1, (1 - done) / (1 - _WARM_UP))
                self._muon.step(pace * _MUON_RATE)
                self._adam.param_groups[0]["lr"] = pace * _ADAM_RATE
                self._adam.step()
                self._step += 1
                self._progress(self._step / self._steps)
        return self._network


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
