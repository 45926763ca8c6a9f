"""AudioMoth's T.WAV, which stores quiet stretches as markers. Read plainly, every later event comes early."""

from bisect import bisect_right
from collections.abc import Collection
from itertools import count
from typing import Protocol

import numpy as np

from listenpost_proto.errors import UnreadableError

from ..pipeline.frontend import Samples

MARKER_SAMPLES = 256
# Markers lie at multiples of 512 bytes in the original file, whose samples begin at byte 488.
ORIGINAL_PHASE = 12

_BITS = 32
_SEARCH_SAMPLES = 2048 * MARKER_SAMPLES
_MAX_DAYS = 7


class Reader(Protocol):
    """Samples shaped (n, channels), and what had to be overridden to read them."""

    @property
    def length(self) -> int: ...

    @property
    def recovery(self) -> str | None: ...

    def read(self, start: int, stop: int) -> Samples: ...


class Expanded:
    """Mono 16-bit samples with each marker replaced by the zeros that it stands for."""

    def __init__(self, stored: Reader, phases: Collection[int], sample_rate: int) -> None:
        self._stored = stored
        # Each stretch of real audio: where it starts in true time, and its start and stop as stored.
        self._stretches: list[tuple[int, int, int]] = []
        true, position = 0, 0
        for marker, silence in _find_markers(stored, phases):
            self._stretches.append((true, position, marker))
            true += marker - position + silence
            position = marker + MARKER_SAMPLES
            if true > _MAX_DAYS * 86400 * sample_rate:
                raise UnreadableError(f"its silence markers add up to over {_MAX_DAYS} days; it is damaged")
        self._stretches.append((true, position, stored.length))
        self.length = true + stored.length - position
        self.recovery = stored.recovery

    def read(self, start: int, stop: int) -> Samples:
        stop = max(start, min(stop, self.length))
        samples = np.zeros((stop - start, 1), np.int16)
        first = bisect_right(self._stretches, start, key=lambda stretch: stretch[0]) - 1
        for index in range(first, len(self._stretches)):
            true, stored, stored_stop = self._stretches[index]
            if true >= stop:
                break
            low, high = max(start, true), min(stop, true + stored_stop - stored)
            if low < high:
                piece = self._stored.read(stored + low - true, stored + high - true)
                samples[low - start :][: len(piece)] = piece
        return samples


def _find_markers(stored: Reader, phases: Collection[int]) -> list[tuple[int, int]]:
    """Each marker's position, and the samples of silence that it stands for."""
    markers = []
    for start in count(0, _SEARCH_SAMPLES):
        samples = stored.read(start, start + _SEARCH_SAMPLES + MARKER_SAMPLES)[:, 0]
        if not len(samples):
            break
        for phase in phases:
            whole = min(max(0, len(samples) - phase), _SEARCH_SAMPLES) // MARKER_SAMPLES
            blocks = samples[phase:][: whole * MARKER_SAMPLES].reshape(whole, MARKER_SAMPLES)
            for index in np.flatnonzero((np.abs(blocks[:, 0]) == 1) & (blocks[:, -1] == 0)).tolist():
                bits, rest = blocks[index, :_BITS], blocks[index, _BITS:]
                if (np.abs(bits) == 1).all() and not rest.any():
                    number = int.from_bytes(np.packbits(bits > 0, bitorder="little").tobytes(), "little")
                    markers.append((start + phase + index * MARKER_SAMPLES, number * MARKER_SAMPLES))
    return sorted(marker for marker in markers if marker[1])
