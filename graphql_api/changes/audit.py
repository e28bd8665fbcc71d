"""Reads the journal as an audit log."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from graphql_api.backends.sql import Database
from graphql_api.base.clock import check_moment
from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput
from graphql_api.base.names import check_text
from graphql_api.base.paging import check_page_size
from graphql_api.changes.journal import Stage, changes
from graphql_api.changes.model import MOORAGE, Actor, Change
from graphql_api.changes.text_index import TextIndex


@dataclass(frozen=True)
class Record:
    id: str
    change: Change
    stage: Stage
    error: str | None
    plan: Document | None
    started_at: datetime
    ended_at: datetime | None


@dataclass(frozen=True, kw_only=True)
class Search:
    actor: str | None = None
    token_id: str | None = None
    subject: str | None = None
    since: datetime | None = None
    until: datetime | None = None


class AuditLog:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._index = TextIndex(database)

    async def page(
        self, search: Search, first: int, after: str | None
    ) -> tuple[list[Record], bool]:
        """Newest first, and whether more follow."""
        check_page_size(first)
        conditions = _conditions(search) + await self._index.narrowing(search.subject or "")
        if after:
            conditions += await self._older_than(after)

        def newest(query: sa.Select[Any], *more: sa.ColumnElement[bool]) -> sa.Select[Any]:
            query = query.where(*more, *conditions).correlate(None)
            return query.order_by(changes.c.started_at.desc(), changes.c.id.desc()).limit(first + 1)

        query = newest(sa.select(changes))
        if actor := check_text("where.actor", search.actor or "", 1000):
            # A page from each index. Asked for either at once, SQL sorts all that the actor did.
            columns = (changes.c.actor_name, changes.c.actor_id)
            pages = (newest(sa.select(changes.c.id), each == actor) for each in columns)
            # With OR, PostgreSQL would hold every change against the two pages.
            both = sa.union_all(*(sa.select(page.subquery()) for page in pages))
            query = query.where(changes.c.id.in_(both))
        rows = await (self._database.search if search.subject else self._database.rows)(query)
        return [*map(_record, rows[:first])], len(rows) > first

    async def _older_than(self, change_id: str) -> list[sa.ColumnElement[bool]]:
        cursor = changes.c.id == check_text("after", change_id, 100)
        last = await self._database.row(sa.select(changes.c.started_at).where(cursor))
        if last is None:
            raise BadInput("after", "is not a cursor of this list; use pageInfo.endCursor")
        moment = last["started_at"]
        return [
            changes.c.started_at <= moment,
            (changes.c.started_at < moment) | (changes.c.id < change_id),
        ]


def _conditions(search: Search) -> list[sa.ColumnElement[bool]]:
    # A loop that took a lock and then found nothing to do has changed nothing.
    is_idle = (changes.c.actor_name == MOORAGE.name) & changes.c.actor_id.is_(None)
    conditions: list[sa.ColumnElement[bool]] = [~(is_idle & changes.c.plan.is_(None))]
    if token_id := check_text("where.tokenId", search.token_id or "", 1000):
        conditions.append(changes.c.token_id == token_id)
    if subject := check_text("where.subject", search.subject or "", 1000):
        listed = sa.cast(changes.c.subjects, sa.Text).contains(subject, autoescape=True)
        conditions.append(listed | changes.c.about.contains(subject, autoescape=True))
    if check_moment("where.since", search.since):
        conditions.append(changes.c.started_at >= search.since)
    if check_moment("where.until", search.until):
        conditions.append(changes.c.started_at < search.until)
    return conditions


def _record(row: sa.RowMapping) -> Record:
    actor = Actor(row["actor_name"], row["actor_id"], row["token_id"])
    return Record(
        id=row["id"],
        change=Change(actor, row["action"], tuple(row["subjects"]), row["about"]),
        stage=Stage(row["stage"]),
        error=row["error"],
        plan=row["plan"],
        started_at=row["started_at"],
        ended_at=row["ended_at"],
    )
