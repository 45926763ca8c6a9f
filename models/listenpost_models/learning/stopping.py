"""When more labels are no longer worth asking for."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Literal, NamedTuple

from ..splits import MIN_CALLS

MIN_GAIN = 0.005


class Advice(NamedTuple):
    verdict: Literal["go on", "stop", "cannot tell"]
    reason: str


class Series(NamedTuple):
    """One target's average precision for each detector, oldest first, all on the same fair test audio."""

    calls: int
    scores: Sequence[float | None]


def advise(curves: Mapping[str, Series], labels_left: int | None = None, has_audio: bool = True) -> Advice:
    """Stop when the budget or the audio has run out, or every target has gained too little twice running."""
    if labels_left is not None and labels_left <= 0:
        return Advice("stop", "The budget of labels is spent.")
    if not has_audio:
        return Advice("stop", "The last round found no frame left to ask about.")
    each = {target: _of_target(series) for target, series in curves.items()}
    if not each:
        return Advice("cannot tell", "No detector has been measured on test audio yet.")
    verdict = next(x for x in ("go on", "cannot tell", "stop") if any(y.verdict == x for y in each.values()))
    deciding = [(target, advice) for target, advice in each.items() if advice.verdict == verdict]
    reasons = [f"{target}: {one.reason}" if len(each) > 1 else one.reason for target, one in deciding]
    return Advice(deciding[0][1].verdict, " ".join(reasons[:3]))


def _of_target(series: Series) -> Advice:
    scores = [score for score in series.scores if score is not None]
    if series.calls < MIN_CALLS:
        return Advice(
            "cannot tell", f"The test audio has {series.calls} call(s), and {MIN_CALLS} are needed."
        )
    if not scores:
        return Advice("cannot tell", "The test audio has only calls.")
    gains = [new - old for old, new in pairwise(scores[-3:])]
    if len(gains) < 2:
        return Advice("go on", f"The rule looks at three detectors, and there are {len(scores)} so far.")
    told = f"The last two trainings changed average precision by {gains[0]:+.3f} and {gains[1]:+.3f}"
    if max(gains) < MIN_GAIN - 1e-9:
        return Advice("stop", f"{told}: under {MIN_GAIN} twice running.")
    return Advice("go on", f"{told}.")
