"""A frame as a few hundred numbers that say what shapes it holds at what pitch, but not when.

Nothing here is learned, so audio can be described before anything is known of it.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from listenpost_edge.pipeline.frontend import Floats, normalise

_SLOPES = 8
_KERNEL = 8
_RHYTHMS = 8
_FINE_ZONES = 16
_COARSE_ZONES = 8
SIZE = _SLOPES * (_FINE_ZONES + _COARSE_ZONES) + _RHYTHMS * _COARSE_ZONES
# So that the three parts vary about as much as they help.
_COARSE_WEIGHT = 0.7
_RHYTHM_WEIGHT = 0.25
# Frames at a time: few enough to stay in the processor's cache.
_BATCH = 16


def describe(frames: Floats) -> Floats:
    """From a framer's frames, shaped (n, columns, bands), to (n, SIZE)."""
    batches = (normalise(frames[first : first + _BATCH]) for first in range(0, len(frames), _BATCH))
    return np.concatenate([np.empty((0, SIZE), np.float32), *map(_describe, batches)])


def _describe(inputs: Floats) -> Floats:
    # Under a band's mean there is only noise.
    excess = np.maximum(inputs, np.float32(0))
    half = _halved(excess)
    parts = (
        _ridges(half, 2, _FINE_ZONES),
        _ridges(_halved(half), 1, _COARSE_ZONES) * np.float32(_COARSE_WEIGHT),
        _rhythms(excess) * np.float32(_RHYTHM_WEIGHT),
    )
    return np.hstack([part.reshape(len(inputs), -1) for part in parts])


def _halved(pictures: Floats) -> Floats:
    pairs = pictures[:, ::2] + pictures[:, 1::2]
    return (pairs[:, :, ::2] + pairs[:, :, 1::2]) * np.float32(0.25)


def _ridges(pictures: Floats, step: int, zones: int) -> Floats:
    """For each slope and zone of pitch, the strongest line at any time in the frame."""
    count, columns, bands = pictures.shape
    padded = np.zeros((count, columns + _KERNEL - 1, bands), np.float32)
    padded[:, _KERNEL // 2 :][:, :columns] = pictures
    windows = sliding_window_view(padded.reshape(count, -1), _KERNEL * bands, axis=1)[:, :: step * bands]
    lines = windows.transpose(1, 0, 2).reshape(-1, _KERNEL * bands) @ _line_filters(bands)
    lines = np.maximum(lines, 0, out=lines).reshape(-1, _SLOPES, bands)
    # A blot answers to every slope, and a line to one.
    lines -= np.full((1, _SLOPES), 1 / _SLOPES, np.float32) @ lines
    strongest = lines.reshape(-1, count, _SLOPES, bands).max(axis=0).clip(0)
    return np.asarray(np.sqrt(strongest @ _zones(bands, zones)))


def _rhythms(pictures: Floats) -> Floats:
    """For each zone of pitch, how much the level beats at rates from once a frame to every other column."""
    _, columns, bands = pictures.shape
    waves, rates = _rate_filters(columns)
    power = rates @ np.square(waves @ (pictures @ _zones(bands, _COARSE_ZONES)))
    return np.asarray(np.sqrt(np.sqrt(power)))


@cache
def _line_filters(bands: int) -> Floats:
    """Gabor filters at every band as one matrix, since a product is several times as fast as convolving."""
    steps = np.arange(_KERNEL) - (_KERNEL - 1) / 2
    time, pitch = np.meshgrid(steps, steps, indexing="ij")
    filters = np.zeros((_KERNEL, bands + _KERNEL, _SLOPES, bands), np.float32)
    for slope in range(_SLOPES):
        cos, sin = np.cos(np.pi * slope / _SLOPES), np.sin(np.pi * slope / _SLOPES)
        across, along = pitch * cos + time * sin, time * cos - pitch * sin
        envelope = np.exp(-((across / 1.5) ** 2 + (along / 3) ** 2) / 2)
        kernel = envelope * np.cos(2 * np.pi * across / 5)
        kernel -= envelope * kernel.sum() / envelope.sum()
        for band in range(bands):
            filters[:, band : band + _KERNEL, slope, band] = kernel / np.linalg.norm(kernel)
    return filters[:, _KERNEL // 2 :][:, :bands].reshape(_KERNEL * bands, -1)


@cache
def _rate_filters(columns: int) -> tuple[Floats, Floats]:
    """The sines and cosines of a Fourier transform, and the weights that gather their powers."""
    cycles = np.tile(np.arange(1, columns // 2 + 1), 2)
    turns = cycles[:, None] * np.arange(columns) / columns + np.repeat([0, 0.25], columns // 2)[:, None]
    rates = _triangles(np.log(cycles) / np.log(cycles.max()) * (_RHYTHMS - 1), _RHYTHMS)
    return np.cos(2 * np.pi * turns).astype(np.float32), rates.T.copy()


@cache
def _zones(bands: int, zones: int) -> Floats:
    """They overlap, so that a call a little higher or lower is still alike."""
    return _triangles((np.arange(bands) + 0.5) * zones / bands - 0.5, zones)


def _triangles(places: NDArray[np.float64], count: int) -> Floats:
    weights = np.maximum(0, 1 - np.abs(places[:, None] - np.arange(count)))
    return np.asarray(weights / weights.sum(axis=0), np.float32)
