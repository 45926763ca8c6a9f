"""Who sits on each panel, and how long a study will take."""

from dataclasses import dataclass, replace

import numpy as np

from ..panel.ratings import Ratings
from ..panel.size import LARGEST_PANEL
from .results import Kind

# Models of one person's labels, which differ only in their seed.
REPEATS = 3
MOST_PEOPLE = 40
# On one core of an AMD EPYC.
_SECONDS_A_STEP = 0.008
_SECONDS_TO_SCORE = 0.3
_SECONDS_TO_START = 20


@dataclass(frozen=True)
class Plan:
    kind: Kind
    # Drawn for each size.
    panels: int = 10
    largest: int = LARGEST_PANEL
    steps: int = 100
    seed: int = 0

    def models(self, people: int) -> int:
        """At most, with this many annotators besides the expert."""
        members, sizes = min(people, MOST_PEOPLE), min(people, self.largest)
        return {
            "panel-labels": 0,
            "panel-size": REPEATS + members + self.panels * (sizes - 1),
            "annotators": REPEATS * (1 + members),
            "soft": REPEATS + 2 * self.panels,
        }[self.kind]

    def seconds(self, people: int) -> float:
        return _SECONDS_TO_START + self.models(people) * (self.steps * _SECONDS_A_STEP + _SECONDS_TO_SCORE)


def draw_panel(ratings: Ratings, size: int, rng: np.random.Generator, first: int | None = None) -> Ratings:
    """People in a random order, of whom each unit takes the first that judged it.

    Where everyone judged everything that is one panel. Otherwise the next in line stands in.
    """
    turn = rng.permutation(ratings.annotators)
    if first is not None:
        turn[first] = -1
    order = np.lexsort((turn[ratings.annotator], ratings.unit))
    seat = np.arange(len(order)) - np.searchsorted(ratings.unit[order], ratings.unit[order])
    kept = order[seat < size]
    return replace(
        ratings, unit=ratings.unit[kept], annotator=ratings.annotator[kept], value=ratings.value[kept]
    )
