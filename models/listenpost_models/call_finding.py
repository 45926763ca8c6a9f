"""Finding the calls in a clean reference recording: they are what is loudest in it."""

import numpy as np
from scipy.ndimage import find_objects, label, maximum_filter1d, uniform_filter

from listenpost_edge.pipeline.frontend import Floats, Samples, band_centres, is_silent, spectrogram
from listenpost_proto.card import FrontEnd
from listenpost_proto.labels import Label

from .defaults import whole_band

_BANDS = 96
# Columns follow the sample rate: 10 ms at 32 kHz, and shorter for bats and longer for whales.
_COLUMN_S = 0.01
_BACKGROUND_PERCENTILE = 30
_OVER_BACKGROUND_DB = 12
# A sound counts if its peak is this close to the loudest, and lasts as long as it is within the next.
_UNDER_LOUDEST_DB = 10
_TAIL_DB = 20
# Notes closer than this many columns are one call.
_GAP_COLUMNS = 25
_SHORTEST_COLUMNS = 3


def find_calls(samples: Samples, sample_rate: int, target: str) -> list[Label]:
    column_s = _COLUMN_S * (32000 / sample_rate) ** 0.5
    low_hz, high_hz = whole_band(sample_rate)
    shape = {"frame_s": 96 * column_s, "window_s": 2 * column_s, "bands": _BANDS}
    front_end = FrontEnd.model_validate({"low_hz": low_hz, "high_hz": high_hz, **shape})
    power = spectrogram(samples, front_end, sample_rate)
    if is_silent(power).all():
        return []
    excess = _excess(power)
    loudness = excess.sum(axis=1)
    loudest = loudness.max()
    is_sounding = loudness > loudest * 10 ** (-_TAIL_DB / 10)
    calls = []
    for (stretch,) in find_objects(label(maximum_filter1d(is_sounding, _GAP_COLUMNS))[0]):
        columns = stretch.start + np.flatnonzero(is_sounding[stretch])
        if len(columns) >= _SHORTEST_COLUMNS and loudness[columns].max() >= loudest / 10 ** (
            _UNDER_LOUDEST_DB / 10
        ):
            shares = excess[columns].sum(axis=0).cumsum() / excess[columns].sum()
            lowest, highest = np.searchsorted(shares, [0.02, 0.98])
            low, high = band_centres(front_end)[np.clip([lowest - 1, highest + 1], 0, _BANDS - 1)]
            start, end = round(columns[0] * column_s, 4), round((columns[-1] + 1) * column_s, 4)
            calls.append(Label(target=target, start=start, end=end, low_hz=round(low), high_hz=round(high)))
    return calls


def _excess(power: Floats) -> Floats:
    """Cells that stand well over their band's background, as multiples of it, so that rumble never wins."""
    background = np.percentile(power[~is_silent(power)], _BACKGROUND_PERCENTILE, axis=0)
    # A band that a filter emptied has no background, and its faintest leak must not count as loud.
    ratio = uniform_filter(power, 3) / np.maximum(background, np.percentile(background, 75))
    return np.asarray(np.where(ratio > 10 ** (_OVER_BACKGROUND_DB / 10), ratio, 0), np.float32)
