"""A detector against the reference: its curves, its mistakes at its own thresholds, and earlier rounds."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..panel.alpha import mmae
from ..panel.bootstrap import Estimate, Statistic, difference, estimate, quotient, weighted
from ..panel.ratings import NO, UNCERTAIN, VERDICTS, YES, Bools, Floats, Ints
from ..ranking import curve
from .ranked import NO_CALLS, Points, Ranking, points_of, rank
from .units import Units

UNBOUNDED = "A sample cannot bound this."


@dataclass(frozen=True)
class Accuracy:
    """Weighted, where the sample is. Frames that the reference is uncertain of count as no call."""

    average_precision: Estimate
    auc: Estimate
    precision: Estimate
    recall: Estimate
    false_positive_rate: Estimate
    calls_found: Estimate
    false_alarms_per_hour: Estimate
    false_frames_per_hour: Estimate
    # Rows are the reference's no, uncertain and yes, and columns the detector's.
    confusion: list[list[float]]
    curves: Points | None
    # Other ways of counting, where they differ.
    otherwise: dict[str, Ranking]


@dataclass(frozen=True)
class Round:
    name: str
    mmae: Estimate
    # Less that of the row before.
    change: Estimate | None
    average_precision: Estimate
    false_alarms_per_hour: Estimate


def measure_accuracy(units: Units, scores: Floats, said: Ints, seed: int) -> Accuracy:
    is_call, is_yes, blocks = units.reference == YES, said == YES, units.blocks[0]

    def share(top: Bools | Floats, bottom: Bools | Floats, why: str) -> Estimate:
        return estimate(quotient(top * units.weight, bottom * units.weight, why), blocks, seed=seed)

    def of_calls(figure: Estimate) -> Estimate:
        """Resampling knows nothing of the calls that a sample never met."""
        is_sampled = units.is_stratified and figure.value is not None
        return Estimate(figure.value, note=UNBOUNDED) if is_sampled else figure

    is_doubt = units.reference == UNCERTAIN
    otherwise = {}
    if is_doubt.any():
        otherwise["Uncertain frames counted as calls"] = is_call | is_doubt, units.weight
        otherwise["Uncertain frames left out"] = is_call, units.weight * ~is_doubt
    if units.is_weighted:
        otherwise["Unweighted, which describes only the sample"] = is_call, units.is_known.astype(float)
    counted = units.calls_in(is_call)
    calls, found = (
        np.bincount(units.calls[some, 0], minlength=len(said)).astype(float)
        for some in (counted, counted & units.calls_in(is_yes))
    )
    ranking, size = rank(is_call, scores, units.weight, blocks, seed), len(VERDICTS)
    cells = (units.reference * size + said)[units.is_known]
    return Accuracy(
        ranking.average_precision,
        ranking.auc,
        share(is_yes & is_call, is_yes, "It never says yes."),
        of_calls(share(is_yes & is_call, is_call, NO_CALLS)),
        share(is_yes & ~is_call, ~is_call, "Every frame holds a call."),
        of_calls(share(found, calls, NO_CALLS)),
        false_alarms(units, said, seed),
        share(is_yes & (units.reference == NO), units.seconds / 3600, "Nothing was listened to."),
        np.bincount(cells, units.weight[units.is_known], size**2).astype(float).reshape(size, size).tolist(),
        points_of(curve(is_call, scores, units.weight)),
        {name: rank(truth, scores, weights, blocks, seed) for name, (truth, weights) in otherwise.items()},
    )


def false_alarms(units: Units, said: Ints, seed: int) -> Estimate:
    """Detections an hour in which the reference has nothing. A judged frame is a detection by itself."""
    is_yes = said == YES
    begins = is_yes & ~(units.follows & np.r_[False, is_yes[:-1]])
    detection = begins.cumsum()
    is_false = begins & (np.bincount(detection, is_yes & (units.reference != NO))[detection] == 0)
    hours = units.seconds * units.weight / 3600
    figure = estimate(
        quotient(is_false * units.weight, hours, "Nothing was listened to."), units.blocks[0], seed=seed
    )
    # Resampling none gives none. By the rule of three, there may be up to three in as much audio.
    if figure.value == 0 and not units.is_stratified:
        return replace(figure, low=0.0, high=float(3 * 3600 / units.seconds[units.weight > 0].sum()))
    return figure


def compare_rounds(units: Units, detectors: Sequence[tuple[str, Floats, Ints]], seed: int) -> list[Round]:
    """From each detector's name, scores and verdicts, oldest first."""
    blocks, rounds = units.blocks[0], []
    before: Statistic | None = None
    for name, scores, said in detectors:
        error = weighted(mmae(units.reference, said), units.weight)
        rounds.append(
            Round(
                name,
                estimate(error, blocks, seed=seed),
                estimate(difference(error, before), blocks, seed=seed) if before else None,
                rank(units.reference == YES, scores, units.weight, blocks, seed).average_precision,
                false_alarms(units, said, seed),
            )
        )
        before = error
    return rounds
