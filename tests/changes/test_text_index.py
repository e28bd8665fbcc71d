"""SQLite's index of the audit log leads to few changes, and to all that it should."""

import contextlib
import sqlite3

import pytest
import sqlalchemy as sa

from graphql_api.backends.migrate import migrate
from graphql_api.backends.sql import Database
from graphql_api.base.clock import utc_now
from graphql_api.changes import text_index
from graphql_api.changes.journal import Journal, changes
from graphql_api.changes.text_index import TextIndex
from tests.support.audit_log import answers, write_changes


@pytest.fixture
async def database(tmp_path, monkeypatch):
    monkeypatch.setattr(text_index, "_BATCH", 7)
    await migrate(database := Database(f"sqlite:///{tmp_path / 'a.db'}"))
    await write_changes(database, range(30))
    await TextIndex(database).catch_up()
    yield database
    await database.close()


async def candidates(database, text):
    """Their numbers, or None if nothing is ruled out."""
    if not (narrowing := await TextIndex(database).narrowing(text)):
        return None
    rows = await database.rows(sa.select(changes.c.subjects).where(*narrowing))
    return {int(row["subjects"][0].removeprefix("Workload/job-")) for row in rows}


async def test_a_change_is_a_candidate_for_every_text_until_it_is_indexed(database):
    await write_changes(database, range(30, 32))
    assert await candidates(database, "Workload/job-17") == {17, 30, 31}
    await TextIndex(database).catch_up()
    assert await candidates(database, "Workload/job-17") == {17}
    assert await candidates(database, "nothing") == set()


async def test_short_and_common_texts_are_left_to_the_scan(database, monkeypatch):
    monkeypatch.setattr(text_index, "_MOST_CANDIDATES", 11)
    assert await candidates(database, "job-1") == {1, *range(10, 20)}
    assert await candidates(database, "job-") is None
    assert await candidates(database, "17") is None


async def test_pruning_leaves_nothing_behind(database):
    await write_changes(database, range(30, 32))
    assert await Journal(database, 1).prune(utc_now(), 100) == 32
    await TextIndex(database).catch_up()
    for table in ("changes_to_index", "change_numbers", "change_texts('job OR alp')"):
        assert await database.rows(sa.text(f"SELECT rowid FROM {table}")) == []


@pytest.mark.parametrize("way", ["vacuum", "backup", "renumber"])
async def test_a_copy_finds_the_same(database, tmp_path, way):
    await Journal(database, 1).prune(utc_now(), 10)
    await write_changes(database, range(30, 35))
    expected = await answers(database)
    with (
        contextlib.closing(sqlite3.connect(tmp_path / "a.db")) as source,
        contextlib.closing(sqlite3.connect(tmp_path / "b.db")) as target,
    ):
        source.backup(target)
        # A dump is free to number the rows anew.
        renumber = (
            "UPDATE changes SET rowid = 99 - rowid; UPDATE changes_to_index SET rowid = -rowid"
        )
        target.executescript({"vacuum": "VACUUM", "backup": "", "renumber": renumber}[way])
    async with contextlib.AsyncExitStack() as cleanup:
        cleanup.push_async_callback((copy := Database(f"sqlite:///{tmp_path / 'b.db'}")).close)
        await TextIndex(copy).catch_up()
        assert await answers(copy) == expected
        assert await candidates(copy, "job-17") == {17}
