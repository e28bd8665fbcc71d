"""Searches of the audit log, on both databases."""

import asyncio
import contextlib
import re

import pytest
import sqlalchemy as sa

from graphql_api.changes import audit, journal, text_index
from graphql_api.changes.audit import AuditLog, Search
from graphql_api.changes.model import Actor, Change
from graphql_api.changes.spans import queue, spans
from graphql_api.changes.text_index import TextIndex
from tests.support.audit_log import (
    NEWEST,
    answers,
    check_a_random_life,
    looked_at,
    scanned_answers,
    write_and_index_30,
    write_at,
    write_changes,
)


@pytest.fixture(autouse=True)
def short_spans(monkeypatch):
    monkeypatch.setattr(text_index, "_CHANGES_A_SPAN", 4)
    monkeypatch.setattr(text_index, "_CHANGES_A_STEP", 10)
    monkeypatch.setattr(text_index, "_DROPS_A_STEP", 2)
    monkeypatch.setattr(audit, "_SPANS_A_ROW", 1)


@pytest.mark.parametrize("seed", [3, 4])
async def test_each_page_is_what_reading_all_would_give(migrated, seed):
    await check_a_random_life(migrated, seed)


async def test_a_search_reads_only_the_spans_that_can_have_its_text(migrated):
    await write_and_index_30(migrated)
    assert await looked_at(migrated, "ж") == {*range(20, 24), *NEWEST}
    assert await looked_at(migrated, "a100-eval") == NEWEST
    # Only SQLite's LIKE ignores case.
    assert await looked_at(migrated, "OLD") == {*range(8 * migrated.is_sqlite), *NEWEST}


async def test_replicas_index_at_once_while_changes_are_made(migrated):
    await write_changes(migrated, range(60))
    writing = (write_changes(migrated, range(n, n + 10)) for n in (60, 70, 80))
    await asyncio.gather(*(TextIndex(migrated).catch_up() for _ in range(3)), *writing)
    assert await answers(migrated) == await scanned_answers(migrated)
    await TextIndex(migrated).catch_up()
    assert await migrated.rows(queue.select()) == []
    cut = await migrated.rows(spans.select().order_by(spans.c.begins))
    assert len(cut) == 90 // 4
    assert [each["ends"] for each in cut[:-1]] == [each["begins"] for each in cut[1:]]


@pytest.mark.parametrize("empty_database", ["postgres"], indirect=True)
async def test_a_change_that_commits_after_later_ones_were_indexed_is_found(migrated):
    async with migrated.transaction() as slow:
        await journal.audit(slow, Change(Actor("ada", "1"), "launch", ("Workload/slow",)))
        await write_changes(migrated, range(20))
        await TextIndex(migrated).catch_up()
    for _before_and_after_indexing in range(2):
        records, _ = await AuditLog(migrated).page(Search(subject="slow"), 5, None)
        assert [each.change.subjects for each in records] == [("Workload/slow",)]
        await TextIndex(migrated).catch_up()


@pytest.mark.parametrize("empty_database", ["postgres"], indirect=True)
@pytest.mark.parametrize("maker", [{"actor": "bob"}, {"actor": "BOB"}, {"token_id": "of-bob"}])
async def test_postgres_finds_a_busy_actors_changes_without_reading_those_of_others(
    migrated, maker
):
    await write_at(migrated, *((n, "job", "bob" if n < 1000 else "ada") for n in range(3000)))
    await migrated.write(sa.text("ANALYZE changes"))
    for subject in (None, "job"):
        with _rows_passed_over() as counts:
            records, _ = await AuditLog(migrated).page(Search(subject=subject, **maker), 5, None)
        assert [each.change.actor.name for each in records] == ["bob"] * 5
        assert counts == [0]


@contextlib.contextmanager
def _rows_passed_over():
    """For each statement that reads the log."""
    counts = []

    def explain(_connection, cursor, statement, parameters, *_):
        if statement.startswith("SELECT changes.id"):
            cursor.execute(f"EXPLAIN ANALYZE {statement}", parameters)
            plan = "\n".join(line for (line,) in cursor.fetchall())
            counts.append(sum(map(int, re.findall(r"Removed by Filter: (\d+)", plan))))

    sa.event.listen(sa.Engine, "before_cursor_execute", explain)
    try:
        yield counts
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", explain)
