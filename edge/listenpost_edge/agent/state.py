"""All that a device must remember, in one SQLite file, so that one commit covers a whole recording."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from listenpost_proto.errors import ListenpostError

STATE_FILE = "state.db"
# Step n takes the schema from version n to n + 1. Released steps never change.
_MIGRATIONS = [
    """
    CREATE TABLE notes (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
    CREATE TABLE files (signature TEXT PRIMARY KEY, has_failed INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE recordings (id TEXT PRIMARY KEY, first_mark TEXT, body BLOB NOT NULL);
    CREATE INDEX recordings_by_mark ON recordings (first_mark);
    CREATE TABLE outbox (
        position INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL,
        lane INTEGER NOT NULL, status TEXT NOT NULL, size INTEGER NOT NULL, created REAL NOT NULL,
        rejected TEXT, era REAL, receipted REAL, body BLOB NOT NULL
    );
    CREATE INDEX outbox_by_status ON outbox (status, lane, position, size, created, id);
    CREATE TABLE tallies (
        message TEXT NOT NULL, recorder TEXT, day TEXT, target TEXT NOT NULL, detections INTEGER NOT NULL,
        best REAL NOT NULL, PRIMARY KEY (message, target)
    ) WITHOUT ROWID;
    CREATE TABLE pools (
        id TEXT PRIMARY KEY, ends REAL NOT NULL, covered REAL NOT NULL, added REAL NOT NULL,
        closed INTEGER NOT NULL DEFAULT 0
    ) WITHOUT ROWID;
    CREATE INDEX pools_by_closed ON pools (closed);
    CREATE TABLE candidates (
        pool TEXT NOT NULL, target TEXT NOT NULL, reason TEXT NOT NULL, stratum INTEGER NOT NULL,
        rank REAL NOT NULL, sent INTEGER NOT NULL DEFAULT 0, body BLOB
    );
    CREATE INDEX candidates_by_rank ON candidates (pool, target, reason, stratum, sent, rank);
    CREATE INDEX candidates_unsent ON candidates (pool) WHERE NOT sent;
    CREATE TABLE kept_clips (
        position INTEGER PRIMARY KEY, detection TEXT NOT NULL UNIQUE, size INTEGER NOT NULL,
        body BLOB NOT NULL
    );
    CREATE INDEX kept_clips_by_age ON kept_clips (position, size);
    CREATE TABLE edges (
        position INTEGER PRIMARY KEY, stream TEXT NOT NULL, side TEXT NOT NULL, time REAL NOT NULL,
        partner TEXT, size INTEGER NOT NULL, body BLOB NOT NULL
    );
    CREATE INDEX edges_by_time ON edges (stream, side, time, size);
    CREATE TABLE clocks (
        id INTEGER PRIMARY KEY, boot TEXT NOT NULL, host_origin REAL NOT NULL, origin REAL NOT NULL,
        began REAL NOT NULL, is_impossible INTEGER NOT NULL, is_checked INTEGER NOT NULL, correction REAL
    );
    CREATE TABLE reserve (filler BLOB NOT NULL);
    """,
]
# Unlike a write-ahead log, a journal that is never deleted needs no new room, even after a restart. So on
# a full disk whatever is deleted here can be written again, and no other program can take that room.
_PRAGMAS = (
    "PRAGMA journal_mode=PERSIST; PRAGMA synchronous=FULL; PRAGMA secure_delete=OFF; PRAGMA cache_size=200"
)
_CANNOT_WRITE = {
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_BUSY,
}


class NoRoomError(OSError):
    """Nothing was stored, because the disk is full or failing. It may well pass."""

    def __init__(self, message: str, is_full: bool) -> None:
        super().__init__(message)
        self.is_full = is_full


class State:
    """Shared by the agent's threads, which take turns."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = threading.RLock()
        with _explained():
            self._connection = sqlite3.connect(
                folder / STATE_FILE, timeout=30, isolation_level=None, check_same_thread=False
            )
            try:
                self._migrate()
            except BaseException:
                self._connection.close()
                raise

    def _migrate(self) -> None:
        self._connection.executescript(_PRAGMAS)
        version = self.value("PRAGMA user_version")
        if version > len(_MIGRATIONS):
            raise ListenpostError(f"{self.folder} was written by a newer Listenpost. Upgrade this one.")
        for number, step in enumerate(_MIGRATIONS[version:], version + 1):
            self._connection.executescript(f"BEGIN; {step}; PRAGMA user_version={number}; COMMIT")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Everything inside is stored, or none of it. An inner transaction joins the outer one."""
        with self.lock, _explained():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def execute(self, sql: str, *parameters: object) -> list[Any]:
        with self.lock, _explained():
            return self._connection.execute(sql, parameters).fetchall()

    def value(self, sql: str, *parameters: object) -> Any:
        """The first cell of the first row, or None."""
        rows = self.execute(sql, *parameters)
        return rows[0][0] if rows else None

    def note(self, name: str) -> Any:
        return self.value("SELECT value FROM notes WHERE name = ?", name)

    def set_note(self, name: str, value: object) -> None:
        if value is None:
            self.execute("DELETE FROM notes WHERE name = ?", name)
        else:
            self.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, value)

    def shed(self, table: str, order: str, size: int, where: str = "1") -> int:
        """Delete rows in that order until `size` bytes have gone, and say how many rows that took."""
        deleted = 0
        sql = f"SELECT position, size FROM {table} WHERE {where} ORDER BY {order} LIMIT 200"
        with self.transaction():
            while size > 0 and (rows := self.execute(sql)):
                for position, of_row in rows:
                    if size > 0:
                        self.execute(f"DELETE FROM {table} WHERE position = ?", position)
                        size, deleted = size - of_row, deleted + 1
        return deleted

    def total_size(self, table: str, where: str = "1") -> int:
        return int(self.value(f"SELECT total(size) FROM {table} WHERE {where}"))

    def close(self) -> None:
        with self.lock:
            self._connection.close()


def is_damage(error: sqlite3.Error) -> bool:
    return _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        if _code(error) not in _CANNOT_WRITE:
            raise
        is_full = _code(error) == sqlite3.SQLITE_FULL
        raise NoRoomError("the disk is full" if is_full else f"the disk fails: {error}", is_full) from None
