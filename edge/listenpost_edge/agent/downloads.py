"""The files of releases, named by their hashes. A download goes on from wherever it was cut off."""

import os
from collections.abc import Iterable
from pathlib import Path

from listenpost_proto.base import sha256
from listenpost_proto.errors import ListenpostError
from listenpost_proto.files import sync_folder
from listenpost_proto.release import Chunk, Manifest, Pull, ReleaseFile


class DamagedError(ListenpostError):
    """The file has been deleted, and pulling it again may help."""


class Downloads:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(exist_ok=True)

    def next_pull(self, manifest: Manifest) -> Pull | None:
        for file in self._missing(manifest):
            return Pull(sha256=file.sha256, offset=self._received(file))
        return None

    def share_received(self, manifest: Manifest) -> float:
        lacking = sum(max(0, file.size - self._received(file)) for file in self._missing(manifest))
        return round(1 - lacking / sum(file.size for file in manifest.files.values()), 2)

    def receive(self, manifest: Manifest, chunk: Chunk) -> None:
        """Any chunk but the next one is an echo of a request that was repeated."""
        if self.next_pull(manifest) != Pull(sha256=chunk.sha256, offset=chunk.offset):
            return
        file = self._missing(manifest)[0]
        with self._partial(file).open("ab") as partial:
            partial.write(chunk.data)
            is_whole = partial.tell() >= file.size or not chunk.data
            if is_whole:
                partial.flush()
                os.fsync(partial.fileno())
        if is_whole:
            self._partial(file).replace(self.folder / file.sha256)
            sync_folder(self.folder)

    def read(self, manifest: Manifest, role: str) -> bytes:
        if role not in manifest.files:
            raise ListenpostError(f"it holds no {role} model")
        path = self.folder / manifest.files[role].sha256
        if not path.exists() or sha256(content := path.read_bytes()) != path.name:
            path.unlink(missing_ok=True)
            raise DamagedError(f"its {role} file is not the one that was signed")
        return content

    def keep_only(self, manifests: Iterable[Manifest]) -> None:
        needed = {file.id for manifest in manifests for file in manifest.files.values()}
        for path in self.folder.iterdir():
            if not path.name.startswith(tuple(needed)):
                path.unlink(missing_ok=True)

    def _missing(self, manifest: Manifest) -> list[ReleaseFile]:
        return [file for file in manifest.files.values() if not (self.folder / file.sha256).exists()]

    def _received(self, file: ReleaseFile) -> int:
        try:
            return self._partial(file).stat().st_size
        except FileNotFoundError:
            return 0

    def _partial(self, file: ReleaseFile) -> Path:
        return self.folder / f"{file.sha256}.part"
