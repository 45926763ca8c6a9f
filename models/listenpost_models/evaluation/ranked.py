"""Average precision and AUC as statistics that can be resampled, and curves that are small enough to draw."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array

from ..panel.bootstrap import Estimate, Statistic, estimate, ratio
from ..panel.ratings import Bools, Floats, Ints
from ..ranking import Curve, curve

REPLICATES = 2000
NO_CALLS = "There is no call."
_MOST_LEVELS = 250
_MOST_POINTS = 300


@dataclass(frozen=True)
class Points:
    recall: list[float]
    precision: list[float]
    false_positive_rate: list[float]


@dataclass(frozen=True)
class Ranking:
    average_precision: Estimate
    auc: Estimate


def ranking_statistics(truth: Bools, scores: Floats, weights: Floats) -> tuple[Statistic, Statistic]:
    """Average precision and AUC. Beyond 250 calls some count as tied, which moves either by about 0.001."""
    counted = np.flatnonzero(weights > 0)
    falling, is_call = -scores[counted], truth[counted]
    marks = np.sort(falling[is_call])
    marks = np.unique(marks[:: max(1, math.ceil(len(marks) / _MOST_LEVELS))])
    # A level for each of those scores, and one for each gap between them.
    level = np.searchsorted(marks, falling) + np.searchsorted(marks, falling, "right")
    width = 2 * len(marks) + 1
    terms = csr_array((weights[counted], (counted, level + width * ~is_call)), (len(scores), 2 * width))

    def average_precision(sums: Floats) -> Floats:
        hits, others = sums[:, :width], sums[:, width:]
        precision = hits.cumsum(axis=1) / np.maximum((hits + others).cumsum(axis=1), 1e-300)
        return ratio((precision * hits).sum(axis=1), hits.sum(axis=1))

    def auc(sums: Floats) -> Floats:
        hits, others = sums[:, :width], sums[:, width:]
        above = hits.cumsum(axis=1) - hits / 2
        return ratio((above * others).sum(axis=1), hits.sum(axis=1) * others.sum(axis=1))

    return (
        Statistic(terms, average_precision, NO_CALLS),
        Statistic(terms, auc, "That takes frames both with and without a call."),
    )


def rank(truth: Bools, scores: Floats, weights: Floats, blocks: Ints, seed: int) -> Ranking:
    exact = curve(truth, scores, weights)
    figures = (
        estimate(statistic, blocks, replicates=REPLICATES, seed=seed)
        for statistic in ranking_statistics(truth, scores, weights)
    )
    return Ranking(*map(_around, (exact.average_precision, exact.auc), figures, strict=True))


def points_of(ranked: Curve) -> Points | None:
    """The corners of the curves. None unless there are both calls and others."""
    if ranked.auc is None:
        return None
    rises = np.flatnonzero(np.diff(ranked.hits, prepend=0))
    rises = rises[np.linspace(0, len(rises) - 1, min(len(rises), _MOST_POINTS)).astype(int)]
    kept = np.unique(np.r_[np.maximum(rises - 1, 0), rises, len(ranked.hits) - 1])
    return Points(
        *(x[kept].round(8).tolist() for x in (ranked.recall, ranked.precision, ranked.false_positive_rate))
    )


def _around(exact: float | None, figure: Estimate) -> Estimate:
    if exact is None or figure.low is None or figure.high is None:
        return replace(figure, value=exact)
    return replace(figure, value=exact, low=min(figure.low, exact), high=max(figure.high, exact))
