"""SQLite never holds up the event loop, and never keeps its lock."""

import asyncio
import contextlib
import sqlite3

import pytest
import sqlalchemy as sa

from graphql_api.backends.sql import Database

NOTES = sa.Table("notes", sa.MetaData(), sa.Column("note", sa.JSON))


@pytest.fixture
async def database(tmp_path):
    database = Database(f"sqlite:///{tmp_path / 'a.db'}")
    await database.write(sa.schema.CreateTable(NOTES))
    yield database
    await database.close()


async def notes(database):
    return [row["note"] for row in await database.look_up(NOTES.select())]


async def test_a_write_waits_for_another_process_while_reads_go_on(database, tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "a.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        writing = asyncio.create_task(database.write(NOTES.insert().values(note=1)))
        assert await database.rows(NOTES.select()) == await notes(database) == []
        assert not writing.done()
    assert await writing == 1


@pytest.mark.parametrize("turns", range(1, 5))
async def test_a_cancelled_transaction_is_whole_or_absent_and_frees_the_lock(database, turns):
    async def write_two():
        async with database.transaction() as connection:
            for note in (1, 2):
                await connection.execute(NOTES.insert(), {"note": note})
                await asyncio.sleep(0)

    task = asyncio.create_task(write_two())
    for _ in range(turns):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
    await database.write(NOTES.insert().values(note=3))
    assert await notes(database) in ([3], [1, 2, 3])


@pytest.mark.parametrize("note", ["naïve \0 🚢", "half a pair \ud800", 2**70, {"a": [0.1, None]}])
async def test_json_comes_back_as_it_was(database, note):
    await database.write(NOTES.insert().values(note=note))
    assert await notes(database) == [note]
