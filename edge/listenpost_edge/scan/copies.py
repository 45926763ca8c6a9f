"""The same recording found twice, whole or cut off, under any name and as WAV or FLAC.

Hashing every sample would slow each scan by a fifth. So a sketch only finds the candidates, and those
few are then compared sample by sample.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import numpy as np

from ..pipeline.frontend import Samples
from ..recorders.audio import Audio, open_audio
from ..recorders.describe import Description

_OPENING_SAMPLES = 4096
_THINNING = 1009
# A copy that lost its header has only the scheduled start, in its name.
_SAME_START = timedelta(seconds=10)


class Sketch:
    """A hash of how a recording opens, and one of a thin sample of all of it."""

    def __init__(self, audio: Audio) -> None:
        self._format = f"{audio.sample_rate} {audio.channels}"
        self._length = 0
        self._opening: str | None = None
        self._digest = hashlib.sha256()

    def add(self, block: Samples) -> None:
        if self._opening is None:
            self._find_opening(block)
        self._digest.update(block[::_THINNING].tobytes())
        self._length += len(block)

    def finish(self) -> tuple[int, str | None, str]:
        """The length, the opening and the digest. A recording without any sound has no opening."""
        return self._length, self._opening, self._digest.hexdigest()[:16]

    def _find_opening(self, block: Samples) -> None:
        # Different recordings may start with the same silence, or come from the same dead microphone.
        changes = (block != block[0]).ravel()
        if changes.any():
            first = int(changes.argmax()) // block.shape[1]
            place = f"{self._format} {self._length + first}".encode()
            sound = block[first : first + _OPENING_SAMPLES].tobytes()
            self._opening = hashlib.sha256(place + sound).hexdigest()[:16]


@dataclass(frozen=True)
class Candidate:
    number: int
    path: Path
    size: int
    length: int
    digest: str
    description: Description


@dataclass(frozen=True)
class Pair:
    copy: Candidate
    original: Candidate

    @property
    def size(self) -> int:
        return self.copy.size

    @property
    def times_agree(self) -> bool:
        """If not, dropping either file would be a guess at which time is right."""
        first, second = self.copy.description, self.original.description
        both = (first.start, second.start), (first.clock, second.clock)
        return not (first.clock and second.clock) or any(
            a and b and abs(a - b) <= _SAME_START for a, b in both
        )


def likely_pairs(same_opening: Iterable[Candidate]) -> Iterator[Pair]:
    """One comparison a file at most. Candidates come longest first, then in order of preference."""
    firsts: dict[object, Candidate] = {}
    for candidate in same_opening:
        kind, clock = (candidate.length, candidate.digest), candidate.description.clock
        equal = [firsts.setdefault(key, candidate) for key in ((kind, clock), kind)]
        longest = [firsts.setdefault(key, candidate) for key in (clock, "any")]
        originals = [other for other in equal if other is not candidate]
        originals += [other for other in longest if other.length > candidate.length]
        if originals:
            pairs = [Pair(candidate, original) for original in originals]
            yield max(pairs, key=lambda pair: pair.times_agree)


def is_copy(pair: Pair) -> bool:
    """Whether the original begins with every sample of the copy."""
    with open_audio(pair.copy.path) as copy, open_audio(pair.original.path) as original:
        return all(
            np.array_equal(ours, theirs[: len(ours)])
            for ours, theirs in zip(copy.blocks(), original.blocks(), strict=False)
        )
