"""The power of windowed stretches of samples, at the frequencies of a band only.

An FFT computes every frequency. With AVX-512, the few hundred of a usual band are had sooner from two matrix
products (one step of Cooley and Tukey's). Both give the same bins, so no score depends on the machine.
"""

import math
from functools import cache
from itertools import count
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_info

Floats = NDArray[np.float32]

# The products' cost for each sample grows with the root of this, and an FFT's hardly at all.
_MOST_BINS_FOR_PRODUCTS = 500
# Their weights are up to 45 times a window's size.
_LONGEST_FOR_PRODUCTS = 2**14
# OpenBLAS's names for the processors with AVX-512, which take this many floats at once.
_WIDE_KERNELS = {"SkylakeX", "Cooperlake", "SapphireRapids"}
_LANES = 16


class Spectra(Protocol):
    # The samples that a stretch must have. Those after the window's end must be zero.
    length: int
    # In cycles for each stretch, in any order. Some may lie above the band.
    bins: NDArray[np.int64]

    def power(self, windowed: Floats) -> Floats:
        """From (stretches, length) to (stretches, bins), of the transform divided by the length."""


def plan_spectra(size: int, low: float, high: float) -> Spectra:
    """For windows of `size` samples. The band's edges are in cycles a sample."""
    is_small = size <= _LONGEST_FOR_PRODUCTS and (high - low) * size <= _MOST_BINS_FOR_PRODUCTS
    # The width at which both products cost the same.
    width = _LANES * _smooth(round(math.sqrt(size / (4 * (high - low))) / _LANES))
    length = 2 * width * _smooth(math.ceil(size / width / 2)) if is_small else _smooth(size)
    first, stop = max(0, math.ceil(low * length)), math.floor(high * length) + 1
    if is_small and has_wide_products():
        return _Products(length, first, stop, width)
    return _Fft(length, first, stop)


@cache
def has_wide_products() -> bool:
    return any(library.get("architecture") in _WIDE_KERNELS for library in threadpool_info())


def _smooth(least: int) -> int:
    """The next number with no prime factor over 5."""
    return next(n for n in count(max(1, least)) if 30**40 % n == 0)


class _Fft:
    def __init__(self, length: int, first: int, stop: int) -> None:
        self.length, self.bins = length, np.arange(first, stop)
        self._band = slice(first, stop)

    def power(self, windowed: Floats) -> Floats:
        # numpy's FFT stays in single precision only if it divides by its size.
        magnitudes: Floats = np.abs(np.fft.rfft(windowed, norm="forward")[:, self._band])
        return np.square(magnitudes, out=magnitudes)


class _Products:
    """With a stretch laid out in rows, the first product sums down the columns, and the second along them.

    Bins whose phases advance alike from row to row, forwards or backwards, form a group. They share a sum
    with a cosine and one with a sine. The two advances that need no sine share the first group.
    """

    def __init__(self, length: int, first: int, stop: int, width: int) -> None:
        self.length, self._width = length, width
        rows = length // width
        groups = rows // 2

        angles = 2 * np.pi * np.outer(np.arange(groups), np.arange(rows)) / rows
        down = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        down[0, 1] = (-1) ** np.arange(rows)
        self._down = (down.reshape(rows, rows) / length).astype(np.float32)

        bins = _grouped_bins(first, stop, rows)
        advance = (bins % rows)[:, None, :]
        of_cosine = np.where(advance == groups, 0, 1)
        of_sine = np.select([advance == 0, advance < groups, advance == groups], [0, 1j, 1], -1j)
        turns = np.exp(2j * np.pi * np.arange(width)[:, None] * bins[:, None, :] / length)
        along = np.concatenate([of_cosine * turns, of_sine * turns], axis=1)
        self._along = np.array([along.real, along.imag], np.float32)
        self.bins = bins.ravel()

    def power(self, windowed: Floats) -> Floats:
        stretches, (_, groups, _, each) = len(windowed), self._along.shape
        sums = self._down @ windowed.reshape(stretches, -1, self._width)
        parts = np.empty((2, stretches, groups, each), np.float32)
        np.matmul(sums.reshape(stretches, groups, -1).swapaxes(0, 1), self._along, out=parts.swapaxes(1, 2))
        np.square(parts, out=parts)
        real, imaginary = parts.reshape(2, stretches, -1)
        return np.asarray(np.add(real, imaginary, out=real))


def _grouped_bins(first: int, stop: int, rows: int) -> NDArray[np.int64]:
    """A row for each group. Rows that would be short are filled with bins above the band."""
    bins = np.arange(first, stop + 2 * rows)
    group = np.minimum(bins % rows, -bins % rows) % (rows // 2)
    each = np.bincount(group[bins < stop], minlength=1).max()
    return np.array([bins[group == one][: max(1, each)] for one in range(rows // 2)])
