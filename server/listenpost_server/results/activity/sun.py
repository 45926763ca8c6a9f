"""When it is dark, for shading a plot of the hours of local time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone

import numpy as np
from astral import Observer, sun
from numpy.typing import NDArray

# Where the sun's centre is when its upper edge, lifted by the air, meets the horizon.
_HORIZON_DEGREES = -0.833
_MINUTES = 24 * 60


@dataclass(frozen=True)
class Place:
    """A site on a day, with how far its local time is ahead of UTC."""

    latitude: float
    longitude: float
    day: date
    offset_s: int


@dataclass(frozen=True)
class Daylight:
    """Times are minutes after local midnight, and None where the sun neither rose nor set."""

    # For each minute of the day: at what share of the places the sun was down.
    dark: NDArray[np.float64]
    sunrise: float | None
    sunset: float | None


def daylight(places: Sequence[Place]) -> Daylight:
    is_dark = np.array([_is_dark(place) for place in places])
    was_dark = np.roll(is_dark, 1, axis=1)
    return Daylight(is_dark.mean(axis=0), _mean_time(was_dark & ~is_dark), _mean_time(is_dark & ~was_dark))


def _is_dark(place: Place) -> NDArray[np.bool_]:
    """From the sun's height, which is defined on polar days too, and on a clock far from the sun's."""
    observer = Observer(place.latitude, place.longitude)
    midnight = datetime.combine(place.day, time(), timezone(timedelta(seconds=place.offset_s)))
    heights = [
        sun.elevation(observer, midnight + timedelta(hours=hour), with_refraction=False) for hour in range(25)
    ]
    return np.asarray(np.interp((np.arange(_MINUTES) + 0.5) / 60, range(25), heights) < _HORIZON_DEGREES)


def _mean_time(changes: NDArray[np.bool_]) -> float | None:
    """Around the clock, so that 23:50 and 00:10 give midnight."""
    if not len(minutes := np.nonzero(changes)[1]):
        return None
    angle = np.angle(np.exp(2j * np.pi * minutes / _MINUTES).sum())
    return float(round(angle / (2 * np.pi) * _MINUTES) % _MINUTES)
