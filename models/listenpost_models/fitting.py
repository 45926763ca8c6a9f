"""Training a network on augmented crops of labelled audio, and on a teacher's opinions of other audio."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from listenpost_edge.pipeline.frontend import Floats

from .bank import Bank
from .course import Progress
from .crops import Cropper
from .muon import Muon
from .networks import Locating, SmallNetwork, device_of
from .parallel import HALVES, backward_in_halves
from .teaching import Opinions

_MUON_DECAY = 0.3
_ADAM_DECAY = 0.05
_WARM_UP = 0.15


class Plan(NamedTuple):
    steps: int
    positive_share: float
    positive_weight: float
    # Learning when a call sounds keeps the network from recognising the few recordings that hold it.
    timing_weight: float
    shift_bands: int
    # In each half of a batch.
    crops: int = 32
    adam_rate: float = 5e-3
    # Muon trains the hidden convolutions, unless this is 0.
    muon_rate: float = 0.02
    # Blank a stripe of time and one of pitch in each labelled crop.
    has_stripes: bool = False

    def times(self, share: float) -> Plan:
        return self._replace(steps=math.ceil(self.steps * share))


def small_plan(targets: int, steps: int | None) -> Plan:
    if targets == 1:
        return Plan(steps or 800, positive_share=0.3, positive_weight=1, timing_weight=1, shift_bands=5)
    # Several targets share the positives, so they need more of them; and pitch is what tells many apart.
    return Plan(steps or 900, positive_share=0.44, positive_weight=2, timing_weight=4, shift_bands=1)


def fit_small(
    bank: Bank, plan: Plan, rng: np.random.Generator, progress: Progress, opinions: Opinions | None = None
) -> SmallNetwork:
    network = SmallNetwork(bank.absent.shape[1])
    fit(network, bank, plan, rng, progress, opinions)
    return network


def fit(
    network: Locating,
    bank: Bank,
    plan: Plan,
    rng: np.random.Generator,
    progress: Progress,
    opinions: Opinions | None = None,
) -> None:
    """With `opinions`, half of the crops are theirs."""
    device = device_of(network.train())
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    hidden = [weight for weight in weights if weight.ndim == 4 and plan.muon_rate][1:]
    others = [weight for weight in weights if all(weight is not x for x in hidden)]
    muon = Muon(hidden, _MUON_DECAY)
    adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=_ADAM_DECAY, fused=True)
    croppers = [Cropper(bank, one, plan.shift_bands) for one in rng.spawn(HALVES)]
    dropouts = [torch.Generator().manual_seed(int(rng.integers(2**62))) for _ in range(HALVES)]
    labelled = plan.crops // 2 if opinions else plan.crops
    positives = round(plan.positive_share * labelled)
    # With no box, the only lesson would be "never now", and a teacher's sense of time would be noise.
    is_timed = torch.from_numpy(bank.has_boxes())[:, None]

    def loss(twin: Locating, half: int) -> Tensor:
        crops = croppers[half].draw(positives, labelled - positives)
        if plan.has_stripes:
            croppers[half].blank_stripes(crops.inputs)
        taught = opinions and opinions.draw(croppers[half], plan.crops - labelled)
        inputs = np.concatenate([crops.inputs, taught.inputs]) if taught else crops.inputs
        logits, moments = (x.cpu() for x in twin.locate(torch.from_numpy(inputs).to(device), dropouts[half]))
        timing = _moments(crops.timing, moments.shape[2])
        of_frames = _cross_entropy(logits[:labelled], torch.from_numpy(crops.truth), plan.positive_weight)
        of_moments = _cross_entropy(moments[:labelled], timing.where(is_timed, torch.nan), 2)
        if taught:
            timing = nn.functional.interpolate(torch.from_numpy(taught.timing).mT, moments.shape[2])
            of_frames += _cross_entropy(logits[labelled:], torch.from_numpy(taught.truth), 1)
            of_moments += _cross_entropy(moments[labelled:], timing.where(is_timed, torch.nan), 1)
        return of_frames + plan.timing_weight * of_moments

    with backward_in_halves(network, loss) as backward:
        for step in range(plan.steps):
            backward()
            done = (step + 0.5) / plan.steps
            pace = min(0.04 + done / _WARM_UP, 1, (1 - done) / (1 - _WARM_UP))
            muon.step(pace * plan.muon_rate)
            adam.param_groups[0]["lr"] = pace * plan.adam_rate
            adam.step()
            progress(done)
    network.eval()


def _cross_entropy(logits: Tensor, truth: Tensor, positive_weight: float) -> Tensor:
    """What is not known, NaN, adds nothing. A soft label keeps its weight of 1, or it would be bent."""
    weights = torch.where(truth == 1, positive_weight, (~truth.isnan()).float())
    return nn.functional.binary_cross_entropy_with_logits(logits, truth.nan_to_num(), weights)


def _moments(timing: Floats, count: int) -> Tensor:
    """The truth of `count` equal parts of each crop. Next to a call, within sight of it, it is unknown."""
    columns = torch.from_numpy(timing).mT
    shares = nn.functional.adaptive_max_pool1d(columns.nan_to_num(), count)
    may_hold = nn.functional.adaptive_max_pool1d((columns != 0).float(), count)
    is_near = nn.functional.max_pool1d(may_hold, 3, stride=1, padding=1)
    return torch.where((is_near > 0) & (shares == 0), torch.nan, shares)
