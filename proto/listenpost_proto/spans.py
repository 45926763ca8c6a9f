"""Sets of time intervals, as sorted lists of (start, end)."""

from collections.abc import Iterable

Span = tuple[float, float]

_TOUCHING = 1e-6


def union(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1] + _TOUCHING:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        elif end > start:
            merged.append((start, end))
    return merged


def subtract(spans: Iterable[Span], holes: Iterable[Span]) -> list[Span]:
    remaining: list[Span] = []
    pending = union(holes)[::-1]
    for start, end in union(spans):
        while pending and pending[-1][0] < end:
            hole_start, hole_end = pending[-1]
            if hole_start > start:
                remaining.append((start, hole_start))
            start = max(start, hole_end)
            if hole_end > end:
                break
            pending.pop()
        if start < end:
            remaining.append((start, end))
    return remaining


def duration(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in union(spans))


def overlap(first: Span, second: Span) -> float:
    return max(0.0, min(first[1], second[1]) - max(first[0], second[0]))
