"""The recipe `quick`: the small network, from scratch, on augmented crops."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from .bank import Bank
from .crops import Cropper
from .networks import SmallNetwork


def fit(
    bank: Bank, rng: np.random.Generator, steps: int | None, progress: Callable[[float], None]
) -> nn.Module:
    targets = bank.evidence.shape[1]
    steps = steps or (800 if targets == 1 else 1600)
    network = SmallNetwork(targets).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
    cropper = Cropper(bank, rng)
    for step in range(steps):
        crops = cropper.draw(20, 44)
        truth = torch.from_numpy(crops.truth)
        known = ~truth.isnan()
        logits = network(torch.from_numpy(crops.inputs))
        loss = nn.functional.binary_cross_entropy_with_logits(logits[known], truth[known])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        progress((step + 1) / steps)
    return network
