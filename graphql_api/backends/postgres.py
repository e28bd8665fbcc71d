"""PostgreSQL under asyncio."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

# The planner counts pages, so it takes a table or an index whose rows lie side by side over an
# index that leads to far fewer rows. With these settings, it counts only rows.
_PREFER_NARROW_INDEXES = sa.text(
    "SELECT set_config('enable_seqscan', 'off', true), set_config('random_page_cost', '0', true)"
)


class Postgres:
    clock = "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"

    def __init__(self, url: sa.URL, patience_seconds: float, **options: Any) -> None:
        limits = {
            "timeout": patience_seconds,
            "command_timeout": 3 * patience_seconds,
            # A replica that is paused inside a transaction must not hold its row locks for ever.
            "server_settings": {"idle_in_transaction_session_timeout": f"{patience_seconds}s"},
        }
        self._engine = create_async_engine(url, connect_args=limits, pool_pre_ping=True, **options)
        # A lone statement needs no BEGIN and ROLLBACK, which would triple its round trips.
        self._reader = self._engine.execution_options(isolation_level="AUTOCOMMIT")

    async def close(self) -> None:
        await self._engine.dispose()

    def version(self) -> None:
        """It has none that is cheaper than a query."""

    async def rows(self, statement: sa.Executable) -> list[sa.RowMapping]:
        return await self.look_up(statement, {})

    async def rows_by_index(self, statement: sa.Executable) -> list[sa.RowMapping]:
        async with self.transaction() as connection:
            await connection.execute(_PREFER_NARROW_INDEXES)
            return list((await connection.execute(statement)).mappings())

    async def look_up(
        self, statement: sa.Executable, values: Mapping[str, object]
    ) -> list[sa.RowMapping]:
        async with self._reader.connect() as connection:
            return list((await connection.execute(statement, values)).mappings())

    async def write(self, statement: sa.Executable) -> int:
        async with self.transaction() as connection:
            return (await connection.execute(statement)).rowcount

    def transaction(self) -> AbstractAsyncContextManager[AsyncConnection]:
        return self._engine.begin()
