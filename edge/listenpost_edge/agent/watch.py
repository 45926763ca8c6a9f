"""Noticing recordings in a folder once they have stopped changing.

It polls, because change notices do not reach across mounts that come and go.
"""

import os
import time
from collections.abc import Callable
from pathlib import Path

from ..recorders.find import find_recordings


class Watcher:
    def __init__(
        self,
        folder: Path,
        settle_s: float,
        steady: Callable[[], float] = time.monotonic,
        pulse: Callable[[], None] = lambda: None,
    ) -> None:
        self.folder = folder
        self.unsettled = 0
        self._settle_s = settle_s
        self._steady = steady
        self._pulse = pulse
        # Each file's last stamp, and since when it has had it; None once it has been handed out.
        # Names as plain strings take a fraction of the memory of paths.
        self._files: dict[str, tuple[int, float | None]] = {}

    @property
    def is_there(self) -> bool:
        return os.path.isdir(self.folder)  # noqa: PTH112 (Path.is_dir raises on a card that has failed)

    def poll(self) -> list[str]:
        """The files that have settled since the last call."""
        files, settled = {}, []
        for path in find_recordings([self.folder]) if self.is_there else ():
            self._pulse()
            name, stamp, now = str(path), _stamp(path), self._steady()
            last, since = self._files.pop(name, (None, now))
            if stamp is None:
                continue
            if stamp != last:
                since = now
            elif since is not None and now - since >= self._settle_s:
                settled.append(name)
                since = None
            files[name] = stamp, since
        self._files = files
        self.unsettled = sum(since is not None for _, since in files.values())
        return settled

    def is_unchanged(self, path: Path) -> bool:
        known = self._files.get(str(path))
        return known is not None and known[0] == _stamp(path)

    def forget(self, path: Path) -> None:
        """Have the file handed out again."""
        self._files.pop(str(path), None)

    def forget_all(self) -> None:
        self._files.clear()


def _stamp(path: Path) -> int | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))
