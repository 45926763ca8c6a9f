"""Frames scored by networks that had not trained on them, and the figures that they give."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from torch import nn

from listenpost_edge.pipeline.framing import is_heard
from listenpost_edge.pipeline.frontend import Floats, normalise, to_levels, view_frames
from listenpost_proto.card import FrontEnd, Target, Validation
from listenpost_proto.spans import union

from .networks import logits_of
from .ranking import curve
from .sources import Source, read_columns
from .splits import MIN_CALLS
from .truth import UNCERTAIN, frame_verdicts

CANNOT_TELL = f"Cannot tell: that takes {MIN_CALLS} calls in fully reviewed audio that training can spare."
_FRAMES_AT_A_TIME = 512
# In hops: a clip is cut at a whole sample, so its judged frame may start a hair off the grid.
_SLACK = 0.005

Doubles = NDArray[np.float64]


@dataclass(frozen=True)
class Scored:
    """Frames of one source, in order. `logits` and `verdicts` are shaped (frames, targets)."""

    source: Source
    starts: Doubles
    logits: Doubles
    verdicts: Doubles
    # Frames that a detector picked for review are not, and no figure may rest on them.
    is_typical: bool


@dataclass(frozen=True)
class HeldOut:
    """`note` says which networks scored the frames, and how the audio was held out."""

    parts: Sequence[Scored] = ()
    note: str = CANNOT_TELL

    def typical(self, column: int) -> tuple[Doubles, Doubles]:
        """One target's logits, and people's verdicts on the same frames: 1, 0 or UNCERTAIN."""
        pairs = [(x.logits[:, column], x.verdicts[:, column]) for x in self.parts if x.is_typical]
        both = np.concatenate([np.empty((2, 0)), *map(np.stack, pairs)], axis=1)
        logits, verdicts = both[:, ~np.isnan(both).any(axis=0)]
        return logits, verdicts

    def decided(self, column: int) -> tuple[Doubles, NDArray[np.bool_]]:
        """The same, less the uncertain frames, with whether each holds a call."""
        logits, verdicts = self.typical(column)
        return logits[verdicts != UNCERTAIN], verdicts[verdicts != UNCERTAIN] == 1

    def calls(self, column: int, target: str, frame_s: float) -> int:
        """The calls that lie in the typical frames."""
        found = set()
        for part in self.parts:
            is_call = (part.verdicts[:, column] == 1) & ~np.isnan(part.logits[:, column]) & part.is_typical
            holding = part.starts[is_call]
            found |= {
                (part.source.audio.path, part.source.channel, start, end)
                for start, end in part.source.calls(target)
                if ((holding <= end) & (start <= holding + frame_s)).any()
            }
        return len(found)

    def can_tell(self, column: int, target: str, frame_s: float) -> bool:
        return self.calls(column, target, frame_s) >= MIN_CALLS and not self.decided(column)[1].all()

    def rescaled(self, slopes: Doubles, offsets: Doubles) -> HeldOut:
        return replace(self, parts=[replace(x, logits=x.logits * slopes + offsets) for x in self.parts])


def reviewed_inputs(source: Source, front_end: FrontEnd) -> Iterator[tuple[Doubles, Floats]]:
    """The starts and the inputs of a scan's frames that begin in reviewed audio, less digital silence."""
    hop_s, hop = front_end.hop_s, front_end.columns // 2
    # Half a column of slack, since audio ends at a whole sample.
    count = max(1, math.floor((source.duration_s + front_end.column_s / 2) / hop_s) - 1)
    spans = union((x.start, x.end) for x in source.audio.reviewed if x.channel == source.channel)
    with read_columns(source, front_end) as read:
        for start, end in spans:
            stop = min(count, math.ceil(end / hop_s - _SLACK))
            for first in range(math.ceil(start / hop_s - _SLACK), stop, _FRAMES_AT_A_TIME):
                last = min(stop, first + _FRAMES_AT_A_TIME) - 1
                frames = view_frames(to_levels(read(first * hop, (last + 2) * hop)), front_end)
                heard = np.flatnonzero(is_heard(frames))
                yield np.asarray((first + heard) * hop_s, float), normalise(frames[heard])


def score_reviewed(
    network: nn.Module, source: Source, targets: Sequence[str], front_end: FrontEnd, is_typical: bool = True
) -> Scored:
    starts, logits = [np.empty(0)], [np.empty((0, len(targets)))]
    for some, inputs in reviewed_inputs(source, front_end):
        starts.append(some)
        logits.append(logits_of(network, inputs))
    verdicts = verdicts_of(source, targets, np.concatenate(starts), front_end)
    return Scored(source, np.concatenate(starts), np.concatenate(logits), verdicts, is_typical)


def verdicts_of(source: Source, targets: Sequence[str], starts: Doubles, front_end: FrontEnd) -> Doubles:
    columns = [frame_verdicts(source.audio, x, starts, front_end.frame_s, source.channel) for x in targets]
    return np.stack(columns, axis=1)


def measure(held_out: HeldOut, column: int, target: Target, frame_s: float) -> Validation:
    logits, truth = held_out.decided(column)
    calls = held_out.calls(column, target.name, frame_s)
    if not held_out.can_tell(column, target.name, frame_s):
        return Validation(calls=calls, frames=len(truth), note=CANNOT_TELL)
    found = expit(logits) >= target.yes_from
    return Validation(
        calls=calls,
        frames=len(truth),
        average_precision=round(curve(truth, logits).average_precision or 0, 4),
        precision=round(truth[found].mean(), 4) if found.any() else None,
        recall=round(found[truth].mean(), 4),
        note=held_out.note,
    )
