"""Intervals from resampling whole blocks of units, since neighbouring units are alike."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array, diags_array, hstack

from .ratings import Floats

REPLICATES = 10_000
FEWEST_BLOCKS = 10
_MOST_DRAWN = 300
_MOST_DENSE = 5_000_000
_AT_A_TIME = 500


@dataclass(frozen=True, eq=False)
class Statistic:
    """A function of sums over units, so that a replicate costs only a weighted sum of blocks."""

    # A row for each unit; all zero if it takes no part.
    terms: csr_array
    # From rows of column sums to a figure for each row, or NaN.
    of_sums: Callable[[Floats], Floats]
    why_undefined: str

    @property
    def value(self) -> float | None:
        return defined(self.of_sums(self.terms.sum(axis=0)[None])[0])


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% limits. `note` says why one is missing, or not to be trusted."""

    value: float | None
    low: float | None = None
    high: float | None = None
    blocks: int = 0
    undefined_replicates: int = 0
    note: str = ""


def estimate(
    statistic: Statistic, blocks: ArrayLike | None = None, *, replicates: int = REPLICATES, seed: int = 0
) -> Estimate:
    """`blocks` numbers each unit's recording or stretch of time. Without it every unit is its own block."""
    if (value := statistic.value) is None:
        return Estimate(None, note=statistic.why_undefined)
    return with_limits(value, *_replicate(statistic, blocks, replicates, np.random.default_rng(seed)))


def replicates_of(statistic: Statistic, blocks: ArrayLike | None, replicates: int, seed: int = 0) -> Floats:
    """Statistics in which the same units take part get the same draws from the same seed."""
    return _replicate(statistic, blocks, replicates, np.random.default_rng(seed))[0]


def quotient(top: ArrayLike, bottom: ArrayLike, why_undefined: str) -> Statistic:
    """One sum over the units divided by another."""
    terms = csr_array(np.column_stack([top, bottom]).astype(float))
    return Statistic(terms, lambda sums: ratio(sums[:, 0], sums[:, 1]), why_undefined)


def weighted(statistic: Statistic, weights: Floats) -> Statistic:
    """Weights are scaled to a mean of 1, so that alpha still knows how many ratings it rests on."""
    counted = weights[(abs(statistic.terms).sum(axis=1) > 0) & (weights > 0)]
    scale = diags_array(weights / (counted.mean() if len(counted) else 1))
    return replace(statistic, terms=csr_array(scale @ statistic.terms))


def difference(first: Statistic, second: Statistic) -> Statistic:
    """The first less the second, on the same units. Its estimate draws the same blocks for both."""
    split = first.terms.shape[1]
    return Statistic(
        hstack([first.terms, second.terms], format="csr"),
        lambda sums: first.of_sums(sums[:, :split]) - second.of_sums(sums[:, split:]),
        first.why_undefined if first.value is None else second.why_undefined,
    )


def estimate_between_groups(
    first: Statistic,
    second: Statistic,
    blocks: tuple[ArrayLike | None, ArrayLike | None] = (None, None),
    *,
    replicates: int = REPLICATES,
    seed: int = 0,
) -> Estimate:
    """The first less the second, for groups that share no block: each side has its own draws."""
    if first.value is None or second.value is None:
        return Estimate(None, note=(first if first.value is None else second).why_undefined)
    random = np.random.default_rng(seed)
    (one, one_count), (other, other_count) = (
        _replicate(side, its_blocks, replicates, random)
        for side, its_blocks in zip((first, second), blocks, strict=True)
    )
    return with_limits(first.value - second.value, one - other, min(one_count, other_count))


def defined(number: float) -> float | None:
    return float(number) if np.isfinite(number) else None


def ratio(top: ArrayLike, bottom: ArrayLike) -> Floats:
    """NaN where there is nothing to divide by."""
    bottom = np.asarray(bottom, float)
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


def with_limits(value: float, figures: Floats, blocks: int) -> Estimate:
    """`figures` are the replicates."""
    usable = figures[np.isfinite(figures)]
    bare = Estimate(value, blocks=blocks, undefined_replicates=len(figures) - len(usable))
    if blocks < 2 or not len(usable):
        return replace(bare, note="An interval needs answers in at least two blocks.")
    note = ""
    if blocks < FEWEST_BLOCKS:
        note = f"The interval rests on only {blocks} blocks, so it is probably too narrow."
    low, high = np.percentile(usable, [2.5, 97.5]).tolist()
    return replace(bare, low=low, high=high, note=note)


def _replicate(
    statistic: Statistic, blocks: ArrayLike | None, replicates: int, random: np.random.Generator
) -> tuple[Floats, int]:
    taking_part = np.flatnonzero(abs(statistic.terms).sum(axis=1))
    names = taking_part if blocks is None else np.asarray(blocks)[taking_part]
    distinct, block = np.unique(names, return_inverse=True)
    adding = csr_array((np.ones(len(block)), (block, taking_part)), (len(distinct), statistic.terms.shape[0]))
    table = adding @ statistic.terms
    figures = [statistic.of_sums(sums) for sums in _resampled_sums(table, replicates, random)]
    return np.concatenate([np.empty(0), *figures]), table.shape[0]


def _resampled_sums(table: csr_array, replicates: int, random: np.random.Generator) -> Iterator[Floats]:
    """Beyond a few hundred blocks, they are dealt at random into that many heaps, and heaps are drawn.

    Heaps of independent blocks are independent too, so the spread is the same at a bounded cost.
    Dealing afresh for every few hundred replicates averages out the luck of one deal.
    """
    blocks, width = table.shape
    count = min(blocks, _MOST_DRAWN)
    rows = table.toarray() if blocks * width <= _MOST_DENSE else table
    for done in range(0, replicates, _AT_A_TIME):
        size = min(_AT_A_TIME, replicates - done)
        dealt = np.ones(blocks), random.permutation(blocks), np.arange(count + 1) * blocks // count
        heaps = csr_array(dealt, (count, blocks)) @ rows
        drawn = random.integers(count, size=(size, count)) + count * np.arange(size)[:, None]
        times = np.bincount(drawn.ravel(), minlength=size * count).reshape(size, count)
        yield times.astype(float) @ heaps
