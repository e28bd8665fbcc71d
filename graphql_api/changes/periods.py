"""Reads the newest changes of hundreds of periods of time, in one statement."""

import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from numpy.typing import NDArray

from graphql_api.backends.sql import Database
from graphql_api.changes.journal import changes

# A row for each, with the columns of a `Period`. They lie apart, and the newest is the first.
Periods = NDArray[np.int64]
_Conditions = Sequence[sa.ColumnElement[bool]]

_EPOCH, _MICROSECOND = datetime.fromtimestamp(0, UTC), timedelta(microseconds=1)


def in_microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICROSECOND


def as_moment(microseconds: int) -> datetime:
    return _EPOCH + microseconds * _MICROSECOND


class Period(NamedTuple):
    """In microseconds since 1970, without its end."""

    begins: int
    ends: int


ALWAYS = Period(*(in_microseconds(datetime(year, 1, 2, tzinfo=UTC)) for year in (1, 9999)))


def newest_changes(
    database: Database, periods: Periods, count: int, *, all_of: _Conditions, any_of: _Conditions
) -> sa.Executable:
    """Each of `any_of`, if there are any, needs an index that goes on with the time."""

    def ids(*more: sa.ColumnElement[bool]) -> sa.Select[Any]:
        return read(_newest(sa.select(changes.c.id).where(*all_of, *more), count))

    read = _reader(database, periods, count)
    # A page from each index. Asked for either at once, SQL sorts all that they have.
    pages = [ids(each).where(_holds_for_some(each)) for each in any_of] or [ids()]
    # With OR, PostgreSQL would hold every change against the pages.
    found = sa.union_all(*(sa.select(page.subquery()) for page in pages))
    return _newest(changes.select().where(changes.c.id.in_(found)), count)


def _reader(
    database: Database, periods: Periods, count: int
) -> Callable[[sa.Select[Any]], sa.Select[Any]]:
    """What it gives runs a query for one period after the other, until that many rows are found."""
    if len(periods) == 1:
        return lambda query: _between(query, *map(as_moment, periods[0].tolist()))
    if database.is_sqlite:
        times = np.datetime_as_string(periods.T.astype("datetime64[us]")).tolist()
        ends_by_begins = json.dumps(dict(zip(*times, strict=True))).replace("T", " ")
        given = sa.func.json_each(ends_by_begins).table_valued("key", "value")
    else:
        arrays = (sa.literal(each, sa.ARRAY(sa.BigInteger)) for each in periods.T.tolist())
        given = sa.func.unnest(*arrays).table_valued(*Period._fields).render_derived()

    def read(query: sa.Select[Any]) -> sa.Select[Any]:
        pages: sa.FromClause
        if database.is_sqlite:
            # It has no LATERAL, but a function's arguments may refer to the tables before it.
            gathered = database.gathered(*_between(query, *given.c).subquery().c)
            pages = sa.func.json_each(sa.select(gathered).scalar_subquery()).table_valued("value")
        else:
            unit = sa.text("interval '1 microsecond'")
            pages = _between(
                query, *(sa.func.to_timestamp(0) + e * unit for e in given.c)
            ).lateral()
        # With ORDER BY, all would be read. A page depends on its period, so both databases give
        # them in turn and each in its order. SQL does not promise that, so tests hold them to it.
        return sa.select(*pages.c).select_from(given.join(pages, sa.true())).limit(count)

    return read


def _between(query: sa.Select[Any], begins: object, ends: object) -> sa.Select[Any]:
    is_within = (changes.c.started_at >= begins) & (changes.c.started_at < ends)
    return query.where(is_within).correlate_except(changes)


def _newest(query: sa.Select[Any], count: int) -> sa.Select[Any]:
    return query.order_by(changes.c.started_at.desc(), changes.c.id.desc()).limit(count)


def _holds_for_some(condition: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """It is asked once, and can spare a look at each period."""
    # Without an order, PostgreSQL may hope to come upon one soon in the table.
    first = sa.select(changes.c.started_at).where(condition).order_by(changes.c.started_at)
    return first.limit(1).correlate(None).scalar_subquery().is_not(None)
