"""Detectors' scores on the frames of a test sample. Each file is read once for all of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from listenpost_edge.pipeline.detector import Detector, Scores
from listenpost_edge.pipeline.scorer import Scorer
from listenpost_edge.recorders.audio import open_audio
from listenpost_proto.card import Card, Target
from listenpost_proto.errors import UnreadableError

from ..material import LabelledAudio
from ..panel.ratings import MISSING, Floats, Ints
from .units import Piece, Units, lay_out


@dataclass(frozen=True, eq=False)
class Scored:
    """`scores` has a row for each detector. One that lacks the target or cannot hear a file has NaN there."""

    units: Units
    scores: Floats


def has_trained_on(card: Card) -> Callable[[LabelledAudio], bool]:
    """The rest of a recorder's day counts too, as it holds the same animals and the same noise."""
    known = {*card.training.recordings, *card.training.groups}
    return lambda audio: audio.recording in known or audio.group in known


def score_pieces(
    detectors: Sequence[Detector],
    pieces: Sequence[Piece],
    targets: Sequence[str],
    unreadable: Callable[[Path, str], None],
    progress: Callable[[float], None],
) -> dict[str, Scored]:
    """On the first detector's frames. Those that it did not hear take no part."""
    found = {}
    for target in targets:
        units = lay_out(pieces, target, detectors[0].card.front_end.frame_s)
        found[target] = Scored(units, np.full((len(detectors), len(units.start)), np.nan))
    for place, piece in enumerate(pieces):
        progress(place / len(pieces))
        frames = {target: one.units.of_piece(place) for target, one in found.items()}
        channels = {x for target, one in found.items() for x in one.units.channel[frames[target]].tolist()}
        try:
            heard = _listen(detectors, piece.audio.path, channels) if channels else {}
        except UnreadableError as error:
            unreadable(piece.audio.path, str(error))
            continue
        for (row, channel), scores in heard.items():
            card = detectors[row].card
            for target in set(targets) & set(card.target_names):
                units, column = found[target].units, scores[:, card.target_names.index(target)]
                own = frames[target][units.channel[frames[target]] == channel]
                moved = on_frames(column, card.front_end.hop_s, units.start[own], units.end[own])
                found[target].scores[row, own] = np.nan_to_num(moved) if row else moved
    return {name: replace(x, units=x.units.on(~np.isnan(x.scores[0]))) for name, x in found.items()}


def verdicts_of(scores: Floats, target: Target, units: Units) -> Ints:
    values = np.digitize(np.nan_to_num(scores), [target.no_below, target.yes_from])
    return np.where(units.is_known, values, MISSING)


def _listen(
    detectors: Sequence[Detector], path: Path, channels: set[int]
) -> Mapping[tuple[int, int], Scores]:
    """By detector and channel."""
    with open_audio(path) as file:
        scorers = dict(_scorers(detectors, file.sample_rate, channels))
        parts: dict[tuple[int, int], list[Scores]] = {key: [] for key in scorers}
        for block in file.blocks():
            for key, scorer in scorers.items():
                parts[key].append(scorer.feed(block[:, key[1]]))
    return {key: np.concatenate([*parts[key], scorer.finish()]) for key, scorer in scorers.items()}


def _scorers(
    detectors: Sequence[Detector], rate: int, channels: set[int]
) -> Iterator[tuple[tuple[int, int], Scorer]]:
    for row, detector in enumerate(detectors):
        try:
            yield from (((row, channel), Scorer(detector, rate)) for channel in channels)
        except UnreadableError:
            if not row:
                raise


def on_frames(scores: Floats, hop_s: float, starts: Floats, ends: Floats) -> Floats:
    """For each span, the highest of the frames centred in its middle half, or else the nearest frame."""
    if not len(scores):
        return np.full(len(starts), np.nan)
    middles, reach = (starts + ends) / 2 / hop_s - 1, (ends - starts) / 4 / hop_s
    nearest = np.rint(middles)
    first, last = (
        np.clip(edge, 0, len(scores) - 1).astype(np.intp)
        for edge in (
            np.minimum(np.ceil(middles - reach), nearest),
            np.maximum(np.ceil(middles + reach) - 1, nearest),
        )
    )
    bounds = np.column_stack([first, last + 1]).ravel()
    return np.fmax.reduceat(np.r_[scores, np.nan], bounds)[::2]
