"""Storing on a disk that is full: what matters least makes room for what matters most."""

import logging
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress

from .state import NoRoomError, State

log = logging.getLogger(__name__)

# Frees about that many bytes, and says how many things went.
Shed = Callable[[int], int]

_FIRST_SHED_BYTES = 200_000
# Held back for reports alone: weeks of them on a live device.
_RESERVE_ROWS, _ROW_BYTES = 16, 250_000
_JOURNAL_ROWS = 4


class Disk:
    """`for_clips` is given up to store anything, in that order; `for_reports` only to store reports."""

    def __init__(self, state: State, for_clips: Sequence[Shed], for_reports: Sequence[Shed]) -> None:
        # Why nothing could be stored at the last try.
        self.fault: str | None = None
        self._state = state
        self._for_clips = for_clips
        self._for_reports = (*for_reports, self._shed_reserve)

    def write(self, store: Callable[[bool], None]) -> bool:
        """Run `store(with_clips)` in one transaction, and say whether it took."""
        try:
            try:
                self._write(lambda: store(True), self._for_clips)
            except NoRoomError:
                self._write(lambda: store(False), self._for_reports)
        except NoRoomError as error:
            if not self.fault:
                log.error("Cannot store anything: %s. Waiting for room.", error)
            self.fault = f"Nothing can be stored in {self._state.folder}: {error}. Make room there."
            return False
        self.fault = None
        return True

    def free_bytes(self) -> int:
        return shutil.disk_usage(self._state.folder).free

    def fill_reserve(self) -> None:
        missing = _RESERVE_ROWS - self._state.value("SELECT count(*) FROM reserve")
        if missing and self.free_bytes() > 2 * missing * _ROW_BYTES:
            with suppress(NoRoomError):
                with self._state.transaction():
                    for _ in range(missing):
                        self._state.execute("INSERT INTO reserve VALUES (zeroblob(?))", _ROW_BYTES)
                # Writing over some of it grows the journal, which could not grow once the disk is full.
                sql = "UPDATE reserve SET filler = randomblob(?) WHERE rowid <= ?"
                self._state.execute(sql, _ROW_BYTES, _JOURNAL_ROWS)

    def _write(self, store: Callable[[], None], sheds: Sequence[Shed]) -> None:
        size = _FIRST_SHED_BYTES
        while True:
            try:
                with self._state.transaction():
                    return store()
            except NoRoomError as error:
                if not error.is_full or not any(shed(size) for shed in sheds):
                    raise
            # Small steps at first, and none so large that the journal would have to grow.
            size = min(2 * size, 10 * _FIRST_SHED_BYTES)

    def _shed_reserve(self, size: int) -> int:
        sql = "DELETE FROM reserve WHERE rowid = (SELECT max(rowid) FROM reserve) RETURNING rowid"
        return len(self._state.execute(sql))
