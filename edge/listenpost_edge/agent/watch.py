"""Noticing recordings in a folder once they have stopped changing.

It polls, because change notices do not reach across mounts that come and go.
"""

import hashlib
import os
import time
from pathlib import Path

from ..recorders.find import find_recordings

_SAMPLE_BYTES = 4096
_Stamp = tuple[int, int, int, int]


class Watcher:
    def __init__(self, folder: Path, settle_s: float) -> None:
        self.folder = folder
        self.unsettled = 0
        self._settle_s = settle_s
        # Each file's last stamp, and since when it has had it; None once it has been handed out.
        self._files: dict[Path, tuple[_Stamp, float | None]] = {}

    def poll(self) -> list[Path]:
        """The files that have settled since the last call."""
        now = time.monotonic()
        files, settled = {}, []
        for path in find_recordings([self.folder]) if self.folder.is_dir() else ():
            try:
                stamp = _stamp(path.stat())
            except OSError:
                continue
            last, since = self._files.get(path, (None, now))
            if stamp != last:
                since = now
            elif since is not None and now - since >= self._settle_s:
                settled.append(path)
                since = None
            files[path] = stamp, since
        self._files = files
        self.unsettled = sum(since is not None for _, since in files.values())
        return settled

    def is_unchanged(self, path: Path) -> bool:
        try:
            return path in self._files and self._files[path][0] == _stamp(path.stat())
        except OSError:
            return False

    def forget(self, path: Path) -> None:
        """Have the file handed out again."""
        self._files.pop(path, None)


def file_signature(path: Path) -> str:
    """Tells cheaply whether this very file was read before.

    Two recorders on one schedule give the same name, size and time, so some content counts too.
    """
    with path.open("rb") as file:
        status = os.fstat(file.fileno())
        digest = hashlib.sha256(os.fsencode(f"{path.name} {status.st_size} {status.st_mtime_ns}"))
        for offset in (0, status.st_size // 2, max(0, status.st_size - _SAMPLE_BYTES)):
            file.seek(offset)
            digest.update(file.read(_SAMPLE_BYTES))
    return digest.hexdigest()[:32]


def _stamp(status: os.stat_result) -> _Stamp:
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
