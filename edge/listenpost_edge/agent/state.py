"""All that a device must remember, in one SQLite file, so that one commit covers a whole recording."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from listenpost_proto.errors import ListenpostError

# Step n takes the schema from version n to n + 1. Released steps never change.
_MIGRATIONS = [
    """
    CREATE TABLE notes (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
    CREATE TABLE files (signature TEXT PRIMARY KEY, failed_with TEXT) WITHOUT ROWID;
    CREATE TABLE recordings (id TEXT PRIMARY KEY, first_mark TEXT, body BLOB NOT NULL);
    CREATE INDEX recordings_by_mark ON recordings (first_mark);
    CREATE TABLE outbox (
        position INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, status TEXT NOT NULL,
        size INTEGER NOT NULL, created REAL NOT NULL, rejected TEXT, body BLOB NOT NULL
    );
    CREATE INDEX outbox_by_status ON outbox (status, kind, position, size, created);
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
    CREATE TABLE kept_clips (
        position INTEGER PRIMARY KEY, detection TEXT NOT NULL UNIQUE, size INTEGER NOT NULL,
        body BLOB NOT NULL
    );
    CREATE INDEX kept_clips_by_age ON kept_clips (position, size);
    """,
]


class State:
    """Shared by the agent's threads, which take turns."""

    def __init__(self, folder: Path) -> None:
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(folder / "state.db", isolation_level=None, check_same_thread=False)
        self._connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL")
        version = self.value("PRAGMA user_version")
        if version > len(_MIGRATIONS):
            raise ListenpostError(f"{folder} was written by a newer Listenpost. Upgrade this one.")
        for number, step in enumerate(_MIGRATIONS[version:], version + 1):
            self._connection.executescript(f"BEGIN; {step}; PRAGMA user_version={number}; COMMIT")

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Everything inside is stored, or none of it. An inner transaction joins the outer one."""
        with self._lock:
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def execute(self, sql: str, *parameters: object) -> list[Any]:
        with self._lock:
            return self._connection.execute(sql, parameters).fetchall()

    def value(self, sql: str, *parameters: object) -> Any:
        """The first cell of the first row, or None."""
        rows = self.execute(sql, *parameters)
        return rows[0][0] if rows else None

    def note(self, name: str) -> Any:
        return self.value("SELECT value FROM notes WHERE name = ?", name)

    def set_note(self, name: str, value: object) -> None:
        self.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", name, value)

    def close(self) -> None:
        with self._lock:
            self._connection.close()
