"""One detector over a whole recording, as `scan`, the agent and archives all run it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from listenpost_proto.errors import UnreadableError
from listenpost_proto.spans import Span

from .detector import Detector, Scores
from .frontend import Samples
from .scorer import Scorer


@dataclass(frozen=True)
class Scored:
    channel: int
    scores: Scores
    effort: list[Span]


def chosen_channels(channels: int, channel: int | None) -> Sequence[int]:
    """`channel` counts from 0; None is all of them."""
    if channel is not None and channel >= channels:
        raise UnreadableError(f"it has no channel {channel + 1}, only {channels}")
    return range(channels) if channel is None else [channel]


def score_channels(
    detector: Detector, sample_rate: int, blocks: Iterable[Samples], channels: Sequence[int]
) -> list[Scored]:
    """Blocks are shaped (samples, channels), and are read once."""
    scorers = {channel: Scorer(detector, sample_rate) for channel in channels}
    parts: dict[int, list[Scores]] = {channel: [] for channel in channels}
    for block in blocks:
        for channel, scorer in scorers.items():
            parts[channel].append(scorer.feed(block[:, channel]))
    return [
        Scored(channel, np.concatenate([*parts.pop(channel), scorer.finish()]), scorer.effort)
        for channel, scorer in scorers.items()
    ]
