"""The layout of a WAV file. Recorders get their sizes wrong, and decoders then lose audio without a word."""

import os
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

from listenpost_proto.errors import UnreadableError

MAGIC = (b"RIFF", b"RF64")

_MAX_CHUNKS = 1000
_MAX_TEXT_BYTES = 2**18
_KEPT = (b"fmt ", b"ds64", b"guan", b"wamd")
# Recognised after the samples even when a copy was cut off in the middle of them.
_TRAILERS = (b"guan", b"wamd", b"LIST", b"id3 ", b"ID3")
_CHUNK_ID = re.compile(rb"[\w ]{4}")
_EXTENSIBLE = 0xFFFE
_BAR_HEADER_BYTES = 44
# Up to this many unexplained bytes at the end are padding or a tag, and not audio.
_SLACK_BYTES = 4096


@dataclass(frozen=True)
class Pcm:
    """Where and how samples are stored. `encoding` is WAV's: 1 for integers, 3 for floats."""

    sample_rate: int
    offset: int
    size: int
    channels: int = 1
    encoding: int = 1
    width: int = 2
    recovery: str | None = None


@dataclass(frozen=True)
class Wav:
    """`chunks` holds the metadata by id, with the entries of LIST/INFO among them."""

    chunks: dict[bytes, bytes]
    data: tuple[int, int] | None
    recovery: str | None

    def pcm(self) -> Pcm:
        fmt = self.chunks.get(b"fmt ", b"")
        if len(fmt) < 16 or self.data is None:
            missing = "format" if len(fmt) < 16 else "data"
            raise UnreadableError(f"its WAV header is damaged or cut off: it has no {missing} chunk")
        encoding, channels, rate, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", fmt)
        if encoding == _EXTENSIBLE:
            encoding = int.from_bytes(fmt[24:26], "little")
        # arecord's S24_LE says 24 bits, and gives each sample four bytes.
        width = 4 if bits == 24 and frame_bytes == 4 * channels else (bits + 7) // 8
        return Pcm(rate, *self.data, channels, encoding, width, self.recovery)


def read_wav(file: BinaryIO) -> Wav:
    end = file.seek(0, os.SEEK_END)
    chunks: dict[bytes, bytes] = {}
    for name, offset, size in _walk(file, 12, end):
        if name == b"data":
            if size == 2**32 - 1 and b"ds64" in chunks:
                size = int.from_bytes(chunks[b"ds64"][8:16], "little")
            frame_bytes = int.from_bytes(chunks.get(b"fmt ", b"")[12:14], "little") or 1
            size, recovery = _true_size(file, offset, size, end, frame_bytes)
            for chunk in _walk(file, offset + size, end):
                _keep(file, *chunk, chunks)
            return Wav(chunks, (offset, size), recovery)
        _keep(file, name, offset, size, chunks)
    return Wav(chunks, None, None)


def end_of_sound(file: BinaryIO, start: int, end: int) -> int:
    """Where the bytes from `start` to `end` stop, less the zeros at their end."""
    while end > start:
        first = max(start, end - 2**20)
        if kept := len(_read(file, first, end - first).rstrip(b"\0")):
            return first + kept
        end = first
    return start


def _read(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def _walk(file: BinaryIO, position: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    for _ in range(_MAX_CHUNKS):
        if position + 8 > end:
            return
        # An odd-sized chunk should be followed by a zero byte, but not every writer adds it.
        head = _read(file, position, 9)
        if head.startswith(b"\0"):
            head, position = head[1:], position + 1
        if len(head) < 8 or not _CHUNK_ID.match(head):
            return
        size = int.from_bytes(head[4:8], "little")
        yield head[:4], position + 8, size
        position += 8 + size


def _keep(file: BinaryIO, name: bytes, offset: int, size: int, chunks: dict[bytes, bytes]) -> None:
    if name in _KEPT:
        chunks[name] = _read(file, offset, min(size, _MAX_TEXT_BYTES))
    elif name == b"LIST" and _read(file, offset, 4) == b"INFO":
        for entry, start, length in _walk(file, offset + 4, offset + size):
            if entry in (b"ICMT", b"IART"):
                chunks[entry] = _read(file, start, min(length, _MAX_TEXT_BYTES))


def _true_size(
    file: BinaryIO, offset: int, claimed: int, end: int, frame_bytes: int
) -> tuple[int, str | None]:
    present = end - offset
    if claimed >= present:
        # Old BARs count their header among the samples (FL005), which loses nothing.
        if claimed - present <= _BAR_HEADER_BYTES:
            return present, None
        return present, f"it holds {100 * present // claimed}% of the audio that its header claims; cut off?"
    if _only_chunks_follow(file, offset + claimed, end):
        return claimed, None
    for size in range(claimed + 2**32, present + 1, 2**32):
        if _only_chunks_follow(file, offset + size, end):
            return size, "it is over 4 GiB, which its header cannot express"
    if claimed == 0:
        return present, "its header was never finished and claims no audio"
    if claimed != _BAR_HEADER_BYTES and present - claimed <= _SLACK_BYTES:
        return claimed, None
    # Space reserved in advance is left as zeros (FL003).
    size = end_of_sound(file, offset + claimed, end) - offset
    if size == claimed:
        return claimed, None
    return min(size + -size % frame_bytes, present), "it holds more audio than its header claims"


def _only_chunks_follow(file: BinaryIO, position: int, end: int) -> bool:
    if _read(file, position, 5).removeprefix(b"\0").startswith(_TRAILERS):
        return True
    # Samples can look like one chunk's id, but hardly like chunks that end where the file does.
    reached = max((offset + size for _, offset, size in _walk(file, position, end)), default=position)
    return abs(end - reached) <= 1
