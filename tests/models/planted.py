"""Synthesised recordings in which a rare call hides among commoner and louder sounds."""

import numpy as np

from tests.support import write_audio

RATE = 8000
BAND = (300, 3600)
# From and to in Hz, seconds, and level.
CALL = (1200, 2200, 0.4, 0.03)
OTHERS = ((2200, 1200, 0.4, 0.1), (1700, 1700, 0.5, 0.1), (600, 900, 0.2, 0.2), (3000, 2800, 0.1, 0.2))


def soundscape(seconds, calls, seed, rate=RATE):
    """Noise, another sound every four seconds, and a faint rising sweep at each of the times `calls`."""
    random = np.random.default_rng(seed)
    samples = random.normal(0, 0.02, round(seconds * rate))
    others = [(at, OTHERS[random.integers(len(OTHERS))]) for at in np.arange(0.3, seconds - 1, 4)]
    for start, (low, high, length, level) in [*((at, CALL) for at in calls), *others]:
        hz = np.linspace(low, high, round(length * rate * random.uniform(0.9, 1.1))) * random.uniform(
            0.96, 1.04
        )
        sweep = level * np.sin(2 * np.pi * np.cumsum(hz) / rate) * np.hanning(len(hz)) ** 0.5
        samples[round(start * rate) :][: len(sweep)] += sweep
    return (samples * 32767).astype(np.int16)


def write_soundscape(path, seconds, calls=(), seed=0, rate=RATE):
    return write_audio(path, soundscape(seconds, calls, seed, rate), rate)


def holds(calls, start, end):
    return any(start <= at + CALL[2] / 2 <= end for at in calls)
