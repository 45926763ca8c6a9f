"""A network's figures on held-out audio, frame by frame as a scan would score it."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import average_precision_score
from torch import nn

from listenpost_edge.pipeline.frontend import normalise, to_levels, view_frames
from listenpost_proto.card import FrontEnd, Target, Validation
from listenpost_proto.spans import union

from .networks import predict
from .sources import Source, read_columns
from .splits import MIN_CALLS
from .truth import frame_truth

CANNOT_TELL = f"Cannot tell: that takes {MIN_CALLS} calls in fully reviewed audio that training can spare."
_FRAMES_AT_A_TIME = 512

Doubles = NDArray[np.float64]


def score_reviewed(network: nn.Module, source: Source, front_end: FrontEnd) -> tuple[Doubles, Doubles]:
    """The starts and the scores of a scan's frames that begin in reviewed audio, less digital silence."""
    hop_s, hop = front_end.hop_s, front_end.columns // 2
    # Half a column of slack, since audio ends at a whole sample.
    count = max(1, math.floor((source.duration_s + front_end.column_s / 2) / hop_s) - 1)
    spans = union((x.start, x.end) for x in source.audio.reviewed if x.channel == source.channel)
    starts, scores = [], []
    with read_columns(source, front_end) as read:
        for start, end in spans:
            stop = min(count, math.ceil(end / hop_s - 1e-6))
            for first in range(math.ceil(start / hop_s - 1e-6), stop, _FRAMES_AT_A_TIME):
                last = min(stop, first + _FRAMES_AT_A_TIME) - 1
                frames = view_frames(to_levels(read(first * hop, (last + 2) * hop)), front_end)
                heard = np.flatnonzero(~np.isnan(frames[:, :, 0]).all(axis=1))
                starts.append((first + heard) * hop_s)
                scores.append(predict(network, normalise(frames[heard])))
    return (np.concatenate(starts), np.concatenate(scores)) if starts else (np.empty(0), np.empty((0, 0)))


def validate(
    network: nn.Module, held_out: Sequence[Source], targets: Sequence[Target], front_end: FrontEnd, note: str
) -> list[Validation]:
    """`note` says which network this is and how the audio was held out."""
    scored = [(source, *score_reviewed(network, source, front_end)) for source in held_out]
    figures = []
    for column, target in enumerate(targets):
        calls = 0
        pairs = [np.empty((2, 0))]
        for source, starts, scores in scored:
            truth = frame_truth(source.audio, target.name, starts, front_end.frame_s, source.channel)
            if len(starts):
                pairs.append(np.stack([truth, scores[:, column]])[:, ~np.isnan(truth)])
            holding = starts[truth == 1]
            calls += sum(
                bool(((holding <= end) & (start <= holding + front_end.frame_s)).any())
                for start, end in source.calls(target.name)
            )
        truth, scores = np.concatenate(pairs, axis=1)
        figures.append(_figures(truth == 1, scores, calls, target, note))
    return figures


def _figures(truth: NDArray[np.bool_], scores: Doubles, calls: int, target: Target, note: str) -> Validation:
    if calls < MIN_CALLS or truth.all():
        return Validation(calls=calls, frames=len(truth), note=CANNOT_TELL)
    found = scores >= target.yes_from
    return Validation(
        calls=calls,
        frames=len(truth),
        average_precision=round(average_precision_score(truth, scores), 4),
        precision=round(truth[found].mean(), 4) if found.any() else None,
        recall=round(found[truth].mean(), 4),
        note=note,
    )
