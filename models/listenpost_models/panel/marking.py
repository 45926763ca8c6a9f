"""Stretches of audio in which people boxed one target: their agreement, and what the boxes come to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from statistics import median
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from .boxes import Box, count_matches, group_boxes, marked_units, mean_box, places, ranges
from .merging import Method, dawid_skene, soft_labels
from .pairs import Tally
from .ratings import NO, UNCERTAIN, VERDICTS, YES, Floats, Ints, Ratings

# Units grow longer rather than pass this, which bounds time and memory.
MOST_RATINGS = 1_000_000
_ROUND_SECONDS = [step * 10.0**power for power in range(-2, 8) for step in (1, 2, 5)]


@dataclass(frozen=True, eq=False)
class Marking:
    """Only those who finished a stretch have a say in it, with or without a box."""

    # Rows of start and end.
    stretches: Floats
    # Annotators by stretches: 1 where they finished it.
    finished: csr_array
    boxes: Sequence[Box]

    @cached_property
    def lengths(self) -> Floats:
        return self.stretches[:, 1] - self.stretches[:, 0]

    def votes_on(self, stretch: Ints) -> Ratings:
        """A no on each of some units, given by their stretches, from everyone who finished it."""
        who = self.finished.tocsc()
        unit, seat = ranges(who.indptr[stretch], who.indptr[stretch + 1])
        annotator = who.indices[seat].astype(np.intp)
        return Ratings(unit, annotator, np.full(len(unit), NO), len(stretch), who.shape[0], len(VERDICTS))


class Merged(NamedTuple):
    """The mean of a group of boxes, whose `value` is what the votes come to."""

    box: Box
    share: float


def marking(stretches: ArrayLike, finished: ArrayLike, boxes: Sequence[Box], people: int) -> Marking:
    """`finished` has distinct rows of stretch and annotator. A box counts only if its author's is there."""
    spans = np.asarray(stretches, float).reshape(-1, 2)
    stretch, annotator = np.asarray(finished, np.intp).reshape(-1, 2).T
    counts = np.isin([box.stretch * people + box.annotator for box in boxes], stretch * people + annotator)
    who = csr_array((np.ones(len(stretch)), (annotator, stretch)), (people, len(spans)))
    return Marking(spans, who, list(compress(boxes, counts.tolist())))


def suitable_unit(marked: Marking) -> float:
    """A round number of seconds that holds a typical call twice over, like a frame."""
    lengths = [box.end - box.start for box in marked.boxes if box.end > box.start]
    least = max(
        2 * median(lengths) if lengths else 1, (marked.finished @ marked.lengths).sum() / MOST_RATINGS
    )
    return next(seconds for seconds in _ROUND_SECONDS if seconds >= least - 1e-6)


def unit_ratings(marked: Marking, unit_s: float) -> tuple[Ratings, Floats]:
    """Each stretch cut evenly into units of about this length, and the rows of their stretch, start and end.

    Boxes alone lack the absences that people agree on, without which alpha and kappa mean nothing.
    """
    pieces = np.maximum(1, np.rint(marked.lengths / unit_s)).astype(np.intp)
    stretch, piece = ranges(np.zeros_like(pieces), pieces)
    origin, step = marked.stretches[stretch, 0], (marked.lengths / pieces)[stretch]
    units = np.column_stack([stretch, origin + piece * step, origin + (piece + 1) * step])
    ratings = marked.votes_on(stretch)
    # Each person's copy of a stretch gets a number of its own, so that one search serves all.
    rated = units[ratings.unit]
    rated[:, 0] = rated[:, 0] * ratings.annotators + ratings.annotator
    order = np.argsort(rated[:, 0], kind="stable")
    for value in (UNCERTAIN, YES):
        boxes = [box for box in marked.boxes if box.value == value]
        rows = places(boxes)
        rows[:, 0] = rows[:, 0] * ratings.annotators + [box.annotator for box in boxes]
        ratings.value[order[marked_units(rows, rated[order])]] = value
    return ratings, units


def event_tallies(marked: Marking) -> dict[tuple[int, int], Tally]:
    """Box for box, in the stretches that both finished. The lower number is first, and the reference."""
    boxes = [box for box in marked.boxes if box.value == YES]
    place = np.array([(box.annotator, box.stretch) for box in boxes], np.intp).reshape(-1, 2).T
    drawn = csr_array((np.ones(len(boxes), int), tuple(place)), marked.finished.shape) @ marked.finished.T
    counts = {(int(one), int(other)): int(count) for (one, other), count in drawn.todok().items()}
    matched = count_matches(boxes)
    return {
        pair: Tally(
            matched[pair], counts.get(pair[::-1], 0) - matched[pair], counts.get(pair, 0) - matched[pair]
        )
        for pair in sorted({(min(pair), max(pair)) for pair in counts if pair[0] != pair[1]})
    }


def group_ratings(marked: Marking) -> tuple[list[list[Box]], Ratings]:
    """The groups of boxes, and each as a unit on which all who finished its stretch have voted.

    After the groups comes one more unit for each stretch, which stands for the rest of it.
    """
    groups = group_boxes(marked.boxes)
    stretches = [*(group[0].stretch for group in groups), *range(len(marked.stretches))]
    ratings = marked.votes_on(np.array(stretches, np.intp))
    said = [(unit, box.annotator, box.value) for unit, group in enumerate(groups) for box in group]
    unit, annotator, value = np.array(said, np.intp).reshape(-1, 3).T
    ratings.value[ratings.find(unit, annotator)] = value
    return groups, ratings


def merge_boxes(marked: Marking, method: Method = "majority") -> list[Merged]:
    """Every group, in order. One that at most half marked is a no; one that most said yes to, a yes."""
    if not marked.boxes:
        return []
    groups, ratings = group_ratings(marked)
    if method == "dawid-skene":
        # How people err shows also in the audio that all of them left alone.
        calls = np.bincount([group[0].stretch for group in groups], minlength=len(marked.lengths))
        quiet = np.maximum(marked.lengths / suitable_unit(marked) - calls, 0)
        chances = dawid_skene(ratings, weights=np.concatenate([np.ones(len(groups)), quiet]))
    else:
        chances = ratings.counts.toarray() / np.maximum(ratings.votes, 1)[:, None]
    values = np.select([chances[:, YES] > 0.5, chances[:, NO] < 0.5], [YES, UNCERTAIN], NO).tolist()
    columns = zip(groups, values, soft_labels(ratings).tolist(), strict=False)
    return [Merged(mean_box(group)._replace(value=value), share) for group, value, share in columns]
