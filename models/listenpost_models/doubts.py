"""The labels most likely to be wrong: those that a network which never saw them disagrees with most."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from listenpost_proto.card import Card, Target

from .held_out import Doubles, HeldOut, Scored


class Doubt(NamedTuple):
    """`labelled` is what the labels say of the span, and `score` what the network does."""

    file: Path
    channel: int
    start: float
    end: float
    target: str
    labelled: Literal["yes", "no"]
    score: float


def doubtful_labels(held_out: HeldOut, card: Card) -> list[Doubt]:
    """Calls that score as no, and negatives that score as yes. The two take turns, each worst first."""
    found = [
        doubt
        for part in held_out.parts
        for column, target in enumerate(card.targets)
        for doubt in _doubts(part, column, target, card.front_end.frame_s)
    ]
    missed = sorted((x for x in found if x.labelled == "no"), key=lambda x: -x.score)
    mistaken = sorted((x for x in found if x.labelled == "yes"), key=lambda x: x.score)
    return [doubt for _, doubt in sorted([*enumerate(missed), *enumerate(mistaken)], key=lambda x: x[0])]


def _doubts(part: Scored, column: int, target: Target, frame_s: float) -> Iterator[Doubt]:
    """One for each run of like frames, so that a song of many notes counts once."""
    scores, verdicts = expit(part.logits[:, column]), part.verdicts[:, column]
    where = part.source.audio.path, part.source.channel
    for run in _runs(verdicts == 1, part.starts, frame_s):
        first, last = part.starts[run[0]], part.starts[run[-1]] + frame_s
        calls = [x for x in part.source.calls(target.name) if x[1] >= first and x[0] <= last]
        if (best := float(scores[run].max())) < target.no_below:
            yield Doubt(*where, calls[0][0], calls[-1][1], target.name, "yes", best)
    is_near_call = np.convolve(verdicts > 0, [1, 1, 1])[1:-1] > 0 if len(verdicts) else verdicts > 0
    for run in _runs((verdicts == 0) & ~is_near_call & (scores >= target.yes_from), part.starts, frame_s):
        start = float(part.starts[run[scores[run].argmax()]])
        end = min(start + frame_s, part.source.duration_s)
        yield Doubt(*where, round(start, 6), round(end, 6), target.name, "no", float(scores[run].max()))


def _runs(chosen: NDArray[np.bool_], starts: Doubles, frame_s: float) -> list[NDArray[np.int64]]:
    frames = np.flatnonzero(chosen)
    runs = np.split(frames, np.flatnonzero(np.diff(starts[frames]) > 0.75 * frame_s) + 1)
    return [run for run in runs if len(run)]
