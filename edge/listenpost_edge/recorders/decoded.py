"""Compressed audio, through libsndfile. A header's length is only a claim, and damage is stepped over."""

import itertools
import os
from bisect import bisect_left
from contextlib import suppress
from pathlib import Path

import numpy as np
import soundfile

from listenpost_proto.errors import UnreadableError

from ..pipeline.frontend import Samples
from .pcm import finite

# Over all channels. A scan's block fits in one, and so is not copied.
_PIECE_SAMPLES = 2**21
_FIRST_STEP = 4096
_LONGEST_DAMAGE = 2**26


class _ForwardFile(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after every read, which is slow, and fails near the end of a faulty FLAC."""

    def seekable(self) -> bool:
        return False


class Decoder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = self._open()
        self.sample_rate: int = self._file.samplerate
        self.channels: int = self._file.channels
        self._piece = _PIECE_SAMPLES // self.channels
        self._dtype = "int16" if self._file.subtype == "PCM_16" else "float32"
        self._claimed: int = self._file.frames
        self._end: int = self._claimed
        self._end_is_known = False
        self._cursor = 0
        self._damage: dict[int, int] = {}

    @property
    def length(self) -> int:
        """Found late, because where the header is wrong (FL010) it takes decoding the whole file."""
        if not self._end_is_known and not self._can_read_at(self._end - 1):
            for start in itertools.count(0, self._piece):
                if not len(self.read(start, start + self._piece)):
                    break
        self._end_is_known = True
        return self._end

    @property
    def recovery(self) -> str | None:
        held, claimed = self.length / self.sample_rate, self._claimed / self.sample_rate
        notes = []
        if lost := sum(stop - start for start, stop in self._damage.items()):
            first = min(self._damage) / self.sample_rate
            notes.append(f"{lost / self.sample_rate:.1f} s are damaged and left out, first at {first:.1f} s")
        if self._claimed > 2**40:
            notes.append("its header was never finished and gives no length")
        # An MP3's length is often only an estimate.
        elif held < claimed * (0.99 if self._file.format == "MP3" else 1):
            notes.append(f"its header claims {claimed:.1f} s, but only {held:.1f} s can be decoded")
            if self._file.format != "FLAC":
                notes.append("times after the damage may be early")
        return "; ".join(notes) or None

    def read(self, start: int, stop: int) -> Samples:
        if start < self._end and start != self._cursor:
            self._go_to_or_before(start)
        pieces, reached = [], start
        while start < self._end and self._cursor < min(stop, self._end):
            first = self._cursor
            wanted = (start if first < start else min(stop, self._end)) - first
            piece = self._decode(min(self._piece, wanted))
            if first >= start:
                pieces.append(piece)
                reached += len(piece)
            if (damaged := min(self._cursor, stop) - reached) > 0:
                pieces.append(np.zeros((damaged, self.channels), self._dtype))
                reached += damaged
        self._end_is_known |= start < reached == self._end
        nothing = np.empty((0, self.channels), self._dtype)
        samples = pieces[0] if len(pieces) == 1 else np.concatenate([nothing, *pieces])
        return samples if self._dtype == "int16" else finite(samples)

    def close(self) -> None:
        self._file.close()

    def _open(self) -> _ForwardFile:
        try:
            # As bytes, a name need not be valid Unicode.
            return _ForwardFile(self._path if os.name == "nt" else os.fsencode(self._path))
        except soundfile.LibsndfileError as error:
            cause = error.error_string.rstrip(".")
            raise UnreadableError(f"it cannot be read as audio: {cause}") from None

    def _reopen_at(self, position: int) -> bool:
        """A decoder that has failed once stays broken, so start afresh."""
        self._file.close()
        self._file = self._open()
        self._cursor = position
        return position == 0 or _seek(self._file, position)

    def _go_to_or_before(self, position: int) -> None:
        if _seek(self._file, position):
            self._cursor = position
            return
        back = 0
        while not self._reopen_at(max(0, position - back)):
            back = back * 2 or _FIRST_STEP

    def _decode(self, count: int) -> Samples:
        """Fewer than `count` samples means damage or the end. The cursor moves past either."""
        samples = np.empty((count, self.channels), self._dtype)
        try:
            decoded = len(self._file.read(out=samples))
        except soundfile.LibsndfileError:
            # What came before the fault is good.
            decoded = 0
            with suppress(soundfile.LibsndfileError):
                decoded = min(max(0, self._file.tell() - self._cursor), count)
        self._cursor += decoded
        if decoded < count:
            resume = self._damage.get(self._cursor) or self._end_of_damage()
            if resume:
                self._damage[self._cursor] = resume
                self._reopen_at(resume)
            else:
                self._end = self._cursor
        return samples[:decoded]

    def _end_of_damage(self) -> int | None:
        # Only FLAC says exactly where in time each of its blocks belongs.
        bad, step = self._cursor, _FIRST_STEP
        while self._file.format == "FLAC" and bad < self._end - 1 and step <= _LONGEST_DAMAGE:
            good = min(self._cursor + step, self._end - 1)
            if self._can_read_at(good):
                return bisect_left(range(good), True, lo=bad + 1, key=self._can_read_at)
            bad, step = good, step * 2
        return None

    def _can_read_at(self, position: int) -> bool:
        with self._open() as file, suppress(soundfile.LibsndfileError):
            return _seek(file, position) and len(file.read(1)) == 1
        return False


def _seek(file: _ForwardFile, position: int) -> bool:
    with suppress(soundfile.LibsndfileError):
        return bool(file.seek(position) == position)
    return False
