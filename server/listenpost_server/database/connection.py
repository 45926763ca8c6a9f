"""Connecting to SQLite or PostgreSQL so that both behave alike."""

import sqlite3
import threading
from functools import partial
from pathlib import Path
from typing import cast

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url

WRITES = "listenpost_writes"
_PATIENCE_S = 60
_POOL = {"pool_size": 10, "max_overflow": 50}
# Left to the system, a cut link to PostgreSQL would go unnoticed for hours.
_DEAD_LINKS = {
    "connect_timeout": "10",
    "keepalives_idle": "15",
    "keepalives_interval": "5",
    "keepalives_count": "3",
    "tcp_user_timeout": "30000",
}


def connect(url: str | None, default_file: Path) -> Engine:
    address = make_url(url) if url else URL.create("sqlite", database=str(default_file.resolve()))
    if address.get_backend_name() != "sqlite":
        address = address.set(drivername="postgresql+psycopg", query={**_DEAD_LINKS, **address.query})
        return create_engine(address, pool_pre_ping=True, **_POOL)
    options = {"timeout": _PATIENCE_S, "isolation_level": None, "factory": _Sqlite}
    engine = create_engine(address, connect_args=options, **_POOL)
    event.listen(engine, "connect", _configure_sqlite)
    event.listen(engine, "begin", partial(_begin_sqlite, threading.Lock()))
    return engine


class _Sqlite(sqlite3.Connection):
    """A process's writers queue on a lock. SQLite's own waiting polls, up to 0.1 s apart, in no order."""

    turn: threading.Lock | None = None

    def commit(self) -> None:
        super().commit()
        self._pass_turn()

    def rollback(self) -> None:
        super().rollback()
        self._pass_turn()

    def close(self) -> None:
        super().close()
        self._pass_turn()

    def _pass_turn(self) -> None:
        turn, self.turn = self.turn, None
        if turn:
            turn.release()


def _configure_sqlite(connection: sqlite3.Connection, record: object) -> None:
    # FULL, because a receipt tells the device that it may forget.
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")


def _begin_sqlite(turn: threading.Lock, connection: Connection) -> None:
    writes = connection.get_execution_options().get(WRITES)
    if writes and turn.acquire(timeout=_PATIENCE_S):
        cast(_Sqlite, connection.connection.driver_connection).turn = turn
    # A transaction that reads and only then asks to write fails at once if another wrote in between.
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
