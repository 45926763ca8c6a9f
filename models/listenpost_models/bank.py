"""The spectrograms that a recipe cuts its crops from, in bounded memory however much audio was reviewed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from listenpost_edge.pipeline.frontend import Floats, band_centres, is_silent, normalise, to_levels
from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import ListenpostError
from listenpost_proto.labels import Label
from listenpost_proto.spans import Span

from .excerpts import choose_excerpts
from .sources import Source, read_columns
from .truth import MIN_OVERLAP

# Of each of calls, picked frames and background. That is about as much as a training gets to see.
MAX_BYTES = 200 * 2**20
_BACKGROUND_PERCENTILE = 30
# A label that fills this share of a frame does not say where in it the call is.
_LOOSE_FROM = 0.9

Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Bank:
    """Excerpts laid end to end. All positions are in columns.

    `evidence`, shaped (columns, targets), is 0 where the target is known to be absent and NaN where
    nothing is known. Over a call it is such that a crop holds the call when it sums to 1. `shares` is shaped
    like it and holds each call's share of yes votes; it is None if no label is soft.
    """

    front_end: FrontEnd
    power: Floats
    evidence: Floats
    shares: Floats | None
    # Excerpt i runs from edges[i] to edges[i + 1].
    edges: Ints
    picked: NDArray[np.bool_]
    # A row a call: target, first column, stop column, and how many of its columns a crop must hold.
    calls: Ints
    # For each call, the first band of its box and the one after its last.
    call_bands: Ints
    # The first columns of the frames known to lack some target, and which targets each lacks.
    negatives: Ints
    absent: NDArray[np.bool_]

    def lacks(self) -> NDArray[np.bool_]:
        """For each target, whether it has no calls, and whether it has no negatives."""
        called = np.isin(np.arange(self.absent.shape[1]), self.calls[:, 0])
        return ~np.stack([called, self.absent.any(axis=0)], axis=1)

    def check(self, targets: Sequence[str]) -> Bank:
        for name, (no_calls, no_negatives) in zip(targets, self.lacks(), strict=True):
            if no_calls:
                raise ListenpostError(
                    f'"{name}" has no positives: its labels all lie in digital silence. '
                    "Is their channel right?"
                )
            if no_negatives:
                raise ListenpostError(
                    f'"{name}" has no negatives: no whole frame of reviewed audio is free of it. '
                    "Add reviewed recordings without it, or use a shorter frame."
                )
        return self

    def timing(self, columns: Ints) -> Floats:
        """For those columns, by target: its share inside a tight box, 0 where it is absent, else NaN."""
        evidence = self.evidence[columns]
        is_boxed = self._is_boxed(evidence)
        share = np.float32(1) if self.shares is None else self.shares[columns]
        return np.where(evidence == 0, np.float32(0), np.where(is_boxed, share, np.float32(np.nan)))

    def has_boxes(self) -> NDArray[np.bool_]:
        """For each target, whether any label is tight enough to say when it called."""
        return np.asarray(self._is_boxed(self.evidence).any(axis=0))

    def _is_boxed(self, evidence: Floats) -> NDArray[np.bool_]:
        # A crop needs far fewer than half its columns to hold a tight box, and nearly all for a loose one.
        return evidence > 2 / self.front_end.columns

    def inputs(self, starts: Ints) -> Floats:
        """The frames that begin at those columns, as a scan would give them to a network."""
        columns = self.front_end.columns
        starts = np.minimum(starts, len(self.power) - columns)
        return normalise(to_levels(self.power[starts[:, None] + np.arange(columns)]))

    def excerpt_at(self, columns: Ints) -> Ints:
        return np.searchsorted(self.edges, columns, "right") - 1


def load_bank(
    sources: Sequence[Source],
    targets: Sequence[str],
    front_end: FrontEnd,
    rng: np.random.Generator,
    max_bytes: int = MAX_BYTES,
) -> Bank:
    max_s = max_bytes / (4 * (front_end.bands + len(targets))) * front_end.column_s
    chosen = choose_excerpts(sources, targets, front_end.frame_s, max_s, rng)
    ranges = [[_to_columns(span, front_end) for span in spans] for spans in chosen]
    lengths = [max(stop - first, front_end.columns) for some in ranges for first, stop in some]
    edges = np.cumsum([0, *lengths])
    power = np.zeros((edges[-1], front_end.bands), np.float32)
    evidence = np.zeros((edges[-1], len(targets)), np.float32)
    is_soft = any(label.share for source in sources for label in source.audio.labels)
    shares = np.zeros_like(evidence) if is_soft else None
    picked: list[bool] = []
    calls = []
    call_bands = []
    for source, spans, columns in zip(sources, chosen, ranges, strict=True):
        if not spans:
            continue
        marks = [_Marks(source, target, front_end) for target in targets]
        with read_columns(source, front_end) as read:
            for span, (first, stop) in zip(spans, columns, strict=True):
                here = slice(edges[len(picked)], edges[len(picked)] + stop - first)
                power[here] = _whiten(read(first, stop))
                for target, mark in enumerate(marks):
                    padded = evidence[here.start : edges[len(picked) + 1], target]
                    for a, b, needed, share, bands in mark.paint(padded, first, stop):
                        if shares is not None:
                            np.fmax(call := shares[here][a:b, target], share, out=call)
                        if not is_silent(power[here][a:b]).all():
                            calls.append((target, here.start + a, here.start + b, needed))
                            call_bands.append(bands)
                picked.append(source.is_picked(span, front_end.frame_s))
    negatives, absent = _negative_frames(power, evidence, edges, front_end.columns)
    rows = np.array(calls, np.int64).reshape(-1, 4)
    return Bank(
        front_end,
        power,
        evidence,
        shares,
        edges,
        np.array(picked),
        rows,
        np.array(call_bands),
        negatives,
        absent,
    )


def _whiten(power: Floats) -> Floats:
    """Every band's background at one level, so that mixing masks all bands alike.

    The front end takes out each band's level anyway, so the network's input is the same as in a scan.
    """
    heard = power[~is_silent(power)]
    if not len(heard):
        return power
    background = np.percentile(heard, _BACKGROUND_PERCENTILE, axis=0).astype(np.float32)
    return np.asarray(power / np.maximum(background, heard.max() * np.float32(1e-12)))


def _negative_frames(
    power: Floats, evidence: Floats, edges: Ints, columns: int
) -> tuple[Ints, NDArray[np.bool_]]:
    starts = [
        start
        for first, stop in pairwise(edges.tolist())
        for start in range(first, stop - columns + 1, columns // 2)
        if power[start : start + columns].any()
    ]
    absent = np.array([~evidence[start : start + columns].any(axis=0) for start in starts], bool)
    absent = absent.reshape(len(starts), evidence.shape[1])
    useful = absent.any(axis=1)
    return np.array(starts, np.int64)[useful], absent[useful]


class _Marks:
    """What is known of one target in one source, as ranges of columns."""

    def __init__(self, source: Source, target: str, front_end: FrontEnd) -> None:
        self._frame = front_end.columns
        shares = source.shares(target)
        self._shares = np.array(list(shares.values()))
        boxes = {(x.start, x.end): x for x in source.audio.labels if x.target == target}
        self._bands = np.array([_to_bands(boxes.get(span), front_end) for span in shares])
        self._reviewed, self._doubts, self._calls = (
            np.array([_to_columns(span, front_end) for span in spans], np.int64).reshape(-1, 2)
            for spans in (source.reviewed(target), source.doubts(target), shares)
        )

    def paint(self, evidence: Floats, first: int, stop: int) -> list[tuple[int, int, int, float, Ints]]:
        """Fill in an excerpt's evidence, and return its calls, counted from the excerpt's start."""

        def inside(ranges: Ints) -> list[list[int]]:
            cut = ranges.clip(first, stop) - first
            return list(cut[cut[:, 1] > cut[:, 0]].tolist())

        evidence[: stop - first] = np.nan
        for a, b in inside(self._reviewed):
            evidence[a:b] = 0
        for a, b in inside(self._doubts) + inside(self._calls):
            # A column's window reaches into its neighbours.
            evidence[max(0, a - 1) : b + 1] = np.nan
        # Padding is as well known as the audio that it follows.
        evidence[stop - first :] = evidence[stop - first - 1]
        calls = []
        # The stub of a call that the excerpt cuts off stays unknown.
        held = np.diff(self._calls.clip(first, stop))[:, 0]
        is_whole = held >= np.clip(np.diff(self._calls)[:, 0] - 1, 1, self._frame)
        whole = inside(self._calls[is_whole]), self._shares[is_whole], self._bands[is_whole]
        for (a, b), share, bands in zip(*whole, strict=True):
            loose = b - a >= _LOOSE_FROM * self._frame
            needed = min(b - a, self._frame) if loose else math.ceil(MIN_OVERLAP * (b - a))
            # A stretched crop skips columns, and must still count.
            evidence[a:b] = np.fmax(evidence[a:b], 1 / (0.8 * needed))
            calls.append((a, b, needed, share, bands))
        return calls


def _to_columns(span: Span, front_end: FrontEnd) -> tuple[int, int]:
    first = round(span[0] / front_end.column_s)
    return first, first + max(1, round((span[1] - span[0]) / front_end.column_s))


def _to_bands(label: Label | None, front_end: FrontEnd) -> tuple[int, int]:
    if label is None or not label.high_hz:
        return 0, front_end.bands
    low, high = np.searchsorted(band_centres(front_end), [label.low_hz or 0, label.high_hz]).tolist()
    return low, high
