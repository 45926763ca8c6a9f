"""Scores that mean what they say, and the thresholds between no, uncertain and yes."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import expit

from listenpost_edge.pipeline.verification import with_context
from listenpost_proto.card import Target

from .held_out import Doubles, HeldOut, Scored
from .ranking import curve
from .truth import UNCERTAIN

# Fewer uncertain frames than this say too little of how often a person is unsure.
MIN_UNCERTAIN = 10
_SLOPES = (0.1, 5)
_CONTEXT_WEIGHTS = (0, 0.15, 0.3, 0.45, 0.6)
# What a weight must add to the average precision to be worth its next step.
_CONTEXT_GAIN = 0.003


def fit_scale(logits: Doubles, truth: NDArray[np.bool_]) -> tuple[float, float]:
    """Platt's slope and offset. His softened labels keep them finite where the classes do not overlap."""
    calls, others = truth.sum(), (~truth).sum()
    wanted = np.where(truth, (calls + 1) / (calls + 2), 1 / (others + 2))

    def loss(scale: Doubles) -> tuple[float, Doubles]:
        scaled = scale[0] * logits + scale[1]
        error = expit(scaled) - wanted
        return (np.logaddexp(0, scaled) - wanted * scaled).sum(), np.array([error @ logits, error.sum()])

    slope, offset = minimize(loss, [1.0, 0.0], jac=True, bounds=[_SLOPES, (None, None)]).x
    return float(slope), float(offset)


def with_thresholds(target: Target, held_out: HeldOut, column: int) -> Target:
    """From calibrated logits: yes weighs precision twice, and no weighs recall twice."""
    logits, verdicts = held_out.typical(column)
    if (verdicts == UNCERTAIN).sum() >= MIN_UNCERTAIN:
        return with_reject_band(target, held_out, column)
    ranked = curve(verdicts[verdicts != UNCERTAIN] == 1, logits[verdicts != UNCERTAIN])

    def best_threshold(beta: float) -> float:
        # For calibrated scores F is highest here (Lipton et al. 2014). A search would be less steady.
        weighed = ranked.hits + ranked.false_alarms + beta**2 * ranked.hits[-1]
        return round(float((ranked.hits / weighed).max()), 3)

    thresholds = {"yes_from": max(0.5, best_threshold(1 / 2)), "no_below": max(0.01, best_threshold(2))}
    return target.model_copy(update=thresholds)


def with_reject_band(target: Target, held_out: HeldOut, column: int) -> Target:
    """Van Osta's band around 0.5, in which the detector is uncertain as often as the annotator was."""
    logits, verdicts = held_out.typical(column)
    uncertain = int((verdicts == UNCERTAIN).sum())
    # The band holds its edges.
    reach = np.sort(np.abs(expit(logits) - 0.5))[uncertain - 1] + 1e-9 if uncertain else 0
    return target.model_copy(update={"no_below": max(0.0, 0.5 - reach), "yes_from": min(1.0, 0.5 + reach)})


def choose_context_weight(held_out: HeldOut, columns: list[int]) -> float:
    """How much the frames on either side should count. They help with song that repeats, and little else."""
    merits = []
    for step, weight in enumerate(_CONTEXT_WEIGHTS):
        smoothed = replace(held_out, parts=[_with_context(part, weight) for part in held_out.parts])
        pairs = map(smoothed.decided, columns)
        precisions = [curve(truth, logits).average_precision or 0 for logits, truth in pairs]
        merits.append(np.mean(precisions or [0]) - step * _CONTEXT_GAIN)
    return _CONTEXT_WEIGHTS[int(np.argmax(merits))]


def _with_context(part: Scored, weight: float) -> Scored:
    steps = np.diff(part.starts)
    runs = np.split(part.logits, np.flatnonzero(steps > 1.5 * steps.min(initial=np.inf)) + 1)
    return replace(part, logits=np.concatenate([with_context(run, weight) for run in runs]))
