"""Tells when the changes with some text were made, so that a search can skip the rest of the log.

An index of single changes would not know which of thousands of matches are the newest. It would
also double the cost of writing one, whereas this is kept in the background.
"""

from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, groupby
from typing import Any

import numpy as np
import sqlalchemy as sa

from graphql_api.backends.coordination import next_revision
from graphql_api.backends.sql import Database, Transaction
from graphql_api.base.clock import utc_now
from graphql_api.changes.journal import changes
from graphql_api.changes.parts import parts_for, parts_in, parts_to_find
from graphql_api.changes.periods import ALWAYS, Period, Periods, as_moment, in_microseconds
from graphql_api.changes.spans import (
    EARLIEST_QUEUED,
    END_OF_SPANS,
    PostgresParts,
    SqliteParts,
    queue,
    spans,
)

# What a search looks in.
TEXTS = sa.cast(changes.c.subjects, sa.Text), changes.c.about

_MAKERS = changes.c.actor_name, changes.c.actor_id, changes.c.token_id
_REVISION = "indexings of changes"
# More would make each match dearer to find, and fewer each common part dearer to look up.
_CHANGES_A_SPAN = 32
# Small transactions, so that launches do not wait for them.
_CHANGES_A_STEP, _DROPS_A_STEP = 256, 32
# Enough to tell texts apart, and within what FTS5 takes.
_MOST_PARTS = 100

_INSERT_SPAN = spans.insert()
_BACKLOG = sa.select(
    EARLIEST_QUEUED.label("queued"),
    sa.select(sa.func.min(changes.c.started_at)).label("oldest"),
    sa.select(spans.c.ends).order_by(spans.c.begins).limit(1).label("first_end"),
)


class TextIndex:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._parts = SqliteParts if database.is_sqlite else PostgresParts

    async def periods_with(
        self, text: str, within: Period, *, makers: Iterable[str | None] = (), most: int
    ) -> Periods:
        """Each change with that text lies in one of them, if it has those actors and tokens.

        It looks up no more spans than `most`. All that is older is then one period.
        """
        if not (text and await self._exists()):
            return np.array([within])
        parts = [*parts_to_find(self._parts.as_compared(text))[:_MOST_PARTS], *parts_for(makers)]
        [found] = await self._database.rows_by_index(self._newest_spans(parts, within.ends, most))
        queued = in_microseconds(found["queued"]) if found["queued"] else ALWAYS.ends
        indexed_until = min(found["end"] or ALWAYS.begins, queued)
        begins, ends = (np.array(found[each] or (), np.int64) for each in Period._fields)
        if len(begins) == most:
            begins[begins.argmin()] = ALWAYS.begins
        # Spans that touch make one period.
        joined = np.setxor1d(begins, ends, assume_unique=True).reshape(-1, 2)[::-1]
        periods = np.vstack([(indexed_until, ALWAYS.ends), joined.clip(None, indexed_until)])
        periods = periods.clip(*within)
        return periods[periods[:, 0] < periods[:, 1]]

    async def catch_up(self) -> None:
        [backlog] = await self._database.look_up(_BACKLOG)
        is_behind = backlog["queued"] or _end_of_pruned(backlog)
        can_index = is_behind and await self._exists()
        while is_behind:
            async with self._database.transaction() as connection:
                await next_revision(connection, _REVISION)  # Replicas take turns.
                is_behind = await _drop_outdated_spans(connection) or (
                    can_index and await self._add_spans(connection)
                )

    async def _exists(self) -> bool:
        """SQLite can be built without FTS5."""
        return self._parts.exists is None or bool(await self._database.look_up(self._parts.exists))

    def _newest_spans(self, parts: list[int], before: int, most: int) -> sa.Executable:
        """One statement, since the spans could be cut anew between two."""
        bound = sa.bindparam("before", before, sa.BigInteger)
        newest = self._parts.newest.bindparams(bound, parts=self._parts.encode(parts), most=most)
        bounds = (self._database.gathered(each).label(each.name) for each in spans.c)
        query = sa.select(*bounds, END_OF_SPANS.label("end"), EARLIEST_QUEUED.label("queued"))
        return query.where(spans.c.begins == newest.columns(spans.c.begins).subquery().c.begins)

    async def _add_spans(self, connection: Transaction) -> bool:
        """Whether more are to come."""
        end = (await connection.execute(END_OF_SPANS)).scalar()
        rows = (await connection.execute(_changes_from(end))).all()
        for begins, ends, its_rows in _cut(rows, end):
            parts = self._parts.encode(self._parts_in(its_rows))
            await connection.execute(_INSERT_SPAN, {"begins": begins, "ends": ends})
            await connection.execute(self._parts.insert, {"begins": begins, "parts": parts})
        if is_behind := len(rows) >= _CHANGES_A_STEP:
            await _queue(connection, as_moment(in_microseconds(rows[-1].started_at) + 1))
        return is_behind

    def _parts_in(self, rows: list[Any]) -> list[int]:
        _, subjects, abouts, *makers = zip(*rows, strict=True)
        # No search has a NUL.
        text = self._parts.as_compared("\0".join(filter(None, subjects + abouts)))
        return [*parts_in(text), *parts_for(set(chain(*makers)))]


async def _drop_outdated_spans(connection: Transaction) -> bool:
    """Whether more may be left. Those that stay still touch each other."""

    async def drop(condition: sa.ColumnElement[bool], order: sa.ColumnElement[int]) -> bool:
        some = sa.select(spans.c.begins).where(condition).order_by(order).limit(_DROPS_A_STEP)
        dropped = await connection.execute(spans.delete().where(spans.c.begins.in_(some)))
        return dropped.rowcount == _DROPS_A_STEP

    queued = (await connection.execute(queue.delete().returning(queue.c.started_at))).scalars()
    earliest = min(queued, default=None)
    pruned = _end_of_pruned((await connection.execute(_BACKLOG)).mappings().one())
    is_more_left = bool(
        (earliest and await drop(spans.c.ends > in_microseconds(earliest), spans.c.begins.desc()))
        or (pruned and await drop(spans.c.ends <= pruned, spans.c.begins.asc()))
    )
    if earliest and is_more_left:
        await _queue(connection, earliest)
    return is_more_left


async def _queue(connection: Transaction, moment: datetime) -> None:
    """So that the work goes on from there, also after a restart."""
    await connection.execute(queue.insert(), {"started_at": moment, "change_id": ""})


def _end_of_pruned(backlog: sa.RowMapping) -> int | None:
    """None if no span ends before the oldest change."""
    oldest = in_microseconds(backlog["oldest"]) if backlog["oldest"] else ALWAYS.ends
    return oldest if backlog["first_end"] and backlog["first_end"] <= oldest else None


def _changes_from(start: int | None) -> sa.Executable:
    """A step's worth, and all that began at the same moment as the last of those."""
    time, since = changes.c.started_at, as_moment(start or ALWAYS.begins)
    # Spans that end in the future would be outdated by every new change.
    times = sa.select(time).where(time.between(since, utc_now())).order_by(time)
    last = sa.select(sa.func.max(times.limit(_CHANGES_A_STEP).subquery().c.started_at))
    wanted = time.between(since, last.scalar_subquery())
    return sa.select(time, *TEXTS, *_MAKERS).where(wanted).order_by(time)


def _cut(rows: Sequence[Any], begins: int | None) -> Iterator[tuple[int, int, list[Any]]]:
    """The beginning, the end and the rows of each span that they fill."""
    gathered: list[Any] = []
    for time, together in groupby(rows, lambda row: in_microseconds(row.started_at)):
        begins = begins or time
        gathered += together
        if len(gathered) >= _CHANGES_A_SPAN:
            yield begins, time + 1, gathered
            begins, gathered = time + 1, []
