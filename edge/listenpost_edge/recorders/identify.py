"""A recording is known by its samples, not by its path or its container."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from listenpost_proto.base import ID_LENGTH
from listenpost_proto.records import Recording

from ..pipeline.frontend import Samples
from .audio import Audio, open_audio
from .describe import Description, describe

_FIRST_MARK = 4096


class Fingerprint:
    """Hashes samples as they pass, so that knowing a recording costs no second read."""

    def __init__(self, audio: Audio) -> None:
        self._audio = audio
        self._hash = hashlib.sha256(f"{audio.sample_rate} {audio.channels}\n".encode())
        self._length = 0
        self._next_mark = _FIRST_MARK
        self._marks: list[str] = []
        self._varies = False

    def watch(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        for block in blocks:
            rest = block
            while len(rest):
                piece, rest = np.split(rest, [self._next_mark - self._length])
                self._add(piece)
            yield block

    def recording(self, description: Description, name: str) -> Recording:
        """Call once all the audio has passed."""
        return Recording(
            id=self._hash.hexdigest()[:ID_LENGTH],
            marks=tuple(self._marks),
            # A name that is not valid Unicode must still reach the server.
            name=name.encode(errors="replace").decode()[-2000:],
            recorder=description.recorder_id,
            recorder_type=description.recorder,
            start=description.start,
            day=description.day,
            site=description.site,
            duration_s=self._length / self._audio.sample_rate,
            sample_rate=self._audio.sample_rate,
            channels=self._audio.channels,
        )

    def _add(self, samples: Samples) -> None:
        self._hash.update(np.ascontiguousarray(samples).data)
        self._length += len(samples)
        self._varies = self._varies or bool((samples != samples[0]).any())
        if self._length == self._next_mark:
            self._next_mark *= 2
            # Different recordings may open with the same silence, so that proves nothing.
            if self._varies:
                self._marks.append(self._hash.hexdigest()[:ID_LENGTH])


def identify(path: Path) -> Recording:
    """For callers with no other reason to read the audio."""
    with open_audio(path) as audio:
        fingerprint = Fingerprint(audio)
        for _ in fingerprint.watch(audio.blocks()):
            pass
        return fingerprint.recording(describe(path), path.name)
