"""The front end that suits the labels."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from listenpost_edge.pipeline.published import STEP_SHARE
from listenpost_proto.card import FrontEnd
from listenpost_proto.errors import ListenpostError, explain
from listenpost_proto.labels import Label
from listenpost_proto.records import Recording

from .material import LabelledAudio

_COLUMNS = 96
# A detector's time follows its columns, and it finds no more with more.
_DETECTOR_COLUMNS = 64
_BANDS = 64
# Shorter frames cost more to scan and show too little around the call.
_MIN_FRAME_S = 0.1
_MAX_FRAME_S = 120
# Recorders filter out the last tenth under half their sample rate.
_USABLE_RATE_SHARE = 0.45
# Audible calls are mostly under this, and a detector that stops here also runs on 32 kHz audio.
_AUDIBLE_TOP_HZ = 14_000
_AUDIBLE_RATES_HZ = 48_000

Band = tuple[float, float]


def make_front_end(frame_s: float, band: Band) -> FrontEnd:
    """With the window that blurs a call about as much in time as in frequency, counted in cells."""
    _check(frame_s, band)
    column_s = frame_s / _COLUMNS
    balanced_s = 2 * math.sqrt(column_s * _BANDS / (band[1] - band[0]))
    window_s = float(f"{min(max(balanced_s, 2 * column_s), frame_s / 4):.3g}")
    return _front_end(frame_s, band, window_s=window_s, bands=_BANDS, columns=_COLUMNS)


def make_detector_front_end(frame_s: float, band: Band) -> FrontEnd:
    return make_front_end(frame_s, band).model_copy(update={"columns": _DETECTOR_COLUMNS})


def make_van_osta_front_end(frame_s: float, band: Band) -> FrontEnd:
    """The paper's window of 2048 samples. Its 32 kHz is halved or doubled to suit other frames and bands."""
    _check(frame_s, band)
    doublings = max(round(math.log2(1.8 / frame_s)), math.ceil(math.log2(2 * band[1] / 32000)))
    rate, window = math.ceil(32000 * 2.0 ** min(doublings, 6)), 2048
    columns = (round(frame_s * rate) - window) // round(window * STEP_SHARE["van-osta-1"]) + 1
    shape = {"window_s": window / rate, "bands": 128, "columns": columns}
    return _front_end(frame_s, band, version="van-osta-1", sample_rate=rate, **shape)


def make_dubus_front_end(frame_s: float, band: Band) -> FrontEnd:
    """The paper's 250 Hz and window of 512 samples, scaled to suit other bands and frames."""
    _check(frame_s, band)
    rate = math.ceil(band[1] * 250 / 120)
    for window in (512, 256, 128, 64):
        columns = (round(frame_s * rate) - window) // round(window * STEP_SHARE["dubus-1"])
        if columns >= 64:
            shape = {"window_s": window / rate, "bands": window // 2, "columns": columns}
            return _front_end(frame_s, band, version="dubus-1", sample_rate=rate, **shape)
    raise ListenpostError(f"For the recipe dubus, {frame_s:g} s is too short a frame for so low a band")


def _check(frame_s: float, band: Band) -> None:
    if not 0 <= band[0] < band[1] < math.inf:
        raise ListenpostError(
            f"The band must run from a low to a higher frequency, not {band[0]:g}-{band[1]:g}"
        )
    if not 0.01 <= frame_s <= 600:
        raise ListenpostError(f"The frame must be from 0.01 to 600 seconds long, not {frame_s:g}")


def _front_end(frame_s: float, band: Band, **fields: Any) -> FrontEnd:
    try:
        return FrontEnd(frame_s=frame_s, low_hz=band[0], high_hz=band[1], **fields)
    except ValidationError as error:
        raise ListenpostError(f"That frame and band cannot be used ({explain(error)})") from None


def choose_frame_and_band(
    material: Sequence[LabelledAudio],
    recordings: Mapping[Path, Recording],
    frame_s: float | None = None,
    band: Band | None = None,
) -> tuple[float, Band]:
    """Fill in the frame or band that is not given. The material must hold a call."""
    calls = [(x, recordings[audio.path]) for audio in material for x in audio.labels if x.verdict == "yes"]
    return _choose_frame(calls) if frame_s is None else frame_s, _choose_band(calls) if band is None else band


def _choose_frame(calls: list[tuple[Label, Recording]]) -> float:
    """Twice a long call, so that each lies whole in some frame, but no longer than the files."""
    long_call_s = np.percentile([label.end - label.start for label, _ in calls], 90)
    if not long_call_s:
        raise ListenpostError("The labels are points, so they do not tell how long a call is. Give --frame.")
    file_s = np.percentile([recording.duration_s for _, recording in calls], 90)
    return _rounded(np.clip(min(2 * long_call_s, file_s), _MIN_FRAME_S, _MAX_FRAME_S))


def _choose_band(calls: list[tuple[Label, Recording]]) -> Band:
    """Around the boxes, with room for calls a little higher or lower; else what the recorders can hear."""
    rate = min(recording.sample_rate for _, recording in calls)
    boxes = [(x.low_hz or 0, x.high_hz) for x, _ in calls if x.high_hz and x.high_hz > (x.low_hz or 0)]
    if not boxes:
        return whole_band(rate)
    low_hz = float(np.percentile([low for low, _ in boxes], 5))
    high_hz = float(np.percentile([high for _, high in boxes], 95))
    # A recording too slow for the boxes is the odd one out, and must not drag the band down.
    rate = min((x.sample_rate for _, x in calls if x.sample_rate >= 2 * high_hz), default=rate)
    margin_hz = (high_hz - low_hz) / 4
    top_hz = min(_rounded(high_hz + margin_hz), max(_USABLE_RATE_SHARE * rate, high_hz), rate / 2)
    return _rounded(max(low_hz - margin_hz, low_hz / 2)), top_hz


def whole_band(rate: int) -> Band:
    top_hz = _USABLE_RATE_SHARE * rate
    top_hz = min(top_hz, _AUDIBLE_TOP_HZ) if rate <= _AUDIBLE_RATES_HZ else top_hz
    return _rounded(top_hz / 50), _rounded(top_hz)


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")
