"""Each annotator against a reference: who marks too little, who too much, and who is far off."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from .pairs import Tally
from .ratings import MISSING, YES, Ints, Ratings

OUTLIER_UNDER = 0.3
OUTLIER_FROM_POSITIVES = 20


@dataclass(frozen=True)
class Profile:
    annotator: int
    # The units that both the annotator and the reference decided.
    shared: int
    tally: Tally

    @property
    def leaning(self) -> Literal["conservative", "permissive", "balanced"] | None:
        """Precision is above recall exactly when misses outnumber false marks."""
        if self.tally.f1 is None:
            return None
        misses, false = self.tally.fn, self.tally.fp
        return "conservative" if misses > false else "permissive" if misses < false else "balanced"

    @property
    def is_outlier(self) -> bool:
        figures = self.tally.precision, self.tally.recall
        enough = self.tally.tp + self.tally.fn >= OUTLIER_FROM_POSITIVES
        return enough and any(figure is not None and figure < OUTLIER_UNDER for figure in figures)


def profiles(ratings: Ratings, reference: Ints | None = None, positive: int = YES) -> list[Profile]:
    """`reference` has a value, or MISSING, for each unit. Without it, each meets the majority of the others.

    Units on which the others tie are left out: counted as negative, they would make all look permissive.
    """
    marked = ratings.value == positive
    if reference is None:
        others = ratings.votes[ratings.unit] - 1
        margin = 2 * (ratings.votes_for(positive)[ratings.unit] - marked) - others
        known, true = margin != 0, margin > 0
    else:
        known, true = reference[ratings.unit] != MISSING, reference[ratings.unit] == positive
    counts = (
        np.bincount(ratings.annotator[known & case], minlength=ratings.annotators).tolist()
        for case in (known, marked & true, marked & ~true, ~marked & true)
    )
    return [
        Profile(annotator, shared, Tally(*tally))
        for annotator, (shared, *tally) in enumerate(zip(*counts, strict=True))
    ]
