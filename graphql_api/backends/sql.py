"""The SQL database, which is SQLite or PostgreSQL."""

import contextlib
import json
from collections.abc import AsyncIterator, Callable, Iterator
from datetime import UTC, datetime
from typing import Any, Protocol, TypeVar

import pydantic_core
import sqlalchemy as sa

from graphql_api.backends.postgres import Postgres
from graphql_api.backends.sqlite import Sqlite
from graphql_api.base.errors import Unavailable

T = TypeVar("T")

DATABASE = "The database"

_TIMEOUT_SECONDS = 10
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


class Transaction(Protocol):
    async def execute(
        self, statement: sa.Executable, parameters: Any = None
    ) -> sa.CursorResult[Any]: ...

    async def run_sync(self, work: Callable[[sa.Connection], T], /) -> T: ...


class Database:
    def __init__(self, url: str) -> None:
        parsed = sa.make_url(url)
        self.is_sqlite = parsed.get_backend_name() == "sqlite"
        self._engine = (Sqlite if self.is_sqlite else Postgres)(
            parsed,
            _TIMEOUT_SECONDS,
            pool_size=10,
            hide_parameters=True,
            json_serializer=_to_json,
            json_deserializer=_from_json,
        )
        # The database's own time in seconds, on which all replicas agree.
        self.clock: sa.ColumnElement[float] = sa.literal_column(self._engine.clock, sa.Double())

    async def close(self) -> None:
        await self._engine.close()

    def version(self) -> int | None:
        """A number that changes with each commit of any process, or None if it cannot be had.

        SQLite tells it in microseconds and without waiting, which spares a reader its query.
        """
        return self._engine.version()

    async def rows(self, statement: sa.Executable) -> list[sa.RowMapping]:
        with _outages(in_doubt=False):
            return await self._engine.rows(statement)

    async def look_up(self, statement: sa.Executable, **values: object) -> list[sa.RowMapping]:
        """`rows`, but cheaper, for a query that an index leads straight to what it returns."""
        with _outages(in_doubt=False):
            return await self._engine.look_up(statement, values)

    async def rows_by_index(self, statement: sa.Executable) -> list[sa.RowMapping]:
        """`rows`, by the index that leads to the fewest, where PostgreSQL might guess otherwise."""
        with _outages(in_doubt=False):
            return await self._engine.rows_by_index(statement)

    async def columns(self, query: sa.Select[Any]) -> list[list[Any]]:
        """For thousands of short rows, in any order. SQLite gives a time as text."""
        (row,) = await self.rows(
            query.with_only_columns(*map(self.gathered, query.selected_columns))
        )
        return [each or [] for each in row.values()]

    def gathered(self, column: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
        """All of a column's values as one list, which is read much faster than a row for each."""
        if self.is_sqlite:
            return sa.func.json_group_array(column, type_=sa.JSON())
        return sa.func.array_agg(column, type_=sa.types.NullType())

    async def row(self, statement: sa.Executable) -> sa.RowMapping | None:
        return next(iter(await self.rows(statement)), None)

    async def write(self, statement: sa.Executable) -> int:
        """Run one statement in a transaction of its own, and count the rows that it touched."""
        with _outages(in_doubt=True):
            return await self._engine.write(statement)

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        with _outages(in_doubt=True):
            async with self._engine.transaction() as connection:
                yield connection


def _to_json(value: object) -> str:
    """Bytes are JSON already."""
    if isinstance(value, bytes):
        return value.decode()
    try:
        return pydantic_core.to_json(value, ensure_ascii=True).decode()
    except ValueError:
        return json.dumps(value)  # Five times slower, but it can write half a surrogate pair.


def _from_json(text: str) -> Any:
    try:
        return pydantic_core.from_json(text)
    except ValueError:
        return json.loads(text)


@contextlib.contextmanager
def _outages(*, in_doubt: bool) -> Iterator[None]:
    try:
        yield
    except (sa.exc.IntegrityError, sa.exc.ProgrammingError, sa.exc.DataError):
        raise
    except (sa.exc.DBAPIError, sa.exc.TimeoutError, OSError) as error:
        raise Unavailable(DATABASE, "it did not answer", in_doubt=in_doubt) from error
