"""SQLite under asyncio.

A hand-over to a thread and back costs several times what a short statement does. So only what can
take long goes to a thread: a commit, which waits for the disk, and a query of unknown size.
"""

import asyncio
import contextlib
import sqlite3
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, TypeVar

import sqlalchemy as sa

T = TypeVar("T")

_RETRY_SECONDS = 0.005


class Sqlite:
    clock = "((julianday('now') - 2440587.5) * 86400.0)"

    def __init__(self, url: sa.URL, patience_seconds: float, **options: Any) -> None:
        # Neither the pool nor SQLite may wait, since that would hold up the event loop.
        self._engine = sa.create_engine(
            url.set(drivername="sqlite"),
            connect_args={"timeout": 0},
            max_overflow=-1,
            # Each connection has a cache of its own, and the last one's is the warmest.
            pool_use_lifo=True,
            **options,
        )
        sa.event.listen(self._engine, "connect", _configure)
        self._patience_seconds = patience_seconds
        # There is one writer. Taking turns here is much faster than trying again.
        self._turn = asyncio.Lock()
        self._onlooker: sqlite3.Connection | None = None

    async def close(self) -> None:
        self._engine.dispose()
        if self._onlooker:
            self._onlooker.close()

    def version(self) -> int | None:
        try:
            if self._onlooker is None:
                # It never writes, since SQLite leaves a connection's own commits out.
                [path], options = self._engine.dialect.create_connect_args(self._engine.url)
                self._onlooker = sqlite3.connect(path, **{**options, "timeout": 0})
            [(version,)] = self._onlooker.execute("PRAGMA data_version")
        except sqlite3.Error:
            return None
        return int(version)

    async def rows(self, statement: sa.Executable) -> list[sa.RowMapping]:
        return await self._once_free(lambda: asyncio.to_thread(self._read, statement, {}))

    rows_by_index = rows

    async def look_up(
        self, statement: sa.Executable, values: Mapping[str, object]
    ) -> list[sa.RowMapping]:
        async def read() -> list[sa.RowMapping]:
            return self._read(statement, values)

        return await self._once_free(read)

    async def write(self, statement: sa.Executable) -> int:
        async with self._turn:
            return await _commit(await self._begin(), lambda each: each.execute(statement).rowcount)

    @contextlib.asynccontextmanager
    async def transaction(self) -> AsyncIterator["_Transaction"]:
        async with self._turn:
            connection = await self._begin()
            try:
                yield _Transaction(connection)
            except BaseException:
                connection.close()
                raise
            await _commit(connection, lambda _connection: None)

    def _read(self, statement: sa.Executable, values: Mapping[str, object]) -> list[sa.RowMapping]:
        with self._engine.connect() as connection:
            return list(connection.execute(statement, values).mappings().all())

    async def _begin(self) -> sa.Connection:
        async def begin() -> sa.Connection:
            with contextlib.ExitStack() as on_failure:
                connection = on_failure.enter_context(self._engine.connect())
                # A deferred transaction that reads first cannot wait for the write lock.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                on_failure.pop_all()
            return connection

        return await self._once_free(begin)

    async def _once_free(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Try again while another connection has the lock."""
        deadline = time.monotonic() + self._patience_seconds
        while True:
            try:
                return await attempt()
            except sa.exc.OperationalError as error:
                is_busy = getattr(error.orig, "sqlite_errorname", "").startswith("SQLITE_BUSY")
                if not is_busy or time.monotonic() > deadline:
                    raise
            await asyncio.sleep(_RETRY_SECONDS)


class _Transaction:
    """It holds the write lock, so none of its statements waits."""

    def __init__(self, connection: sa.Connection) -> None:
        self._connection = connection

    async def execute(
        self, statement: sa.Executable, parameters: Any = None
    ) -> sa.CursorResult[Any]:
        return self._connection.execute(statement, parameters)

    async def run_sync(self, work: Callable[[sa.Connection], T]) -> T:
        return work(self._connection)


async def _commit(connection: sa.Connection, last_step: Callable[[sa.Connection], T]) -> T:
    def finish() -> T:
        with connection:
            result = last_step(connection)
            connection.commit()
        return result

    # If a cancellation kept it from starting, the lock would never be given back.
    return await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, finish))


def _configure(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA journal_mode = WAL").close()
    connection.execute("PRAGMA foreign_keys = ON").close()
