"""Which stretches of the audio a training holds in memory."""

import math
from collections.abc import Sequence

import numpy as np

from listenpost_proto.spans import Span, union

from .sources import Source

# Background that does not fit is drawn in blocks of this many frames.
_BLOCK_FRAMES = 8
_OWN_SHARE = 0.1


def choose_excerpts(
    sources: Sequence[Source], targets: Sequence[str], frame_s: float, max_s: float, rng: np.random.Generator
) -> list[list[Span]]:
    """For each source, the stretches to hold: all of each kind if they fit, else a random draw."""
    around_calls: list[list[tuple[int, Span]]] = [[] for _ in targets]
    picked: list[tuple[int, Span]] = []
    background: list[tuple[int, Span]] = []
    for index, source in enumerate(sources):
        reviewed = union(span for target in targets for span in source.reviewed(target))
        for span in reviewed:
            (picked if source.is_picked(span, frame_s) else background).append((index, span))
        for spans, target in zip(around_calls, targets, strict=True):
            spans += [(index, _around(call, reviewed, source, frame_s)) for call in source.shares(target)]

    drawn = _draw(picked, max_s, frame_s, rng) + _draw(background, max_s, frame_s, rng)
    # Targets take turns, the rarest first, so that a common one cannot crowd out the others.
    left_s = max_s
    for turn, spans in enumerate(sorted(around_calls, key=len)):
        some = _draw(spans, left_s / (len(targets) - turn), frame_s, rng)
        left_s -= _seconds(some, frame_s)
        drawn += some
    # A target reviewed in little of the audio might otherwise draw no negatives.
    for target in targets:
        spans = [(index, span) for index, source in enumerate(sources) for span in source.reviewed(target)]
        drawn += _draw(spans, _OWN_SHARE * max_s / len(targets), frame_s, rng)

    chosen: list[list[Span]] = [[] for _ in sources]
    for index, span in drawn:
        chosen[index].append(span)
    return [union(spans) for spans in chosen]


def _around(call: Span, reviewed: list[Span], source: Source, frame_s: float) -> Span:
    """A call with its context. That stops where the review did, or only calls would have unreviewed edges."""
    middle = (call[0] + call[1]) / 2
    low, high = next((span for span in reviewed if span[0] <= middle <= span[1]), (0, source.duration_s))
    return min(call[0], max(low, call[0] - frame_s)), max(call[1], min(high, call[1] + frame_s))


def _seconds(spans: list[tuple[int, Span]], frame_s: float) -> float:
    return sum(max(end - start, frame_s) for _, (start, end) in spans)


def _draw(
    spans: list[tuple[int, Span]], max_s: float, frame_s: float, rng: np.random.Generator
) -> list[tuple[int, Span]]:
    total_s = _seconds(spans, frame_s)
    if total_s <= max_s:
        return spans
    drawn = []
    for index, (start, end) in spans:
        blocks = math.ceil((end - start) / (_BLOCK_FRAMES * frame_s))
        block_s = (end - start) / blocks
        for block in rng.choice(blocks, rng.binomial(blocks, max_s / total_s), replace=False).tolist():
            drawn.append((index, (start + block * block_s, start + (block + 1) * block_s)))
    return drawn
