"""What a run's scores add up to: detections and histograms."""

import numpy as np

from listenpost_proto.card import Card, Target
from listenpost_proto.records import HISTOGRAM_BINS, Detection
from listenpost_proto.spans import Span

from .detector import Scores


def frame_span(index: int, card: Card) -> Span:
    hop = card.front_end.hop_s
    return round(index * hop, 6), round((index + 2) * hop, 6)


def yes_stretches(scores: Scores, target: Target) -> list[list[int]]:
    """The first frame of each of a target's detections, and the frame after its last."""
    edges = np.flatnonzero(np.diff(scores >= target.yes_from, prepend=False, append=False))
    stretches: list[list[int]] = edges.reshape(-1, 2).tolist()
    return stretches


def merge_frames(scores: Scores, card: Card, duration_s: float, first_frame: int = 0) -> list[Detection]:
    """Merge each target's overlapping frames with the verdict yes, in order of time."""
    detections = []
    for target, column in zip(card.targets, scores.T, strict=True):
        detections += [
            Detection(
                target=target.name,
                start=frame_span(first_frame + first, card)[0],
                end=min(frame_span(first_frame + stop - 1, card)[1], duration_s),
                score=column[first:stop].max(),
            )
            for first, stop in yes_stretches(column, target)
        ]
    return sorted(detections, key=lambda detection: detection.start)


def score_histograms(scores: Scores, card: Card) -> dict[str, tuple[int, ...]]:
    heard = scores[~np.isnan(scores[:, 0])]
    bins = np.minimum((heard * HISTOGRAM_BINS).astype(int), HISTOGRAM_BINS - 1)
    return {
        name: tuple(np.bincount(column, minlength=HISTOGRAM_BINS).tolist())
        for name, column in zip(card.target_names, bins.T, strict=True)
    }
