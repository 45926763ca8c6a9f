"""How well scores rank calls above the rest. Tied scores make one point, and a frame may carry a weight."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Curve:
    """For each distinct score, highest first, the weight of calls and of others that reach it."""

    thresholds: Floats
    hits: Floats
    false_alarms: Floats

    @property
    def precision(self) -> Floats:
        return self.hits / (self.hits + self.false_alarms)

    @property
    def recall(self) -> Floats:
        return _share_of_last(self.hits)

    @property
    def false_positive_rate(self) -> Floats:
        return _share_of_last(self.false_alarms)

    @property
    def average_precision(self) -> float | None:
        """With no interpolation. None if there is no call."""
        return float(np.diff(self.recall, prepend=0) @ self.precision) if self.hits.any() else None

    @property
    def auc(self) -> float | None:
        """None unless there are both calls and others."""
        if not (self.hits.any() and self.false_alarms.any()):
            return None
        return float(np.trapezoid(np.r_[0, self.recall], np.r_[0, self.false_positive_rate]))


def curve(truth: ArrayLike, scores: ArrayLike, weights: ArrayLike = 1.0) -> Curve:
    truth, scores = np.asarray(truth, bool), np.asarray(scores, float)
    weights = np.broadcast_to(np.asarray(weights, float), scores.shape)
    if np.isnan(scores).any():
        raise ValueError("A score of NaN has no rank")
    counted = weights > 0
    falling, place = np.unique(-scores[counted], return_inverse=True)
    hits, false_alarms = (
        np.bincount(place, (weights * case)[counted], len(falling)).cumsum(dtype=np.float64)
        for case in (truth, ~truth)
    )
    return Curve(-falling, hits, false_alarms)


def _share_of_last(running: Floats) -> Floats:
    return running / running[-1] if running.any() else np.full(len(running), np.nan)
