"""Clips, detectors and batches as files named by their SHA-256, on disk before any row points to them."""

import hashlib
from pathlib import Path

from listenpost_proto.base import sha256
from listenpost_proto.files import write_durably


class Storage:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def path(self, digest: str) -> Path:
        return self._folder / digest[:2] / digest

    def put(self, content: bytes) -> str:
        digest = sha256(content)
        if not self.path(digest).exists():
            write_durably(self.path(digest), content)
        return digest

    def put_copy(self, source: Path) -> str:
        """For a file of any size."""
        with source.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            if not self.path(digest).exists():
                file.seek(0)
                write_durably(self.path(digest), file)
        return digest

    def read(self, digest: str, offset: int = 0, size: int = -1) -> bytes:
        with self.path(digest).open("rb") as file:
            file.seek(offset)
            return file.read(size)
