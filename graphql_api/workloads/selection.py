"""Workloads searched, sorted and numbered in SQL, for a list that is paged by number.

Within some groups, all of it is read from one index, and the order by label from a second.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal

import sqlalchemy as sa

from graphql_api.backends.sql import Database
from graphql_api.base.names import is_storable
from graphql_api.workloads.filters import Filter, conditions
from graphql_api.workloads.tables import labels, workloads

_Condition = sa.ColumnElement[bool]

_NEWEST_FIRST = workloads.c.serial.desc()
_NAME = sa.func.coalesce(sa.func.nullif(workloads.c.display_name, ""), workloads.c.id)
_GREATEST = "\U0010ffff"
_FEW = 100
# All of ASCII that a capital from beyond it turns into: from a dotted I, and from the kelvin sign.
_WITH_OTHER_CAPITALS = frozenset("ik")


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
    count: int
    key: sa.ColumnElement[Any] | None = None
    is_descending: bool = False
    # The first of the same workloads in the same order, where those are cheaper to read.
    head: "Selection | None" = None

    async def ids(self, places: range) -> list[str]:
        if self.head and len(ids := await self.head.ids(places)) == len(places):
            return ids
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
        is_ahead = workloads.c.serial > row["serial"]
        if self.key is not None:
            outranks = key > row["key"] if self.is_descending else key < row["key"]
            is_ahead = outranks | ((key == row["key"]) & is_ahead)
        return await _count(self.database, self.matches & is_ahead)


async def select(database: Database, search: Search, *, among: Filter, newest: int) -> Selection:
    """What the search finds among that many of the newest. Its filter must lie within `among`."""
    too_old, count = await _newest(database, among, newest)
    is_recent = workloads.c.serial > too_old if too_old else sa.true()
    matches = sa.and_(*conditions(search.wanted), is_recent)
    if search.name_part:
        matches &= _contains(database, _NAME, search.name_part)
    if search.text:
        matches &= await _mentions(database, matches, search.text.lower())
    if search.name_part or search.text:
        matches, count = await _looked_through(database, matches)
    elif search.wanted != among:
        count = await _count(database, matches)
    selection = Selection(database, matches, count, is_descending=search.is_descending)
    match search.order:
        case ByColumn("display_name"):
            return replace(selection, key=_as_bytes(database, _NAME))
        case ByColumn(column):
            return replace(selection, key=workloads.c[column])
        case ByName():
            return await _by_name(selection, search.order)
        case ByLabel(prefix):
            return await _by_label(selection, prefix, search.wanted, too_old)
    return selection


async def _newest(database: Database, among: Filter, most: int) -> tuple[int, int]:
    """The serial just before them, or 0, and how many they are."""
    # Counting them is several times quicker than sorting them.
    everything = sa.and_(sa.true(), *conditions(among))
    if (count := await _count(database, everything)) <= most:
        return 0, count
    serials = sa.select(workloads.c.serial).where(everything).order_by(_NEWEST_FIRST)
    too_old = await database.row(serials.offset(most).limit(1))
    return too_old["serial"] if too_old else 0, most


async def _mentions(database: Database, among: _Condition, part: str) -> _Condition:
    """SQL knows the case of ASCII letters alone, so names with others are looked through here."""
    name = workloads.c.display_name
    in_ascii = sa.or_(
        _contains(database, workloads.c.id, part),
        _contains(database, sa.func.lower(_as_bytes(database, name)), part),
    )
    if part.isascii() and _WITH_OTHER_CAPITALS.isdisjoint(part):
        return in_ascii
    size = (
        sa.func.length(sa.cast(name, sa.LargeBinary))
        if database.is_sqlite
        else sa.func.octet_length(name)
    )
    others = await _values(database, name, among & (size > sa.func.length(name)))
    return in_ascii | name.in_([each for each in others if part in each.lower()])


async def _looked_through(database: Database, matches: _Condition) -> tuple[_Condition, int]:
    """With their count. If they are few they are listed, so that no name is searched again."""
    rows = await database.rows(sa.select(workloads.c.serial).where(matches).limit(_FEW + 1))
    if len(rows) > _FEW:
        return matches, await _count(database, matches)
    return workloads.c.serial.in_([row["serial"] for row in rows]), len(rows)


async def _by_name(whole: Selection, order: ByName) -> Selection:
    # As an expression, or SQLite might walk the whole site by the index of phases.
    column = workloads.c.phase + "" if order.column == "phase" else workloads.c[order.column]
    values = await _values(whole.database, column, whole.matches)
    names = {value: order.name_of(value) or None for value in values}
    in_order = [*sorted(set(filter(None, names.values()))), None]
    places = {name: place for place, name in enumerate(in_order)}
    ranks = {value: places[name] for value, name in names.items()}
    if len(set(ranks.values())) < 2:
        return whole
    top = (max if whole.is_descending else min)(ranks.values())
    is_top = column.in_([value for value, rank in ranks.items() if rank == top])
    key = sa.case(ranks, value=column, else_=places[None])
    return replace(whole, key=key, head=replace(whole, matches=whole.matches & is_top))


async def _by_label(whole: Selection, prefix: str, wanted: Filter, too_old: int) -> Selection:
    """By each workload's least label with that prefix. That is dear to look up for all."""
    text = _as_bytes(whole.database, labels.c.label)
    has_prefix = (text >= prefix) & (text < prefix[:-1] + chr(ord(prefix[-1]) + 1))
    serials = sa.select(labels.c.serial).where(has_prefix, labels.c.serial > too_old)
    if wanted.group_ids is not None:
        serials = serials.where(labels.c.group_id.in_(wanted.group_ids))
    has_one = workloads.c.serial.in_(serials)
    # Not by its id: in this index a group's labels lie together.
    is_own = (labels.c.group_id == workloads.c.group_id) & (labels.c.serial == workloads.c.serial)
    least = sa.select(sa.func.min(text)).where(is_own, has_prefix).scalar_subquery()
    key = sa.func.coalesce(sa.case((has_one, least)), _GREATEST)
    ordered = replace(whole, key=_as_bytes(whole.database, key))
    if whole.is_descending:
        return replace(ordered, head=replace(whole, matches=whole.matches & ~has_one))
    rows = await whole.database.rows(serials.order_by(text, labels.c.serial.desc()).limit(_FEW))
    if not rows:
        return whole
    is_early = workloads.c.serial.in_([row["serial"] for row in rows])
    return replace(ordered, head=replace(whole, matches=whole.matches & is_early, key=least))


async def _count(database: Database, matches: _Condition) -> int:
    query = sa.select(sa.func.count().label("n")).select_from(workloads)
    (row,) = await database.rows(query.where(matches))
    return int(row["n"])


async def _values(
    database: Database, column: sa.ColumnElement[str], matches: _Condition
) -> list[str]:
    """Each once."""
    query = sa.select(column.label("value")).where(matches).distinct()
    return [row["value"] for row in await database.rows(query)]


def _contains(database: Database, text: sa.ColumnElement[Any], part: str) -> _Condition:
    """Not LIKE, which heeds case in only one of the two databases."""
    place_in = sa.func.instr if database.is_sqlite else sa.func.strpos
    return place_in(text, part) > 0 if is_storable(part) else sa.false()


def _as_bytes(database: Database, text: sa.ColumnElement[Any]) -> sa.ColumnElement[Any]:
    """To be compared by code point, as Python does, whatever the database's locale."""
    return text if database.is_sqlite else text.collate("C")
