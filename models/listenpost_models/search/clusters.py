"""Grouping frames by k-means. The plain install has no library for it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from listenpost_edge.pipeline.frontend import Floats

Indexes = NDArray[np.intp]

_STEPS = 8
_SEEDS_FROM = 4000
_BATCH = 4096


@dataclass(frozen=True)
class Clusters:
    centres: Floats
    # Each point's cluster.
    of: Indexes


def find_clusters(points: Floats, count: int, steps: int = _STEPS) -> Clusters:
    """The same for the same points. There must be at least one, and some clusters may end up empty."""
    centres = _seeds(points, min(count, len(points)))
    for _ in range(steps):
        of = nearest(points, centres).of
        order = np.argsort(of)
        used, firsts, sizes = np.unique(of[order], return_index=True, return_counts=True)
        centres[used] = np.add.reduceat(points[order], firsts) / sizes[:, None]
    return nearest(points, centres)


def nearest(points: Floats, centres: Floats) -> Clusters:
    of, offsets = np.empty(len(points), np.intp), np.square(centres).sum(axis=1) / 2
    for first in range(0, len(points), _BATCH):
        of[first : first + _BATCH] = (points[first : first + _BATCH] @ centres.T - offsets).argmax(axis=1)
    return Clusters(centres, of)


def turns(groups: Indexes, order: Indexes | None = None) -> Indexes:
    """For each item, how many of its group come before it, as they stand or in `order`."""
    order = np.arange(len(groups)) if order is None else order
    grouped = order[np.argsort(groups[order], kind="stable")]
    places = np.empty(len(groups), np.intp)
    places[grouped] = np.arange(len(groups)) - np.searchsorted(groups[grouped], groups[grouped])
    return places


def _seeds(points: Floats, count: int) -> Floats:
    """k-means++: a point far from the seeds so far is likely to be next, so rare sounds get their own."""
    random = np.random.default_rng(0)
    points = points[random.permutation(len(points))[:_SEEDS_FROM]]
    sizes, gaps, chosen = np.square(points).sum(axis=1), np.full(len(points), np.inf), [0]
    while len(chosen) < count:
        gaps = np.minimum(gaps, sizes + sizes[chosen[-1]] - 2 * points @ points[chosen[-1]]).clip(1e-12)
        chosen.append(int(random.choice(len(points), p=gaps / gaps.sum())))
    return points[chosen]
