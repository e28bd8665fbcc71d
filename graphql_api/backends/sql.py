"""The SQL engine, with the differences between SQLite and PostgreSQL kept in one place."""

import asyncio
import contextlib
import sqlite3
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from graphql_api.base.errors import Unavailable

DATABASE = "The database"

_TIMEOUT_SECONDS = 10
_WAL_TRIES = 5
_NAMING = {
    "pk": "pk_%(table_name)s",
    "fk": "fk_%(table_name)s_%(column_0_name)s",
    "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    "uq": "uq_%(table_name)s_%(column_0_N_name)s",
}

# `Database.version`, for those who hold no database of their own.
Version = Callable[[], int | None]


def new_metadata() -> sa.MetaData:
    """Each package keeps its own tables. Named constraints let SQLite migrations alter them."""
    return sa.MetaData(naming_convention=_NAMING)


class UtcDateTime(sa.TypeDecorator[datetime]):
    """SQLite forgets time zones, so store UTC and say so again on the way out."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value if value.tzinfo else value.replace(tzinfo=UTC))


class Database:
    def __init__(self, url: str) -> None:
        self.is_sqlite = sa.make_url(url).get_backend_name() == "sqlite"
        self._engine = create_async_engine(
            url,
            connect_args=_SQLITE_OPTIONS if self.is_sqlite else _POSTGRES_OPTIONS,
            pool_pre_ping=not self.is_sqlite,
            pool_size=10,
            hide_parameters=True,
        )
        # SQLite has one writer. Taking turns here is much faster than its sleep-and-retry.
        self._turn = asyncio.Lock() if self.is_sqlite else contextlib.nullcontext()
        self._onlooker: sqlite3.Connection | None = None
        self._reader: sa.Engine | None = None
        if self.is_sqlite:
            sa.event.listen(self._engine.sync_engine, "connect", _configure_sqlite)
        if self.is_sqlite and self._engine.url.database not in (None, "", ":memory:"):
            # aiosqlite goes to its thread and back six times for a query, at three times the cost.
            plain = self._engine.url.set(drivername="sqlite")
            self._reader = sa.create_engine(
                plain, connect_args=_SQLITE_OPTIONS, pool_size=10, hide_parameters=True
            )
            sa.event.listen(self._reader, "connect", _configure_sqlite)

    async def close(self) -> None:
        await self._engine.dispose()
        if self._reader:
            self._reader.dispose()
        if self._onlooker:
            self._onlooker.close()

    def version(self) -> int | None:
        """A number that changes with each commit of any process, or None if it cannot be had.

        SQLite tells it in microseconds and without waiting, which spares a reader its query.
        """
        if self._reader is None:
            return None
        try:
            if self._onlooker is None:
                # It never writes, since SQLite leaves a connection's own commits out.
                [path], options = self._engine.dialect.create_connect_args(self._engine.url)
                self._onlooker = sqlite3.connect(path, **{**options, "timeout": 0})
            [(version,)] = self._onlooker.execute("PRAGMA data_version")
        except sqlite3.Error:
            return None
        return int(version)

    @property
    def clock(self) -> sa.ColumnElement[float]:
        """The database's own time in seconds, on which all replicas agree."""
        sqlite = "((julianday('now') - 2440587.5) * 86400.0)"
        postgres = "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"
        return sa.literal_column(sqlite if self.is_sqlite else postgres, sa.Double())

    async def rows(self, statement: sa.Executable) -> list[sa.RowMapping]:
        with _outages(in_doubt=False):
            if self._reader:
                return await asyncio.to_thread(_read, self._reader, statement)
            async with self._engine.connect() as connection:
                return list((await connection.execute(statement)).mappings())

    async def row(self, statement: sa.Executable) -> sa.RowMapping | None:
        return next(iter(await self.rows(statement)), None)

    async def write(self, statement: sa.Executable) -> int:
        """Run one statement in a transaction of its own, and count the rows that it touched."""
        async with self.transaction() as connection:
            return (await connection.execute(statement)).rowcount

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[AsyncConnection]:
        with _outages(in_doubt=True):
            async with self._turn, self._engine.begin() as connection:
                if self.is_sqlite:
                    # A deferred transaction that reads first cannot wait for the write lock.
                    await connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection


_SQLITE_OPTIONS: dict[str, object] = {"timeout": _TIMEOUT_SECONDS}
_POSTGRES_OPTIONS: dict[str, object] = {
    "timeout": _TIMEOUT_SECONDS,
    "command_timeout": 3 * _TIMEOUT_SECONDS,
    # A replica that is paused inside a transaction must not hold its row locks for ever.
    "server_settings": {"idle_in_transaction_session_timeout": f"{_TIMEOUT_SECONDS}s"},
}


def _read(engine: sa.Engine, statement: sa.Executable) -> list[sa.RowMapping]:
    with engine.connect() as connection:
        return list(connection.execute(statement).mappings())


def _configure_sqlite(connection: Any, _record: object) -> None:
    cursor = connection.cursor()
    # Where two connections turn a new file to WAL at once, SQLite fails one without waiting.
    for tries_left in reversed(range(_WAL_TRIES)):
        try:
            cursor.execute("PRAGMA journal_mode = WAL")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or not tries_left:
                raise
    cursor.execute("PRAGMA foreign_keys = ON")
    cursor.close()


@contextlib.contextmanager
def _outages(*, in_doubt: bool) -> Iterator[None]:
    try:
        yield
    except (sa.exc.IntegrityError, sa.exc.ProgrammingError, sa.exc.DataError):
        raise
    except (sa.exc.DBAPIError, sa.exc.TimeoutError, OSError) as error:
        raise Unavailable(DATABASE, "it did not answer", in_doubt=in_doubt) from error
