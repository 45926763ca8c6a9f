"""The front end "mel-1": one spectrogram per stream, and frames viewed out of it.

Columns and filters are placed in seconds and Hz, so neither the recorder's rate nor the chunk size
changes what a column means.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import UnreadableError

from .decimation import INT16_SCALE as INT16_SCALE
from .decimation import Decimator, decimation_factor, gains
from .spectra import Floats as Floats
from .spectra import Spectra, plan_spectra

# Mono, either int16 or floats from -1 to 1.
Samples = NDArray[Any]

_DB_PER_UNIT = 8
_POWER_FLOOR = 1e-24
# Samples transformed at a time: few enough to stay in the processor's cache.
_BLOCK_SAMPLES = 2**17
# Fewer zeros in a row also occur in quiet recordings.
_SHORTEST_SILENCE = 32


class Spectrogram:
    """Turns a stream of samples into columns of mel power, shaped (columns, bands)."""

    def __init__(self, front_end: FrontEnd, sample_rate: int) -> None:
        check_rate(front_end, sample_rate)
        self._factor = decimation_factor(front_end, sample_rate)
        self._decimator = Decimator(self._factor)
        # From here on, sizes and positions are in the decimator's samples.
        rate = sample_rate / self._factor
        self._step = front_end.column_s * rate
        self._size, self._windows, self._spectra, self._filters = _plan(front_end, rate, self._factor)
        self._pending: Samples = np.empty(0, np.int16)
        self._pending_from = 0
        self._received = 0
        self._emitted = 0

    def feed(self, samples: Samples) -> Floats:
        """The columns that these samples complete."""
        self._pending = self._decimator.feed(samples, after=self._pending)
        self._received += len(samples)
        starts = self._starts_of_due_columns()
        return self._emit(starts[starts + self._spectra.length <= self._pending_from + len(self._pending)])

    def finish(self) -> Floats:
        """The last columns, whose windows reach past the end."""
        if self._received:
            rest = self._decimator.finish(after=self._pending)
            self._pending = np.pad(rest, (0, self._spectra.length), "reflect")
        return self._emit(self._starts_of_due_columns())

    def _starts_of_due_columns(self) -> NDArray[np.int64]:
        # Half a sample of slack: a frame's length is rarely a whole number of samples.
        due = np.arange(self._emitted, math.floor((self._received + 0.5) / self._factor / self._step))
        return np.floor((due + 0.5) * self._step - self._size / 2 + 0.5 + 1e-6).astype(np.int64)

    def _emit(self, starts: NDArray[np.int64]) -> Floats:
        if not len(starts):
            return np.empty((0, self._filters.shape[1]), np.float32)
        if starts[0] < self._pending_from:
            self._pending = np.pad(self._pending, (self._pending_from - starts[0], 0), "reflect")
            self._pending_from = int(starts[0])
        power = self._transform(starts - self._pending_from)
        self._emitted += len(starts)
        self._pending = self._pending[starts[-1] - self._pending_from :]
        self._pending_from = int(starts[-1])
        return power

    def _transform(self, starts: NDArray[np.int64]) -> Floats:
        power = np.zeros((len(starts), self._filters.shape[1]), np.float32)
        # Triggered recordings are mostly silence, and can last for days.
        if not self._pending[0] and not self._pending.any():
            return power
        size, rows = self._size, len(self._windows)
        stretches = sliding_window_view(self._pending, self._spectra.length)
        for first in range(0, len(starts), rows):
            block = stretches[starts[first : first + rows]].astype(np.float32, copy=False)
            block *= self._windows[: len(block)]
            np.matmul(self._spectra.power(block), self._filters, out=power[first : first + rows])
        if self._pending.dtype == np.int16:
            power *= np.float32(INT16_SCALE**-2)
        # A window that reaches into digital silence sees a dip and a click that were never in the air.
        run = min(size, max(_SHORTEST_SILENCE, size // 16))
        for edge in (stretches[:, :run], stretches[:, size - run : size]):
            suspects = np.flatnonzero(edge[starts, 0] == 0)
            power[suspects[~edge[starts[suspects]].any(axis=1)]] = 0
        return power


def check_rate(front_end: FrontEnd, sample_rate: int) -> None:
    if sample_rate < 2 * front_end.high_hz:
        raise UnreadableError(
            f"its sample rate of {sample_rate} Hz holds sound up to {sample_rate / 2:g} Hz only, "
            f"and the band reaches {front_end.high_hz:g} Hz"
        )


def spectrogram(samples: Samples, front_end: FrontEnd, sample_rate: int) -> Floats:
    """Mel power of audio that is already in memory."""
    stream = Spectrogram(front_end, sample_rate)
    return np.concatenate([stream.feed(samples), stream.finish()])


def to_levels(power: Floats) -> Floats:
    """Power on the network's logarithmic scale. A column of digital silence is missing: all NaN."""
    levels: Floats = np.log(power + np.float32(_POWER_FLOOR))
    levels *= np.float32(10 / math.log(10) / _DB_PER_UNIT)
    levels[is_silent(power)] = np.nan
    return levels


def is_silent(power: Floats) -> NDArray[np.bool_]:
    # Any sound leaves some power in every band.
    return np.asarray(power[..., 0] == 0)


def view_frames(columns: Floats, front_end: FrontEnd) -> Floats:
    """Every whole frame at 50% overlap, shaped (frames, columns, bands), without a copy."""
    if len(columns) < front_end.columns:
        return np.empty((0, front_end.columns, front_end.bands), np.float32)
    frames = sliding_window_view(columns, front_end.columns, axis=0)[:: front_end.columns // 2]
    return frames.transpose(0, 2, 1)


def normalise(frames: Floats) -> Floats:
    """The network's input: levels less each band's mean over the frame, which cancels gain and steady noise.

    Missing columns read as that mean, so the edge of a silence does not look like a call.
    """
    # The mean as a product, which is several times as fast.
    inputs: Floats = frames - np.full((1, frames.shape[1]), 1 / frames.shape[1], np.float32) @ frames
    for index in np.flatnonzero(np.isnan(inputs[:, 0, 0])):
        heard = ~np.isnan(frames[index, :, 0])
        inputs[index] = 0
        if heard.any():
            inputs[index, heard] = frames[index, heard] - frames[index, heard].mean(axis=0)
    return inputs


def band_centres(front_end: FrontEnd) -> NDArray[np.float64]:
    return _mel_edges(front_end)[1:-1]


def mel_filters(front_end: FrontEnd, hz: NDArray[Any], narrowest_hz: float) -> NDArray[np.float64]:
    """Triangles shaped (bins, bands). One narrower than the bins' spacing would depend on where they fall."""
    edges = _mel_edges(front_end)
    centres = edges[1:-1]
    rising = np.maximum(centres - edges[:-2], narrowest_hz)
    falling = np.maximum(edges[2:] - centres, narrowest_hz)
    above = hz[:, None] - centres
    return np.asarray(np.maximum(0, 1 - np.maximum(-above / rising, above / falling)))


def _mel_edges(front_end: FrontEnd) -> NDArray[np.float64]:
    low, high = np.log1p(np.array([front_end.low_hz, front_end.high_hz]) / 700)
    return 700 * np.expm1(np.linspace(low, high, front_end.bands + 2))


def _window(size: int, columns: float) -> NDArray[np.float64]:
    """Hann's. Under two columns long that would all but miss the sound between them, so it has a flat top."""
    flank = np.clip(1 - 1 / columns, 0.25, 0.5)
    from_edge = 0.5 - np.abs((np.arange(size) + 0.5) / size - 0.5)
    return np.asarray(np.sin(np.pi / 2 * np.minimum(from_edge / flank, 1)) ** 2)


@lru_cache(maxsize=16)
def _plan(front_end: FrontEnd, sample_rate: float, factor: int) -> tuple[int, Floats, Spectra, Floats]:
    """The window's size, the window padded for the transform, that, and the filters to power per Hz."""
    size = max(2, round(front_end.window_s * sample_rate), math.ceil(front_end.column_s * sample_rate))
    window = _window(size, front_end.window_s / front_end.column_s)
    narrowest_hz, centres = sample_rate / size, band_centres(front_end)
    low_hz = min(front_end.low_hz, centres[0] - narrowest_hz)
    high_hz = min(max(front_end.high_hz, centres[-1] + narrowest_hz), sample_rate / 2)
    spectra = plan_spectra(size, low_hz / sample_rate, high_hz / sample_rate)
    filters = mel_filters(front_end, spectra.bins * sample_rate / spectra.length, narrowest_hz)
    filters[2 * spectra.bins > spectra.length] = 0
    filters /= filters.sum(axis=0) * sample_rate * np.sum(window**2) / 2
    filters /= gains(factor, np.minimum(spectra.bins / spectra.length, 0.5))[:, None]
    # One for each row of a block, which multiplies faster than a single one.
    windows = np.zeros((max(8, _BLOCK_SAMPLES // spectra.length // 8 * 8), spectra.length), np.float32)
    windows[:, :size] = window * spectra.length
    return size, windows, spectra, filters.astype(np.float32)
