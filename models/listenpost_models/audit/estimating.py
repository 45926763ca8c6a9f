"""Weighted precision, in-range recall and the calls in the audit range, with 95% intervals."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from listenpost_proto.base import Verdict

from .designs import Bools, Floats, Ints
from .limits import BELOW, FLAGGED, PARTS, UNFLAGGED, Cells, Limits, by_moments, by_replicates

ANSWERS: dict[Verdict | None, float] = {"yes": 1.0, "uncertain": 0.5, "no": 0.0, None: np.nan}
_REPLICATES = 10_000
# Each stratum takes its own draws, so a design with more of them than this gets a fifth of the replicates.
_MANY_STRATA = 20
_ALL = slice(None)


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

    @cached_property
    def part(self) -> Ints:
        return np.select([self.flagged, self.in_range], [FLAGGED, UNFLAGGED], BELOW)

    @cached_property
    def parts_drawn(self) -> tuple[Bools, Bools]:
        """For each part, whether any of its frames was drawn, and whether any is lost."""
        return np.isin(PARTS, self.part), np.isin(PARTS, self.part[self.is_lost])

    @cached_property
    def strata(self) -> tuple[Floats, Floats]:
        """As columns: each stratum's frames, and its effective answers for each frame."""
        sizes, squares = (np.bincount(self.stratum, self.answered_weight**power) for power in (1, 2))
        return np.asarray(sizes, float)[:, None], np.minimum(1, sizes / np.maximum(squares, 1e-300))[:, None]

    def counting_uncertain(self) -> Sample:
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


def estimate(sample: Sample, *, replicates: int | None = None, seed: int = 0) -> Estimates:
    usual = _REPLICATES if len(sample.strata[0]) <= _MANY_STRATA else _REPLICATES // 5
    return _estimates(sample, _ALL, lambda cells: by_replicates(cells, replicates or usual, seed))


def estimate_quickly(sample: Sample, among: Ints | slice = _ALL) -> Estimates:
    """The same values, with limits that are close. `among` numbers some of the frames, such as a site's."""
    return _estimates(sample, among, by_moments)


def _estimates(sample: Sample, among: Ints | slice, find_limits: Callable[[Cells], Limits]) -> Estimates:
    (sizes, density), (drawn, lost) = sample.strata, sample.parts_drawn
    part, weight, is_call = sample.part[among], sample.answered_weight[among], sample.answer[among] == 1
    labels, hits = (np.bincount(part[x], minlength=3).tolist() for x in (sample.is_answered[among], is_call))
    cell = sample.stratum[among] * 3 + part
    answered, yeses = (
        np.bincount(cell, x, 3 * len(sizes)).reshape(-1, 3) for x in (weight, weight * is_call)
    )
    unasked, is_subgroup = np.rint(sizes * (1 - density)), len(part) < len(sample.part)
    limits = find_limits(Cells(answered * density, yeses * density, sizes * density, unasked, is_subgroup))

    def lacking(*parts: int) -> str:
        if lost[list(parts)].any():
            return "a stratum has no answer yet"
        return "too few answers" if any(drawn[one] and not labels[one] for one in parts) else ""

    frames, calls = answered.sum(axis=0), yeses.sum(axis=0)
    in_range, no_range = calls[FLAGGED] + calls[UNFLAGGED], lacking(FLAGGED, UNFLAGGED)
    no_precision = lacking(FLAGGED) if drawn[FLAGGED] else "no flagged frame was drawn"
    no_recall = no_range if drawn[UNFLAGGED] else "the audit range holds only flagged frames"
    no_recall = no_recall or ("" if in_range else "no call was found in the audit range")
    no_below = lacking(BELOW) if drawn[BELOW] else "no frame below the audit range was drawn"
    return Estimates(
        labels=sum(labels),
        flagged=float(sample.weight[among][part == FLAGGED].sum()),
        precision=_figure(_share(calls[FLAGGED], frames[FLAGGED]), limits.precision, no_precision),
        in_range_recall=_figure(_share(calls[FLAGGED], in_range), limits.in_range_recall, no_recall),
        calls_in_range=_figure(float(in_range), limits.calls_in_range, no_range),
        calls_below_range=_figure(float(calls[BELOW]), limits.calls_below_range, no_below),
        unweighted_precision=_share(hits[FLAGGED], labels[FLAGGED]),
        unweighted_in_range_recall=_share(hits[FLAGGED], hits[FLAGGED] + hits[UNFLAGGED]),
    )


def _figure(value: float | None, limits: Floats, why_not: str) -> Figure:
    if why_not or value is None:
        return Figure(reason=why_not)
    low, high = limits.tolist()
    # Where nothing is unasked, only rounding parts the limits from the value.
    if low == high and math.isclose(low, value):
        return Figure(value, value, value)
    # The prior draws the limits inwards, so an estimate of 0 or 1 would lie outside its own interval.
    return Figure(value, min(low, value), max(high, value))


def _share(some: float, of: float) -> float | None:
    return float(some / of) if of else None
