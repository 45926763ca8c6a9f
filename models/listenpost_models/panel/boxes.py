"""Boxes of one target in one recording: which mark the same sound, and which units they mark."""

from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from .pairs import Tally
from .ratings import YES, Bools, Floats, Ints

# For both rules: a fifth of two boxes' union, or of a box or unit.
_A_FIFTH = 0.2 - 1e-9


class Box(NamedTuple):
    start: float
    end: float
    annotator: int
    low_hz: float | None = None
    high_hz: float | None = None
    value: int = YES


def match_boxes(reference: Sequence[Box], other: Sequence[Box]) -> Tally:
    """By the largest one-to-one matching of boxes that mark the same sound."""
    first, second, _ = _same_sound([*reference, *other])
    lower, upper = np.minimum(first, second), np.maximum(first, second) - len(reference)
    across = (lower < len(reference)) & (upper >= 0)
    matched = 0
    if across.any():
        graph = csr_array((np.ones(across.sum()), (lower[across], upper[across])))
        matched = int((maximum_bipartite_matching(graph) >= 0).sum())
    return Tally(matched, len(other) - matched, len(reference) - matched)


def group_boxes(boxes: Sequence[Box]) -> list[list[Box]]:
    """Groups in order of time, each with at most one box of an annotator. The input's order has no say."""
    boxes = sorted(boxes, key=lambda box: (*box[:3], box.low_hz or 0, box.high_hz or 0, box.value))
    first, second, iou = _same_sound(boxes)
    order = np.lexsort((second, first, -iou.round(9)))
    links = list(zip(first[order].tolist(), second[order].tolist(), strict=True))
    allowed = {(one, other) for one, other in links if boxes[one].annotator != boxes[other].annotator}
    group_of = [[index] for index in range(len(boxes))]
    for one, other in links:
        ours, theirs = group_of[one], group_of[other]
        if ours is not theirs and all((min(a, b), max(a, b)) in allowed for a in ours for b in theirs):
            ours += theirs
            for index in theirs:
                group_of[index] = ours
    return [[boxes[i] for i in sorted(group)] for index, group in enumerate(group_of) if index == min(group)]


def mean_box(group: Sequence[Box]) -> tuple[float, float, float | None, float | None]:
    """Start, end, low and high; the band is that of the boxes that have one."""
    lows = [box.low_hz for box in group if box.low_hz is not None]
    highs = [box.high_hz for box in group if box.high_hz is not None]
    start, end = fmean(box.start for box in group), fmean(box.end for box in group)
    return start, end, fmean(lows) if lows else None, fmean(highs) if highs else None


def marked_units(boxes: Floats, units: Floats, *, as_published: bool = False) -> Bools:
    """Both are rows of start and end, the units in order of time.

    A box marks a unit if a fifth of the shorter of the two lies in the other. As published, it is
    always a fifth of the box, so that a box over five units long marks nothing.
    """
    first = np.searchsorted(units[:, 1], boxes[:, 0], "right")
    box, unit = _ranges(first, np.searchsorted(units[:, 0], boxes[:, 1], "right"))
    shared = np.minimum(boxes[box, 1], units[unit, 1]) - np.maximum(boxes[box, 0], units[unit, 0])
    length = boxes[box, 1] - boxes[box, 0]
    if not as_published:
        length = np.minimum(length, units[unit, 1] - units[unit, 0])
    marked = np.zeros(len(units), bool)
    marked[unit[shared >= _A_FIFTH * length]] = True
    return marked


def _same_sound(boxes: Sequence[Box]) -> tuple[Ints, Ints, Floats]:
    """The pairs whose times overlap by a fifth of their union, and that share."""
    times = np.array([box[:2] for box in boxes], float).reshape(-1, 2)
    order = np.argsort(times[:, 0], kind="stable")
    starts, ends = times[order].T
    first, second = _ranges(np.arange(len(boxes)) + 1, np.searchsorted(starts, ends, "right"))
    shared = np.minimum(ends[first], ends[second]) - starts[second]
    union = np.maximum(ends[first], ends[second]) - starts[first]
    # Two points at one time are the same sound.
    iou = np.divide(shared, union, out=np.ones(len(union)), where=union > 0)
    same = iou >= _A_FIFTH
    return order[first[same]], order[second[same]], iou[same]


def _ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every (i, j) with j in range(starts[i], stops[i])."""
    lengths = np.maximum(stops - starts, 0)
    row = np.repeat(np.arange(len(starts)), lengths)
    return row, starts[row] + np.arange(len(row)) - (lengths.cumsum() - lengths)[row]
