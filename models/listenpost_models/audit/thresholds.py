"""The threshold that gives a wanted precision."""

from dataclasses import dataclass, replace

import numpy as np

from ..ranking import curve
from .designs import Floats
from .estimating import Figure, Sample, estimate_quickly

_TRIED = 24


@dataclass(frozen=True)
class Threshold:
    """What flagging the frames from this score up would give."""

    score: float
    flagged: float
    precision: Figure
    in_range_recall: Figure


@dataclass(frozen=True)
class Advice:
    # The lowest threshold whose estimate reaches the wanted precision, and one whose lower limit does.
    likely: Threshold | None = None
    sure: Threshold | None = None
    reason: str = ""


def threshold_for(sample: Sample, score: Floats, wanted: float) -> Advice:
    """Only within the audit range, as the sample says too little of lower scores."""
    if (sample.is_lost & sample.in_range).any():
        return Advice(reason="a stratum has no answer yet")
    ranked = curve(sample.answer == 1, score, sample.answered_weight * sample.in_range)
    # A threshold just on a frame with no call gains nothing over the next one up.
    gains = np.diff(ranked.hits, prepend=0) > 0
    enough = ranked.thresholds[gains & (ranked.precision >= wanted - 1e-9)][::-1]
    if not len(enough):
        return Advice(reason="no threshold reaches it in this sample")

    def at(threshold: float) -> Threshold:
        found = estimate_quickly(replace(sample, flagged=score >= threshold))
        return Threshold(threshold, found.flagged, found.precision, found.in_range_recall)

    # Closer together at the low end, where the answer most often lies.
    steps = np.unique((np.linspace(0, 1, _TRIED) ** 2 * (len(enough) - 1)).astype(int))
    sure = next((one for one in map(at, enough[steps].tolist()) if (one.precision.low or 0) >= wanted), None)
    return Advice(at(float(enough[0])), sure, "" if sure else "the sample is too small to be sure of any")
