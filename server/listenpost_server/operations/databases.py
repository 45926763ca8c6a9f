"""Copying a whole database between SQLite and PostgreSQL, a few rows at a time.

Tables are read from the database, not from the code, so this works at any step of the migrations.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import psycopg
from alembic.migration import MigrationContext
from psycopg import sql
from sqlalchemy import JSON, URL, Connection, Engine, MetaData, Table, Text, cast, create_engine, func, select
from sqlalchemy.schema import AddConstraint, DropConstraint

from listenpost_proto.errors import ListenpostError

from ..database.migrate import upgrade

_ROWS_AT_ONCE = 500


def sqlite_file(engine: Engine) -> Path | None:
    return Path(engine.url.database or "") if engine.dialect.name == "sqlite" else None


@contextmanager
def opened(file: Path) -> Iterator[Connection]:
    """An SQLite file that no server uses. Foreign keys are not enforced, so tables fill in any order."""
    engine = create_engine(URL.create("sqlite", database=str(file)))
    try:
        with engine.begin() as connection:
            yield connection
    finally:
        engine.dispose()


def revision_of(connection: Connection) -> str | None:
    return MigrationContext.configure(connection).get_current_revision()


def tables_of(connection: Connection) -> dict[str, Table]:
    """JSON is taken as text, which carries it over unchanged."""
    found = MetaData()
    found.reflect(connection)
    for table in found.tables.values():
        for column in table.c:
            if isinstance(column.type, JSON):
                column.type, column.info["is_json"] = Text(), True
    return {name: table for name, table in found.tables.items() if name != "alembic_version"}


def count_rows(connection: Connection) -> dict[str, int]:
    return {
        name: connection.scalar(select(func.count()).select_from(table)) or 0
        for name, table in tables_of(connection).items()
    }


def save_as_sqlite(engine: Engine, file: Path) -> None:
    """The database as it is at one moment. Writers go on meanwhile."""
    if live := sqlite_file(engine):
        with closing(sqlite3.connect(live, timeout=60)) as source, closing(sqlite3.connect(file)) as copy:
            source.backup(copy)
            copy.execute("PRAGMA journal_mode=DELETE")
        return
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as one, opened(file) as other:
        upgrade(other, revision_of(one) or "base")
        sources = tables_of(one)
        for name, table in tables_of(other).items():
            other.execute(table.delete())
            for rows in _rows(one, sources[name]):
                other.execute(table.insert(), [row._asdict() for row in rows])


def load_postgresql(file: Path, engine: Engine) -> None:
    """Replaces the study's tables in one transaction, so a failure leaves them as they were."""
    with opened(file) as source, engine.begin() as target:
        old = MetaData()
        old.reflect(target)
        old.drop_all(target)
        upgrade(target, revision_of(source) or "base")
        sources, tables = tables_of(source), tables_of(target)
        # Checking each table once at the end is far quicker than row by row, and needs no order.
        references = [key for table in tables.values() for key in table.foreign_key_constraints]
        for key in references:
            target.execute(DropConstraint(key))
        for name, table in tables.items():
            target.execute(table.delete())
            _copy_in(target, sources[name], _rows(source, sources[name]))
            if (counter := table.autoincrement_column) is not None:
                sequence = func.pg_get_serial_sequence(f'"{name}"', counter.name)
                target.execute(select(func.setval(sequence, func.coalesce(func.max(counter), 0) + 1, False)))
        for key in references:
            target.execute(AddConstraint(key))
        if count_rows(target) != count_rows(source):
            raise ListenpostError("PostgreSQL did not take every row, so nothing was changed in it.")
        target.exec_driver_sql("ANALYZE")


def digests_named(connection: Connection) -> Iterator[str]:
    """The stored files that rows point to."""
    for table in tables_of(connection).values():
        for column in table.c:
            if column.name.endswith("sha256"):
                yield from connection.scalars(select(column).where(column.is_not(None)))


def _rows(connection: Connection, table: Table) -> Iterator[Sequence[Any]]:
    columns = [cast(one, Text).label(one.name) if one.info.get("is_json") else one for one in table.c]
    return connection.execute(select(*columns).execution_options(yield_per=_ROWS_AT_ONCE)).partitions()


def _copy_in(target: Connection, table: Table, batches: Iterator[Sequence[Any]]) -> None:
    names = sql.SQL(", ").join(sql.Identifier(column.name) for column in table.c)
    statement = sql.SQL("COPY {} ({}) FROM STDIN").format(sql.Identifier(table.name), names)
    driver: Any = target.connection.driver_connection
    try:
        with driver.cursor() as cursor, cursor.copy(statement) as copy:
            for rows in batches:
                for row in rows:
                    copy.write_row(row)
    except psycopg.Error as error:
        raise ListenpostError(f"PostgreSQL refused a row of the table {table.name}: {error}") from None
