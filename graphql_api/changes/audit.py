"""Reads the journal as an audit log."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from graphql_api.backends.sql import Database
from graphql_api.base.clock import check_moment
from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput
from graphql_api.base.names import check_text
from graphql_api.base.paging import check_page_size
from graphql_api.changes.journal import Stage, changes
from graphql_api.changes.model import MOORAGE, Actor, Change
from graphql_api.changes.periods import ALWAYS, Period, in_microseconds, newest_changes
from graphql_api.changes.text_index import TEXTS, TextIndex

# A span may have a text's parts without the text, or the text by another actor.
_SPANS_A_ROW = 8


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
        conditions, period = _conditions(search), _period(search)
        if after:
            moment = await self._start_of(after)
            period = period._replace(ends=min(period.ends, in_microseconds(moment) + 1))
            conditions.append((changes.c.started_at < moment) | (changes.c.id < after))
        actor = check_text("where.actor", search.actor or "", 1000)
        by_actor = [changes.c.actor_name == actor, changes.c.actor_id == actor] if actor else []
        periods = await self._index.periods_with(
            search.subject or "",
            period,
            makers=(actor, search.token_id),
            most=_SPANS_A_ROW * (first + 1),
        )
        read = self._database.rows_by_index if actor or search.token_id else self._database.rows
        rows = await read(
            newest_changes(self._database, periods, first + 1, all_of=conditions, any_of=by_actor)
        )
        return [*map(_record, rows[:first])], len(rows) > first

    async def _start_of(self, change_id: str) -> datetime:
        cursor = changes.c.id == check_text("after", change_id, 100)
        last = await self._database.row(sa.select(changes.c.started_at).where(cursor))
        if last is None:
            raise BadInput("after", "is not a cursor of this list; use pageInfo.endCursor")
        moment: datetime = last["started_at"]
        return moment


def _conditions(search: Search) -> list[sa.ColumnElement[bool]]:
    # A loop that took a lock and then found nothing to do has changed nothing.
    is_idle = (changes.c.actor_name == MOORAGE.name) & changes.c.actor_id.is_(None)
    conditions: list[sa.ColumnElement[bool]] = [~(is_idle & changes.c.plan.is_(None))]
    if token_id := check_text("where.tokenId", search.token_id or "", 1000):
        conditions.append(changes.c.token_id == token_id)
    if subject := check_text("where.subject", search.subject or "", 1000):
        has_it = sa.or_(*(text.contains(subject, autoescape=True) for text in TEXTS))
        # Hidden from PostgreSQL, which would expect so few that it sorted them all.
        conditions.append(sa.func.coalesce(has_it, sa.false(), type_=sa.Boolean))
    return conditions


def _period(search: Search) -> Period:
    since, until = (
        check_moment("where.since", search.since),
        check_moment("where.until", search.until),
    )
    return Period(
        in_microseconds(since) if since else ALWAYS.begins,
        in_microseconds(until) if until else ALWAYS.ends,
    )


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
