"""Krippendorff's alpha, and the ordinal error MMAE, as statistics that can be resampled."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, diags_array, hstack

from .bootstrap import Statistic, ratio
from .ratings import MISSING, Floats, Ints, Ratings

Level = Literal["nominal", "ordinal", "interval"]

GOOD = 0.8
TOLERABLE = 0.667
NOTHING_SHARED = "Nothing has answers from two annotators."
ONE_VALUE = "Every answer is the same, so agreement cannot be told from chance."


def alpha(ratings: Ratings, level: Level = "nominal", positions: ArrayLike | None = None) -> Statistic:
    """Units with one rating drop out. `positions` are the values' numbers at the interval level."""
    paired = ratings.on(ratings.votes > 1)
    # Each pair of ratings within a unit weighs this much.
    weight = 1 / np.maximum(paired.votes - 1, 1)
    why = ONE_VALUE if len(paired.unit) else NOTHING_SHARED
    if level == "nominal":
        return _nominal(paired, weight, why)
    if level == "ordinal":
        return _ordinal(paired, weight, why)
    numbers = np.arange(ratings.values) if positions is None else positions
    return _interval(paired, np.asarray(numbers, float), weight, why)


def alpha_with_colleagues(judges: Ratings, everyone: Ratings) -> Statistic:
    """Ordinal, over the pairs that hold one of `judges`. If they are everyone, it is their plain alpha."""
    own, shared = judges.counts.toarray(), everyone.counts.toarray()
    others = shared[:, None, :] - np.eye(everyone.values)
    return _of_pairs(own[:, :, None] * others / np.maximum(everyone.votes - 1, 1)[:, None, None])


def alpha_with_outsider(judges: Ratings, outsider: Ints) -> Statistic:
    """Ordinal, over the pairs of a judge and the outsider, who has a value or MISSING for each unit."""
    said = outsider[:, None] == np.arange(judges.values)
    return _of_pairs(judges.counts.toarray()[:, :, None] * said[:, None, :])


def reliability(value: float) -> str:
    return "good" if value > GOOD else "tolerable" if value >= TOLERABLE else "unreliable"


def mmae(reference: Ints, predicted: Ints, values: int = 3) -> Statistic:
    """The mean error for each value that the reference holds, then the plain mean of those."""
    units = np.flatnonzero((reference != MISSING) & (predicted != MISSING))
    place, shape = (units, reference[units]), (len(reference), values)
    errors = csr_array((np.abs(predicted - reference)[units].astype(float), place), shape)

    def of_sums(sums: Floats) -> Floats:
        each = ratio(sums[:, :values], sums[:, values:])
        return ratio(np.nansum(each, axis=1), np.isfinite(each).sum(axis=1))

    terms = hstack([errors, csr_array((np.ones(len(units)), place), shape)], format="csr")
    return Statistic(terms, of_sums, "Nothing has both a reference and a prediction.")


def _nominal(ratings: Ratings, weight: Floats, why: str) -> Statistic:
    unlike = (ratings.votes**2 - (ratings.counts**2).sum(axis=1)) * weight

    def of_sums(sums: Floats) -> Floats:
        totals = sums[:, 1:]
        n = totals.sum(axis=1)
        return 1 - ratio((n - 1) * sums[:, 0], n**2 - (totals**2).sum(axis=1))

    return Statistic(hstack([csr_array(unlike[:, None]), ratings.counts], format="csr"), of_sums, why)


def _ordinal(ratings: Ratings, weight: Floats, why: str) -> Statistic:
    lower, upper = np.triu_indices(ratings.values, 1)
    counts = ratings.counts.tocsc()
    return _of_coincidences(counts, diags_array(weight) @ (counts[:, lower] * counts[:, upper]), why)


def _of_pairs(tables: Floats) -> Statistic:
    """From each unit's table of one rating's value against another's."""
    both_ways = (tables + tables.transpose(0, 2, 1)) / 2
    lower, upper = np.triu_indices(tables.shape[1], 1)
    why = ONE_VALUE if tables.any() else NOTHING_SHARED
    return _of_coincidences(csr_array(both_ways.sum(axis=2)), csr_array(both_ways[:, lower, upper]), why)


def _of_coincidences(counts: csr_array, unlike: csr_array, why: str) -> Statistic:
    """The distance is that between mean ranks, which change with each replicate's totals."""
    values = counts.shape[1]
    lower, upper = np.triu_indices(values, 1)

    def of_sums(sums: Floats) -> Floats:
        totals, observed = sums[:, :values], sums[:, values:]
        ranks = totals.cumsum(axis=1) - totals / 2
        distance = (ranks[:, upper] - ranks[:, lower]) ** 2
        expected = (totals[:, lower] * totals[:, upper] * distance).sum(axis=1)
        return 1 - ratio((totals.sum(axis=1) - 1) * (observed * distance).sum(axis=1), expected)

    return Statistic(hstack([counts, unlike], format="csr"), of_sums, why)


def _interval(ratings: Ratings, positions: Floats, weight: Floats, why: str) -> Statistic:
    # Measured from a value that occurs, so that large numbers lose no digits.
    centred = positions - (positions[ratings.value[0]] if len(ratings.value) else 0)
    first, second = ratings.counts @ centred, ratings.counts @ centred**2
    unlike = (ratings.votes * second - first**2) * weight

    def of_sums(sums: Floats) -> Floats:
        observed, n, total, squares = sums.T
        spread = n * squares - total**2
        return 1 - ratio((n - 1) * observed, np.where(spread > 1e-12 * n * squares, spread, 0))

    return Statistic(csr_array(np.column_stack([unlike, ratings.votes, first, second])), of_sums, why)
