"""Which frames a round asks about."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..search.clusters import turns

Rule = Literal["varied", "van-osta", "random"]
Ints = NDArray[np.intp]
Doubles = NDArray[np.float64]

LOW_SHARE = 0.1
_LIKELY_FROM = 0.5
_BINS = 5
# While calls are few, more of them teach most, so the highest scores get nearly all of a round. That share
# falls as calls come in, but never to nothing, since confident mistakes must be found too.
_PLENTY = 200
_LEAST_TOP_SHARE = 0.2


@dataclass(frozen=True)
class Pool:
    """Frames that nobody has judged, no two of one sound. Recordings and sites are given by any numbers."""

    scores: Doubles
    recordings: Ints
    sites: Ints


def pick(
    pool: Pool, budget: int, rule: Rule, calls: int, rng: np.random.Generator, low_share: float = LOW_SHARE
) -> Ints:
    """Places in the pool, at most `budget`, given how many `calls` are labelled so far."""
    if rule == "random":
        return rng.permutation(len(pool.scores))[:budget]
    if rule == "van-osta":
        return _above_half(pool, rng)[:budget]
    first = budget - round(low_share * budget)
    order = _by_worth(pool, round(first * max(_LEAST_TOP_SHARE, 1 - calls / _PLENTY)))
    lows = _low_scores(pool, order[first:], budget - first, rng)
    return np.concatenate([order[~np.isin(order, lows)][: budget - len(lows)], lows])


def peaks(scores: Doubles) -> Ints:
    """Of one run's frames, those higher than both neighbours, as overlapping frames hold the same sound."""
    padded = np.nan_to_num(np.concatenate([[-1], scores, [-1]]), nan=-1)
    return np.flatnonzero((scores > padded[:-2]) & (scores >= padded[2:]))


def _by_worth(pool: Pool, top: int) -> Ints:
    """The `top` highest scores, then the other likely calls with each score bin in turn, then the rest.

    A frame moves back by its place within its recording and its site, so that no one of them fills a round.
    """
    order = np.argsort(-pool.scores, kind="stable")
    likely = np.count_nonzero(pool.scores > _LIKELY_FROM)
    order[top:likely] = _in_turns(order[top:likely], _bins(pool))
    overall, in_site = np.arange(len(order)) + 1.0, turns(pool.sites[order]) + 1
    crowded = np.sqrt(overall * in_site) * (turns(pool.recordings[order]) + 1)
    return order[np.argsort(crowded, kind="stable")]


def _low_scores(pool: Pool, rest: Ints, count: int, rng: np.random.Generator) -> Ints:
    """At random, as only these can show a missed call. Each tenfold step down the ranks gets a like share."""
    low = rest[pool.scores[rest] <= _LIKELY_FROM]
    weights = 1 / (np.arange(len(low)) + 10.0)
    return (
        rng.choice(low, min(count, len(low)), replace=False, p=weights / weights.sum()) if len(low) else low
    )


def _above_half(pool: Pool, rng: np.random.Generator) -> Ints:
    """Van Osta's rule, in an order that is even across score bins and recordings wherever it is cut off."""
    likely = rng.permutation(np.flatnonzero(pool.scores > _LIKELY_FROM))
    return _in_turns(_in_turns(likely, pool.recordings), _bins(pool))


def _bins(pool: Pool) -> Ints:
    edges = np.linspace(_LIKELY_FROM, 1, _BINS + 1)[1:-1]
    return np.digitize(pool.scores, edges)


def _in_turns(order: Ints, kinds: Ints) -> Ints:
    """The first of each kind, then the second of each, and so on."""
    return order[np.argsort(turns(kinds[order]), kind="stable")]
