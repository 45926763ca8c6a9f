"""Reading a recording's samples in blocks."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile

from listenpost_proto.errors import UnreadableError

from ..pipeline.frontend import Samples

BLOCK_SAMPLES = 2**19


class Audio:
    """An open recording. Samples are shaped (n, channels): int16 if that loses nothing, else float32."""

    def __init__(self, file: soundfile.SoundFile) -> None:
        self._file = file
        self._dtype = "int16" if file.subtype == "PCM_16" else "float32"
        self.sample_rate: int = file.samplerate
        self.channels: int = file.channels
        self.length: int = file.frames

    def blocks(self, size: int = BLOCK_SAMPLES) -> Iterator[Samples]:
        """All the audio, from the start."""
        for start in range(0, self.length, size):
            yield self.read(start, start + size)

    def read(self, start: int, stop: int) -> Samples:
        """The samples from `start` up to `stop`, or up to the end if that comes first."""
        self._file.seek(min(start, self.length))
        samples: Samples = self._file.read(stop - start, self._dtype, always_2d=True)
        return samples if self._dtype == "int16" else np.nan_to_num(samples, nan=0, posinf=0, neginf=0)


@contextmanager
def open_audio(path: Path) -> Iterator[Audio]:
    """Raises UnreadableError, with the cause but not the path, also for a fault met while reading."""
    try:
        with soundfile.SoundFile(path) as file:
            yield Audio(file)
    except soundfile.LibsndfileError as error:
        raise UnreadableError(f"it cannot be read as audio: {error.error_string}") from None
