"""Described frames, where they come from, and which to keep when there are too many."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from listenpost_edge.pipeline.framing import is_heard, open_framer
from listenpost_edge.recorders.audio import BLOCK_SAMPLES, Audio, open_audio
from listenpost_proto.base import ID_LENGTH, derive_id, microseconds
from listenpost_proto.card import FrontEnd

from .clusters import find_clusters, turns
from .descriptors import SIZE, describe
from .likeness import Space, fit_likeness, fit_space

# `lot` is random but the same whenever the frame is described, so it both draws samples and names a sound.
SOUND = np.dtype(
    [
        ("recording", f"S{ID_LENGTH}"),
        ("channel", "<u2"),
        ("start", "<f8"),
        ("lot", "<i8"),
        ("descriptor", "<f2", SIZE),
    ]
)
Sounds = NDArray[Any]
NO_SOUNDS: Sounds = np.empty(0, SOUND)

PIECE_FRAMES = 300
ALL_FRAMES = 2**40
# What is kept: a random sample, a fair share of every kind of sound, and those most like the calls so far.
_RANDOM, _VARIED, _LIKEST = 4000, 8000, 8000
MOST_SOUNDS = _RANDOM + _VARIED + _LIKEST
_KINDS = 200


@dataclass(frozen=True)
class Piece:
    """Frames of one file, from the one numbered `first`. `size` is about how many bytes that reads.

    A file that is a clip begins at `origin` in its recording, and holds `channel` of it.
    """

    path: Path
    first: int
    frames: int
    size: int
    recording: str = ""
    origin: float = 0
    channel: int = 0


@dataclass(frozen=True)
class Answers:
    """Sounds by their verdict, oldest first. `others` were uncertain, or cannot be shown."""

    yeses: Sounds
    noes: Sounds
    others: Sounds


def count_frames(duration_s: float, front_end: FrontEnd) -> int:
    return max(1, int(duration_s / front_end.hop_s + 1e-6) - 1)


def describe_piece(front_end: FrontEnd, piece: Piece) -> Sounds:
    with open_audio(piece.path) as audio:
        return np.concatenate([NO_SOUNDS, *stream_sounds(audio, front_end, piece)])


def stream_sounds(audio: Audio, front_end: FrontEnd, piece: Piece) -> Iterator[Sounds]:
    """Of every channel, a few at a time, leaving out digital silence."""
    hop = front_end.hop_s * audio.sample_rate
    start = round(piece.first * hop)
    stop = start + math.ceil((piece.frames + 1) * hop)
    framers = [open_framer(front_end, audio.sample_rate) for _ in range(audio.channels)]
    seed = derive_id(piece.recording or ascii(piece.path), microseconds(piece.origin), piece.channel, start)
    random, done = np.random.default_rng(int(seed, 16)), piece.first
    # At low sample rates, a whole block would be thousands of frames.
    size = min(BLOCK_SAMPLES // audio.channels, round(PIECE_FRAMES * hop))
    for place in count(start, size):
        block = audio.read(place, min(stop, place + size))
        is_last = len(block) < size or place + size >= stop
        for channel, framer in enumerate(framers):
            frames = framer.feed(block[:, channel])
            frames = np.concatenate([frames, framer.finish()]) if is_last else frames
            heard = np.flatnonzero(is_heard(frames))
            sounds = np.empty(len(heard), SOUND)
            sounds["recording"], sounds["channel"] = piece.recording, piece.channel + channel
            sounds["start"] = np.round(piece.origin + (done + heard) * front_end.hop_s, 6)
            sounds["lot"] = random.integers(2**53, size=len(heard))
            sounds["descriptor"] = describe(frames if len(heard) == len(frames) else frames[heard])
            yield sounds
        done += len(frames)
        if is_last:
            return


def space_of(sounds: Sounds) -> Space:
    """The lowest lots are a random sample of all that was ever heard, as `keep` never drops those."""
    return fit_space(sounds["descriptor"][np.argsort(sounds["lot"])[:_RANDOM]])


def keep(sounds: Sounds, answers: Answers) -> Sounds:
    """At most MOST_SOUNDS, each once, by lot. The commonest kinds are thinned first, however loud."""
    sounds = sounds[np.unique(sounds["lot"], return_index=True)[1]]
    if len(sounds) <= MOST_SOUNDS:
        return sounds
    space = space_of(sounds)
    places, is_kept = space.place(sounds["descriptor"]), np.arange(len(sounds)) < _RANDOM
    if len(answers.yeses):
        likeness = fit_likeness(space, answers.yeses["descriptor"], answers.noes["descriptor"])
        is_kept[np.argsort(-likeness.score(places))[:_LIKEST]] = True
    rest = np.flatnonzero(~is_kept)
    kinds = find_clusters(places[rest], _KINDS, steps=2).of
    fairly = rest[np.argsort(turns(kinds), kind="stable")]
    is_kept[fairly[: MOST_SOUNDS - np.count_nonzero(is_kept)]] = True
    return sounds[is_kept]
