"""What a study finds. It names people only as "Annotator 1" and so on."""

from dataclasses import dataclass, field
from typing import Literal

from ..evaluation.ranked import Points
from ..panel.bootstrap import Estimate

Kind = Literal["panel-labels", "panel-size", "annotators", "soft"]

TITLES: dict[Kind, str] = {
    "panel-labels": "Panel size, from the labels alone",
    "panel-size": "Panel size, by training",
    "annotators": "One model for each annotator",
    "soft": "Soft against hard labels",
}


@dataclass(frozen=True)
class Score:
    """One measure of a group of panels or models."""

    mean: Estimate
    # Less that of the group that the study compares with.
    difference: Estimate | None
    each: list[float]
    spread: float | None


@dataclass(frozen=True)
class Row:
    name: str
    # By measure: F1 and accuracy for labels, and average precision and AUC for models.
    scores: dict[str, Score]
    size: int | None = None
    # Of one person's labels: the frames that they judged, their F1 against the expert, and how they lean.
    frames: int | None = None
    f1: float | None = None
    leaning: str | None = None
    curves: Points | None = None


@dataclass(frozen=True)
class Result:
    kind: Kind
    title: str
    target: str
    finding: str
    rows: list[Row]
    # What the rows' differences are from.
    against: str
    # The smallest panel that is within 0.01 of the best.
    plateau: int | None = None
    # What was done, in a few sentences, and what to keep in mind.
    method: str = ""
    notes: list[str] = field(default_factory=list)
    is_simulated: bool = False
    # What it takes to repeat it.
    made_with: dict[str, str] = field(default_factory=dict)


def in_words(gap: Estimate) -> str:
    limits = "" if gap.low is None else f" (95% interval {gap.low:+.3f} to {gap.high:+.3f})"
    return f"{gap.value or 0:+.3f}{limits}"


def side_of(gap: Estimate) -> int:
    """1 if the whole interval is above 0, -1 if it is below, and else 0."""
    return ((gap.low or 0) > 0) - ((gap.high or 0) < 0)
