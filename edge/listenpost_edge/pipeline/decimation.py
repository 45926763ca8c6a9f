"""Dropping the part of the spectrum that lies far above the band, since the FFT's cost follows the rate.

The filter is one matrix product over blocks of samples, which is several times as fast as a resampler.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from listenpost_proto.card import FrontEnd

INT16_SCALE = 32768
# Outputs a block. The filter is one block long, which keeps aliases 80 dB down at the rate below.
_OUTPUTS = 16
_RATE_PER_HZ = 2.92
_KAISER_BETA = 7.86
# Samples converted at a time: few enough to stay in cache, and for OpenBLAS to multiply them in place.
_PIECE_SAMPLES = 60_000
_NOTHING: NDArray[Any] = np.empty(0, np.int16)


def decimation_factor(front_end: FrontEnd, sample_rate: int) -> int:
    """It divides the hop, so that a stream begun at any frame keeps the same samples."""
    hop = round(front_end.hop_s * sample_rate)
    most = int(sample_rate / (_RATE_PER_HZ * front_end.high_hz))
    return next((factor for factor in range(min(most, hop), 1, -1) if hop % factor == 0), 1)


class Decimator:
    """Gives one float from -1 to 1 for every `factor` samples, whatever chunks they come in.

    With a factor of 1, samples pass as they are.
    """

    def __init__(self, factor: int) -> None:
        self._factor = factor
        self._block = _OUTPUTS * factor
        self._pending = _NOTHING
        self._is_begun = False

    def feed(self, samples: NDArray[Any], after: NDArray[Any] = _NOTHING) -> NDArray[Any]:
        """The outputs come behind `after`, which spares the caller a copy of them all."""
        if self._factor == 1:
            return np.concatenate([after, samples])
        if self._is_begun:
            return self._emit(samples, after)
        if len(self._pending) + len(samples) < 2 * self._block:
            self._pending = np.concatenate([self._pending, samples])
            return after.astype(np.float32)
        opening = np.concatenate([self._pending, samples[: self._block]])
        mirrored = opening[self._block // 2 : 0 : -1]
        self._pending, self._is_begun = np.concatenate([mirrored, self._pending]), True
        return self._emit(samples, after)

    def finish(self) -> NDArray[Any]:
        if not len(self._pending):
            return self._pending
        left = len(self._pending) - self._is_begun * self._block // 2
        beyond = np.pad(self._pending, (0, 2 * self._block), "reflect")[len(self._pending) :]
        return self.feed(beyond)[: -(-left // self._factor)]

    def _emit(self, samples: NDArray[Any], after: NDArray[Any]) -> NDArray[np.float32]:
        pending, size = self._pending, self._block

        def cut(start: int, stop: int, dtype: DTypeLike) -> NDArray[Any]:
            """Of the pending samples and the new ones, without joining them all."""
            if start >= len(pending):
                return samples[start - len(pending) : stop - len(pending)].astype(dtype)
            return np.concatenate([pending[start:stop], samples[: max(0, stop - len(pending))]], dtype=dtype)

        total, kind = len(pending) + len(samples), np.result_type(pending, samples)
        count = total // size - 1
        self._pending = cut(count * size, total, kind)
        joined = np.empty(len(after) + count * _OUTPUTS, np.float32)
        joined[: len(after)] = after
        outputs = joined[len(after) :].reshape(count, _OUTPUTS)
        # Triggered recordings are mostly silence, and can last for days.
        if not pending.any() and not samples.any():
            outputs[:] = 0
            return joined
        weights = _weights(self._factor) / (INT16_SCALE if kind == np.int16 else 1)
        rows = max(8, _PIECE_SAMPLES // size)
        for first in range(0, count, rows):
            out = outputs[first : first + rows]
            piece = cut(first * size, (first + len(out) + 1) * size, np.float32).reshape(-1, size)
            # Each block's outputs need the next block too. Every other such pair lies end to end.
            for odd in (0, 1):
                pairs = piece[odd:][: 2 * len(out[odd::2])].reshape(-1, 2 * size)
                np.matmul(pairs, weights, out=out[odd::2])
        return joined


@lru_cache(maxsize=16)
def _weights(factor: int) -> NDArray[np.float32]:
    """A Kaiser-windowed sinc for each output of a block, over that block and the next."""
    block = _OUTPUTS * factor
    centres = block // 2 + factor * np.arange(_OUTPUTS) + (factor - 1) / 2
    offsets = np.arange(2 * block)[:, None] - centres
    inside = 1 - (2 * offsets / (block + 1)) ** 2
    weights = np.sinc(offsets / factor) * np.i0(_KAISER_BETA * np.sqrt(inside.clip(0))) * (inside > 0)
    return np.asarray(weights / weights.sum(axis=0), np.float32)
