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

_HELD_SHARE = 0.25
_MAX_HELD_SHARE = 0.6
_BLOCKS = 16
_MIN_BLOCK_FRAMES = 8

# What stays on one side of a split: spans of sources, by the source's index.
_Unit = list[tuple[int, Span]]


@dataclass(frozen=True)
class Split:
    training: list[Source]
    held_out: list[Source]
    units: str


def split_sources(
    sources: Sequence[Source], targets: Sequence[str], frame_s: float, rng: np.random.Generator
) -> Split | None:
    """By group, else by recording, else by time blocks with a gap. None if no calls can be spared."""
    ways = {
        "recorder-days": _whole(sources, lambda source: source.audio.group),
        "recordings": _whole(sources, lambda source: source.audio.recording),
        "time blocks": _blocks(sources, frame_s),
    }
    if all(source.audio.group == source.audio.recording for source in sources):
        del ways["recorder-days"]
    for name, units in ways.items():
        tallies = [sum(_tally(sources[i], span, targets, frame_s) for i, span in unit) for unit in units]
        held: dict[int, list[Span]] = defaultdict(list)
        for chosen in _choose(np.array(tallies).reshape(-1, 2, len(targets)), rng):
            for index, span in units[chosen]:
                held[index].append(span)
        if held:
            training = [_without(source, held.get(i, []), frame_s) for i, source in enumerate(sources)]
            return Split(training, [_only(sources[i], held[i], frame_s) for i in sorted(held)], name)
    return None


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


def _tally(source: Source, span: Span, targets: Sequence[str], frame_s: float) -> NDArray[np.float64]:
    """For each target, the calls and the negative seconds that this span could be measured on."""
    tally = np.zeros((2, len(targets)))
    for column, target in enumerate(targets):
        typical = _clip(source.typical(target, frame_s), [span])
        calls = source.calls(target)
        tally[0, column] = sum(a <= (start + end) / 2 < b for start, end in calls for a, b in typical)
        tally[1, column] = duration(subtract(typical, calls + source.doubts(target)))
    return tally


def _choose(tallies: NDArray[np.float64], rng: np.random.Generator) -> list[int]:
    """Units with about a quarter of the calls and of the negatives, or none if no target would get enough."""
    total = tallies.sum(axis=0)
    most = _MAX_HELD_SHARE * total
    wanted = np.maximum(_HELD_SHARE * total, [[MIN_CALLS], [0]]) * (most[0] >= MIN_CALLS)
    held = np.zeros_like(total)
    chosen = []
    order = rng.permutation(len(tallies)).tolist()
    with_calls = [unit for unit in order if tallies[unit, 0].any()]
    without_calls = [unit for unit in order if not tallies[unit, 0].any()]
    for kind, units in enumerate((with_calls, without_calls)):
        for unit in units:
            helps = (tallies[unit, kind] > 0) & (held[kind] < wanted[kind])
            if helps.any() and (held + tallies[unit] <= most).all():
                held += tallies[unit]
                chosen.append(unit)
    return chosen if ((held[0] >= MIN_CALLS) & (held[1] > 0)).any() else []


def _only(source: Source, spans: list[Span], frame_s: float) -> Source:
    """Picked frames are dropped: the model that chose them has biased them."""
    typical = [
        ReviewedSpan(target=target, start=start, end=end, channel=source.channel)
        for target in dict.fromkeys(span.target for span in source.audio.reviewed)
        for start, end in _clip(source.typical(target, frame_s), spans)
    ]
    return replace(source, audio=replace(source.audio, reviewed=tuple(typical)))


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
        label.model_copy(update={"verdict": "uncertain"})
        if any(label.start <= end and start <= label.end for start, end in holes)
        else label
        for label in source.audio.labels
    ]
    return replace(source, audio=replace(source.audio, labels=tuple(labels), reviewed=tuple(reviewed)))


def _clip(spans: list[Span], within: list[Span]) -> list[Span]:
    return subtract(spans, subtract(spans, within))
