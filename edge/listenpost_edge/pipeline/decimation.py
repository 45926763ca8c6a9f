"""Dropping the part of the spectrum that lies far above the band, since the FFT's cost follows the rate.

The filter is one matrix product over blocks of samples, which is several times as fast as a resampler.
It is short because it need not be flat: `gains` says what it does to each frequency, to be undone later.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from listenpost_proto.card import FrontEnd

INT16_SCALE = 32768
# The filter is a Kaiser window that spans this many outputs. At the rate below, aliases are 80 dB down.
_SPAN = 7
_KAISER_BETA = 14
_RATE_PER_HZ = 2.92
# Outputs that a window keeps. Then the filter's gain changes by under half a dB from one bin to the next.
_LEAST_WINDOW = 256
_BLOCK_OUTPUTS = 16
# Samples converted at a time: few enough to stay in cache, and for OpenBLAS to multiply them in place.
_PIECE_SAMPLES = 90_000


def decimation_factor(front_end: FrontEnd, sample_rate: int) -> int:
    """It divides the hop, so that a stream begun at any frame keeps the same samples."""
    hop = round(front_end.hop_s * sample_rate)
    most = int(sample_rate / max(_RATE_PER_HZ * front_end.high_hz, _LEAST_WINDOW / front_end.window_s))
    return next((factor for factor in range(min(most, hop), 1, -1) if hop % factor == 0), 1)


def gains(factor: int, cycles: NDArray[Any]) -> NDArray[np.float64]:
    """The share of a tone's power that passes, for frequencies in cycles an output."""
    taps = _taps(factor) if factor > 1 else np.ones(1)
    offsets = (np.arange(len(taps)) - (len(taps) - 1) / 2) / factor
    return np.asarray((np.cos(2 * np.pi * np.outer(cycles, offsets)) @ taps) ** 2)


class Decimator:
    """Gives one float from -1 to 1 for every `factor` samples, whatever chunks they come in.

    With a factor of 1, samples pass as they are.
    """

    def __init__(self, factor: int) -> None:
        self._factor = factor
        # The samples that the filter sees on each side of an output's own.
        self._reach = _SPAN // 2 * factor
        self._pending = np.empty(0, np.float32)
        self._full_scale = 1

    def feed(self, samples: NDArray[Any], after: NDArray[Any]) -> NDArray[Any]:
        """The outputs come behind `after`, which spares the caller a copy of them all."""
        if self._factor == 1:
            return np.concatenate([after, samples])
        if len(samples) and not len(self._pending):
            self._pending = np.full(self._reach, samples[0], np.float32)
            self._full_scale = INT16_SCALE if samples.dtype == np.int16 else 1
        pairs = self._whole_pairs(len(self._pending) + len(samples))
        joined = np.empty(len(after) + pairs * 2 * _BLOCK_OUTPUTS, np.float32)
        joined[: len(after)] = after
        outputs = joined[len(after) :].reshape(pairs, 2, _BLOCK_OUTPUTS)
        for first in range(0, len(samples), _PIECE_SAMPLES):
            outputs = outputs[self._filter(samples[first : first + _PIECE_SAMPLES], outputs) :]
        return joined

    def finish(self, after: NDArray[Any]) -> NDArray[Any]:
        if not len(self._pending):
            return after
        left = -(-(len(self._pending) - self._reach) // self._factor)
        beyond = np.full(2 * _BLOCK_OUTPUTS * self._factor + self._reach, self._pending[-1])
        return self.feed(beyond, after)[: len(after) + left]

    def _whole_pairs(self, samples: int) -> int:
        return max(0, samples - 2 * self._reach) // (2 * _BLOCK_OUTPUTS * self._factor)

    def _filter(self, samples: NDArray[Any], outputs: NDArray[np.float32]) -> int:
        """Fills as many pairs of blocks as these samples complete, and says how many."""
        piece = np.concatenate([self._pending, samples], dtype=np.float32)
        pairs, block = self._whole_pairs(len(piece)), _BLOCK_OUTPUTS * self._factor
        self._pending = piece[2 * pairs * block :]
        # Triggered recordings are mostly silence, and can last for days.
        if not piece[0] and not piece.any():
            outputs[:pairs] = 0
        elif pairs:
            weights = _weights(self._factor, self._full_scale)
            # BLAS takes no rows that overlap, as a block's does the next. So odd and even blocks go apart.
            strides = (block * piece.itemsize, 2 * block * piece.itemsize, piece.itemsize)
            blocks = np.ndarray((2, pairs, len(weights)), np.float32, piece, strides=strides)
            np.matmul(blocks, weights, out=outputs[:pairs].swapaxes(0, 1))
        return pairs


def _taps(factor: int) -> NDArray[np.float64]:
    taps = np.kaiser(_SPAN * factor + 2, _KAISER_BETA)[1:-1]
    return np.asarray(taps / taps.sum())


@lru_cache(maxsize=16)
def _weights(factor: int, full_scale: int) -> NDArray[np.float32]:
    """Shaped (samples, outputs), for one block."""
    taps, last = _taps(factor) / full_scale, _BLOCK_OUTPUTS - 1
    shifted = [np.pad(taps, (output * factor, (last - output) * factor)) for output in range(_BLOCK_OUTPUTS)]
    return np.stack(shifted, axis=1, dtype=np.float32)
