"""Uncompressed samples, read straight from the file: faster than a decoder, and blind to a bad header."""

from typing import BinaryIO

import numpy as np

from listenpost_proto.errors import UnreadableError

from ..pipeline.frontend import Samples
from .riff import Pcm

# By WAV's encoding and the bytes of a sample.
TYPES = {(1, 1): "u1", (1, 2): "<i2", (1, 3): "<i4", (1, 4): "<i4", (3, 4): "<f4", (3, 8): "<f8"}


class PcmReader:
    def __init__(self, file: BinaryIO, pcm: Pcm) -> None:
        self._file, self._pcm = file, pcm
        self._frame_bytes = pcm.channels * pcm.width
        self.length = pcm.size // self._frame_bytes
        self.recovery = pcm.recovery

    def read(self, start: int, stop: int) -> Samples:
        pcm = self._pcm
        stored = np.empty(max(0, min(stop, self.length) - start) * self._frame_bytes, np.uint8)
        self._file.seek(pcm.offset + min(start, self.length) * self._frame_bytes)
        if self._file.readinto(stored.data) < len(stored):  # type: ignore[attr-defined]
            raise UnreadableError("it became shorter while it was being read")
        if pcm.width == 3:
            stored = np.pad(stored.reshape(-1, 3), ((0, 0), (1, 0)))
        samples = stored.view(TYPES[pcm.encoding, pcm.width]).reshape(-1, pcm.channels)
        if pcm.encoding == 3:
            return finite(samples)
        if pcm.width == 1:
            return (samples.astype(np.float32) - 128) / 128
        return samples if pcm.width == 2 else samples.astype(np.float32) / 2**31


def finite(samples: Samples) -> Samples:
    """Damaged floats become zeros, or one of them would spoil every score near it."""
    return np.where(np.abs(samples) <= 2**31, samples, 0).astype(np.float32, copy=False)
