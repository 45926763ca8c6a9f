"""Bringing a database up to date."""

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
        with engine.begin() as connection:
            upgrade(connection, "head")
    except DBAPIError as error:
        raise ListenpostError(f"Cannot open the database: {error.orig}") from None


def upgrade(connection: Connection, revision: str) -> None:
    try:
        command.upgrade(alembic_config(connection), revision)
    except CommandError as error:
        raise ListenpostError(
            f"The database is from a newer Listenpost. Upgrade this one. ({error})"
        ) from None
