"""The detector as one more annotator: ordinal alpha among people, and between it and them."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..panel.alpha import alpha, alpha_with_colleagues, alpha_with_outsider
from ..panel.bootstrap import Estimate, Statistic, difference, estimate, estimate_between_groups, weighted
from ..panel.pairs import pairs
from ..panel.ratings import MISSING, UNCERTAIN, VERDICTS, YES, Bools, Floats, Ints, Ratings, from_matrix
from ..splits import MIN_CALLS
from .accuracy import false_alarms
from .ranked import rank
from .units import Units

MOST_LISTED = 15


@dataclass(frozen=True)
class Agreement:
    # The raters' names, or what the figure is of.
    of: str
    # "all", "people" for two of them, or "detector" for it and one person.
    kind: str
    frames: int
    calls: int
    alpha: Estimate
    without_uncertain: Estimate
    # Of a weighted sample only.
    unweighted: Estimate | None


@dataclass(frozen=True)
class Swap:
    """Where several people judged: how those who did not train it agree with a colleague, and with it."""

    frames: int
    calls: int
    # Those that hold a call.
    blocks: int
    people: Estimate
    detector: Estimate
    difference: Estimate


@dataclass(frozen=True)
class Subgroup:
    kind: str
    name: str
    frames: int
    calls: int
    average_precision: Estimate
    false_alarms_per_hour: Estimate
    # The detector's alpha with the reference, and that less the same in all other audio.
    alpha: Estimate
    against_rest: Estimate
    people: Estimate


def list_agreement(
    units: Units, said: Ints, names: Sequence[str], is_sure: Bools, seed: int
) -> Iterator[Agreement]:
    """Everyone together, and then the pairs that share the most frames."""
    ratings = units.ratings

    def row(of: str, kind: str, raters: Ratings) -> Agreement:
        shared = raters.votes > 1
        figures = _alpha(raters, units, seed), _alpha(raters.on(is_sure), units, seed)
        plain = estimate(alpha(raters, "ordinal"), units.blocks[0], seed=seed) if units.is_weighted else None
        return Agreement(of, kind, int(shared.sum()), units.count_calls(shared), *figures, plain)

    yield row("The detector with the reference", "all", _two(units.reference, said))
    if (ratings.votes > 1).any():
        yield row("The people among themselves", "all", ratings)
        yield row(
            "The people, with the detector as one more", "all", _joined(ratings, said).on(ratings.votes > 1)
        )
    for pair in sorted(pairs(ratings), key=lambda pair: -pair.shared)[:MOST_LISTED]:
        both = [pair.reference, pair.other]
        yield row(f"{names[both[0]]} with {names[both[1]]}", "people", ratings.among(both))
    for person in ratings.busiest(MOST_LISTED):
        yield row(f"The detector with {names[person]}", "detector", _two(ratings.by(person), said))


def sure_frames(units: Units, expert: int | None) -> Bools:
    """Not the reference's: a tie makes that uncertain, and without its ties any two people agree."""
    doubters = units.ratings if expert is None else units.ratings.among([expert])
    is_sure = np.where(doubters.votes > 0, doubters.votes_for(UNCERTAIN) == 0, units.reference != UNCERTAIN)
    return np.asarray(is_sure)


def swap_in(units: Units, said: Ints, trainers: Collection[int], weights: Floats, seed: int) -> Swap:
    ratings, blocks = units.ratings, units.blocks[0]
    judges = ratings.on(ratings.votes > 1)
    judges = judges.where(~np.isin(judges.annotator, list(trainers)))
    shared = judges.votes > 0
    people = weighted(alpha_with_colleagues(judges, ratings), weights)
    detector = weighted(alpha_with_outsider(judges, said), weights)
    figures = (estimate(x, blocks, seed=seed) for x in (people, detector, difference(detector, people)))
    filled = len(np.unique(blocks[shared & (units.reference == YES)]))
    return Swap(int(shared.sum()), units.count_calls(shared), filled, *figures)


def lean_to_trainers(units: Units, said: Ints, trainers: Collection[int], seed: int) -> Estimate | None:
    """Its alpha with those who labelled its training audio, less that with the others, on shared frames."""
    is_trainer = np.isin(units.ratings.annotator, list(trainers))
    sides = units.ratings.where(is_trainer), units.ratings.where(~is_trainer)
    shared = (sides[0].votes > 0) & (sides[1].votes > 0)
    if units.count_calls(shared) < MIN_CALLS:
        return None
    own, others = (weighted(alpha_with_outsider(side.on(shared), said), units.weight) for side in sides)
    return estimate(difference(own, others), units.blocks[0], seed=seed)


def list_subgroups(
    units: Units, scores: Floats, said: Ints, name_of: Callable[[str, str], str], seed: int
) -> Iterator[Subgroup]:
    """The largest of each kind that has more than one."""
    with_reference, blocks = _two(units.reference, said), units.blocks[0]
    for kind in sorted({kind for piece in units.pieces for kind in piece.subgroups}):
        names, number = np.unique(
            [piece.subgroups.get(kind, "") for piece in units.pieces], return_inverse=True
        )
        sizes = np.bincount(number[units.piece], units.is_known, len(names))
        count = int(np.count_nonzero(sizes))
        for place in sorted(np.argsort(-sizes, kind="stable")[: min(count, MOST_LISTED) * (count > 1)]):
            inside = (number[units.piece] == place) & units.is_known
            own, rest = (_statistic(with_reference.on(side), units) for side in (inside, ~inside))
            weights = units.weight * inside
            yield Subgroup(
                kind,
                name_of(kind, str(names[place])) if names[place] else "Not known",
                int(sizes[place]),
                units.count_calls(inside),
                rank(units.reference == YES, scores, weights, blocks, seed).average_precision,
                false_alarms(replace(units, weight=weights), np.where(inside, said, MISSING), seed),
                estimate(own, blocks, seed=seed),
                estimate_between_groups(own, rest, (blocks, blocks), seed=seed),
                _alpha(units.ratings.on(inside), units, seed),
            )


def aliases(names: Sequence[str], word: str) -> Mapping[str, str]:
    """Names of people and of sites stay out of a file that is made to be passed on."""
    return {name: f"{word} {number}" for number, name in enumerate(names, 1)}


def _statistic(ratings: Ratings, units: Units) -> Statistic:
    return weighted(alpha(ratings, "ordinal"), units.weight)


def _alpha(ratings: Ratings, units: Units, seed: int) -> Estimate:
    return estimate(_statistic(ratings, units), units.blocks[0], seed=seed)


def _two(first: Ints, second: Ints) -> Ratings:
    return from_matrix([first, second], len(VERDICTS))


def _joined(ratings: Ratings, said: Ints) -> Ratings:
    unit = np.flatnonzero(said != MISSING)
    return replace(
        ratings,
        unit=np.r_[ratings.unit, unit],
        annotator=np.r_[ratings.annotator, np.full(len(unit), ratings.annotators)],
        value=np.r_[ratings.value, said[unit]],
        annotators=ratings.annotators + 1,
    )
