"""The power of windowed stretches of samples, at the frequencies of a band only.

An FFT computes every frequency. For the few hundred of a usual band, the same sums as two matrix products
(one step of Cooley and Tukey's) take half the time.
"""

import math
from itertools import count
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

# The products' cost for each sample grows with the root of this, and an FFT's hardly at all.
_MOST_BINS_FOR_PRODUCTS = 500
# Their weights are up to 45 times a window's size.
_LONGEST_FOR_PRODUCTS = 2**14
# Floats that the widest processors take at once.
_LANES = 16


class Spectra(Protocol):
    # The samples that a stretch must have. Those after the window's end must be zero.
    length: int
    # In cycles a sample, in any order.
    frequencies: NDArray[np.float64]

    def power(self, windowed: Floats) -> Floats:
        """From (stretches, length) to (stretches, frequencies)."""


def plan_spectra(size: int, low: float, high: float) -> Spectra:
    """For windows of `size` samples. The band's edges are in cycles a sample."""
    is_small = size <= _LONGEST_FOR_PRODUCTS and (high - low) * size <= _MOST_BINS_FOR_PRODUCTS
    return (_Products if is_small else _Fft)(size, low, high)


class _Fft:
    def __init__(self, size: int, low: float, high: float) -> None:
        # The next size with no prime factor over 5.
        self.length = next(n for n in count(size) if 30**40 % n == 0)
        self._bins = slice(max(0, math.ceil(low * self.length)), math.floor(high * self.length) + 1)
        self.frequencies = np.fft.rfftfreq(self.length)[self._bins].astype(float)

    def power(self, windowed: Floats) -> Floats:
        # numpy's FFT stays in single precision only if it divides by its size.
        magnitudes: Floats = np.abs(np.fft.rfft(windowed, norm="forward")[:, self._bins])
        magnitudes *= self.length
        return np.square(magnitudes, out=magnitudes)


class _Products:
    """With a stretch laid out in rows, the first product sums down the columns, and the second along them.

    Bins whose phases advance alike from row to row form a group, and share their first sum. They lie half a
    step off the FFT's, so that each group's mirror image is another, which real samples give for free.
    """

    def __init__(self, size: int, low: float, high: float) -> None:
        # The width at which both products cost the same.
        self._width = _LANES * max(1, round(math.sqrt(size / (4 * (high - low))) / _LANES))
        groups = math.ceil(size / self._width / 2)
        rows = 2 * groups
        self.length = rows * self._width

        angles = 2 * np.pi * np.outer(np.arange(groups) + 0.5, np.arange(rows)) / rows
        self._down = np.stack([np.cos(angles), np.sin(angles)], axis=1).reshape(rows, rows).astype(np.float32)

        bins = _grouped_bins(max(0, math.ceil(low * self.length - 0.5)), round(high * self.length), groups)
        frequencies = (bins + 0.5) / self.length
        signed = np.where(bins % rows < groups, frequencies, -frequencies)
        turns = np.exp(2j * np.pi * np.arange(self._width)[:, None] * signed[:, None, :])
        along = np.concatenate([turns, 1j * turns], axis=1)
        self._along = np.array([along.real, along.imag], np.float32)
        self.frequencies = frequencies.ravel()

    def power(self, windowed: Floats) -> Floats:
        stretches, (_, groups, _, each) = len(windowed), self._along.shape
        sums = self._down @ windowed.reshape(stretches, -1, self._width)
        parts = np.empty((2, stretches, groups, each), np.float32)
        np.matmul(sums.reshape(stretches, groups, -1).swapaxes(0, 1), self._along, out=parts.swapaxes(1, 2))
        np.square(parts, out=parts)
        real, imaginary = parts.reshape(2, stretches, -1)
        return np.asarray(np.add(real, imaginary, out=real))


def _grouped_bins(first: int, stop: int, groups: int) -> NDArray[np.int64]:
    """A row for each group. Rows that would be short are filled with bins above the band."""
    bins = np.arange(first, stop + 2 * groups)
    place = bins % (2 * groups)
    group = np.minimum(place, 2 * groups - 1 - place)
    each = np.bincount(group[bins < stop], minlength=1).max()
    return np.array([bins[group == one][: max(1, each)] for one in range(groups)])
