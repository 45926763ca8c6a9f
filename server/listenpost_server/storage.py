"""Clips, detectors and batches as files named by their SHA-256, stored before any row points to them."""

import errno
import hashlib
import os
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from functools import cache
from itertools import islice
from pathlib import Path
from typing import BinaryIO, cast

from listenpost_proto.base import sha256
from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import write_durably

DIGEST = re.compile(r"[0-9a-f]{64}")


class StorageError(ListenpostError):
    """The storage cannot be used just now. It says nothing of any one file."""


class Storage:
    """In a folder. `operations.bucket` has the same in S3. Either can be handed to another process."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, digest: str) -> Path:
        """A file on this machine, to read only. If nothing is stored under the digest, it does not exist."""
        return self._local(digest)

    def fetch(self, digests: Iterable[str]) -> None:
        """Call before asking for many paths, which is then quick wherever the files are kept."""

    def put(self, content: bytes) -> str:
        digest = sha256(content)
        self.put_as(digest, content)
        return digest

    def put_many(self, contents: Sequence[bytes]) -> list[str]:
        """Their digests, once all are stored. They wait for the disk or the network together."""
        # Writers of one key take turns, which some S3 services settle by waiting for seconds.
        distinct = list(dict.fromkeys(contents))
        digests = dict(zip(distinct, side_by_side(self.put, distinct), strict=True))
        return [digests[content] for content in contents]

    def put_copy(self, source: Path) -> str:
        """For a file of any size."""
        digest = digest_of(source)
        with source.open("rb") as file:
            self.put_as(digest, file)
        return digest

    def put_as(self, digest: str, content: bytes | BinaryIO) -> None:
        try:
            # `remove` spares a file that was stored again lately.
            os.utime(self._local(digest))
        except FileNotFoundError:
            write_durably(self._local(digest), content)

    def read(self, digest: str, offset: int = 0, size: int = -1) -> bytes:
        with self.path(digest).open("rb") as file:
            file.seek(offset)
            return file.read(size)

    def copy_to(self, digest: str, path: Path) -> None:
        """Raises FileNotFoundError, and writes nothing, if the file is missing or damaged."""
        write_durably(path, cast(BinaryIO, _Reader(self._checked_pieces(digest))))

    def holds(self, digest: str) -> bool:
        """Whether it is there and sound, which takes reading it."""
        try:
            deque(self._checked_pieces(digest), maxlen=0)
        except FileNotFoundError:
            return False
        return True

    def digests(self) -> Iterator[str]:
        """Of every file, in order."""
        for folder in sorted(self._folder.glob("??")):
            yield from sorted(path.name for path in folder.glob("*") if DIGEST.fullmatch(path.name))

    def remove(self, digest: str, stored_before: datetime) -> bool:
        """Whether it is gone. One stored since may be about to get a row that points to it, and stays."""
        with suppress(FileNotFoundError):
            if self._local(digest).stat().st_mtime >= stored_before.timestamp():
                return False
            self._local(digest).unlink()
        return True

    def check(self) -> None:
        """Raises StorageError unless a file can be stored."""
        try:
            write_durably(self._folder / "check", b"check")
        except OSError as error:
            raise StorageError(f"Cannot write to {self._folder}: {error.strerror}") from None

    def _local(self, digest: str) -> Path:
        return self._folder / digest[:2] / digest

    def _pieces(self, digest: str) -> Iterator[bytes]:
        with self._local(digest).open("rb") as file:
            while piece := file.read(2**20):
                yield piece

    def _checked_pieces(self, digest: str) -> Iterator[bytes]:
        found = hashlib.sha256()
        for piece in self._pieces(digest):
            found.update(piece)
            yield piece
        if found.hexdigest() != digest:
            raise FileNotFoundError(errno.EIO, "The stored file is damaged", digest)


class _Reader:
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = filter(None, pieces)

    def read(self, _: int) -> bytes:
        return next(self._pieces, b"")


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def side_by_side[A, B](function: Callable[[A], B], items: Iterable[A]) -> Iterator[B]:
    """Like `map`, for work that mostly waits. However many items there are, it holds only a few."""
    items = iter(items)
    while some := list(islice(items, 256)):
        yield from _threads().map(function, some) if len(some) > 1 else map(function, some)


@cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(16, "storage")
