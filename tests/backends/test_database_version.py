"""Readers skip their query while SQLite says that nobody has committed."""

import contextlib
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
import sqlalchemy as sa

from graphql_api.backends.sql import Database
from graphql_api.base.errors import Unavailable
from graphql_api.changes.catch_up import CatchUp
from graphql_api.workloads.board import Board


async def test_the_version_changes_with_each_commit_of_any_replica(tmp_path):
    own, other = (Database(f"sqlite+aiosqlite:///{tmp_path / 'a.db'}") for _ in range(2))
    try:
        await own.write(sa.text("CREATE TABLE t (n)"))
        for writer in (own, other):
            before = own.version()
            async with writer.transaction() as connection:
                await connection.execute(sa.text("INSERT INTO t VALUES (1)"))
                await own.rows(sa.text("SELECT n FROM t"))
                assert own.version() == before
            assert own.version() not in (before, None)
    finally:
        await own.close()
        await other.close()


@pytest.mark.parametrize(
    "url", ["sqlite+aiosqlite:///{}/missing/a.db", "postgresql+asyncpg://127.0.0.1/unused"]
)
def test_it_is_unknown_where_it_cannot_be_had(url, tmp_path):
    assert Database(url.format(tmp_path)).version() is None


@pytest.fixture(params=["catch-up", "board"])
async def reader(request):
    reader = SimpleNamespace(version=0)
    reader.query = AsyncMock(return_value=0)
    store = AsyncMock(revision=reader.query, **{"unfinished.return_value": []})
    if request.param == "board":
        reader.read = Board(store, lambda: reader.version).sync
    else:
        reader.read = CatchUp(store, (), lambda: reader.version)
    await reader.read()
    reader.query.reset_mock()
    return reader


async def queries(reader, *versions):
    for version in versions:
        reader.version = version
        with contextlib.suppress(Unavailable):
            await reader.read()
    return reader.query.await_count


async def test_a_reader_asks_once_for_each_version(reader):
    assert await queries(reader, 0, 1, 1, 2, 2) == 2


async def test_a_reader_always_asks_if_the_version_is_unknown(reader):
    assert await queries(reader, None, None) == 2


async def test_a_reader_asks_again_after_a_failure(reader):
    reader.query.side_effect = Unavailable("The database", "it did not answer")
    assert await queries(reader, 1, 1) == 2


async def test_a_commit_during_the_query_is_not_missed(reader):
    def commit(*_arguments, **_options):
        reader.version = 2
        return reader.query.return_value

    reader.query.side_effect = commit
    assert await queries(reader, 1, 2, 2) == 2
