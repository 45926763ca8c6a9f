"""A made-up marsh: wind, insects, common birds, one rare whistler, and two birds that sound much like it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from listenpost_proto.spans import Span

RATE = 16000
TARGET = "whistler"
FRAME_S = 2.0
BAND = (1200, 5000)
HOW_TO_TELL = (
    "The whistler gives a rising note, then a smooth falling one. "
    "If the second note is level, rises or shakes, it is another bird."
)

Wave = NDArray[np.float64]


@dataclass(frozen=True)
class Soundscape:
    samples: NDArray[np.int16]
    calls: list[Span]


def synthesise(
    seed: int, seconds: float, calls: int, look_alikes: int, loudness: tuple[float, float] = (0.35, 3)
) -> Soundscape:
    """`loudness` is the range of the whistles' amplitudes, with the background's as 1."""
    random = np.random.default_rng(seed)
    wave = _background(random, round(seconds * RATE))
    for _ in range(round(seconds / 2.5)):
        _mix(wave, _common_bird(random) * random.uniform(0.3, 3), random.uniform(0, seconds))
    voices: list[Callable[[Generator], Wave]] = [_whistler] * calls
    voices += [(_triller, _climber)[index % 2] for index in range(look_alikes)]
    slots = random.permutation(int(seconds / (2 * FRAME_S)))
    spans = []
    for voice, slot in zip(voices, slots[: len(voices)], strict=True):
        sound = voice(random) * np.exp(random.uniform(*np.log(loudness)))
        start = (2 * slot + random.uniform()) * FRAME_S
        _mix(wave, sound, start)
        if voice is _whistler:
            spans.append((round(start, 3), round(start + len(sound) / RATE, 3)))
    return Soundscape((wave * 600).clip(-32767, 32767).astype(np.int16), sorted(spans))


def _whistler(random: Generator) -> Wave:
    """A rising note, then a falling one."""
    return _two_notes(random, second=(1.45, 1.05))


def _climber(random: Generator) -> Wave:
    """The same first note, but the second holds its pitch or rises."""
    return _two_notes(random, second=(1.3, random.uniform(1.25, 1.5)))


def _triller(random: Generator) -> Wave:
    """The same two notes, but the second shakes."""
    return _two_notes(random, second=(1.45, 1.05), shake=0.07)


def _two_notes(random: Generator, second: tuple[float, float], shake: float = 0) -> Wave:
    hz, pace = random.uniform(2100, 2700), random.uniform(0.85, 1.15)
    first = _note(hz * 0.85, hz * 1.3, 0.3 * pace)
    return np.concatenate(
        [first, np.zeros(RATE // 12), _note(hz * second[0], hz * second[1], 0.4 * pace, shake)]
    )


def _common_bird(random: Generator) -> Wave:
    hz = random.uniform(1500, 6000)
    chirp = _note(hz, hz * random.uniform(0.7, 1.3), random.uniform(0.03, 0.12))
    return np.tile(np.pad(chirp, (0, round(random.uniform(0.04, 0.2) * RATE))), random.integers(1, 7))


def _note(from_hz: float, to_hz: float, seconds: float, shake: float = 0) -> Wave:
    share = np.linspace(0, 1, round(seconds * RATE))
    hz = (from_hz + (to_hz - from_hz) * share) * (1 + shake * np.sin(2 * np.pi * 14 * seconds * share))
    return np.asarray(np.sin(2 * np.pi * hz.cumsum() / RATE) * np.sqrt(np.sin(np.pi * share).clip(0)))


def _background(random: Generator, length: int) -> Wave:
    hz = np.fft.rfftfreq(length, 1 / RATE)
    wind_and_insects = 1 / np.sqrt(1 + hz / 400) + np.exp(-(((hz - random.uniform(4200, 6500)) / 150) ** 2))
    noise = np.fft.irfft(np.fft.rfft(random.normal(size=length)) * wind_and_insects, length)
    gusts = np.interp(np.linspace(0, 59, length), np.arange(60), random.uniform(0.7, 1.4, 60))
    return np.asarray(noise / noise.std() * gusts)


def _mix(wave: Wave, sound: Wave, at_s: float) -> None:
    stretch = wave[round(at_s * RATE) :][: len(sound)]
    stretch += sound[: len(stretch)]
