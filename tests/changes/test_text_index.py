"""The audit log's index leads to few changes, and to all that it should."""

import contextlib
import shutil
import sqlite3

import pytest
import sqlalchemy as sa

from graphql_api.backends.migrate import migrate
from graphql_api.backends.sql import Database
from graphql_api.base.clock import utc_now
from graphql_api.changes import text_index
from graphql_api.changes.journal import Journal
from graphql_api.changes.parts import parts_for, parts_in, parts_to_find
from graphql_api.changes.text_index import TextIndex
from tests.support.audit_log import (
    NEWEST,
    answers,
    check_a_random_life,
    looked_at,
    periods,
    scanned_answers,
    write_and_index_30,
    write_at,
    write_changes,
)


@pytest.fixture(scope="module")
async def template(tmp_path_factory):
    path = tmp_path_factory.mktemp("audit") / "a.db"
    await migrate(database := Database(f"sqlite:///{path}"))
    await database.close()
    return path


@pytest.fixture
async def empty(template, tmp_path, monkeypatch):
    monkeypatch.setattr(text_index, "_CHANGES_A_SPAN", 4)
    monkeypatch.setattr(text_index, "_CHANGES_A_STEP", 10)
    monkeypatch.setattr(text_index, "_DROPS_A_STEP", 2)
    database = Database(f"sqlite:///{shutil.copy(template, tmp_path)}")
    yield database
    await database.close()


@pytest.fixture
async def database(empty):
    await write_and_index_30(empty)
    return empty


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("x", []),
        ("qz", []),
        ("nothing", []),
        ("q", [*range(8, 12), *range(20, 24)]),
        ("zQ", [*range(8, 12), *range(20, 24)]),
        ("ж", range(20, 24)),
        ("zq ж", range(20, 24)),
        ("old", range(8)),
        ("a100-eval", []),
        ("v100-eval", range(12, 16)),
        ("] [", []),
    ],
)
async def test_a_search_reads_only_the_spans_that_have_its_text(database, text, seconds):
    assert await looked_at(database, text) == {*seconds, *NEWEST}


@pytest.mark.parametrize("maker", ["bob", "BOB", "of-bob"])
async def test_an_actor_or_a_token_narrows_it_further(empty, maker):
    await write_at(empty, *((s, "job", "bob" if s == 13 else "ada") for s in range(30)))
    await TextIndex(empty).catch_up()
    assert await looked_at(empty, "job", maker, None) == {*range(12, 16), *NEWEST}


def test_the_stored_parts_stay_as_they_are():
    assert parts_in(b"aBa") == [0x42, 0x61, 0x4261, 0x6142, 0x614261]
    assert parts_to_find(b"aaa111")[-1] == 2**24 + 0x616161313131 % 65521
    assert parts_to_find(b"aa1111") == [0x313131, 0x613131, 0x616131]
    # The check value of CRC-32.
    assert parts_for(["123456789", None]) == {0xCBF43926 // 4 + 2**30}


async def test_spans_that_touch_are_read_as_one(database):
    assert len(await periods(database, "job")) == len(await periods(database, "old")) == 2


async def test_past_the_spans_that_it_looks_up_it_reads_all(database):
    assert await looked_at(database, "q", most=1) == {*range(24), *NEWEST}


async def test_an_actors_changes_are_searched_within_its_index(empty):
    for who in ("actor_name", "actor_id", "token_id"):
        index = await empty.rows(sa.text(f"PRAGMA index_info(ix_changes_{who}_started_at)"))
        assert [each["name"] for each in index] == [who, "started_at", "subjects", "about"]


async def test_a_late_change_is_found_before_it_is_indexed_and_after(database):
    await write_at(database, (17, "late"))
    assert await looked_at(database, "late") == {*range(17, 30)}
    await TextIndex(database).catch_up()
    assert await looked_at(database, "late") == {16, 17, 18, 27, *NEWEST}


async def test_indexing_goes_on_after_it_was_cut_off(empty, monkeypatch):
    outcomes = iter((True, False, *[True] * 9))

    async def fail_in_the_second_step(*_arguments):
        assert next(outcomes), "cut off"

    await write_at(empty, *((second, "job") for second in range(30)))
    monkeypatch.setattr(text_index, "next_revision", fail_in_the_second_step)
    with pytest.raises(AssertionError, match="cut off"):
        await TextIndex(empty).catch_up()
    assert await looked_at(empty, "x") == {*range(8, 30)}
    await TextIndex(empty).catch_up()
    assert await looked_at(empty, "x") == NEWEST


async def test_an_index_that_is_current_writes_nothing(database):
    version = database.version()
    await TextIndex(database).catch_up()
    assert database.version() == version


async def test_pruning_leaves_nothing_behind(database):
    assert await Journal(database, 1).prune(utc_now(), 100) == 30
    await TextIndex(database).catch_up()
    for table in ("changes_to_index", "change_spans", "change_parts", "change_parts('6a')"):
        assert await database.rows(sa.text(f"SELECT 1 FROM {table}")) == []


@pytest.mark.parametrize("seed", range(3))
async def test_each_page_is_what_reading_all_would_give(empty, seed):
    await check_a_random_life(empty, seed)


async def test_a_vacuumed_copy_finds_the_same(database, tmp_path):
    await write_changes(database, range(20))
    await TextIndex(database).catch_up()
    with contextlib.closing(sqlite3.connect(tmp_path / "a.db")) as source:
        source.execute("VACUUM INTO ?", [str(tmp_path / "b.db")])
    async with contextlib.AsyncExitStack() as cleanup:
        cleanup.push_async_callback((copy := Database(f"sqlite:///{tmp_path / 'b.db'}")).close)
        assert await answers(copy) == await scanned_answers(database)
