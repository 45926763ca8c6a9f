"""Reading a recording's samples in true time, whatever the container and whichever known fault it has."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from typing import BinaryIO

from listenpost_proto.errors import UnreadableError

from ..pipeline.frontend import Samples
from . import riff
from .decoded import Decoder
from .find import INTERRUPTED_NAME
from .headers import read_header, wav_clues
from .names import parse_name
from .pcm import TYPES, PcmReader
from .sidecars import find_config
from .triggered import MARKER_SAMPLES, ORIGINAL_PHASE, Expanded, Reader

BLOCK_SAMPLES = 2**19

_MAX_SAMPLE_RATE = 10_000_000
_MAX_CHANNELS = 256
_AUDIOMOTH_HEADER_BYTES = 488
# The sizes of the stubs that a BAR leaves when a recording fails to start (FL001).
_STUB_BYTES = (44, 153)
# Not any name that ends in t: looking for markers takes a second pass over all the audio.
_TRIGGERED_STEM = re.compile(r"(T|\dt)$")


class EmptyError(UnreadableError):
    """The file holds no audio, so skipping it loses nothing."""


class Audio:
    """An open recording. Samples are shaped (n, channels): int16 if that loses nothing, else float32."""

    def __init__(self, reader: Reader, sample_rate: int, channels: int, interrupted: bool = False) -> None:
        self._reader = reader
        self._interrupted = interrupted
        self.sample_rate = sample_rate
        self.channels = channels

    @property
    def length(self) -> int:
        return self._reader.length

    @property
    def recovery(self) -> str | None:
        """What was wrong with the file, if anything. Damage within compressed audio shows once it is read."""
        interruption = "the recorder was interrupted before it named the file" if self._interrupted else None
        return "; ".join(filter(None, [interruption, self._reader.recovery])) or None

    def blocks(self, size: int | None = None) -> Iterator[Samples]:
        """All the audio, from the start."""
        size = size or BLOCK_SAMPLES // self.channels
        for start in count(0, size):
            block = self.read(start, start + size)
            if len(block):
                yield block
            if len(block) < size:
                return

    def read(self, start: int, stop: int) -> Samples:
        """The samples from `start` up to `stop`, or up to the end if that comes first."""
        with _as_unreadable():
            return self._reader.read(start, stop)


@contextmanager
def open_audio(path: Path) -> Iterator[Audio]:
    """Raises UnreadableError, with the cause but not the path, also for a fault met while reading."""
    with ExitStack() as stack:
        with _as_unreadable():
            mode = path.stat().st_mode
            if stat.S_ISDIR(mode):
                os.scandir(path).close()
            if not stat.S_ISREG(mode):
                raise UnreadableError("it is not a regular file")
            audio = _open(path, stack.enter_context(path.open("rb")), stack)
        yield audio


@contextmanager
def _as_unreadable() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnreadableError(f"it cannot be read: {error.strerror or error}") from None


def _open(path: Path, file: BinaryIO, stack: ExitStack) -> Audio:
    magic, size = file.read(4), file.seek(0, os.SEEK_END)
    if not any(magic) and riff.end_of_sound(file, 0, size) == 0:
        raise EmptyError("it holds nothing but zero bytes" if size else "it has no bytes")
    pcm: riff.Pcm | None
    if magic in riff.MAGIC:
        if size in _STUB_BYTES:
            raise EmptyError("it has a header but no audio")
        wav = riff.read_wav(file)
        pcm, clues = wav.pcm(), wav_clues(wav)
    else:
        pcm, clues = _without_header(path, magic, size), read_header(file)

    reader: Reader
    if pcm and (pcm.encoding, pcm.width) in TYPES:
        rate, channels = pcm.sample_rate, pcm.channels
        _check_format(rate, channels)
        reader = PcmReader(file, pcm)
    else:
        reader = decoder = stack.enter_context(closing(Decoder(path)))
        rate, channels = decoder.sample_rate, decoder.channels
    rate *= max((clue.time_expansion for clue in clues), default=1)
    _check_format(rate, channels)

    first = reader.read(0, 1)
    if not len(first):
        if pcm and pcm.size < pcm.channels * pcm.width:
            raise EmptyError("it has a header but no audio")
        raise UnreadableError("none of its audio can be decoded")
    triggered = _TRIGGERED_STEM.search(path.stem) or any(clue.triggered for clue in clues)
    if triggered and channels == 1 and first.dtype == "int16":
        # Saving the file again, or as FLAC, moves the markers in the file but not among the samples.
        phases = {ORIGINAL_PHASE, -(pcm.offset // 2) % MARKER_SAMPLES} if pcm else {ORIGINAL_PHASE}
        reader = Expanded(reader, phases, rate)
    return Audio(reader, rate, channels, interrupted=path.name == INTERRUPTED_NAME)


def _without_header(path: Path, magic: bytes, size: int) -> riff.Pcm | None:
    """An AudioMoth writes its header last, so a flat battery leaves bare samples."""
    if path.suffix != ".WAV" or magic.startswith((b"fLaC", b"OggS", b"ID3", b"RIFX", b"riff", b"FORM")):
        return None
    config = find_config(path, parse_name(path.name).device_id)
    if not config or not config.sample_rate or size <= _AUDIOMOTH_HEADER_BYTES:
        raise UnreadableError(
            "it has no WAV header. If an AudioMoth left it unfinished, put the card's CONFIG.TXT beside it"
        )
    recovery = f"it has no header, and was read at the {config.sample_rate} Hz of CONFIG.TXT"
    offset = _AUDIOMOTH_HEADER_BYTES
    return riff.Pcm(config.sample_rate, offset, size - offset, recovery=recovery)


def _check_format(sample_rate: int, channels: int) -> None:
    if not 0 < sample_rate <= _MAX_SAMPLE_RATE or not 0 < channels <= _MAX_CHANNELS:
        raise UnreadableError(f"its header is damaged: it claims {channels} channels at {sample_rate} Hz")
