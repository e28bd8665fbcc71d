"""The board is the same whether it takes a replica's own commits or reads them back."""

import asyncio
from dataclasses import replace

import pytest

from graphql_api.backends.migrate import migrate
from graphql_api.backends.sql import Database
from graphql_api.devices.model import Spot
from graphql_api.workloads import store
from graphql_api.workloads.board import Board
from graphql_api.workloads.transitions import after_cancel
from tests.builders import K80, NOW, admitted, demand, job, queued


@pytest.fixture
async def database(tmp_path):
    await migrate(database := Database(f"sqlite:///{tmp_path / 'a.db'}"))
    yield database
    await database.close()


async def test_own_commits_and_those_of_others_in_between(database):
    own, reader = (Board(store.WorkloadStore(database), database.version) for _ in range(2))
    await own.sync()

    async def commit(write, rows):
        async with database.transaction() as connection:
            return await write(connection, rows)

    async def check(ids):
        await reader.sync()
        assert own.workloads == reader.workloads
        assert sorted(own.workloads) == ids

    a, b, c = (replace(queued(job(demand(1, K80))), id=name) for name in "abc")
    await own.take(await commit(store.insert, [a, b]))
    await check(["a", "b"])

    a, b = own.workloads["a"], own.workloads["b"]
    await commit(store.save, [(b, after_cancel(b, NOW))])
    await commit(store.insert, [c])
    outdated = (b, admitted(b, Spot("n1")))
    await own.take(await commit(store.save, [(a, admitted(a, Spot("n1"))), outdated]))
    await check(["a", "c"])
    assert own.workloads["a"].open_attempt


async def test_an_expected_commit_is_not_read_back_and_a_failed_one_holds_nobody_up(database):
    board = Board(store.WorkloadStore(database), database.version)
    await board.sync()
    a, b = (replace(queued(job(demand(1, K80))), id=name) for name in "ab")

    async with database.transaction() as connection:
        written = await store.insert(connection, [a])
        board.expect()
    syncing = asyncio.create_task(board.sync())
    for _ in range(10):
        await asyncio.sleep(0)
    await board.take(written)
    await syncing
    assert board.workloads["a"] is written.workloads[0]

    board.expect()
    async with database.transaction() as connection:
        await store.insert(connection, [b])
    await board.sync()
    assert sorted(board.workloads) == ["a", "b"]
