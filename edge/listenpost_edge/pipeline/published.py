"""The front ends of van Osta et al. 2023 and Dubus et al. 2024. They resample, and work frame by frame."""

import math
from collections import deque
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from listenpost_proto.card import FrontEnd
from listenpost_proto.spans import Span, union

from .frontend import INT16_SCALE, Floats, Samples, check_rate, mel_filters

# From one window to the next, as a share of the window.
STEP_SHARE = {"van-osta-1": 1 / 2, "dubus-1": 41 / 512}

_VAN_OSTA_RANGE_DB = 80
_DUBUS_RANGE_DB = 40
_DUBUS_LEVEL_S = 3600
_HIGH_PASS_ORDER = 10
# The high-pass rings for this many periods of its edge before it is 160 dB down.
_RINGING_PERIODS = 20

Doubles = NDArray[np.float64]


class PublishedFramer:
    def __init__(self, front_end: FrontEnd, sample_rate: int) -> None:
        check_rate(front_end, sample_rate)
        assert front_end.sample_rate
        self.silences: list[Span] = []
        self._front_end = front_end
        self._source_rate, self._rate = sample_rate, front_end.sample_rate
        self._resampler = soxr.ResampleStream(sample_rate, self._rate, 1)
        self._picture = _Dubus(front_end) if front_end.version == "dubus-1" else _VanOsta(front_end)
        self._pending: Floats = np.empty(0, np.float32)
        self._received = self._frames = 0
        # Resampling and filtering smear sound into digital silence, so that is noted before them.
        self._sounding_hops: set[int] = set()

    def feed(self, samples: Samples) -> Floats:
        positions = np.flatnonzero(samples) + self._received
        hops = (positions / (self._front_end.hop_s * self._source_rate)).astype(np.int64)
        self._sounding_hops.update(hops[np.diff(hops, prepend=-1) > 0].tolist())
        self._received += len(samples)
        floats = samples.astype(np.float32) / (INT16_SCALE if samples.dtype == np.int16 else 1)
        self._add(self._resampler.resample_chunk(floats))
        return self._emit(lambda: len(self._pending) >= self._size)

    def finish(self) -> Floats:
        self._add(self._resampler.resample_chunk(np.empty(0, np.float32), last=True))
        # Half a sample of slack: a frame's length is rarely a whole number of samples.
        hops = math.floor((self._received + 0.5) / self._source_rate / self._front_end.hop_s)
        frames = max(hops - 1, min(self._received, 1))
        self._pending = np.pad(self._pending, (0, self._size))
        return self._emit(lambda: self._frames < frames)

    @property
    def _size(self) -> int:
        return round(self._front_end.frame_s * self._rate)

    def _add(self, samples: Floats) -> None:
        self._pending = np.concatenate([self._pending, self._picture.prepare(samples)])

    def _emit(self, is_due: Callable[[], bool]) -> Floats:
        hop_s, shape = self._front_end.hop_s, (self._front_end.columns, self._front_end.bands)
        frames = []
        while is_due():
            silent = [hop for hop in (self._frames, self._frames + 1) if hop not in self._sounding_hops]
            spans = [(round(hop * hop_s, 6), round((hop + 1) * hop_s, 6)) for hop in silent]
            self.silences[-1:] = union([*self.silences[-1:], *spans])
            self._sounding_hops.discard(self._frames)
            heard = len(silent) < 2
            frames.append(
                self._picture.draw(self._pending[: self._size]) if heard else np.full(shape, np.nan)
            )
            step = round((self._frames + 1) * hop_s * self._rate) - round(self._frames * hop_s * self._rate)
            self._pending = self._pending[step:]
            self._frames += 1
        return np.array(frames, np.float32).reshape(-1, *shape)


class _VanOsta:
    def __init__(self, front_end: FrontEnd) -> None:
        self._front_end = front_end

    def prepare(self, samples: Floats) -> Floats:
        return samples

    def draw(self, samples: Floats) -> Floats:
        """Mel power in dB under the frame's maximum, from 0 to 1."""
        power = _power(samples, self._front_end) @ _van_osta_filters(self._front_end)
        share = power / max(power.max(), np.float32(1e-30))
        return np.asarray(
            1 + 10 * np.log10(share.clip(10 ** (-_VAN_OSTA_RANGE_DB / 10))) / _VAN_OSTA_RANGE_DB
        )


class _Dubus:
    """The level is that of the hour before the frame's end, as a device cannot know the half hour after."""

    def __init__(self, front_end: FrontEnd) -> None:
        assert front_end.sample_rate
        self._front_end = front_end
        self._response = _high_pass(front_end.low_hz / front_end.sample_rate)
        self._history = np.zeros(len(self._response) - 1)
        # The energy and the length of each hop.
        self._hops: deque[tuple[float, int]] = deque(maxlen=max(2, round(_DUBUS_LEVEL_S / front_end.hop_s)))

    def prepare(self, samples: Floats) -> Floats:
        if not len(samples):
            return samples
        joined = np.concatenate([self._history, samples])
        self._history = joined[len(samples) :]
        return np.convolve(joined, self._response, "valid").astype(np.float32)

    def draw(self, samples: Floats) -> Floats:
        """Power in dB over the level, where white noise reads +3, from -20 to +20 mapped to 0 to 1."""
        for half in np.array_split(samples.astype(float), 2)[bool(self._hops) :]:
            self._hops.append((float(half @ half), int(np.count_nonzero(half))))
        energy, length = np.sum(self._hops, axis=0)
        power = _power(samples, self._front_end)[:, : self._front_end.bands] * (length / max(energy, 1e-300))
        return np.asarray((10 * np.log10(power + 1e-15) / _DUBUS_RANGE_DB + 0.5).clip(0, 1))


def _window_size(front_end: FrontEnd) -> int:
    return round(front_end.window_s * (front_end.sample_rate or 0))


def _power(samples: Floats, front_end: FrontEnd) -> Floats:
    size = _window_size(front_end)
    window = np.hanning(size + 1)[:-1].astype(np.float32)
    step = max(1, round(size * STEP_SHARE[front_end.version]))
    stretches = sliding_window_view(samples, size)[::step][: front_end.columns]
    return np.asarray(np.abs(np.fft.rfft(stretches * window)) ** 2 * (2 / (window @ window)))


@lru_cache(maxsize=4)
def _van_osta_filters(front_end: FrontEnd) -> Floats:
    hz = np.fft.rfftfreq(_window_size(front_end), 1 / (front_end.sample_rate or 1))
    return mel_filters(front_end, hz, narrowest_hz=hz[1]).astype(np.float32)


@lru_cache(maxsize=4)
def _high_pass(edge: float) -> Doubles:
    """The impulse response of a Butterworth high-pass, whose `edge` is a share of the sample rate.

    Convolving with it is the same as running second-order sections, and needs no scipy on a device.
    """
    if not edge:
        return np.ones(1)
    length = math.ceil(_RINGING_PERIODS / min(edge, 0.5 - edge))
    s = 1j * np.tan(np.pi * np.fft.rfftfreq(2 * length + 1)) / np.tan(np.pi * edge)
    poles = np.exp(1j * np.pi * (0.5 + (np.arange(_HIGH_PASS_ORDER) + 0.5) / _HIGH_PASS_ORDER))
    return np.fft.irfft(np.prod(s[:, None] / (s[:, None] - poles), axis=1), 2 * length + 1)[:length]
