"""Boxes of one target: which mark the same sound, and which units they mark."""

from collections import Counter
from collections.abc import Sequence
from math import fsum
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from .ratings import YES, Bools, Floats, Ints

# For both rules: a fifth of two boxes' union, or of a box or unit.
_A_FIFTH = 0.2 - 1e-9


class Box(NamedTuple):
    """Boxes meet only those of the same `stretch`, a number for the audio that they lie in."""

    stretch: int
    start: float
    end: float
    annotator: int
    value: int = YES
    low_hz: float | None = None
    high_hz: float | None = None


def count_matches(boxes: Sequence[Box]) -> Counter[tuple[int, int]]:
    """For each two annotators, the lower number first, the largest one-to-one matching of their boxes."""
    author = np.array([box.annotator for box in boxes], np.intp)
    links = np.stack(_same_sound(boxes)[:2])
    links = links[:, author[links[0]] != author[links[1]]]
    if not links.size:
        return Counter()
    first, second = np.take_along_axis(links, author[links].argsort(axis=0), axis=0)
    # A box has a node for each annotator whom it meets, so that one matching serves every pair.
    people = author.max() + 1
    nodes, rows = np.unique(first * people + author[second], return_inverse=True)
    columns = np.unique(second * people + author[first], return_inverse=True)[1]
    graph = csr_array((np.ones(len(rows)), (rows, columns)))
    box, other = np.divmod(nodes[maximum_bipartite_matching(graph, "column") >= 0], people)
    return Counter(zip(author[box].tolist(), other.tolist(), strict=True))


def group_boxes(boxes: Sequence[Box]) -> list[list[Box]]:
    """Groups in order of time, each with at most one box of an annotator. The input's order has no say."""
    boxes = sorted(boxes, key=lambda box: (box[:5], box.low_hz or 0, box.high_hz or 0))
    first, second, iou = _same_sound(boxes)
    order = np.lexsort((second, first, -iou.round(9)))
    author = np.array([box.annotator for box in boxes], np.intp)
    order = order[author[first[order]] != author[second[order]]]
    links = list(zip(first[order].tolist(), second[order].tolist(), strict=True))
    allowed = set(links)
    group_of = [[index] for index in range(len(boxes))]
    for one, other in links:
        ours, theirs = group_of[one], group_of[other]
        if ours is not theirs and all((min(a, b), max(a, b)) in allowed for a in ours for b in theirs):
            ours += theirs
            for index in theirs:
                group_of[index] = ours
    return [[boxes[i] for i in sorted(group)] for index, group in enumerate(group_of) if index == min(group)]


def mean_box(group: Sequence[Box]) -> Box:
    """Its band is that of the boxes that have one, and its annotator and value are the first box's."""
    stretch, starts, ends, annotator, value, lows, highs = zip(*group, strict=True)
    start, end = fsum(starts) / len(group), fsum(ends) / len(group)
    return Box(stretch[0], start, end, annotator[0], value[0], _mean(lows), _mean(highs))


def settled(means: Sequence[Box], settlements: Sequence[Box]) -> dict[int, Box]:
    """The settlement of each mean box that has one, by its place. Each settles only its best match."""
    touched = {box.stretch for box in settlements}
    ours = {box._replace(annotator=0): place for place, box in enumerate(means) if box.stretch in touched}
    theirs = {box._replace(annotator=1): box for box in settlements}
    pairs = (sorted(x, key=lambda box: box.annotator) for x in group_boxes([*ours, *theirs]) if len(x) == 2)
    return {ours[mean]: theirs[settlement] for mean, settlement in pairs}


def marked_units(boxes: Floats, units: Floats, *, as_published: bool = False) -> Bools:
    """Both are rows of stretch, start and end, and the units are sorted.

    A box marks a unit if a fifth of the shorter of the two lies in the other. As published, it is
    always a fifth of the box, so that a box over five units long marks nothing.
    """
    box, unit = ranges(
        np.searchsorted(_keys(units, 2), _keys(boxes, 1), "right"),
        np.searchsorted(_keys(units, 1), _keys(boxes, 2), "right"),
    )
    shared = np.minimum(boxes[box, 2], units[unit, 2]) - np.maximum(boxes[box, 1], units[unit, 1])
    length = boxes[box, 2] - boxes[box, 1]
    if not as_published:
        length = np.minimum(length, units[unit, 2] - units[unit, 1])
    marked = np.zeros(len(units), bool)
    marked[unit[shared >= _A_FIFTH * length]] = True
    return marked


def places(boxes: Sequence[Box]) -> Floats:
    """Rows of stretch, start and end."""
    return np.fromiter((number for box in boxes for number in box[:3]), float).reshape(-1, 3)


def ranges(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every (i, j) with j in range(starts[i], stops[i])."""
    lengths = np.maximum(stops - starts, 0)
    row = np.repeat(np.arange(len(starts)), lengths)
    return row, starts[row] + np.arange(len(row)) - (lengths.cumsum() - lengths)[row]


def _same_sound(boxes: Sequence[Box]) -> tuple[Ints, Ints, Floats]:
    """The pairs whose times overlap by a fifth of their union, the earlier box first, and that share."""
    rows = places(boxes)
    order = np.argsort(_keys(rows, 1), kind="stable")
    rows = rows[order]
    _, starts, ends = rows.T
    first, second = ranges(np.arange(len(rows)) + 1, np.searchsorted(_keys(rows, 1), _keys(rows, 2), "right"))
    shared = np.minimum(ends[first], ends[second]) - starts[second]
    union = np.maximum(ends[first], ends[second]) - starts[first]
    # Two points at one time are the same sound.
    iou = np.divide(shared, union, out=np.ones(len(union)), where=union > 0)
    same = iou >= _A_FIFTH
    return order[first[same]], order[second[same]], iou[same]


def _keys(rows: Floats, column: int) -> NDArray[np.complex128]:
    """Complex numbers sort by their real part first, so one search covers every stretch."""
    return np.asarray(rows[:, 0] + 1j * rows[:, column], np.complex128)


def _mean(numbers: Sequence[float | None]) -> float | None:
    known = [number for number in numbers if number is not None]
    return fsum(known) / len(known) if known else None
