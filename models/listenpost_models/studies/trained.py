"""The three studies that train a model on each set of labels."""

from collections.abc import Sequence

import numpy as np

from listenpost_proto.errors import ListenpostError

from ..panel.bootstrap import Estimate
from ..panel.merging import soft_labels
from ..panel.profiles import profiles
from ..panel.ratings import UNCERTAIN, YES, Floats, Ratings
from ..panel.size import well_voted
from ..splits import MIN_CALLS
from .bench import AP, Bench, Models
from .plans import MOST_PEOPLE, REPEATS, draw_panel
from .results import TITLES, Result, Row, in_words, side_of
from .untrained import SHARED_MEMBERS, find_plateau


def study_annotators(bench: Bench, expert: int, names: Sequence[str], target: str) -> Result:
    ratings = bench.frames.ratings
    best = _expert_models(bench, ratings, expert)
    judged = int((ratings.annotator == expert).sum())
    rows = [Row(f"The expert, {names[expert]}", bench.scores(best), frames=judged, curves=best.curves)]
    against, notes = profiles(ratings, ratings.by(expert)), []
    for person in ratings.where(ratings.annotator != expert).busiest(MOST_PEOPLE):
        labels, profile = _own(ratings, person), against[person]
        if np.nansum(labels) < MIN_CALLS:
            notes.append(
                f"{names[person]} said yes to under {MIN_CALLS} of the training frames, and has no model."
            )
            continue
        own, judged = bench.train([labels] * REPEATS), int((ratings.annotator == person).sum())
        scores = bench.scores(own, best)
        rows.append(Row(names[person], scores, None, judged, profile.tally.f1, profile.leaning, own.curves))
    if len(rows) < 2:
        raise ListenpostError(f"Nobody but the expert said yes to {MIN_CALLS} of the training frames.")
    values = [row.scores[AP].mean.value or 0 for row in rows]
    worse = sum(side_of(gap) < 0 for row in rows if (gap := row.scores[AP].difference))
    finding = (
        f"Average precision is {values[0]:.2f} with the expert's labels, and from {min(values[1:]):.2f} to "
        f"{max(values[1:]):.2f} with the others'. It is clearly lower for {worse} of those {len(rows) - 1}."
    )
    if len({row.frames for row in rows}) > 1:
        notes.append("People judged different numbers of frames, and more labels train a better model.")
    method = f"{REPEATS} models, differing only in their seed, were trained on each person's own labels."
    return Result(
        "annotators", TITLES["annotators"], target, finding, rows, "the expert", None, method, notes
    )


def study_sizes(bench: Bench, expert: int, target: str) -> Result:
    ratings, largest, best = _panels_and_expert(bench, expert)
    alone = bench.train(
        _hard(draw_panel(ratings, 1, bench.rng, person)) for person in ratings.busiest(MOST_PEOPLE)
    )
    rows = [Row("One person", bench.scores(alone), 1)]
    for size in range(2, largest + 1):
        models = bench.train(_hard(draw_panel(ratings, size, bench.rng)) for _ in range(bench.plan.panels))
        rows.append(Row(f"Panel of {size}", bench.scores(models, alone), size))
    plateau, finding = find_plateau(rows, AP)
    rows.append(Row("The expert", bench.scores(best, alone)))
    if gap := bench.scores(models, best)[AP].difference:
        finding += f" Panels of {largest} differ from the expert by {in_words(gap)}."
    method = (
        f"A model was trained on each person's labels, {REPEATS} on the expert's, and one on the majority "
        f"of each of {bench.plan.panels} random panels of every size from 2 to {largest}, a tie being no."
    )
    return Result(
        "panel-size",
        TITLES["panel-size"],
        target,
        finding,
        rows,
        "one person",
        plateau,
        method,
        [SHARED_MEMBERS],
    )


def study_soft(bench: Bench, expert: int, target: str) -> Result:
    ratings, size, best = _panels_and_expert(bench, expert)
    panels = [draw_panel(ratings, size, bench.rng) for _ in range(bench.plan.panels)]
    hard, soft = (bench.train(map(merge, panels), bench.plan.seed) for merge in (_hard, soft_labels))
    rows = [
        Row("Hard labels", bench.scores(hard)),
        Row("Soft labels", bench.scores(soft, hard, is_paired=True)),
        Row("The expert", bench.scores(best, hard)),
    ]
    gap = rows[1].scores[AP].difference or Estimate(None)
    which = ["Hard labels train better", "There is no clear difference", "Soft labels train better"]
    finding = f"{which[side_of(gap) + 1]}: soft labels change average precision by {in_words(gap)}."
    method = (
        f"Each of {len(panels)} random panels of {size} trained two models from the same starting weights: "
        "one on its majority, a tie being no, and one on its share of yeses, an uncertain vote counting half."
    )
    return Result(
        "soft", TITLES["soft"], target, finding, rows, "hard labels", None, method, [SHARED_MEMBERS]
    )


def _panels_and_expert(bench: Bench, expert: int) -> tuple[Ratings, int, Models]:
    """The others' ratings of the frames that all sizes share, the largest size, and the expert's models."""
    everyone = bench.frames.ratings
    others = everyone.where(everyone.annotator != expert)
    units, largest = well_voted(others, others.votes > 0)
    if largest < 2:
        raise ListenpostError("This takes frames that at least two people besides the expert judged.")
    return (
        others.on(units),
        min(largest, bench.plan.largest),
        _expert_models(bench, everyone.on(units), expert),
    )


def _expert_models(bench: Bench, ratings: Ratings, expert: int) -> Models:
    labels = _own(ratings, expert)
    if min(np.nansum(labels), np.nansum(1 - labels)) < MIN_CALLS:
        raise ListenpostError(
            f"Of the training frames, the expert must have said yes to {MIN_CALLS} and no to as many."
        )
    return bench.train([labels] * REPEATS)


def _hard(panel: Ratings) -> Floats:
    """Yes with more than half of the votes. A frame of which most were uncertain is not trained on."""
    is_known = (panel.votes > 0) & (2 * panel.votes_for(UNCERTAIN) <= panel.votes)
    return np.where(is_known, 2 * panel.votes_for(YES) > panel.votes, np.nan)


def _own(ratings: Ratings, person: int) -> Floats:
    return _hard(ratings.among([person]))
