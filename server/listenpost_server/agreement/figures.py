"""What the agreement page shows of one campaign and one target."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from listenpost_models.panel.blocks import time_blocks
from listenpost_models.panel.bootstrap import Estimate
from listenpost_models.panel.marking import event_tallies, suitable_unit, unit_ratings
from listenpost_models.panel.merging import majority
from listenpost_models.panel.pairs import Pair, fleiss_kappa, mean_of_defined, pairs
from listenpost_models.panel.profiles import Profile, profiles
from listenpost_models.panel.ratings import MISSING, NO, UNCERTAIN, VERDICTS, Ratings, from_matrix, numbered
from listenpost_models.panel.summary import Summary, summarise

from ..review.labels import STANDS
from ..review.tables import LabelRow
from .answers import EXCLUDED, EXPERT, PANEL, SECOND_PASS, Answers


@dataclass(frozen=True)
class Figures:
    summary: Summary
    blocks_are: str
    # On the units that have the commonest number of answers, and that number.
    fleiss: Estimate
    fleiss_size: int
    # By person. Those who are excluded have one too, so that the decision can be looked at again.
    profiles: dict[int, Profile]
    expert: int | None
    # The second pass against the panel's majority.
    second_pass: Pair | None
    # Where people draw boxes: the length of a unit, and the mean F1 of pairs, box for box.
    unit_s: float | None
    box_f1: float | None


def measure(answers: Answers) -> Figures:
    """On the tasks that get a whole panel whatever the votes, since stopping early distorts agreement."""
    everyone, task, unit_s, box_f1 = answers.given, np.arange(answers.given.units), None, None
    is_fixed = np.array([one.is_fixed_panel for one in answers.tasks], bool)
    starts = np.array([one.start for one in answers.tasks], float)
    if answers.is_boxes:
        marked = answers.marking(everyone)
        unit_s = suitable_unit(marked)
        everyone, units = unit_ratings(marked, unit_s)
        task, starts = units[:, 0].astype(np.intp), units[:, 1]
        tallies = event_tallies(answers.marking(answers.of(PANEL, SECOND_PASS, EXPERT).on(is_fixed)))
        box_f1 = mean_of_defined(tally.f1 for tally in tallies.values())
    capacity = answers.capacity_of(task[everyone.unit], everyone.annotator)
    is_measured = is_fixed[task[everyone.unit]]
    ratings = everyone.where(is_measured & (capacity != EXCLUDED))
    expert = next(iter(everyone.annotator[is_measured & (capacity == EXPERT)][:1].tolist()), None)
    recording = numbered(one.recording_id for one in answers.tasks)[0]
    blocks, blocks_are = time_blocks(recording[task], starts, ratings.votes > 1)
    summary = summarise(ratings, "ordinal", blocks, expert=expert)

    size = int(np.bincount(ratings.votes[ratings.votes > 1], minlength=1).argmax())
    otherwise = NO if answers.is_boxes else UNCERTAIN
    reference = majority(ratings, MISSING) if expert is None else ratings.by(expert)
    left_out = profiles(everyone.where(is_measured & (capacity == EXCLUDED)), reference)
    return Figures(
        summary,
        blocks_are,
        fleiss_kappa(ratings.on(ratings.votes == size)),
        size,
        {answers.people[x.annotator]: x for x in (*summary.profiles, *left_out) if x.shared},
        expert,
        _second_pass(everyone.where(capacity == PANEL), everyone.where(capacity == SECOND_PASS), otherwise),
        unit_s,
        box_f1,
    )


def _second_pass(panel: Ratings, later: Ratings, otherwise: int) -> Pair | None:
    both = from_matrix([majority(panel, otherwise)[later.unit], later.value], len(VERDICTS))
    return next(iter(pairs(both)), None)


def plotted(summary: Summary, expert: int | None) -> list[Pair]:
    """Each pair from both sides, the expert's last so that they lie on top. No point is drawn twice."""
    swapped = [replace(x, reference=x.other, other=x.reference, tally=x.tally.swapped) for x in summary.pairs]
    points = {
        (pair.reference == expert, round(pair.tally.recall, 2), round(pair.tally.precision, 2)): pair
        for pair in summary.pairs + swapped
        if pair.tally.recall is not None and pair.tally.precision is not None
    }
    return [points[key] for key in sorted(points)]


def count_marks(session: Session, campaign_id: str) -> dict[int, Counter[tuple[str, str]]]:
    """For each person, their labels by target and verdict."""
    columns = LabelRow.author_id, LabelRow.target, LabelRow.verdict
    query = select(*columns, func.count()).filter_by(campaign_id=campaign_id).group_by(*columns)
    marks: dict[int, Counter[tuple[str, str]]] = defaultdict(Counter)
    for person, target, verdict, count in session.execute(query.where(STANDS, LabelRow.purpose != "ruling")):
        marks[person][target, verdict] = count
    return dict(marks)
