"""The recipe `quick`: the small network, from scratch, on augmented crops."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from .bank import Bank
from .crops import Cropper
from .muon import Muon
from .networks import SmallNetwork
from .parallel import HALVES, backward_in_halves

# Several targets share the positives, so they need more of them and more steps.
_STEPS_FOR_ONE, _STEPS_FOR_SEVERAL = 900, 1800
_POSITIVES_FOR_ONE, _POSITIVES_FOR_SEVERAL = 10, 16
# In each half of a batch.
_CROPS = 32
_MUON_RATE = 0.02
_ADAM_RATE = 5e-3
_DECAY = 0.05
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
        self._network = SmallNetwork(targets)
        # Muon suits the hidden layers only.
        hidden = [weight for weight in self._network.parameters() if weight.ndim == 4][1:]
        others = [weight for weight in self._network.parameters() if all(weight is not x for x in hidden)]
        self._muon = Muon(hidden, _DECAY)
        self._adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=_DECAY, fused=True)

    def learn(self, bank: Bank, until: float) -> nn.Module:
        """Go on up to that share of all the steps, and return the network as it then is."""
        croppers = [Cropper(bank, rng) for rng in self._rng.spawn(HALVES)]

        def loss(network: nn.Module, half: int) -> Tensor:
            crops = croppers[half].draw(self._positives, _CROPS - self._positives)
            truth = torch.from_numpy(crops.truth)
            known = ~truth.isnan()
            logits = network(torch.from_numpy(crops.inputs))
            total = nn.functional.binary_cross_entropy_with_logits(
                logits[known], truth[known], reduction="sum"
            )
            return total / known.sum().clamp(min=1)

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
