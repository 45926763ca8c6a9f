"""The frames of a study, with their spectrograms computed once for all its models."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from listenpost_edge.pipeline.frontend import normalise, to_levels
from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import ListenpostError

from ..evaluation.units import Units
from ..panel.blocks import time_blocks
from ..panel.ratings import NO, YES, Bools, Floats, Ints, Ratings, numbered
from ..sources import open_sources, read_columns
from ..splits import MIN_CALLS

MOST_TRAINING = 20_000
MOST_TEST = 4000
_HELD_OUT = 1 / 3
_FRAMES_A_READ = 256

# Shaped (frames, columns, bands), at half the front end's resolution both ways.
Pictures = NDArray[np.float16]


@dataclass(frozen=True, eq=False)
class Frames:
    """`ratings` are of the training frames. The test frames come with their truth."""

    training: Pictures
    ratings: Ratings
    test: Pictures
    truth: Bools
    weights: Floats
    blocks: Ints
    blocks_are: str
    calls: int
    # Those whose audio is silent or cannot be read, of both kinds.
    lost: int


def hold_out(units: Units, expert: int, rng: np.random.Generator) -> tuple[Units, Units, str]:
    """Frames to train on; about a third to test on, by the expert's labels; and what parts the two."""
    tested = units.judged_by(expert)
    is_call = tested.reference == YES
    group = numbered(piece.audio.group for piece in units.pieces)[0][units.piece]
    in_time, name = time_blocks(units.recording, units.time, is_call)
    ways = [("recorder-days", group), ("recordings", units.recording), (name, in_time)]
    for kind, part in ways[all(x.audio.group == x.audio.recording for x in units.pieces) :]:
        part = np.unique(part, return_inverse=True)[1]
        order = rng.permutation(part.max() + 1)
        calls = np.bincount(part, is_call)[order].cumsum()
        is_held = np.isin(part, order[: np.searchsorted(calls, _HELD_OUT * calls[-1]) + 1])
        if is_call[is_held].sum() <= 2 * _HELD_OUT * calls[-1] and tested.count_calls(is_held) >= MIN_CALLS:
            return units.on(~_touching(units, is_held)), tested.on(is_held), kind
    raise ListenpostError(
        f"The expert's labels have too few calls to spare {MIN_CALLS} for a test and train on the rest."
    )


def load_frames(training: Units, test: Units, front_end: FrontEnd, rng: np.random.Generator) -> Frames:
    """Of too many frames, a random draw that favours calls. Test frames are weighted to undo that."""
    ratings = training.ratings
    wanted, _ = _thinned(ratings.votes > 0, ratings.votes_for(NO) < ratings.votes, MOST_TRAINING, rng)
    pictures, kept = _pictures(training, wanted, front_end)
    ratings = ratings.on(np.isin(np.arange(ratings.units), kept))
    unit = np.searchsorted(kept, ratings.unit)
    ratings = Ratings(unit, ratings.annotator, ratings.value, len(kept), ratings.annotators, ratings.values)

    drawn, stands_for = _thinned(test.is_known, test.reference == YES, MOST_TEST, rng)
    tests, kept = _pictures(test, drawn, front_end)
    truth, (blocks, blocks_are) = test.reference[kept] == YES, test.blocks
    calls = test.count_calls(np.isin(np.arange(len(test.start)), kept))
    if calls < MIN_CALLS or truth.all():
        raise ListenpostError(
            f"The test needs {MIN_CALLS} calls and some other audio, and has {calls} calls."
        )
    weights = (test.weight * stands_for)[kept]
    lost = len(wanted) + len(drawn) - len(pictures) - len(tests)
    return Frames(pictures, ratings, tests, truth, weights, blocks[kept], blocks_are, calls, lost)


def _touching(units: Units, frames: Bools) -> Bools:
    """Those frames, and all that may share audio with one."""
    length = (units.end - units.start).max()
    times = units.recording * (units.time.max() + 2 * length) + units.time
    held = np.sort(times[frames])
    return np.asarray(
        np.searchsorted(held, times + length - 1e-6) > np.searchsorted(held, times - length + 1e-6)
    )


def _thinned(wanted: Bools, is_call: Bools, most: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """The frames to keep, and for every frame how many it would stand for."""
    kept, stands_for = [], np.ones(len(wanted))
    calls, others = np.flatnonzero(wanted & is_call), np.flatnonzero(wanted & ~is_call)
    for some, rest in ((calls, others), (others, calls)):
        kept.append(rng.permutation(some)[: max(most // 2, most - len(rest))])
        stands_for[some] = len(some) / max(len(kept[-1]), 1)
    return np.sort(np.concatenate(kept)), stands_for


def _pictures(units: Units, frames: Ints, front_end: FrontEnd) -> tuple[Pictures, Ints]:
    """Of a frame's length around the middle of each, and which of the frames could be read."""
    columns, bands = front_end.columns, front_end.bands
    pictures = np.zeros((len(frames), columns // 2, bands // 2), np.float16)
    is_read = np.zeros(len(frames), bool)
    middles = (units.start + units.end)[frames] / 2
    firsts = np.maximum(np.rint(middles / front_end.column_s - columns / 2), 0).astype(np.intp)
    pieces, begins = np.unique(units.piece[frames], return_index=True)
    for piece, places in zip(pieces.tolist(), np.split(np.arange(len(frames)), begins[1:]), strict=False):
        channels = units.channel[frames[places]]
        for source in open_sources([units.pieces[piece].audio], front_end, lambda path, why: None)[:1]:
            for channel in np.unique(channels).tolist():
                with read_columns(replace(source, channel=channel), front_end) as read:
                    own = places[channels == channel]
                    stretch = firsts[own] // (_FRAMES_A_READ * columns)
                    for some in (own[stretch == one] for one in np.unique(stretch)):
                        origin = int(firsts[some].min())
                        power = read(origin, int(firsts[some].max()) + columns)
                        cut = power[firsts[some, None] - origin + np.arange(columns)]
                        halved = cut.reshape(len(some), columns // 2, 2, bands // 2, 2).mean(axis=(2, 4))
                        pictures[some], is_read[some] = normalise(to_levels(halved)), cut.any(axis=(1, 2))
    return pictures[is_read], frames[is_read]
