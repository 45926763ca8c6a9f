"""Holding audio out, so that no network is measured on what it trained on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from listenpost_proto.labels import ReviewedSpan
from listenpost_proto.spans import Span, duration, subtract, union

from .sources import Source

# Figures from fewer calls than this mean nothing.
MIN_CALLS = 10
FOLDS = 3

# Of the calls, and of the negatives.
_MAX_HELD_SHARES = (0.75, 0.9)
_BLOCKS = 16
_MIN_BLOCK_FRAMES = 8

# What stays on one side of a split: spans of sources, by the source's index.
_Unit = list[tuple[int, Span]]


@dataclass(frozen=True)
class Split:
    """Both `held_out` and `picked` are kept from training. `picked` holds frames that a detector chose."""

    training: list[Source]
    held_out: list[Source]
    picked: list[Source]
    units: str


def split_sources(
    sources: Sequence[Source], targets: Sequence[str], frame_s: float, rng: np.random.Generator
) -> list[Split]:
    """Up to three folds: by group, else by recording, else by time blocks with a gap. Or none."""
    ways = {
        "recorder-days": _whole(sources, lambda source: source.audio.group),
        "recordings": _whole(sources, lambda source: source.audio.recording),
        "time blocks": _blocks(sources, frame_s),
    }
    if all(source.audio.group == source.audio.recording for source in sources):
        del ways["recorder-days"]
    total = np.sum([_tally(source, (0, source.duration_s), targets) for source in sources], axis=0)
    for name, units in ways.items():
        tallies = [sum(_tally(sources[i], span, targets) for i, span in unit) for unit in units]
        shares = np.array(tallies).reshape(-1, 2, len(targets)) / np.maximum(total, 1e-9)
        if folds := _deal(shares, rng):
            return [
                _split(sources, [x for unit in fold for x in units[unit]], frame_s, name) for fold in folds
            ]
    return []


def has_calls_to_measure(sources: Sequence[Source], targets: Sequence[str], frame_s: float) -> bool:
    def calls(target: str) -> int:
        return sum(_count_inside(x.calls(target), x.typical(target, frame_s)) for x in sources)

    return max(map(calls, targets)) >= MIN_CALLS


def _whole(sources: Sequence[Source], key: Callable[[Source], str]) -> list[_Unit]:
    units: dict[str, _Unit] = defaultdict(list)
    for index, source in enumerate(sources):
        units[key(source)].append((index, (0, source.duration_s)))
    return list(units.values())


def _blocks(sources: Sequence[Source], frame_s: float) -> list[_Unit]:
    files = Counter(recording for recording, _ in {(x.audio.recording, x.audio.path) for x in sources})
    units = []
    for channels in _whole(sources, lambda source: source.audio.recording):
        source = sources[channels[0][0]]
        # Clips do not say where in their recording they lie, so no gap can be kept from them.
        if files[source.audio.recording] == 1:
            count = int(np.clip(source.duration_s / frame_s // _MIN_BLOCK_FRAMES, 1, _BLOCKS))
            edges = np.linspace(0, source.duration_s, count + 1).tolist()
            units += [[(i, (edges[k], edges[k + 1])) for i, _ in channels] for k in range(count)]
    return units


def _tally(source: Source, span: Span, targets: Sequence[str]) -> NDArray[np.float64]:
    """For each target, the calls and the negative seconds in this span."""
    tally = np.zeros((2, len(targets)))
    for column, target in enumerate(targets):
        calls = source.calls(target)
        tally[0, column] = _count_inside(calls, [span])
        tally[1, column] = duration(subtract(_clip(source.reviewed(target), [span]), calls))
    return tally


def _count_inside(calls: list[Span], spans: list[Span]) -> int:
    return sum(a <= (start + end) / 2 < b for start, end in calls for a, b in spans)


def _deal(shares: NDArray[np.float64], rng: np.random.Generator) -> list[list[int]]:
    """Units by fold, each with a like share of calls and of negatives. None if one would hold too much."""
    count = min(FOLDS, int(shares[:, 0].any(axis=1).sum()))
    if count < 2:
        return []
    held = np.zeros((count, *shares.shape[1:]))
    folds: list[list[int]] = [[] for _ in range(count)]
    # The units with the most calls first, while there is still room to even them out.
    for unit in sorted(rng.permutation(len(shares)).tolist(), key=lambda unit: -shares[unit, 0].max()):
        kind = 0 if shares[unit, 0].any() else 1
        fold = int(np.argmin(held[:, kind] @ shares[unit, kind]))
        held[fold] += shares[unit]
        folds[fold].append(unit)
    is_even = (held.max(axis=0).mean(axis=1) <= _MAX_HELD_SHARES).all()
    return [fold for fold in folds if fold] if is_even else []


def _split(sources: Sequence[Source], unit: _Unit, frame_s: float, name: str) -> Split:
    held: dict[int, list[Span]] = defaultdict(list)
    for index, span in unit:
        held[index].append(span)
    typical, picked = (
        [x for i in sorted(held) if (x := _only(sources[i], held[i], frame_s, is_picked)).audio.reviewed]
        for is_picked in (False, True)
    )
    training = [_without(source, held.get(i, []), frame_s) for i, source in enumerate(sources)]
    return Split(training, typical, picked, name)


def _only(source: Source, spans: list[Span], frame_s: float, is_picked: bool) -> Source:
    kept = [
        ReviewedSpan(target=target, start=start, end=end, channel=source.channel)
        for target in dict.fromkeys(span.target for span in source.audio.reviewed)
        for start, end in _clip(
            [span for span in source.reviewed(target) if source.is_picked(span, frame_s) == is_picked], spans
        )
    ]
    return replace(source, audio=replace(source.audio, reviewed=tuple(kept)))


def _without(source: Source, spans: list[Span], gap_s: float) -> Source:
    if not spans:
        return source
    holes = union((start - gap_s, end + gap_s) for start, end in spans)
    reviewed = [
        span.model_copy(update={"start": start, "end": end})
        for span in source.audio.reviewed
        for start, end in subtract([(span.start, span.end)], holes)
    ]
    # A call that reaches into a hole is no longer a positive, but what is left of it is no negative.
    labels = [
        label.model_copy(update={"verdict": "uncertain", "share": None})
        if any(label.start <= end and start <= label.end for start, end in holes)
        else label
        for label in source.audio.labels
    ]
    return replace(source, audio=replace(source.audio, labels=tuple(labels), reviewed=tuple(reviewed)))


def _clip(spans: list[Span], within: list[Span]) -> list[Span]:
    return subtract(spans, subtract(spans, within))
