"""The cheap form of the panel-size study: merged labels against the expert's, with no training."""

from statistics import stdev

import numpy as np

from listenpost_proto.errors import ListenpostError

from ..evaluation.ranked import NO_CALLS
from ..panel.bootstrap import Statistic, difference, estimate, quotient
from ..panel.ratings import MISSING, YES, Floats, Ints, Ratings
from ..panel.size import chances_of_majority, smallest_as_good, well_voted
from ..splits import MIN_CALLS
from .plans import Plan, draw_panel
from .results import TITLES, Result, Row, Score, in_words, side_of

SHARED_MEMBERS = (
    "Large panels are drawn from few people, and so share members. That, and not only their size, is why "
    "their spread shrinks. The intervals hold for panels of these people, not for other people."
)


def study_labels(ratings: Ratings, reference: Ints, blocks: Ints | None, plan: Plan, target: str) -> Result:
    """The mean is exact, over every panel that could be drawn. The panels that are drawn show the spread."""
    units, largest = well_voted(ratings, reference != MISSING)
    is_call = units & (reference == YES)
    if largest < 2 or is_call.sum() < MIN_CALLS:
        raise ListenpostError(
            f"This takes {MIN_CALLS} frames with a call that the expert and at least two other people judged."
        )
    ratings, rng = ratings.on(units), np.random.default_rng(plan.seed)

    def measures(marked: Floats) -> dict[str, Statistic]:
        return {
            "F1": quotient(2 * marked * is_call, marked + is_call, NO_CALLS),
            "Accuracy": quotient(np.where(is_call, marked, 1 - marked) * units, units, NO_CALLS),
        }

    alone, rows = measures(chances_of_majority(ratings, 1)), []
    for size in range(1, min(largest, plan.largest) + 1):
        panels = (draw_panel(ratings, size, rng) for _ in range(plan.panels))
        drawn = [measures((2 * panel.votes_for(YES) > size).astype(float)) for panel in panels]
        scores = {}
        for name, exact in measures(chances_of_majority(ratings, size)).items():
            each = [one[name].value or 0.0 for one in drawn]
            gap = estimate(difference(exact, alone[name]), blocks, seed=plan.seed) if size > 1 else None
            scores[name] = Score(estimate(exact, blocks, seed=plan.seed), gap, each, stdev(each))
        rows.append(Row(f"Panel of {size}" if size > 1 else "One person", scores, size))
    method = (
        f"On {units.sum():,} frames, {is_call.sum():,} of them with a call, each panel's labels were merged "
        "by majority, a tie being no, and scored against the expert's. The mean is the exact expectation "
        f"over all panels of a size, and the spread is the standard deviation of {plan.panels} random ones."
    )
    plateau, finding = find_plateau(rows, "F1")
    return Result(
        plan.kind, TITLES[plan.kind], target, finding, rows, "one person", plateau, method, [SHARED_MEMBERS]
    )


def find_plateau(rows: list[Row], measure: str) -> tuple[int | None, str]:
    """The smallest panel that is about as good as the best, and that in words."""
    scores = {row.size: row.scores[measure] for row in rows if row.size}
    size = smallest_as_good({size: score.mean.value or 0 for size, score in scores.items()}) or 1
    alone = f"{measure} is {scores[1].mean.value:.2f} with one person's labels"
    if (gap := scores[size].difference) is None:
        return size, f"{alone}, and no panel adds more than 0.01."
    gain = f"{alone} and {scores[size].mean.value:.2f} with a panel of {size}: {in_words(gap)}."
    if side_of(gap) < 1:
        return size, f"{gain} That may be chance."
    rest = "Larger panels add under 0.01." if size < max(scores) else "Still larger panels may do better."
    return size, f"{gain} {rest}"
