"""Annotators two at a time, on the units that both rated, and Fleiss's kappa for all at once."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from scipy.sparse import csr_array, triu

from .alpha import NOTHING_SHARED, ONE_VALUE
from .bootstrap import Estimate, defined, ratio
from .ratings import YES, Ratings


@dataclass(frozen=True)
class Tally:
    """One's marks against a reference: those of both, those of the one only, and those that it missed."""

    tp: int = 0
    fp: int = 0
    fn: int = 0

    @property
    def precision(self) -> float | None:
        return self.tp / (self.tp + self.fp) if self.tp + self.fp else None

    @property
    def recall(self) -> float | None:
        return self.tp / (self.tp + self.fn) if self.tp + self.fn else None

    @property
    def f1(self) -> float | None:
        return 2 * self.tp / marks if (marks := 2 * self.tp + self.fp + self.fn) else None

    @property
    def swapped(self) -> Tally:
        return Tally(self.tp, self.fn, self.fp)

    def __add__(self, other: Tally) -> Tally:
        return Tally(self.tp + other.tp, self.fp + other.fp, self.fn + other.fn)


@dataclass(frozen=True)
class Pair:
    reference: int
    other: int
    shared: int
    # The share of those units to which both gave the same value.
    same: float
    kappa: float | None
    tally: Tally


def pairs(ratings: Ratings, positive: int | None = YES) -> list[Pair]:
    """Every two annotators who share a unit, the lower number as reference. To mark is to say `positive`."""

    def given(value: int | None) -> csr_array:
        some = ratings if value is None else ratings.where(ratings.value == value)
        shape = (ratings.annotators, ratings.units)
        return csr_array((np.ones(len(some.unit)), (some.annotator, some.unit)), shape)

    looked = given(None).T.tocsr()
    overlaps = triu(looked.T @ looked, 1, format="csr").sorted_indices().tocoo()
    first, second, shared = overlaps.row, overlaps.col, overlaps.data
    if not len(shared):
        return []
    same, chance = np.zeros((2, len(shared)))
    marks = np.zeros((3, len(shared)))
    for value in np.unique(ratings.value).tolist():
        gave = given(value)
        both, where_other_looked = (gave @ gave.T)[first, second], gave @ looked
        by_first, by_second = where_other_looked[first, second], where_other_looked[second, first]
        same += both
        chance += by_first * by_second
        if value == positive:
            marks = np.stack([both, by_second - both, by_first - both])
    kappas = ratio(same * shared - chance, shared**2 - chance)
    columns = first, second, shared.astype(int), same / shared, kappas, marks.T.astype(int)
    return [
        Pair(one, other, count, share, defined(kappa), Tally(*tally))
        for one, other, count, share, kappa, tally in zip(*(x.tolist() for x in columns), strict=True)
    ]


def mean_cohen_kappa(all_pairs: Iterable[Pair]) -> float | None:
    return mean_of_defined(pair.kappa for pair in all_pairs)


def mean_of_defined(figures: Iterable[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return fmean(known) if known else None


def fleiss_kappa(ratings: Ratings) -> Estimate:
    """Units with one rating drop out; all the rest must have the same number."""
    paired = ratings.on(ratings.votes > 1)
    sizes = np.unique(paired.votes[paired.unit])
    if not len(sizes):
        return Estimate(None, note=NOTHING_SHARED)
    if len(sizes) > 1:
        note = f"Fleiss's kappa needs the same number of answers throughout, not {sizes[0]} to {sizes[-1]}."
        return Estimate(None, note=note)
    total = len(paired.unit)
    observed = ((paired.counts**2).sum() - total) / (total * (sizes[0] - 1))
    chance = ((np.bincount(paired.value) / total) ** 2).sum()
    kappa = defined(float(ratio(observed - chance, 1 - chance)))
    return Estimate(kappa, note=ONE_VALUE if kappa is None else "")
