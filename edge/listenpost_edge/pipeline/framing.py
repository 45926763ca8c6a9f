"""Frames of a stream of samples, by whichever front end a card names."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from listenpost_proto.card import FrontEnd
from listenpost_proto.spans import Span, union

from .frontend import Floats, Samples, Spectrogram, is_silent, normalise, to_levels, view_frames
from .published import PublishedFramer


class Framer(Protocol):
    """Gives frames shaped (n, columns, bands) as their audio arrives. One of digital silence is all NaN."""

    # In seconds, in order.
    silences: list[Span]

    def feed(self, samples: Samples) -> Floats: ...

    def finish(self) -> Floats:
        """Audio shorter than a frame is padded to one. Otherwise a last part of under a hop is left out."""


def open_framer(front_end: FrontEnd, sample_rate: int) -> Framer:
    """Raises UnreadableError if the rate is too low for the band."""
    kind = _MelFramer if front_end.version == "mel-1" else PublishedFramer
    return kind(front_end, sample_rate)


def to_inputs(frames: Floats, front_end: FrontEnd) -> Floats:
    """What the network takes. A step of its own, so that it can be done a few frames at a time, in cache."""
    return normalise(frames) if front_end.version == "mel-1" else frames


def is_heard(frames: Floats) -> NDArray[np.bool_]:
    return np.asarray(~np.isnan(frames[:, :, 0]).all(axis=1))


class _MelFramer:
    def __init__(self, front_end: FrontEnd, sample_rate: int) -> None:
        self.silences: list[Span] = []
        self._front_end = front_end
        self._spectrogram = Spectrogram(front_end, sample_rate)
        self._is_begun = False
        self._columns = 0
        self._levels: Floats = np.empty((0, front_end.bands), np.float32)

    def feed(self, samples: Samples) -> Floats:
        self._is_begun |= len(samples) > 0
        return self._frames(self._spectrogram.feed(samples))

    def finish(self) -> Floats:
        power = self._spectrogram.finish()
        missing = self._front_end.columns - self._columns - len(power)
        if self._is_begun and missing > 0:
            power = np.pad(power, ((0, missing), (0, 0)))
        return self._frames(power)

    def _frames(self, power: Floats) -> Floats:
        self._note_silences(power)
        self._columns += len(power)
        self._levels = np.concatenate([self._levels, to_levels(power)])
        frames = view_frames(self._levels, self._front_end)
        self._levels = self._levels[len(frames) * self._front_end.columns // 2 :]
        return frames

    def _note_silences(self, power: Floats) -> None:
        silent = is_silent(power)
        if silent.any():
            edges = np.flatnonzero(np.diff(silent, prepend=False, append=False)) + self._columns
            spans = (edges * self._front_end.column_s).reshape(-1, 2).tolist()
            self.silences[-1:] = union([*self.silences[-1:], *((start, end) for start, end in spans)])
