"""One sample from many days' audit clips. Strata are pooled across days, and each clip keeps its weight."""

import numpy as np

from listenpost_proto.records import AUDIT_STRATA, HISTOGRAM_BINS

from .designs import BELOW, FLAGGED, UNFLAGGED, Floats, Ints, allocate, fill

# The lowest score of each of the devices' strata.
LOWS = np.array(AUDIT_STRATA[:-1]) / HISTOGRAM_BINS


def stratum_sizes(histogram: Ints) -> Ints:
    return np.asarray(np.add.reduceat(histogram, AUDIT_STRATA[:-1]))


def range_from(threshold: float) -> float:
    """The audit range is all but the lowest stratum."""
    return min(threshold, float(LOWS[1]))


def pooled_weights(pool: Ints, stratum: Ints, sizes: Ints) -> Floats:
    """For clips that arrived. `sizes` has a row for each pool, with the frames in each of its strata.

    A clip stands for its share of its own day's stratum. Where none of a day's stratum arrived, the
    other days' clips stand in for it.
    """
    cell = pool * len(LOWS) + stratum
    own = sizes[pool, stratum] / np.bincount(cell)[cell]
    return np.asarray(own * sizes.sum(axis=0)[stratum] / np.bincount(stratum, own)[stratum])


def thin(weight: Floats, stratum: Ints, threshold: float, labels: int, seed: int) -> tuple[Ints, Floats]:
    """At most `labels` of the clips, with their new weights. Give the clips pool by pool.

    A clip's chance goes with its weight, which evens out the weights of busy and quiet days.
    """
    is_flagged = np.append(LOWS[1:], np.inf) > threshold
    shares = np.where(is_flagged, FLAGGED / is_flagged.sum(), UNFLAGGED / max(1, (~is_flagged[1:]).sum()))
    shares[0] = BELOW
    counts = allocate(labels, shares, np.bincount(stratum, minlength=len(LOWS)))
    random, kept = np.random.default_rng(seed), np.zeros(len(weight))
    for number in np.flatnonzero(counts):
        members = np.flatnonzero(stratum == number)
        chances = fill(counts[number], weight[members], np.ones(len(members)))
        # At even steps along the clips, so that every day gets its part.
        steps = np.searchsorted(chances.cumsum(), random.random() + np.arange(counts[number]), "right")
        chosen = np.minimum(steps, len(members) - 1)
        heavier = weight[members[chosen]] / chances[chosen]
        kept[members[chosen]] = heavier * weight[members].sum() / heavier.sum()
    return np.flatnonzero(kept), kept[kept > 0]
