"""Ranking frames by their likeness to examples, and learning from every answer."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from listenpost_edge.pipeline.detector import Scores, to_scores
from listenpost_edge.pipeline.frontend import Floats

from .descriptors import SIZE

_AXES = 96
# Whitening in full would raise noise to the size of calls.
_WHITENING = 0.125
_SHARPNESS = 2
# Random frames that are presumed to hold no call. They keep what is merely common from ranking high.
_PRESUMED = 150
# For an answer and for a presumed frame: the value that is fitted, and how far it is doubted.
_YES, _NO, _PRESUMED_NO = 1.0, -0.3, 0.0
_DOUBT, _PRESUMED_DOUBT = 0.3, 10.0
# Of each verdict, the newest count. That bounds the time between two grids.
_MOST_ANSWERS = 400
_BATCH = 4096


@dataclass(frozen=True)
class Space:
    """The ways in which frames of the searched audio differ from its average one."""

    centre: Floats
    axes: Floats
    usual: Floats

    def place(self, descriptors: NDArray[np.floating]) -> Floats:
        return np.asarray((descriptors.astype(np.float32) - self.centre) @ self.axes)


@dataclass(frozen=True)
class Likeness:
    """Kernel ridge regression on the answers."""

    anchors: Floats
    weights: Floats

    def score(self, places: Floats) -> Scores:
        """From 0 to 1. Only the order means anything: a score is not the chance of a call."""
        fitted = np.empty(len(places))
        for first in range(0, len(places), _BATCH):
            batch = slice(first, first + _BATCH)
            fitted[batch] = _kernel(directions(places[batch]), self.anchors) @ self.weights
        return to_scores(8 * (fitted - 0.25))


def fit_space(sample: NDArray[np.floating]) -> Space:
    """From the descriptors of frames drawn at random, in random order. There must be at least one."""
    descriptors = sample.astype(np.float32)
    # As if one frame had been empty, so that even a single one has a direction.
    centre = descriptors.sum(axis=0) / np.float32(len(descriptors) + 1)
    descriptors -= centre
    variances, axes = np.linalg.eigh(descriptors.T @ descriptors / len(descriptors))
    # A small sample leaves out directions that the rest of the audio has.
    kept = _AXES if len(descriptors) > SIZE else SIZE
    scales = (variances[-kept:].clip(0) + variances.mean() / 10 + 1e-12) ** -_WHITENING
    axes = (axes[:, -kept:] * scales).astype(np.float32)
    # In a small sample, the calls themselves would be too large a share of what is presumed.
    return Space(centre, axes, descriptors[: min(_PRESUMED, len(descriptors) // 4)] @ axes)


def fit_likeness(space: Space, yeses: NDArray[np.floating], noes: NDArray[np.floating]) -> Likeness:
    """From the descriptors of frames that hold the call and that do not, oldest first."""
    groups = space.place(yeses[-_MOST_ANSWERS:]), space.place(noes[-_MOST_ANSWERS:]), space.usual
    sizes, anchors = list(map(len, groups)), directions(np.concatenate(groups))
    doubts = np.diag(np.repeat([_DOUBT, _DOUBT, _PRESUMED_DOUBT], sizes))
    weights = np.linalg.solve(_kernel(anchors, anchors) + doubts, np.repeat([_YES, _NO, _PRESUMED_NO], sizes))
    return Likeness(anchors, weights.astype(np.float32))


def directions(places: Floats) -> Floats:
    """A faint call lies in the direction of a loud one."""
    return np.asarray(places / (np.linalg.norm(places, axis=1, keepdims=True) + np.float32(1e-9)))


def _kernel(some: Floats, others: Floats) -> Floats:
    products: Floats = some @ (others.T * np.float32(_SHARPNESS))
    products -= _SHARPNESS
    return np.exp(products, out=products)
