"""A short fit of the small network, as a study trains a hundred and more."""

import numpy as np
import torch

from ..muon import Muon
from ..networks import SmallNetwork
from ..panel.ratings import Floats
from ..parallel import one_thread
from .frames import Frames

_BATCH = 32
_MUON_RATE, _MUON_DECAY = 0.02, 0.3
_ADAM_RATE = 5e-3
_WARM_UP = 0.15
# As a share of the frame.
_ROLL = 0.25
_SCORED_AT_A_TIME = 128


def learn_and_score(frames: Frames, targets: Floats, steps: int, seed: int) -> Floats:
    """Logits of the test frames. `targets` has a share of yes, or NaN, for each training frame."""
    rng = np.random.default_rng(seed)
    known = np.flatnonzero(~np.isnan(targets))
    # Calls and others are drawn equally often, and a soft label is a share of each.
    shares = targets[known]
    chances = shares / shares.sum() + (1 - shares) / (1 - shares).sum()
    order = rng.choice(known, (steps, _BATCH), p=chances / 2)
    columns = frames.training.shape[1]
    with torch.random.fork_rng(), one_thread():
        torch.manual_seed(seed)
        network = SmallNetwork(1)
        weights = [*network.body.parameters(), *network.head.parameters()]
        hidden = [weight for weight in weights if weight.ndim == 4][1:]
        muon = Muon(hidden, _MUON_DECAY)
        adam = torch.optim.AdamW([x for x in weights if all(x is not y for y in hidden)], betas=(0.9, 0.99))
        for step, batch in enumerate(order):
            shifts = rng.integers(-round(_ROLL * columns), round(_ROLL * columns) + 1, (_BATCH, 1))
            inputs = frames.training[batch[:, None], (np.arange(columns) + shifts) % columns]
            logits = network(torch.from_numpy(inputs).float())[:, 0]
            network.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(
                logits, torch.from_numpy(targets[batch]).float()
            ).backward()
            done = (step + 0.5) / steps
            pace = min(0.04 + done / _WARM_UP, 1, (1 - done) / (1 - _WARM_UP))
            muon.step(pace * _MUON_RATE)
            adam.param_groups[0]["lr"] = pace * _ADAM_RATE
            adam.step()
        network.eval()
        with torch.no_grad():
            scored = [network(x.float()) for x in torch.from_numpy(frames.test).split(_SCORED_AT_A_TIME)]
    return torch.cat(scored)[:, 0].double().numpy()
