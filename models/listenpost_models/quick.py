"""The recipe `quick`: the small network, from scratch, on augmented crops."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from .bank import Bank
from .crops import Cropper
from .networks import SmallNetwork


class Quick:
    def __init__(
        self, targets: int, rng: np.random.Generator, steps: int | None, progress: Callable[[float], None]
    ) -> None:
        self._rng = rng
        self._progress = progress
        self._step = 0
        self._steps = steps or (800 if targets == 1 else 1600)
        self._network = SmallNetwork(targets)
        self._optimiser = torch.optim.AdamW(self._network.parameters(), weight_decay=0.05)
        self._schedule = torch.optim.lr_scheduler.OneCycleLR(self._optimiser, 5e-3, total_steps=self._steps)

    def learn(self, bank: Bank, until: float) -> nn.Module:
        """Go on up to that share of all the steps, and return the network as it then is."""
        cropper = Cropper(bank, self._rng)
        self._network.train()
        while self._step < until * self._steps:
            crops = cropper.draw(20, 44)
            truth = torch.from_numpy(crops.truth)
            known = ~truth.isnan()
            logits = self._network(torch.from_numpy(crops.inputs))
            loss = nn.functional.binary_cross_entropy_with_logits(logits[known], truth[known])
            self._optimiser.zero_grad()
            loss.backward()
            self._optimiser.step()
            self._schedule.step()
            self._step += 1
            self._progress(self._step / self._steps)
        return self._network
