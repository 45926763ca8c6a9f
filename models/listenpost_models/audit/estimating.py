"""Weighted precision, in-range recall and the calls in the audit range, with 95% intervals."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from listenpost_proto.base import Verdict

from .designs import Bools, Floats, Ints, fill

ANSWERS: dict[Verdict | None, float] = {"yes": 1.0, "uncertain": 0.5, "no": 0.0, None: np.nan}
REPLICATES = 10_000
# Jeffreys' prior adds half a call to each stratum. Over more strata than this it would add up to a
# bias, so they share one call between them.
_WHOLE_PRIORS = 10
_BELOW, _UNFLAGGED, _FLAGGED, _OTHERS = range(4)


@dataclass(frozen=True, eq=False)
class Sample:
    """Arrays with an entry for each frame drawn. A stratum's weights add up to its size."""

    stratum: Ints
    weight: Floats
    flagged: Bools
    in_range: Bools
    # One of ANSWERS.
    answer: Floats

    @cached_property
    def is_answered(self) -> Bools:
        return ~np.isnan(self.answer)

    @cached_property
    def is_lost(self) -> Bools:
        """Frames of strata that have no answer at all."""
        return np.asarray(np.bincount(self.stratum, self.is_answered)[self.stratum] == 0)

    @cached_property
    def answered_weight(self) -> Floats:
        """The answered frames of each stratum also stand for its unanswered ones, which weigh nothing."""
        own = self.weight * self.is_answered
        drawn, answered = np.bincount(self.stratum, self.weight), np.bincount(self.stratum, own)
        return np.asarray(own * (drawn / np.where(answered, answered, 1))[self.stratum])

    def counting_uncertain(self) -> "Sample":
        """With uncertain answers as yes. Otherwise they count as no."""
        return replace(self, answer=np.ceil(self.answer))


@dataclass(frozen=True)
class Figure:
    """With its 95% limits, or with why there is none."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str = ""


@dataclass(frozen=True)
class Estimates:
    """Counts are of frames."""

    labels: int
    flagged: float
    precision: Figure
    in_range_recall: Figure
    calls_in_range: Figure
    calls_below_range: Figure
    # What the same answers would give with no weights, which is wrong.
    unweighted_precision: float | None
    unweighted_in_range_recall: float | None


def estimate(
    sample: Sample, among: Bools | None = None, *, replicates: int = REPLICATES, seed: int = 0
) -> Estimates:
    """`among` narrows it to some of the frames, such as a site's."""
    part = np.select([sample.flagged, sample.in_range], [_FLAGGED, _UNFLAGGED], _BELOW)
    drawn = np.bincount(part, minlength=3)
    lost = np.bincount(part[sample.is_lost], minlength=3) > 0
    part = part if among is None else np.where(among, part, _OTHERS)
    is_call = sample.answer == 1
    labels, hits = (np.bincount(part[chosen], minlength=4) for chosen in (sample.is_answered, is_call))
    frames, calls = _replicate(sample, part, replicates, np.random.default_rng(seed))

    def lacking(*parts: int) -> str:
        if lost[list(parts)].any():
            return "a stratum has no answer yet"
        return "too few answers" if any(drawn[one] and not labels[one] for one in parts) else ""

    in_range, no_range = calls[_FLAGGED] + calls[_UNFLAGGED], lacking(_FLAGGED, _UNFLAGGED)
    no_precision = lacking(_FLAGGED) if drawn[_FLAGGED] else "no flagged frame was drawn"
    no_recall = no_range if drawn[_UNFLAGGED] else "the audit range holds only flagged frames"
    no_recall = no_recall or ("" if in_range[0] else "no call was found in the audit range")
    no_below = lacking(_BELOW) if drawn[_BELOW] else "no frame below the audit range was drawn"
    with np.errstate(invalid="ignore", divide="ignore"):
        return Estimates(
            labels=int(labels[:_OTHERS].sum()),
            flagged=float(sample.weight[part == _FLAGGED].sum()),
            precision=_figure(calls[_FLAGGED] / frames[_FLAGGED], no_precision),
            in_range_recall=_figure(calls[_FLAGGED] / in_range, no_recall),
            calls_in_range=_figure(in_range, no_range),
            calls_below_range=_figure(calls[_BELOW], no_below),
            unweighted_precision=_share(hits[_FLAGGED], labels[_FLAGGED]),
            unweighted_in_range_recall=_share(hits[_FLAGGED], hits[_FLAGGED] + hits[_UNFLAGGED]),
        )


def _replicate(
    sample: Sample, part: Ints, replicates: int, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """The frames and the calls in each part: first the estimate, then the replicates.

    Where a stratum of N frames is all of one part, and k of its n answers are yes, a replicate draws
    p ~ Beta(k + 0.5, n - k + 0.5) and adds Binomial(N - n, p) to k. Unequal weights make n smaller
    (Kish's effective size), and a stratum that spans several parts is first shared out between them.
    """
    weight, strata = sample.answered_weight, int(sample.stratum.max(initial=0)) + 1
    cell = sample.stratum * 4 + part
    cells, cell_calls = (
        np.bincount(cell, x, strata * 4).reshape(strata, 4) for x in (weight, weight * (sample.answer == 1))
    )
    sizes = cells.sum(axis=1)
    # Answers for each frame.
    density = np.minimum(1, sizes / np.maximum(np.bincount(sample.stratum, weight**2, strata), 1e-300))
    unasked = np.rint(sizes * (1 - density)).astype(int)
    priors = _priors(np.where(cells > 0, (unasked / np.maximum(sizes * density, 1))[:, None], 0))
    frames, calls = np.zeros((2, 4, 1 + replicates))
    frames += (cells * density[:, None]).sum(axis=0)[:, None]
    calls += (cell_calls * density[:, None]).sum(axis=0)[:, None]
    frames[:, 0], calls[:, 0] = cells.sum(axis=0), cell_calls.sum(axis=0)
    for stratum in np.flatnonzero((unasked > 0) & cells[:, :_OTHERS].any(axis=1)):
        parts = np.flatnonzero(cells[stratum])
        n, k = cells[stratum, parts] * density[stratum], cell_calls[stratum, parts] * density[stratum]
        rest = np.full((replicates, 1), unasked[stratum])
        if len(parts) > 1:
            rest = random.multinomial(unasked[stratum], random.dirichlet(n, replicates))
        own = parts != _OTHERS
        parts, n, k, rest = parts[own], n[own], k[own], rest[:, own]
        prior = priors[stratum, parts]
        # With less of a prior, a few answers would seem to vary less than they do.
        kept = np.maximum(0.5, 1 - (2 - 4 * prior) / n)
        chance = random.beta(k * kept + prior, np.maximum(n - k, 0) * kept + prior, rest.shape)
        frames[parts, 1:] += rest.T
        calls[parts, 1:] += random.binomial(rest, chance).T
    return frames, calls


def _priors(reach: Floats) -> Floats:
    """By stratum and part. A shared prior goes most to where an answer stands for the most other frames."""
    priors = np.full(reach.shape, 0.5)
    for part, column in enumerate(reach.T):
        if len(strata := np.flatnonzero(column)) > _WHOLE_PRIORS:
            priors[strata, part] = fill(1, np.sqrt(column[strata]), priors[strata, part])
    return priors


def _figure(values: Floats, why_not: str) -> Figure:
    if why_not:
        return Figure(reason=why_not)
    value, (low, high) = float(values[0]), np.nanpercentile(values, [2.5, 97.5]).tolist()
    # The prior draws replicates inwards, so an estimate of 0 or 1 would lie outside its own interval.
    return Figure(value, min(low, value), max(high, value))


def _share(some: int, of: int) -> float | None:
    return float(some / of) if of else None
