"""A teacher's opinions of audio, labelled or not, for a small network to learn from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit

from listenpost_edge.pipeline.frontend import Floats

from .bank import Bank, Ints
from .course import Progress, stages
from .crops import Cropper, Crops
from .networks import Locating, device_of
from .parallel import map_in_halves

# As many as the small network tells apart.
_MOMENTS = 8
_BATCH = 32
# Of the frames that are drawn, the share drawn by their scores and not evenly. Calls are rare.
_BY_SCORE = 0.6


@dataclass(frozen=True)
class Opinions:
    """Of the frames at `starts` in `pool`: `scores` (n, targets) and `timing` (n, moments, targets)."""

    pool: Bank
    starts: Ints
    scores: Floats
    timing: Floats
    chances: NDArray[np.float64]

    def draw(self, cropper: Cropper, count: int) -> Crops:
        chosen = cropper.choose(self.chances, count)
        return cropper.vary(self.pool, self.starts[chosen], self.scores[chosen], self.timing[chosen])


def ask_teachers(
    large: Sequence[Locating],
    small: Sequence[Locating],
    pool: Bank,
    most: int,
    rng: np.random.Generator,
    progress: Progress,
) -> Opinions:
    """The small networks screen the pool, so that the large ones see `most` frames worth their time."""
    starts = pool.negatives
    frames, moments = _mean([_logits(network, pool, starts, lambda share: None) for network in small])
    chosen = np.sort(rng.choice(len(starts), min(most, len(starts)), replace=False, p=_chances(frames)))
    # The small networks have one voice between them.
    voices = [(frames[chosen], moments[chosen])]
    for network, stage in zip(large, stages(progress, *[1] * len(large)), strict=True):
        voices.append(_logits(network, pool, starts[chosen], stage))
    frames, moments = _mean(voices)
    return Opinions(pool, starts[chosen], expit(frames), expit(moments), _chances(frames))


def _mean(voices: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
    frames, moments = (np.mean(logits, axis=0) for logits in zip(*voices, strict=True))
    return frames, moments


def _chances(logits: Floats) -> NDArray[np.float64]:
    """Each target's likely frames weigh the same in all."""
    scores = expit(logits.astype(float)) + 1e-12
    return np.asarray(_BY_SCORE * (scores / scores.sum(axis=0)).mean(axis=1) + (1 - _BY_SCORE) / len(scores))


def _logits(network: Locating, pool: Bank, starts: Ints, progress: Progress) -> tuple[Floats, Floats]:
    @torch.no_grad()
    def of_batch(first: int) -> tuple[Floats, Floats]:
        inputs = torch.from_numpy(pool.inputs(starts[first : first + _BATCH]))
        frames, moments = network.locate(inputs.to(device_of(network)))
        moments = torch.nn.functional.interpolate(moments, _MOMENTS, mode="linear")
        return frames.cpu().numpy(), moments.mT.cpu().numpy()

    batches = []
    for batch in map_in_halves(of_batch, range(0, len(starts), _BATCH)):
        batches.append(batch)
        progress(min(1, len(batches) * _BATCH / len(starts)))
    frames, moments = map(np.concatenate, zip(*batches, strict=True))
    return frames, moments
