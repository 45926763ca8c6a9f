"""The 95% limits of an audit's figures, from what the frames that nobody answered may hold.

Where a stratum of N frames is all of one part, and k of its n answers are yes, its other frames hold
Binomial(N - n, p) calls, with p ~ Beta(k + 0.5, n - k + 0.5). Unequal weights make n smaller (Kish's
effective size), and a stratum that spans several parts or sites is first shared out by a Dirichlet draw.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import fdtri, gammaincinv

from .designs import Floats, fill

PARTS = BELOW, UNFLAGGED, FLAGGED = range(3)
_TAILS = np.array([0.025, 0.975])
# Jeffreys' prior adds half a call to each stratum. Over more strata than this it would add up to a
# bias, so they share one call between them. A subgroup has few answers, and its strata share one half.
_WHOLE_PRIORS = 10
# The shape of a gamma distribution that stands for a total which does not vary.
_FIXED = 1e7


class Limits(NamedTuple):
    """Each is a low and a high, or NaN."""

    precision: Floats
    in_range_recall: Floats
    calls_in_range: Floats
    calls_below_range: Floats


@dataclass(frozen=True, eq=False)
class Cells:
    """Each array has a row for each stratum."""

    # With a column for each part: the answers among the frames in question, and the yeses. Both effective.
    answers: Floats
    yeses: Floats
    # With one column, of the whole stratum.
    all_answers: Floats
    unasked: Floats
    is_subgroup: bool

    @cached_property
    def beta(self) -> tuple[Floats, Floats]:
        """The two shapes of the chance that an unasked frame holds a call."""
        prior = np.full(self.answers.shape, 0.5)
        reach = (self.unasked / np.maximum(self.all_answers, 1))[:, 0]
        for part in PARTS:
            strata = np.flatnonzero(reach * self.answers[:, part])
            if self.is_subgroup or len(strata) > _WHOLE_PRIORS:
                # A shared prior goes most to where an answer stands for the most other frames.
                shared = 0.5 if self.is_subgroup else 1
                prior[strata, part] = fill(shared, np.sqrt(reach[strata]), prior[strata, part])
        # With less of a prior, a few answers would seem to vary less than they do.
        kept = np.maximum(0.5, 1 - (2 - 4 * prior) / np.maximum(self.answers, 1e-300))
        return self.yeses * kept + prior, np.maximum(self.answers - self.yeses, 0) * kept + prior


def by_replicates(cells: Cells, replicates: int, seed: int) -> Limits:
    """Percentiles, for the whole sample only."""
    random = np.random.default_rng(seed)
    frames, calls = (np.repeat(x.sum(axis=0)[:, None], replicates, 1) for x in (cells.answers, cells.yeses))
    for stratum in np.flatnonzero(cells.unasked):
        parts, unasked = np.flatnonzero(cells.answers[stratum]), int(cells.unasked[stratum, 0])
        rest = np.full((replicates, 1), unasked)
        if len(parts) > 1:
            rest = random.multinomial(unasked, random.dirichlet(cells.answers[stratum, parts], replicates))
        chance = random.beta(cells.beta[0][stratum, parts], cells.beta[1][stratum, parts], rest.shape)
        frames[parts] += rest.T
        calls[parts] += random.binomial(rest, chance).T
    in_range = calls[FLAGGED] + calls[UNFLAGGED]
    with np.errstate(invalid="ignore"):
        figures = calls[FLAGGED] / frames[FLAGGED], calls[FLAGGED] / in_range, in_range, calls[BELOW]
    return Limits(*(_percentiles(one[~np.isnan(one)]) for one in figures))


def by_moments(cells: Cells) -> Limits:
    """With nothing drawn: each total is taken as the gamma distribution with its mean and variance."""
    (a, b), share = cells.beta, cells.answers / np.maximum(cells.all_answers, 1e-300)
    chance, rest = a / (a + b), cells.unasked * share
    doubt = chance * (1 - chance) / (a + b + 1)
    # The Dirichlet-multinomial's variance is this times share * (1 - share).
    sharing = cells.unasked * (cells.all_answers + cells.unasked) / (cells.all_answers + 1)
    within = rest * (chance * (1 - chance) - doubt) + doubt * (rest**2 + sharing * share * (1 - share))
    # A total is given by what it counts: a row for the calls and one for the others, by part.
    known = np.stack([cells.yeses, cells.answers - cells.yeses]).sum(axis=1)
    unknown = np.stack([rest * chance, rest * (1 - chance)]).sum(axis=1)
    (below, missed, hits), (_, _, false_alarms) = np.eye(6).reshape(2, 3, 2, 3)

    def variance(total: Floats) -> float:
        each = total[0] * chance + total[1] * (1 - chance)
        between = (share * each**2).sum(axis=1) - (share * each).sum(axis=1) ** 2
        return max(0.0, float(((total[0] - total[1]) ** 2 * within).sum() + sharing[:, 0] @ between))

    def count(total: Floats) -> Floats:
        mean, spread = (total * unknown).sum(), variance(total)
        more = gammaincinv(mean**2 / spread, _TAILS) * spread / mean if spread else np.full(2, mean)
        return np.asarray((total * known).sum() + more)

    def share_of(some: Floats, others: Floats) -> Floats:
        """Their odds are then an F distribution, widened as far as the two totals move against each other."""
        means = np.array([(total * (known + unknown)).sum() for total in (some, others)])
        if not means.all() or not (together := variance(some / means[0] - others / means[1])):
            return np.full(2, means[0] / means.sum() if means.any() else np.nan)
        apart = np.array([variance(some), variance(others)]) / means**2
        shapes = 1 / np.maximum(apart * together / apart.sum(), 1 / _FIXED)
        odds = means[0] / means[1] * fdtri(2 * shapes[0], 2 * shapes[1], _TAILS)
        return np.asarray(odds / (1 + odds))

    return Limits(share_of(hits, false_alarms), share_of(hits, missed), count(hits + missed), count(below))


def _percentiles(values: Floats) -> Floats:
    return np.quantile(values, _TAILS) if len(values) else np.full(2, np.nan)
