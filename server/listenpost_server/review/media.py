"""A clip as people see and hear it. Both are made afresh, so no tag of the original can leak."""

import io
from pathlib import Path

import numpy as np
import soundfile
import soxr
from matplotlib import colormaps
from matplotlib.ticker import MaxNLocator
from PIL import Image

from listenpost_edge.pipeline.frontend import band_centres, spectrogram
from listenpost_proto.card import FrontEnd

SPEEDS = (0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16)
_PLAYBACK_RATE = 32000
_PALETTE = colormaps["magma"](np.arange(256), bytes=True)[:, :3].tobytes()
# Colours span at least this, so that noise alone stays dark.
_LEAST_RANGE_DB = 20


def spectrogram_png(path: Path, front_end: FrontEnd) -> bytes:
    """Each band is shown against its own median, which hides steady noise as the detector does."""
    samples, rate = soundfile.read(path, dtype="float32")
    power = spectrogram(samples, _for_display(front_end), rate)
    heard = power[power.any(axis=1)]
    pixels = np.zeros((max(1, len(power)), power.shape[1]), np.uint8)
    if len(heard):
        decibels = 10 * np.log10((power + 1e-30) / (np.median(heard, axis=0) + 1e-24))
        top = max(_LEAST_RANGE_DB, np.percentile(decibels, 99.9))
        pixels[:] = np.clip((decibels + 3) / (top + 3), 0, 1) * 255
    image = Image.fromarray(pixels.T[::-1])
    image.putpalette(_PALETTE)
    png = io.BytesIO()
    image.save(png, "png", compress_level=1)
    return png.getvalue()


def frequency_ticks(front_end: FrontEnd) -> list[tuple[float, float]]:
    """Round frequencies, each with its share of the picture's height."""
    centres = band_centres(_for_display(front_end))
    ticks = [
        hz
        for hz in MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(centres[0], centres[-1])
        if centres[0] <= hz <= centres[-1]
    ]
    heights = np.interp(ticks, centres, (np.arange(len(centres)) + 0.5) / len(centres))
    return [(float(hz), float(height)) for hz, height in zip(ticks, heights, strict=True)]


def audible_speed(front_end: FrontEnd) -> float:
    """Whales are sped up, and bats slowed down, until a laptop can play them."""
    if front_end.high_hz < 1000:
        return next((speed for speed in SPEEDS if front_end.high_hz * speed >= 800), SPEEDS[-1])
    return next((speed for speed in SPEEDS[4::-1] if front_end.high_hz * speed <= 16000), SPEEDS[0])


def playable_wav(path: Path, front_end: FrontEnd, speed: float) -> bytes:
    samples, rate = soundfile.read(path, dtype="float32")
    # Rumble under the band would otherwise set the volume.
    spectrum = np.fft.rfft(samples)
    spectrum *= np.clip(2 * np.fft.rfftfreq(len(samples), 1 / rate) / max(front_end.low_hz, 1) - 1, 0, 1)
    samples = soxr.resample(np.fft.irfft(spectrum, len(samples)), rate * speed, _PLAYBACK_RATE)
    wav = io.BytesIO()
    soundfile.write(wav, 0.7 * samples / np.abs(samples).max(initial=1e-9), _PLAYBACK_RATE, format="WAV")
    return wav.getvalue()


def _for_display(front_end: FrontEnd) -> FrontEnd:
    return front_end.model_copy(update={"bands": 160, "columns": max(256, front_end.columns)})
