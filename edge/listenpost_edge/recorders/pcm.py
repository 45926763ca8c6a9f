"""Uncompressed samples, read straight from the file: faster than a decoder, and blind to a bad header."""

from typing import BinaryIO

import numpy as np

from listenpost_proto.errors import UnreadableError

from ..pipeline.frontend import Samples
from .riff import Pcm

# By WAV's encoding and the bytes of a sample.
TYPES = {(1, 1): "u1", (1, 2): "<i2", (1, 3): "<i4", (1, 4): "<i4", (3, 4): "<f4", (3, 8): "<f8"}
_LARGEST = 2**31


class PcmReader:
    def __init__(self, file: BinaryIO, pcm: Pcm) -> None:
        self._file, self._pcm = file, pcm
        self._frame_bytes = pcm.channels * pcm.width
        self.length = pcm.size // self._frame_bytes
        self.recovery = pcm.recovery

    def read(self, start: int, stop: int) -> Samples:
        pcm = self._pcm
        count = max(0, min(stop, self.length) - start)
        # 24-bit samples are viewed as 32-bit ones that overlap, so the last reaches one byte further.
        stored = np.empty(count * self._frame_bytes + 1, np.uint8)
        self._file.seek(pcm.offset + min(start, self.length) * self._frame_bytes)
        if self._file.readinto(stored[:-1].data) < len(stored) - 1:  # type: ignore[attr-defined]
            raise UnreadableError("it became shorter while it was being read")
        kind, strides = TYPES[pcm.encoding, pcm.width], (self._frame_bytes, pcm.width)
        samples: Samples = np.ndarray((count, pcm.channels), kind, stored.data, strides=strides)
        if pcm.encoding == 3:
            return finite(samples)
        if pcm.width == 2:
            return samples
        if pcm.width == 1:
            return (samples.astype(np.float32) - 128) / 128
        if pcm.width == 3:
            samples = samples << 8
        return np.asarray(np.multiply(samples, 2.0**-31, dtype=np.float32))


def finite(samples: Samples) -> Samples:
    """Damaged floats become zeros, or one of them would spoil every score near it."""
    if not -_LARGEST <= samples.min(initial=0) <= samples.max(initial=0) <= _LARGEST:
        samples = np.where(np.abs(samples) <= _LARGEST, samples, 0)
    return samples.astype(np.float32, copy=False)
