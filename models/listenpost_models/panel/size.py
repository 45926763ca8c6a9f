"""Would more people help? Whether agreement has steadied, and what panels of each size achieve."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import comb

import numpy as np

from .pairs import Pair
from .ratings import MISSING, YES, Bools, Floats, Ints, Ratings

STEADY_WITHIN = 0.02
STEADY_OVER = 3
HIGH_FROM = 0.7
HIGH_SHARE = 0.75
PLATEAU_WITHIN = 0.01
LARGEST_PANEL = 13


@dataclass(frozen=True)
class Advice:
    """`enough` is None while it is too early to tell. `text` says it all in plain words."""

    enough: bool | None
    text: str
    # The mean Cohen's kappa of the first two people, the first three, and so on.
    kappas: tuple[float | None, ...] = ()
    moved: float | None = None
    share_high: float | None = None


@dataclass(frozen=True)
class PanelScore:
    """What the majority of this many people scores, on average over all such panels."""

    size: int
    accuracy: float
    f1: float | None


def enough_people(all_pairs: Sequence[Pair]) -> Advice:
    """From `pairs.pairs`, with annotators numbered in the order in which they joined."""
    tallies = [pair.tally for pair in all_pairs if pair.tally.f1 is not None]
    if not tallies:
        return Advice(None, "Too early to tell: no two people have judged the same audio with a call in it.")
    high = sum(min(tally.precision or 0, tally.recall or 0) >= HIGH_FROM - 1e-9 for tally in tallies)
    share, kappas = high / len(tallies), _kappas_as_people_join(all_pairs)
    recent = [kappa for kappa in kappas[-STEADY_OVER - 1 :] if kappa is not None]
    moved = max(recent) - min(recent) if len(recent) > STEADY_OVER else None
    count = f"{high} of {len(tallies)} pair{'s' * (len(tallies) > 1)}"
    close = f"in {count}, each finds {HIGH_FROM:.0%} of the other's calls or more"
    enough: bool | None = False
    if share < HIGH_SHARE:
        text = f"More people would help: {close}, and the aim is three in four."
        if moved is not None and moved < STEADY_WITHIN:
            text += " Kappa has steadied, so clearer instructions or more practice may help more."
    elif moved is None:
        enough = None
        text = f"People agree well so far: {close}. It takes {STEADY_OVER + 2} people to tell if that holds."
    elif moved >= STEADY_WITHIN:
        text = (
            f"More people would help: {close}, but the last {STEADY_OVER} people moved kappa by {moved:.2f}."
        )
    else:
        enough = True
        text = f"There are enough people: {close}, and the last {STEADY_OVER} people hardly moved kappa."
    return Advice(enough, text, kappas, moved, share)


def panel_curve(ratings: Ratings, reference: Ints, positive: int = YES) -> list[PanelScore]:
    """Exact expected scores against `reference`, which has a value or MISSING for each unit.

    Every size is scored on the same units: the half or more that have the most votes.
    """
    units, largest = well_voted(ratings, reference != MISSING)
    if not largest:
        return []
    shape = (ratings.votes.max() + 1, ratings.votes.max() + 1, 2)
    cases = np.ravel_multi_index((ratings.votes, ratings.votes_for(positive), reference == positive), shape)
    cases, times = np.unique(cases[units], return_counts=True)
    votes, yeses, truths = np.unravel_index(cases, shape)
    counts, true = list(zip(votes.tolist(), yeses.tolist(), strict=True)), truths == 1
    curve = []
    for size in range(1, largest + 1):
        marked = times * np.array([_chance_of_majority(*case, size) for case in counts])
        tp, fp, fn = marked[true].sum(), marked[~true].sum(), (times - marked)[true].sum()
        f1 = float(2 * tp / (2 * tp + fp + fn)) if true.any() else None
        curve.append(PanelScore(size, float(1 - (fp + fn) / times.sum()), f1))
    return curve


def well_voted(ratings: Ratings, among: Bools) -> tuple[Bools, int]:
    """The half or more of those units that have the most votes, and the largest panel that all can seat."""
    known = among & (ratings.votes > 0)
    largest = min(LARGEST_PANEL, int(np.median(ratings.votes[known]))) if known.any() else 0
    return known & (ratings.votes >= largest), largest


def chances_of_majority(ratings: Ratings, size: int, positive: int = YES) -> Floats:
    """For each unit, the share of its panels of this size in which most mark it. 0 with too few votes."""
    base = ratings.annotators + 1
    cases, case = np.unique(ratings.votes * base + ratings.votes_for(positive), return_inverse=True)
    counts = (divmod(one, base) for one in cases.tolist())
    return np.array([_chance_of_majority(n, yes, size) if n >= size else 0.0 for n, yes in counts])[case]


def plateau(curve: Sequence[PanelScore]) -> int | None:
    """The smallest panel that is about as good as the best. By F1, as rare calls make any accuracy high."""
    return smallest_as_good({point.size: point.f1 for point in curve if point.f1 is not None})


def smallest_as_good(scores: Mapping[int, float]) -> int | None:
    good = (size for size, score in scores.items() if score >= max(scores.values()) - PLATEAU_WITHIN)
    return min(good, default=None)


def against_expert(advice: Advice, curve: Sequence[PanelScore]) -> Advice:
    """What panels really achieve outweighs how pairs agree, once two larger panels have done no better."""
    size = plateau(curve)
    if size is None or len(curve) < 2:
        return advice
    alone, best = curve[0].f1 or 0, curve[size - 1].f1 or 0
    scores = f"Against the expert, one person scores an F1 of {alone:.0%}"
    scores += f" and a panel of {size} scores {best:.0%}" if size > 1 else ", and a panel no more"
    if size + 2 > len(curve):
        return replace(advice, text=f"{advice.text} {scores}.")
    text = f"More people on a task would add little. {scores}; larger panels do about the same."
    if best < HIGH_FROM:
        text += " People share their mistakes, so clearer instructions or more practice should help."
    return replace(advice, enough=True, text=text)


def _chance_of_majority(votes: int, yes: int, size: int) -> float:
    ways = sum(comb(yes, n) * comb(votes - yes, size - n) for n in range(size // 2 + 1, size + 1))
    return ways / comb(votes, size)


def _kappas_as_people_join(all_pairs: Sequence[Pair]) -> tuple[float | None, ...]:
    sums = {newcomer: [0.0, 0] for newcomer in sorted({pair.other for pair in all_pairs})}
    for pair in all_pairs:
        if pair.kappa is not None:
            sums[pair.other][0] += pair.kappa
            sums[pair.other][1] += 1
    running = np.cumsum(list(sums.values()), axis=0).tolist()
    return tuple(total / count if count else None for total, count in running)
