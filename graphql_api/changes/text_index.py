"""Narrows a search for any part of a change's subjects, by the database's own trigram index.

PostgreSQL keeps and picks its index by itself. SQLite's must be asked, and would nearly double the
cost of writing a change. So a trigger only queues each new one, and `catch_up` indexes the queue.
Migration 0008 has the triggers, and leaves all of it out where the database cannot do it.
"""

import json

import sqlalchemy as sa

from graphql_api.backends.sql import Database
from graphql_api.changes.journal import changes

# The tables and indexes that no `Table` describes, since not every database has them.
OPTIONAL_NAMES = {
    "postgresql": {"ix_changes_text"},
    "sqlite": {
        "changes_to_index",
        "change_numbers",
        *(f"change_texts{part}" for part in ("", "_config", "_data", "_idx")),
    },
}

# With more candidates than that, reading from the newest change fills a page sooner.
_MOST_CANDIDATES = 1000
# Small transactions, so that launches do not wait for them.
_BATCH = 200

_EXISTS = sa.text("SELECT 1 FROM sqlite_master WHERE name = 'change_texts'")
_ANY_QUEUED = sa.text("SELECT 1 FROM changes_to_index LIMIT 1")
_DEQUEUE = sa.text("""
    DELETE FROM changes_to_index
    WHERE rowid IN (SELECT rowid FROM changes_to_index ORDER BY rowid LIMIT :most)""")

# FTS5 reads through every change that has any of the trigrams it is given, and nearly all have
# those of "Workload/". So it gets the four rarest: those whose twentieth change comes latest.
_CANDIDATES = sa.text("""
    WITH rarest AS (
        SELECT value FROM json_each(:trigrams)
        ORDER BY (SELECT rowid FROM change_texts WHERE change_texts MATCH value LIMIT 1 OFFSET 19)
        DESC NULLS FIRST
        LIMIT 4
    ), candidates AS (
        SELECT change_id FROM changes_to_index
        UNION ALL
        SELECT change_id FROM change_texts CROSS JOIN change_numbers ON number = change_texts.rowid
        WHERE change_texts MATCH (SELECT group_concat(value, ' AND ') FROM rarest)
        LIMIT :most
    )
    SELECT json_group_array(change_id) AS ids FROM candidates""")


class TextIndex:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def narrowing(self, text: str) -> list[sa.ColumnElement[bool]]:
        """Conditions that hold for each change with that text, in either case, and few others."""
        trigrams = {text[start : start + 3] for start in range(len(text) - 2)}
        if not (trigrams and await self._is_ours_to_keep()):
            return []
        quoted = sorted('"' + each.replace('"', '""') + '"' for each in trigrams)
        query = _CANDIDATES.bindparams(trigrams=json.dumps(quoted), most=_MOST_CANDIDATES + 1)
        [row] = await self._database.rows(query)
        ids = json.loads(row["ids"])
        return [changes.c.id.in_(ids)] if len(ids) <= _MOST_CANDIDATES else []

    async def catch_up(self) -> None:
        """A trigger indexes each change that leaves the queue."""
        while await self._is_ours_to_keep() and await self._database.look_up(_ANY_QUEUED):
            if await self._database.write(_DEQUEUE.bindparams(most=_BATCH)) < _BATCH:
                return  # Or a stream of launches would be indexed one commit at a time.

    async def _is_ours_to_keep(self) -> bool:
        return self._database.is_sqlite and bool(await self._database.look_up(_EXISTS))
