"""Connecting to SQLite or PostgreSQL so that both behave alike."""

import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url

WRITES = "listenpost_writes"
_POOL = {"pool_size": 10, "max_overflow": 50}


def connect(url: str | None, default_file: Path) -> Engine:
    address = make_url(url) if url else URL.create("sqlite", database=str(default_file.resolve()))
    if address.get_backend_name() != "sqlite":
        return create_engine(address.set(drivername="postgresql+psycopg"), pool_pre_ping=True, **_POOL)
    engine = create_engine(address, connect_args={"timeout": 60, "isolation_level": None}, **_POOL)
    event.listen(engine, "connect", _configure_sqlite)
    event.listen(engine, "begin", _begin_sqlite)
    return engine


def _configure_sqlite(connection: sqlite3.Connection, record: object) -> None:
    # FULL, because a receipt tells the device that it may forget.
    connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON")


def _begin_sqlite(connection: Connection) -> None:
    # A transaction that reads and only then asks to write fails at once if another wrote in between.
    connection.exec_driver_sql(
        "BEGIN IMMEDIATE" if connection.get_execution_options().get(WRITES) else "BEGIN"
    )
