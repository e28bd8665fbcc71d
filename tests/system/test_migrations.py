"""The migrations build exactly the tables that the code describes."""

import asyncio

import pytest
import sqlalchemy as sa
from alembic import command

from graphql_api.backends.migrate import alembic_config, migrate
from graphql_api.backends.sql import Database
from graphql_api.base.names import new_id


@pytest.fixture(params=["sqlite", "postgres"])
async def empty_database(request, stack, tmp_path):
    if request.param == "sqlite":
        return f"sqlite+aiosqlite:///{tmp_path / 'new.db'}"
    url, name = stack.env["MOORAGE_DATABASE_URL"], f"new_{new_id()}"
    engine = sa.ext.asyncio.create_async_engine(url, isolation_level="AUTOCOMMIT")
    async with engine.connect() as connection:
        await connection.exec_driver_sql(f"CREATE DATABASE {name}")
    await engine.dispose()
    return f"{url.rpartition('/')[0]}/{name}"


async def test_replicas_that_start_at_once_migrate_to_the_models(empty_database):
    databases = [Database(empty_database) for _ in range(3)]
    try:
        await asyncio.gather(*map(migrate, databases))
        async with databases[0].transaction() as connection:
            # Raises if Alembic would draft any further step.
            await connection.run_sync(lambda plain: command.check(alembic_config(plain)))
            assert await connection.scalar(sa.text("SELECT count(*) FROM leadership")) == 1
    finally:
        await asyncio.gather(*(database.close() for database in databases))
