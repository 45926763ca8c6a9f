"""What the ratings of each unit come to: the majority, a soft label, or Dawid and Skene's estimate."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from listenpost_proto.errors import ListenpostError

from .bootstrap import ratio
from .ratings import MISSING, Floats, Ints, Ratings

Method = Literal["majority", "soft", "dawid-skene"]

# What no, uncertain and yes add to a soft label.
VERDICT_WORTH = (0, 0.5, 1)
_FLOOR = 1e-10
_MOST_CELLS = 20_000_000


def majority(ratings: Ratings, otherwise: int) -> Ints:
    """The value with more than half of a unit's votes, else `otherwise`. MISSING where nobody voted."""
    counts = ratings.counts.tocoo()
    wins = 2 * counts.data > ratings.votes[counts.row]
    merged = np.where(ratings.votes > 0, otherwise, MISSING)
    merged[counts.row[wins]] = counts.col[wins]
    return merged


def soft_labels(ratings: Ratings, worth: ArrayLike = VERDICT_WORTH) -> Floats:
    """The mean worth of each unit's votes. NaN where nobody voted."""
    return ratio(ratings.counts @ np.asarray(worth, float), ratings.votes)


def dawid_skene(ratings: Ratings, iterations: int = 100, weights: ArrayLike = 1.0) -> Floats:
    """Each unit's chance of each value, learning from the votes how each annotator errs.

    NaN where nobody voted. A unit's weight is how many like it there are.
    """
    if ratings.units * ratings.values > _MOST_CELLS:
        raise ListenpostError(
            f"Dawid-Skene takes at most {_MOST_CELLS:,} items times labels, "
            f"and this is {ratings.units:,} times {ratings.values:,}. Use the majority."
        )
    chances = np.full((ratings.units, ratings.values), np.nan)
    if not len(ratings.unit):
        return chances
    rated, unit = np.unique(ratings.unit, return_inverse=True)
    # The confusion tables have a row for each value that an annotator ever gave.
    habits, habit = np.unique(ratings.annotator * ratings.values + ratings.value, return_inverse=True)
    _, firsts, owner = np.unique(habits // ratings.values, return_index=True, return_inverse=True)
    gave = csr_array((np.ones(len(unit)), (unit, habit)))
    # Values run down the rows, as numpy is slow to sum along short ones.
    posterior = (ratings.counts[rated].toarray() / ratings.votes[rated, None]).T
    weight = np.broadcast_to(np.asarray(weights, float), ratings.units)[rated]
    for _ in range(iterations):
        weighted = posterior * weight
        tables = np.maximum(gave.T @ weighted.T, _FLOOR)
        tables /= np.add.reduceat(tables, firsts)[owner]
        logs = np.ascontiguousarray((gave @ np.log(tables)).T)
        logs += np.log(np.maximum(weighted.sum(axis=1, keepdims=True) / weight.sum(), _FLOOR))
        posterior = np.exp(logs - logs.max(axis=0))
        posterior /= posterior.sum(axis=0)
    chances[rated] = posterior.T
    return chances


def merge(ratings: Ratings, method: Method, otherwise: int) -> Ints:
    """One value for each unit, or `otherwise` where none is likelier than all the others together."""
    if method != "dawid-skene":
        return majority(ratings, otherwise)
    chances = np.nan_to_num(dawid_skene(ratings))
    merged = np.where(chances.max(axis=1, initial=0) > 0.5 + 1e-9, chances.argmax(axis=1), otherwise)
    return np.where(ratings.votes > 0, merged, MISSING)
