"""Bringing a database up to date."""

import sqlite3
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from listenpost_proto.errors import ListenpostError

MIGRATIONS = Path(__file__).with_name("migrations")


def alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    return config


def migrate(engine: Engine) -> None:
    try:
        with engine.connect() as connection:
            if isinstance(driver := connection.connection.driver_connection, sqlite3.Connection):
                # SQLite alters a table by copying and dropping it, which would delete rows that point to it.
                driver.execute("PRAGMA foreign_keys=OFF")
            with connection.begin():
                upgrade(connection, "head")
    except DBAPIError as error:
        raise ListenpostError(f"Cannot open the database: {error.orig}") from None
    finally:
        # That connection must not be used again.
        engine.dispose()


def upgrade(connection: Connection, revision: str) -> None:
    try:
        command.upgrade(alembic_config(connection), revision)
    except CommandError as error:
        raise ListenpostError(
            f"The database is from a newer Listenpost. Upgrade this one. ({error})"
        ) from None
