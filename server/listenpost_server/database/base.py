"""The base of all tables."""

from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any, ClassVar

from sqlalchemy import JSON, DateTime, Dialect, Double, Executable, MetaData, TypeDecorator
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import DeclarativeBase, Session, mapped_column


def now() -> datetime:
    return datetime.now(UTC)


class UtcTime(TypeDecorator[datetime]):
    """SQLite has no time zones, so times are stored bare, in UTC."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


Key = Annotated[str, mapped_column(primary_key=True)]
Number = Annotated[int, mapped_column(primary_key=True)]
Created = Annotated[datetime, mapped_column(default=now)]
Json = dict[str, Any]


class Base(DeclarativeBase):
    # SQLite can only migrate constraints that have names.
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar = {datetime: UtcTime, float: Double, Json: JSON, list[str]: JSON}


def insert_new(session: Session, table: type[Base], **values: Any) -> bool:
    """Insert a row unless it is there already, and say whether it was new. Safe between workers."""
    return insert_all_new(session, table, [values]) == 1


def insert_all_new(session: Session, table: type[Base], rows: Sequence[Json]) -> int:
    """Insert those rows that are not there already, and count them."""
    return len(keys_inserted(session, table, rows))


def keys_inserted(session: Session, table: type[Base], rows: Sequence[Json]) -> Sequence[Any]:
    """The same, giving the first column of each new row's primary key."""
    statement = _insert_if_new(session.get_bind().dialect.name, table)
    return session.connection().execute(statement, rows).scalars().all() if rows else []


def upsert(dialect: str, table: type[Base]) -> sqlite.Insert | postgresql.Insert:
    """An insert that can be told what to do on a conflict."""
    return sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)


@cache
def _insert_if_new(dialect: str, table: type[Base]) -> Executable:
    return upsert(dialect, table).on_conflict_do_nothing().returning(*table.__table__.primary_key)
