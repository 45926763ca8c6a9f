"""Cutting a frame and its context out of a recording, as FLAC at a rate that suits the band."""

import io
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import soundfile
import soxr

from listenpost_proto.card import FrontEnd
from listenpost_proto.spans import Span

from .frontend import INT16_SCALE, Samples

_RATES = (500, 1000, 2000, 4000, 8000, 12000, 16000, 24000, 32000, 48000, 96000, 192000, 256000, 384000)
# The resampler is flat to about 90% of the Nyquist frequency.
_RATE_PER_HZ = 2.3
_MAX_GAIN = 16


class Source(Protocol):
    @property
    def sample_rate(self) -> int: ...

    def read(self, start: int, stop: int) -> Samples: ...


@dataclass(frozen=True)
class Cut:
    span: Span
    flac: bytes
    # What the samples were multiplied by.
    gain: float


def cut_clip(source: Source, channel: int, span: Span, front_end: FrontEnd) -> Cut:
    """The span with a hop of context on each side, so that the clip's frames fall on the recording's."""
    return cut_span(source, channel, span, front_end.hop_s, front_end.high_hz)


def cut_span(source: Source, channel: int, span: Span, context_s: float, high_hz: float) -> Cut:
    """An infinite `high_hz` keeps the source's sample rate."""
    first = round(max(0, span[0] - context_s) * source.sample_rate)
    samples = source.read(first, round((span[1] + context_s) * source.sample_rate))[:, channel]
    covered = first / source.sample_rate, (first + len(samples)) / source.sample_rate
    suitable = (rate for rate in _RATES if rate >= _RATE_PER_HZ * high_hz)
    rate = min(next(suitable, source.sample_rate), source.sample_rate)
    subtype = "PCM_16" if samples.dtype == np.int16 else "PCM_24"
    gain = 1.0
    if rate != source.sample_rate or samples.dtype != np.int16:
        floats = samples.astype(np.float32) / (INT16_SCALE if samples.dtype == np.int16 else 1)
        samples = soxr.resample(floats, source.sample_rate, rate)
        # Rounding again must not add noise to a quiet recording, nor clip a loud one.
        peak = float(np.abs(samples).max(initial=1e-9))
        gain = min(2 ** float(np.floor(np.log2(0.99 / peak))), _MAX_GAIN)
        samples = samples * gain
    flac = io.BytesIO()
    soundfile.write(flac, samples, rate, subtype, format="FLAC")
    return Cut(covered, flac.getvalue(), gain)
