"""A clip as people see and hear it. Both are made afresh, so no tag of the original can leak."""

import io
import math
import zlib
from functools import lru_cache
from pathlib import Path

import numpy as np
import soundfile
import soxr
from matplotlib import colormaps
from matplotlib.ticker import MaxNLocator
from PIL import Image

from listenpost_edge.pipeline.frontend import band_centres, spectrogram
from listenpost_models.defaults import make_front_end
from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import ListenpostError

SPEEDS = (0.025, 0.05, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 32, 64)
PALETTES = {"magma": "Black to orange", "viridis": "Blue to yellow", "gray_r": "Black on white"}
LONGEST_PLAYBACK_S = 900
_PLAYBACK_RATE = 32000
_BANDS = 160
_MOST_COLUMNS = 1024
# Colours span at least this, so that noise alone stays dark.
_LEAST_RANGE_DB = 20


def view_of(seconds: float, band: tuple[float, float], window_s: float | None, *, is_long: bool) -> FrontEnd:
    """A campaign's spectrogram. The default window blurs about as much in time as in frequency."""
    columns = _MOST_COLUMNS if is_long else 256
    column_s = seconds / columns
    checked = make_front_end(seconds, band)
    balanced_s = 2 * math.sqrt(column_s * _BANDS / (band[1] - band[0]))
    if window_s is not None and not column_s <= window_s <= seconds:
        raise ListenpostError(
            f"For {seconds:g} s, the window must be from {math.ceil(column_s * 1e4) / 10:g} to "
            f"{seconds * 1000:g} ms, or sound would fall between the picture's columns."
        )
    window_s = window_s or float(f"{min(max(balanced_s, 1.25 * column_s), seconds / 4):.3g}")
    return checked.model_copy(update={"window_s": window_s, "bands": _BANDS, "columns": columns})


# A panel's members follow each other through the same clips.
@lru_cache(maxsize=512)
def spectrogram_png(path: Path, front_end: FrontEnd, palette: str = "magma") -> bytes:
    """Each band is shown against its own median, which hides steady noise as the detector does."""
    samples, recorded_rate = soundfile.read(path, dtype="float32")
    rate = max(recorded_rate, math.ceil(2 * front_end.high_hz))
    if rate > recorded_rate:
        samples = soxr.resample(samples, recorded_rate, rate)
    display = _for_display(front_end)
    power = spectrogram(samples, display, rate)
    heard = power[power.any(axis=1)]
    pixels = np.zeros((max(1, len(power)), power.shape[1]), np.uint8)
    if len(heard):
        # Sorting is several times as quick as numpy's median and percentile.
        medians = np.sort(heard.T)[:, len(heard) // 2]
        decibels = 10 * np.log10((power + 1e-30) / (medians + 1e-24))
        decibels[:, band_centres(display) > recorded_rate / 2] = -3
        top = max(_LEAST_RANGE_DB, float(np.sort(decibels, axis=None)[-1 - decibels.size // 1000]))
        pixels[:] = np.clip((decibels + 3) / (top + 3), 0, 1) * 255
    image = Image.fromarray(pixels.T[::-1])
    image.putpalette(_colours(palette))
    png = io.BytesIO()
    # Noise has no repeats to search for.
    image.save(png, "png", compress_type=zlib.Z_HUFFMAN_ONLY)
    return png.getvalue()


@lru_cache(maxsize=64)
def frequency_ticks(front_end: FrontEnd) -> list[tuple[float, float]]:
    """Round frequencies, each with its share of the picture's height."""
    centres = band_centres(_for_display(front_end))
    ticks = [
        hz
        for hz in MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(centres[0], centres[-1])
        if centres[0] <= hz <= centres[-1]
    ]
    heights = np.interp(ticks, centres, (np.arange(len(centres)) + 0.5) / len(centres))
    return [(float(hz), round(float(height), 4)) for hz, height in zip(ticks, heights, strict=True)]


@lru_cache(maxsize=64)
def frequency_scale(front_end: FrontEnd) -> list[float]:
    """Hz at even steps from the picture's bottom edge to its top, by which the page measures boxes."""
    centres = np.concatenate([[front_end.low_hz], band_centres(_for_display(front_end)), [front_end.high_hz]])
    return [round(float(hz), 2) for hz in ((centres[:-1] + centres[1:]) / 2)[::5]]


def audible_speed(front_end: FrontEnd) -> float:
    """Whales are sped up, and bats slowed down, until a laptop can play them."""
    if front_end.high_hz < 1000:
        return next(
            (speed for speed in SPEEDS if speed >= 1 and front_end.high_hz * speed >= 800), SPEEDS[-1]
        )
    return next((speed for speed in SPEEDS[::-1] if speed <= min(1, 16000 / front_end.high_hz)), SPEEDS[0])


def speeds_for(front_end: FrontEnd, seconds: float) -> tuple[float, list[float]]:
    """The first speed and all on offer: a quarter to four times the true one, and the audible one."""
    audible = audible_speed(front_end)
    offered = [
        speed
        for speed in SPEEDS
        if any(base / 4 <= speed <= base * 4 for base in (1, audible))
        and seconds / speed <= LONGEST_PLAYBACK_S
    ]
    return max(audible, min(offered, default=1)), offered


def playable_wav(path: Path, front_end: FrontEnd, speed: float) -> bytes:
    if soundfile.info(path).duration / speed > LONGEST_PLAYBACK_S + 1:
        raise ListenpostError(f"At that speed the clip would play for over {LONGEST_PLAYBACK_S} seconds.")
    samples, rate = soundfile.read(path, dtype="float32")
    # Rumble under the band would otherwise set the volume.
    spectrum = np.fft.rfft(samples)
    spectrum *= np.clip(2 * np.fft.rfftfreq(len(samples), 1 / rate) / max(front_end.low_hz, 1) - 1, 0, 1)
    samples = soxr.resample(np.fft.irfft(spectrum, len(samples)), rate * speed, _PLAYBACK_RATE)
    wav = io.BytesIO()
    soundfile.write(wav, 0.7 * samples / np.abs(samples).max(initial=1e-9), _PLAYBACK_RATE, format="WAV")
    return wav.getvalue()


@lru_cache
def _colours(palette: str) -> bytes:
    return bytes(colormaps[palette](np.arange(256), bytes=True)[:, :3].tobytes())


def _for_display(front_end: FrontEnd) -> FrontEnd:
    return front_end.model_copy(update={"bands": _BANDS, "columns": max(256, front_end.columns)})
