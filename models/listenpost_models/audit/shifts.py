"""Has a day's share of high scores moved further than the days before it give reason to expect?"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from .designs import Floats, Ints
from .pooling import LOWS

USUAL_DAYS = 14
FEWEST_DAYS = 5
_FEWEST_FRAMES = 500
# A shift must be at least this many times, and as rare as this on one day, or on each of two running.
_LEAST_FACTOR = 3
_RARE_ONCE, _RARE_TWICE = 1e-4, 5e-3
# Of the logarithm of a share: a few days may be alike by luck.
_LEAST_SPREAD = 0.2
# Frames come in clumps, since a sound lies in several.
_CLUMP = 3


@dataclass(frozen=True)
class Shift:
    """The share of frames that scored `score` or more: on the day, and the median of the days before."""

    score: float
    share: float
    usual: float


def find_shift(days: Ints) -> Shift | None:
    """Judges the last of the days. Each is a row, with its frames in each of the devices' strata."""
    frames = days.sum(axis=1)
    # Part of a day is not like a whole one: it may be all dawn chorus.
    is_whole = frames >= max(_FEWEST_FRAMES, np.median(frames) / 2)
    if not is_whole[-1]:
        return None
    days = days[is_whole]
    for running, chance in ((1, _RARE_ONCE), (2, _RARE_TWICE)):
        usual, latest = days[:-running][-USUAL_DAYS:], days[-running:]
        if len(usual) >= FEWEST_DAYS:
            beyond = _beyond(usual, latest, chance)
            least = np.maximum(beyond.min(axis=0), (-beyond).min(axis=0))
            if least[edge := int(least.argmax())] >= 1:
                shares = float(_shares(latest)[-1, edge]), float(np.median(_shares(usual)[:, edge]))
                return Shift(float(LOWS[edge + 1]), *shares)
    return None


def _shares(days: Ints) -> Floats:
    """From each stratum up, but for the lowest."""
    return np.asarray(days[:, :0:-1].cumsum(axis=1)[:, ::-1] / days.sum(axis=1, keepdims=True))


def _beyond(usual: Ints, latest: Ints, chance: float) -> Floats:
    """How far each of the latest days' shares lies from the usual, where 1 or -1 is the limit."""
    clump = _CLUMP / np.median(usual.sum(axis=1))
    before, now = np.log(_shares(usual) + clump), np.log(_shares(latest) + clump)
    mean, count = before.mean(axis=0), len(usual)
    # Counting alone makes small shares vary, however alike the usual days happened to be.
    counting = clump / np.exp(np.maximum(mean, now))
    variance = np.maximum(before.var(axis=0, ddof=1), _LEAST_SPREAD**2 + counting) * (1 + 1 / count)
    limit = np.maximum(-stdtrit(count - 1, chance) * np.sqrt(variance), np.log(_LEAST_FACTOR))
    return np.asarray((now - mean) / limit)
