"""Drawing a stratified sample of frames. Strata are ranges of score, so tied frames stay together."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from listenpost_proto.errors import ListenpostError

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Design = Literal["ours", "van-osta"]
# Gives the same scores each time it is called, part by part, so that they need not fit in memory.
Parts = Callable[[], Iterable[Floats]]

# The audit range holds this many times the flagged frames.
RANGE = 8
# The shares of the labels: below the audit range, in the rest of it, and for the flagged frames.
BELOW, UNFLAGGED, FLAGGED = 0.1, 0.6, 0.3
_VAN_OSTA_BINS = 100
_VAN_OSTA_MOST = 500


@dataclass(frozen=True, eq=False)
class Draw:
    # The lowest score of each stratum, rising, and the frames in it.
    lows: Floats
    sizes: Ints
    # The lowest score of the audit range.
    range_from: float
    # For each frame drawn: its part, its place in that, its score and its stratum.
    part: Ints
    frame: Ints
    score: Floats
    stratum: Ints

    @property
    def weight(self) -> Floats:
        return self.sizes[self.stratum] / np.bincount(self.stratum)[self.stratum]


def draw_sample(parts: Parts, threshold: float, design: Design, labels: int, seed: int) -> Draw:
    """Frames from `threshold` up are flagged. One with a score of NaN was not heard, and is never drawn."""
    flagged = sum(int(np.count_nonzero(scores >= threshold)) for scores in parts())
    if design == "ours":
        lows, shares, range_from = _by_rank(parts, threshold, flagged)
    else:
        lows, shares = np.arange(_VAN_OSTA_BINS) / _VAN_OSTA_BINS, np.ones(_VAN_OSTA_BINS)
    sizes = sum((_sort(scores, lows)[2] for scores in parts()), np.zeros(len(lows), int))
    if not sizes.any():
        raise ListenpostError("Those recordings hold nothing but silence.")
    room = sizes
    if design == "van-osta":
        # Whole bins, and never the lowest, which holds nearly every frame.
        within = np.flatnonzero(sizes[::-1].cumsum()[::-1][1:] <= RANGE * flagged)
        range_from = min(threshold, float(lows[within[0] + 1]) if len(within) else threshold)
        room = np.minimum(sizes, _VAN_OSTA_MOST)
    has_frames = sizes > 0
    lows, sizes, counts = lows[has_frames], sizes[has_frames], allocate(labels, shares, room)[has_frames]
    return Draw(lows, sizes, range_from, *_pick(parts, lows, sizes, counts, np.random.default_rng(seed)))


def allocate(labels: int, shares: Floats, room: Ints) -> Ints:
    """Labels for each stratum. One with less room than its share is taken whole, and the surplus moves on."""
    if labels < 2 * np.count_nonzero(room):
        raise ListenpostError(f"This design needs at least {2 * np.count_nonzero(room)} labels.")
    exact = fill(labels, shares, room.astype(float))
    counts = np.floor(exact + 1e-9).astype(np.intp)
    counts[np.argsort(counts - exact, kind="stable")[: round(exact.sum()) - counts.sum()]] += 1
    return np.maximum(counts, np.minimum(room, 1))


def fill(total: float, shares: Floats, room: Floats) -> Floats:
    """`total` in proportion to `shares`, with none over its room."""
    is_full = room <= 0
    while not is_full.all():
        amounts = np.where(is_full, room, (total - room[is_full].sum()) * shares / shares[~is_full].sum())
        if not (amounts > room).any():
            return amounts
        is_full |= amounts > room
    return room


def _by_rank(parts: Parts, threshold: float, flagged: int) -> tuple[Floats, Floats, float]:
    """Our design: five equal strata of the F flagged frames, ranks to 2F, 4F and 8F, and all the rest."""
    if not flagged:
        raise ListenpostError(
            "The detector flags no frame in those recordings, so it has no precision there. "
            "Van Osta's design can still show what lies under its threshold."
        )
    top = _highest(parts, RANGE * flagged + 1)

    def above(rank: int) -> float:
        return float(np.nextafter(top[rank], 2)) if rank < len(top) else 0.0

    unflagged = [min(threshold, above(times * flagged)) for times in (RANGE, 4, 2)]
    fifths = [max(threshold, above(flagged * fifth // 5)) for fifth in (4, 3, 2, 1)]
    shares = [BELOW, *[UNFLAGGED / 3] * 3, *[FLAGGED / 5] * 5]
    return np.array([0, *unflagged, threshold, *fifths]), np.array(shares), unflagged[0]


def _highest(parts: Parts, count: int) -> Floats:
    """Falling. Never holds much more than twice that many."""
    kept, held, least = [np.empty(0)], 0, -1.0
    for scores in parts():
        kept.append(scores[scores > least])
        held += len(kept[-1])
        if held > 2 * count:
            top = np.partition(np.concatenate(kept), -count)[-count:].copy()
            kept, held, least = [top], count, top[0]
    return np.sort(np.concatenate(kept))[::-1][:count]


def _sort(scores: Floats, lows: Floats) -> tuple[Ints, Ints, Ints]:
    """The few frames that are not in the lowest stratum, their strata (-1 if unheard), and all the sizes."""
    others = np.flatnonzero(~(scores < np.append(lows, np.inf)[1]))
    strata = np.where(np.isnan(scores[others]), 0, np.searchsorted(lows, scores[others], "right")) - 1
    sizes = np.bincount(strata + 1, minlength=len(lows) + 1)[1:]
    sizes[0] = len(scores) - len(others)
    return others, strata, sizes


def _pick(
    parts: Parts, lows: Floats, sizes: Ints, counts: Ints, random: np.random.Generator
) -> tuple[Ints, Ints, Floats, Ints]:
    """Numbers the frames stratum after stratum, draws numbers, and finds their frames."""
    met = sizes.cumsum() - sizes
    numbers = [random.choice(size, count, replace=False) for size, count in zip(sizes, counts, strict=True)]
    drawn = np.sort(np.concatenate(numbers) + np.repeat(met, counts))
    found = []
    for part, scores in enumerate(parts()):
        others, strata, here = _sort(scores, lows)
        first, stop = np.searchsorted(drawn, met), np.searchsorted(drawn, met + here)
        for stratum in np.flatnonzero(stop > first):
            nth = drawn[first[stratum] : stop[stratum]] - met[stratum]
            if stratum:
                frames = others[strata == stratum][nth]
            else:
                frames = nth + np.searchsorted(others - np.arange(len(others)), nth, "right")
            found.append((np.full(len(nth), part), frames, scores[frames], np.full(len(nth), stratum)))
        met += here
    part_of, frame_of, score_of, stratum_of = map(np.concatenate, zip(*found, strict=True))
    return part_of, frame_of, score_of, stratum_of
