"""Who gave which unit which value. Only what was given is kept, so "did not look" is never a no."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array

from listenpost_proto.base import Verdict

Ints = NDArray[np.intp]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

# Verdicts in their order; a verdict's value is its place here.
VERDICTS: tuple[Verdict, ...] = ("no", "uncertain", "yes")
NO, UNCERTAIN, YES = range(3)
MISSING = -1


@dataclass(frozen=True, eq=False)
class Ratings:
    """Three arrays with an entry for each rating, all counted from 0. Nobody rates a unit twice."""

    unit: Ints
    annotator: Ints
    value: Ints
    units: int
    annotators: int
    values: int

    @cached_property
    def counts(self) -> csr_array:
        """Units by values."""
        return csr_array((np.ones(len(self.unit)), (self.unit, self.value)), (self.units, self.values))

    @cached_property
    def votes(self) -> Ints:
        """The number of ratings of each unit."""
        return np.bincount(self.unit, minlength=self.units)

    def votes_for(self, value: int) -> Ints:
        return np.bincount(self.unit[self.value == value], minlength=self.units)

    def where(self, keep: Bools) -> Ratings:
        """Some of the ratings. Units and annotators keep their numbers."""
        return replace(self, unit=self.unit[keep], annotator=self.annotator[keep], value=self.value[keep])

    def busiest(self, most: int) -> list[int]:
        """Those who judged anything, in order, less those who judged least if there are over `most`."""
        given = np.bincount(self.annotator, minlength=self.annotators)
        return sorted(np.argsort(-given, kind="stable")[: min(most, np.count_nonzero(given))].tolist())

    def among(self, annotators: ArrayLike) -> Ratings:
        return self.where(np.isin(self.annotator, annotators))

    def on(self, units: Bools) -> Ratings:
        return self.where(units[self.unit])

    def find(self, unit: Ints, annotator: Ints) -> Ints:
        """The places of ratings that exist."""
        seats = self.unit * self.annotators + self.annotator
        order = seats.argsort(kind="stable")
        return order[seats[order].searchsorted(unit * self.annotators + annotator)]

    def by(self, annotator: int) -> Ints:
        """The annotator's value for each unit, or MISSING."""
        values = np.full(self.units, MISSING, np.intp)
        own = self.annotator == annotator
        values[self.unit[own]] = self.value[own]
        return values


def from_matrix(matrix: ArrayLike, values: int) -> Ratings:
    """A row for each annotator and a column for each unit, with MISSING where they did not look."""
    table = np.asarray(matrix, np.intp)
    annotator, unit = np.nonzero(table != MISSING)
    return Ratings(unit, annotator, table[annotator, unit], table.shape[1], table.shape[0], values)


def numbered[Name: Hashable](names: Iterable[Name]) -> tuple[Ints, list[Name]]:
    """A number for each name, and the distinct names in the order of those numbers."""
    listed = list(names)
    numbers = {name: number for number, name in enumerate(dict.fromkeys(listed))}
    return np.fromiter(map(numbers.__getitem__, listed), np.intp, len(listed)), list(numbers)
