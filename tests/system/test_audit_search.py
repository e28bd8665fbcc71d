"""Searches of the audit log, on both databases."""

import asyncio

import pytest

from graphql_api.changes import journal, text_index
from graphql_api.changes.audit import AuditLog, Search
from graphql_api.changes.model import Actor, Change
from graphql_api.changes.text_index import TextIndex
from tests.support.audit_log import answers, check_a_random_life, scanned_answers, write_changes


@pytest.fixture(autouse=True)
def short_spans(monkeypatch):
    monkeypatch.setattr(text_index, "_CHANGES_A_SPAN", 4)
    monkeypatch.setattr(text_index, "_CHANGES_A_STEP", 10)


@pytest.mark.parametrize("seed", [3, 4])
async def test_each_page_is_what_reading_all_would_give(migrated, seed):
    await check_a_random_life(migrated, seed)


async def test_replicas_index_at_once(migrated):
    await write_changes(migrated, range(90))
    await asyncio.gather(*(TextIndex(migrated).catch_up() for _ in range(3)))
    assert await answers(migrated) == await scanned_answers(migrated)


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
