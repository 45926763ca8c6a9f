"""The few figures of agreement that a pilot and the volunteers' report need."""

from typing import NamedTuple

import numpy as np

from listenpost_models.panel.alpha import alpha
from listenpost_models.panel.bootstrap import Estimate, estimate
from listenpost_models.panel.marking import suitable_unit, unit_ratings
from listenpost_models.panel.ratings import Ints, Ratings

from ..agreement.answers import EXPERT, PANEL, SECOND_PASS, Answers


class Units(NamedTuple):
    ratings: Ratings
    # Each unit's place among the answers' tasks.
    task: Ints


def fixed_panel_units(answers: Answers, *, with_expert: bool = False) -> Units:
    """Stopping early distorts agreement, so only tasks that got a whole panel. Boxes are cut into units."""
    ratings = answers.of(PANEL, SECOND_PASS, *[EXPERT] * with_expert)
    ratings = ratings.on(np.array([task.is_fixed_panel for task in answers.tasks], bool))
    if not answers.is_boxes:
        return Units(ratings, np.arange(ratings.units))
    marked = answers.marking(ratings)
    ratings, units = unit_ratings(marked, suitable_unit(marked))
    return Units(ratings, units[:, 0].astype(np.intp))


def alpha_of(units: Units) -> Estimate:
    return estimate(alpha(units.ratings, "ordinal"), units.task)
