"""What the audio says about the microphone: its level, clipping, and whether it is dead or stuck."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...pipeline.frontend import INT16_SCALE, Samples
from ...recorders.describe import Description

# Less than the last bit of 16 would give by flickering; any working microphone's own noise is more.
_DEAD_DBFS = -93
_FLOOR_DBFS = -150.0
_FULL_SCALE = 0.999
_PATTERN_SAMPLES = 64


class Sound:
    """Figures of one channel, gathered block by block."""

    def __init__(self) -> None:
        self.samples = 0
        self._sounding = 0
        self._energy = 0.0
        self._clipped = 0
        self._repeating = 0

    def add(self, block: Samples) -> None:
        self.samples += len(block)
        scale = INT16_SCALE if block.dtype == np.int16 else 1
        low, high = float(block.min()), float(block.max())
        # The silences of a triggered recording say nothing about the microphone.
        if low == high == 0:
            return
        floats = block.astype(np.float32)
        if max(high, -low) >= _FULL_SCALE * scale:
            self._clipped += int(np.count_nonzero(np.abs(floats) >= _FULL_SCALE * scale))
        floats -= floats.mean()
        self._sounding += len(block)
        self._energy += float(floats @ floats) / scale**2
        self._repeating += len(block) * _repeats(block)

    @property
    def level_dbfs(self) -> float:
        return (
            max(_FLOOR_DBFS, 10 * math.log10(self._energy / self._sounding)) if self._energy else _FLOOR_DBFS
        )

    @property
    def clipped_ratio(self) -> float:
        return self._clipped / max(1, self._sounding)

    @property
    def is_stuck(self) -> bool:
        return self._repeating > self._sounding / 2

    @property
    def is_dead(self) -> bool:
        return self.level_dbfs < _DEAD_DBFS and not self.is_stuck


def _repeats(block: Samples) -> bool:
    """Whether it is one value, or one buffer, over and over."""
    data = block.tobytes()
    period = data.find(data[: _PATTERN_SAMPLES * block.itemsize], block.itemsize)
    return 0 < period <= len(data) // 2 and data[period:] == data[:-period]


class Levels:
    """The latest word on the audio, as fields of `Health`."""

    def __init__(self, steady: Callable[[], float]) -> None:
        self._steady = steady
        self._heard_at: float | None = None
        self._fields: dict[str, Any] = {}

    @property
    def complaint(self) -> str | None:
        if self._fields.get("microphone_stuck"):
            return "its microphone repeats the same samples"
        return "its microphone is silent" if self._fields.get("microphone_dead") else None

    def note_audio(self) -> None:
        self._heard_at = self._steady()

    def note(
        self, sounds: Sequence[Sound], of: Description | None = None, may_be_silent: bool = False
    ) -> None:
        """The worst of the channels counts."""
        self.note_audio()
        of = of or Description()
        self._fields = {
            "level_dbfs": round(min(sound.level_dbfs for sound in sounds), 1),
            "clipped_ratio": round(max(sound.clipped_ratio for sound in sounds), 4),
            "microphone_dead": not may_be_silent and any(sound.is_dead for sound in sounds),
            "microphone_stuck": any(sound.is_stuck for sound in sounds),
            "recorder": of.recorder_id,
            "battery_volts": of.battery_v,
            "temperature_celsius": of.temperature_c,
        }

    def fields(self) -> dict[str, Any]:
        since = None if self._heard_at is None else max(0, round(self._steady() - self._heard_at))
        return self._fields | {"since_audio_seconds": since}
