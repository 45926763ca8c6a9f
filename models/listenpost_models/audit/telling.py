"""An audit's figures for programs and for people, with what the sample cannot show."""

from dataclasses import asdict
from typing import Any

import numpy as np

from .estimating import ANSWERS, Estimates, Figure, Sample

_FEW_ANSWERS = 100


def caveats(sample: Sample, found: Estimates) -> list[str]:
    recall = "In-range recall is not recall: it leaves out every call that scored below the audit range."
    is_below = ~sample.in_range
    if (most := found.calls_below_range.high) is not None:
        answers = sample.answer[is_below & sample.is_answered]
        recall += (
            f" Of the {sample.weight[is_below].sum():,.0f} frames there, {len(answers):,} were answered and "
            f"{np.count_nonzero(answers == 1):,} held a call, so up to {most:,.0f} may hold one."
        )
    notes = [
        recall,
        "Counts are of frames. Frames overlap, so one call usually lies in two or three.",
        "The figures hold for the audio that was sampled, not for other sites, seasons or recorders.",
        "The answers are taken as true. The intervals leave out mistakes that the annotators share.",
    ]
    if unanswered := np.count_nonzero(~sample.is_answered):
        notes.append(
            f"{unanswered:,} of the {len(sample.answer):,} frames drawn have no answer. "
            "They are taken to be like the answered frames of their stratum."
        )
    if found.precision.value is not None and found.precision.low == found.precision.high:
        notes.append(
            "Every flagged frame was answered, so precision is exact here. Other audio would differ."
        )
    if found.labels < _FEW_ANSWERS:
        notes.append(f"With under {_FEW_ANSWERS} answers, the intervals themselves are rough.")
    return notes


def uncertain_answers(sample: Sample) -> int:
    return int(np.count_nonzero(sample.answer == ANSWERS["uncertain"]))


def flat(record: Any) -> dict[str, Any]:
    """A record's fields, with each Figure as NAME, NAME_low, NAME_high and, if it is null, NAME_reason."""
    fields: dict[str, Any] = {}
    for name, value in asdict(record).items():
        if isinstance(getattr(record, name), Figure):
            fields |= {name: value["value"], f"{name}_low": value["low"], f"{name}_high": value["high"]}
            fields |= {f"{name}_reason": value["reason"]} if value["reason"] else {}
        else:
            fields[name] = value
    return fields


def in_words(figure: Figure, style: str = ".3f") -> str:
    if figure.value is None:
        return f"unknown: {figure.reason}"
    return f"{figure.value:{style}} ({figure.low:{style}} to {figure.high:{style}})"


def score_text(score: float) -> str:
    """Rounded down, so that it flags the same frames, and with the digits that scores near 0 or 1 need."""
    digits = min(15, 2 - int(np.floor(np.log10(max(min(score, 1 - score), 1e-15)))))
    return np.format_float_positional(np.floor(score * 10**digits + 1e-6) / 10**digits, digits, trim="-")
