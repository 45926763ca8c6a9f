"""Writing a file so that a failure leaves the old content or the new, never a mix."""

import errno
import io
import os
import secrets
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from .errors import ListenpostError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

STANDARD_OUTPUT = Path("-")


def write_durably(path: Path, data: bytes | BinaryIO, private: bool = True) -> None:
    """Proof against a power cut. A private file can be read only by its owner, since some hold keys."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f"{secrets.token_hex(8)}.tmp")
    try:
        with open(scratch, "xb", opener=partial(os.open, mode=0o600 if private else 0o666)) as file:
            shutil.copyfileobj(io.BytesIO(data) if isinstance(data, bytes) else data, file)
            file.flush()
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
    sync_folder(path.parent)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """For results: the file appears whole or not at all. A link, a pipe or a device is only written to."""
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "it is a folder", str(path))
    is_direct = path.is_symlink() or (path.exists() and not path.is_file())
    scratch = path if is_direct else path.with_name(f"{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with scratch.open("wb") as file:
            yield file
        if not is_direct:
            scratch.replace(path)
    finally:
        if not is_direct:
            scratch.unlink(missing_ok=True)


def write_file(path: Path, data: Iterable[bytes]) -> Path:
    if path == STANDARD_OUTPUT:
        sys.stdout.buffer.writelines(data)
        sys.stdout.buffer.flush()
        return path
    try:
        with replacing(path) as file:
            file.writelines(data)
    except OSError as error:
        raise ListenpostError(f"Cannot write {path}: {error.strerror}") from None
    return path


class Pipe(io.RawIOBase):
    """Holds what a ZIP file has written until it is passed on."""

    def __init__(self) -> None:
        self._held = bytearray()

    def write(self, data: ReadableBuffer) -> int:
        self._held += data
        return len(memoryview(data))

    def take(self) -> bytes:
        data, self._held = bytes(self._held), bytearray()
        return data


def sync_folder(folder: Path) -> None:
    """A new name is durable only once its folder is. Windows cannot open folders, nor needs to."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
