"""Workloads searched, sorted and numbered in SQL, for a list that is paged by number.

Within some groups, all of it but the order by label is read from one index.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa

from graphql_api.backends.sql import Database
from graphql_api.base.names import is_storable
from graphql_api.workloads.model import Phase
from graphql_api.workloads.store import Filter, conditions
from graphql_api.workloads.tables import labels, workloads

_Condition = sa.ColumnElement[bool]

_NEWEST_FIRST = workloads.c.serial.desc()
_GREATEST = "\U0010ffff"


@dataclass(frozen=True)
class ByColumn:
    name: Literal["created_at", "display_name"]


@dataclass(frozen=True)
class ByName:
    """By what each value of a column is called."""

    column: Literal["owner_id", "group_id", "phase"]
    name_of: Callable[[str], str | None]


@dataclass(frozen=True)
class ByLabel:
    prefix: str


Order = ByColumn | ByName | ByLabel


@dataclass(frozen=True, kw_only=True)
class Search:
    """A workload without a display name goes by its id. What is missing sorts as the greatest."""

    wanted: Filter
    name_part: str | None = None
    # Of the id or the display name, in any case.
    text: str | None = None
    order: Order | None = None
    is_descending: bool = False


@dataclass(frozen=True)
class Selection:
    """In the order of `key`, and then the newest first."""

    database: Database
    matches: _Condition
    key: sa.ColumnElement[Any] | None = None
    is_descending: bool = False

    async def count(self, *more: _Condition) -> int:
        [count] = await self.values(sa.func.count(), *more)
        return int(count)

    async def ids(self, places: range) -> list[str]:
        order = [] if self.key is None else [self.key.desc() if self.is_descending else self.key]
        query = sa.select(workloads.c.id).where(self.matches).order_by(*order, _NEWEST_FIRST)
        rows = await self.database.rows(query.offset(places.start).limit(len(places)))
        return [row["id"] for row in rows]

    async def place_of(self, workload_id: str) -> int | None:
        if not is_storable(workload_id):
            return None
        key = sa.literal(0) if self.key is None else self.key
        query = sa.select(workloads.c.serial, key.label("key")).where(self.matches)
        if (row := await self.database.row(query.where(workloads.c.id == workload_id))) is None:
            return None
        is_ahead = key > row["key"] if self.is_descending else key < row["key"]
        is_newer = (key == row["key"]) & (workloads.c.serial > row["serial"])
        return await self.count(is_ahead | is_newer)

    async def values(self, column: sa.ColumnElement[Any], *more: _Condition) -> list[Any]:
        """Each once."""
        query = sa.select(column.label("value")).select_from(workloads).distinct()
        return [row["value"] for row in await self.database.rows(query.where(self.matches, *more))]


async def select(database: Database, search: Search, *, among: Filter, newest: int) -> Selection:
    """What the search finds among that many of the newest. Its filter must lie within `among`."""
    matches = sa.and_(*conditions(search.wanted), await _is_recent(database, among, newest))
    name = sa.func.coalesce(sa.func.nullif(workloads.c.display_name, ""), workloads.c.id)
    if search.name_part:
        matches &= _contains(database, name, search.name_part)
    if search.text:
        matches &= await _mentions(Selection(database, matches), search.text.lower())
    key: sa.ColumnElement[Any] | None = None
    match search.order:
        case ByColumn("display_name"):
            key = _as_bytes(database, name)
        case ByColumn(column):
            key = workloads.c[column]
        case ByName(column, name_of):
            key = await _ranks(Selection(database, matches), workloads.c[column], name_of)
        case ByLabel(prefix):
            label = sa.select(sa.func.min(_as_bytes(database, labels.c.label))).where(
                labels.c.workload_id == workloads.c.id, labels.c.label.startswith(prefix)
            )
            key = _as_bytes(database, sa.func.coalesce(label.scalar_subquery(), _GREATEST))
    return Selection(database, matches, key, search.is_descending)


async def _is_recent(database: Database, among: Filter, newest: int) -> _Condition:
    # Counting them is several times quicker than sorting them.
    everything = Selection(database, sa.and_(sa.true(), *conditions(among)))
    if await everything.count() <= newest:
        return sa.true()
    serials = sa.select(workloads.c.serial).where(everything.matches).order_by(_NEWEST_FIRST)
    too_old = await database.row(serials.offset(newest).limit(1))
    return workloads.c.serial > too_old["serial"] if too_old else sa.true()


async def _mentions(among: Selection, part: str) -> _Condition:
    """SQL knows the case of ASCII letters alone, so names with others are looked through here."""
    name, database = workloads.c.display_name, among.database
    size = (
        sa.func.length(sa.cast(name, sa.LargeBinary))
        if database.is_sqlite
        else sa.func.octet_length(name)
    )
    others = await among.values(name, size > sa.func.length(name))
    return sa.or_(
        _contains(database, workloads.c.id, part),
        _contains(database, sa.func.lower(_as_bytes(database, name)), part),
        name.in_([each for each in others if part in each.lower()]),
    )


async def _ranks(
    among: Selection, column: sa.ColumnElement[str], name_of: Callable[[str], str | None]
) -> sa.ColumnElement[int] | None:
    # Asked which phases occur, SQLite would go by their index, and so read every row.
    values = list(Phase) if column is workloads.c.phase else await among.values(column)
    names = {value: name for value in values if (name := name_of(value))}
    ranks = {name: rank for rank, name in enumerate(sorted(set(names.values())))}
    by_value = {value: ranks[name] for value, name in names.items()}
    return sa.case(by_value, value=column, else_=len(ranks)) if by_value else None


def _contains(database: Database, text: sa.ColumnElement[Any], part: str) -> _Condition:
    """Not LIKE, which heeds case in only one of the two databases."""
    place_in = sa.func.instr if database.is_sqlite else sa.func.strpos
    return place_in(text, part) > 0 if is_storable(part) else sa.false()


def _as_bytes(database: Database, text: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    """To be compared by code point, as Python does, whatever the database's locale."""
    return text if database.is_sqlite else text.collate("C")
