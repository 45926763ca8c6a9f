"""Telling whether a file is one that was read before."""

import hashlib
import os
from pathlib import Path

from listenpost_proto.base import ID_LENGTH, derive_id
from listenpost_proto.errors import UnreadableError
from listenpost_proto.records import Recording

from .audio import Audio
from .identify import identify

_SAMPLE_BYTES = 4096


def content_mark(path: Path) -> str:
    """From a file's size and a little of its start, middle and end. It survives copying and renaming."""
    # Opening a named pipe would otherwise wait for ever.
    with open(
        path,
        "rb",
        buffering=0,
        opener=lambda name, flags: os.open(name, flags | getattr(os, "O_NONBLOCK", 0)),
    ) as file:
        size = os.fstat(file.fileno()).st_size
        digest = hashlib.sha256(f"{size}\n".encode())
        for offset in (0, size // 2, max(0, size - _SAMPLE_BYTES)):
            file.seek(offset)
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:ID_LENGTH]


def file_signature(path: Path) -> str:
    """Changes whenever this very file does.

    Two recorders on one schedule give the same name, size and time, so some content counts too.
    """
    return derive_id(ascii(path.name), path.stat().st_mtime_ns, content_mark(path))


def check_recovery(audio: Audio, path: Path, recording: Recording) -> None:
    """To a decoder, a card that failed for a moment looks like damage. Real damage is there twice."""
    if audio.recovery and identify(path).id != recording.id:
        raise UnreadableError("it read differently the second time")
