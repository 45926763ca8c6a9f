"""Recorder files, made byte by byte so that their headers can be as wrong as real ones."""

import struct

import numpy as np

SERIAL = "24A1B2C3D4E5F607"


def chunk(name, body, size=None):
    return name + struct.pack("<I", len(body) if size is None else size) + body


def fmt(rate=16000, channels=1):
    return chunk(b"fmt ", struct.pack("<HHIIHH", 1, channels, rate, rate * 2 * channels, 2 * channels, 16))


def wav(samples, rate=16000, before=b"", after=b"", claimed=None):
    channels = 1 if samples.ndim == 1 else samples.shape[1]
    data = chunk(b"data", samples.astype("<i2").tobytes(), claimed)
    return chunk(b"RIFF", b"WAVE" + fmt(rate, channels) + before + data + after)


def comment(when="20:26:15 03/09/2024 (UTC+1)", rest="at medium gain while battery was 4.2V."):
    return f"Recorded at {when} by AudioMoth {SERIAL} {rest}"


def info(text, artist=f"AudioMoth {SERIAL}"):
    """The LIST chunk that puts an AudioMoth's samples at byte 488."""
    entries = chunk(b"ICMT", text.encode().ljust(384, b"\0")) + chunk(
        b"IART", artist.encode().ljust(32, b"\0")
    )
    return chunk(b"LIST", b"INFO" + entries)


def guano(*lines):
    return chunk(b"guan", "\n".join(["GUANO|Version:1.0", *lines]).encode())


def marker(blocks):
    return np.array([1 if blocks >> bit & 1 else -1 for bit in range(32)] + [0] * 224, np.int16)


def noise(count, seed=0):
    """Never zero, so that silence can be told from it."""
    return np.random.default_rng(seed).integers(2, 3000, count).astype(np.int16)


def put(path, content=b""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
