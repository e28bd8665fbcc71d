"""Workloads searched, sorted and numbered, for a list that is paged by number.

Within some groups, all of it is read from one index, and the order by label from a second.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import sqlalchemy as sa

from graphql_api.backends.sql import Database
from graphql_api.base.names import is_storable
from graphql_api.workloads.filters import Filter, conditions
from graphql_api.workloads.model import UNFINISHED_PHASES
from graphql_api.workloads.orders import NAME, ByName, Order, Sorted, sort
from graphql_api.workloads.tables import workloads

_Condition = sa.ColumnElement[bool]

# Each takes 8 bytes for a workload.
_MOST_KEPT = 100
# What a workload keeps for life.
_FIXED = ("group_ids", "owner_id", "kind")
# All of ASCII that a capital from beyond it turns into: from a dotted I, and from the kelvin sign.
_WITH_OTHER_CAPITALS = frozenset("ik")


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
    database: Database
    serials: Sequence[int]

    @property
    def count(self) -> int:
        return len(self.serials)

    async def ids(self, places: range) -> list[str]:
        serials = self.serials[places.start : places.start + len(places)]
        query = sa.select(workloads.c.serial, workloads.c.id)
        rows = await self.database.rows(query.where(workloads.c.serial.in_([*serials])))
        ids = {row["serial"]: row["id"] for row in rows}
        return [ids[serial] for serial in serials if serial in ids]

    async def place_of(self, workload_id: str) -> int | None:
        query = sa.select(workloads.c.serial).where(workloads.c.id == workload_id)
        row = await self.database.row(query) if is_storable(workload_id) else None
        return self.serials.index(row["serial"]) if row and row["serial"] in self.serials else None


class KeptOrders:
    """The latest that were asked for, each with a stamp of the workloads that it was made of."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[object, Sorted]] = {}

    def take(self, key: Hashable, stamp: object) -> Sorted | None:
        kept_stamp, result = self._kept.pop(key, (None, None))
        return result if kept_stamp == stamp else None

    def put(self, key: Hashable, stamp: object, result: Sorted) -> None:
        self._kept[key] = stamp, result
        if len(self._kept) > _MOST_KEPT:
            del self._kept[next(iter(self._kept))]


class _Census(NamedTuple):
    """Serials only rise, so no launch or pruning leaves both as they were."""

    total: int
    last_serial: int | None


async def select(
    database: Database,
    search: Search,
    *,
    among: Filter,
    newest: int,
    kept: KeptOrders,
) -> Selection:
    """What the search finds among that many of the newest. Its filter must lie within `among`."""
    census = await _census(database, among)

    async def find() -> Sorted:
        is_recent = await _newest(database, among, newest) if census.total > newest else sa.true()
        matches = await _matches(database, search, is_recent)
        order, is_descending = search.order, search.is_descending
        return await sort(database, search.wanted, matches, order, is_descending=is_descending)

    if search.name_part or search.text or not search.wanted.has_only(*_FIXED):
        return Selection(database, (await find()).serials)
    key = search.wanted.key(), among.key(), newest, search.order, search.is_descending
    phases = await _phases_if_sorted_by(database, search)
    result = kept.take(key, (census, phases))
    if result is None or not result.has_names_of(search.order):
        result = await find()
        # Unlike the census, a phase that has changed meanwhile may change back.
        if phases != await _phases_if_sorted_by(database, search):
            return Selection(database, result.serials)
    kept.put(key, (census, phases), result)
    return Selection(database, result.serials)


async def _census(database: Database, among: Filter) -> _Census:
    """Of all kinds, which are quicker to count than one."""
    query = sa.select(sa.func.count(), sa.func.max(workloads.c.serial))
    (row,) = await database.rows(query.where(*conditions(replace(among, kind=None))))
    return _Census(*row.values())


async def _phases_if_sorted_by(database: Database, search: Search) -> list[list[Any]]:
    """Only of the unfinished, since no other's can change."""
    if not (isinstance(search.order, ByName) and search.order.column == "phase"):
        return []
    unfinished = conditions(replace(search.wanted, phases=UNFINISHED_PHASES))
    query = sa.select(workloads.c.serial, workloads.c.phase).where(*unfinished)
    return await database.columns(query)


async def _newest(database: Database, among: Filter, most: int) -> _Condition:
    [serials] = await database.columns(sa.select(workloads.c.serial).where(*conditions(among)))
    return workloads.c.serial >= min(sorted(serials)[-most:], default=0)


async def _matches(database: Database, search: Search, is_recent: _Condition) -> _Condition:
    matches = sa.and_(*conditions(replace(search.wanted, owner_id=None)), is_recent)
    if search.wanted.owner_id is not None:
        # As an expression, or SQLite would take the owner's index, which has no names.
        matches &= workloads.c.owner_id + "" == search.wanted.owner_id
    if search.name_part:
        matches &= _contains(database, NAME, search.name_part)
    if search.text:
        matches &= await _mentions(database, matches, search.text.lower())
    return matches


async def _mentions(database: Database, among: _Condition, part: str) -> _Condition:
    """SQL knows the case of ASCII letters alone, so names with others are looked through here."""
    name = workloads.c.display_name
    lowered = sa.func.lower(name if database.is_sqlite else name.collate("C"))
    in_ascii = _contains(database, workloads.c.id, part) | _contains(database, lowered, part)
    if part.isascii() and _WITH_OTHER_CAPITALS.isdisjoint(part):
        return in_ascii
    size = (
        sa.func.length(sa.cast(name, sa.LargeBinary))
        if database.is_sqlite
        else sa.func.octet_length(name)
    )
    [others] = await database.columns(sa.select(name).where(among, size > sa.func.length(name)))
    return in_ascii | name.in_({each for each in others if part in each.lower()})


def _contains(database: Database, text: sa.ColumnElement[Any], part: str) -> _Condition:
    """Not LIKE, which heeds case in only one of the two databases."""
    place_in = sa.func.instr if database.is_sqlite else sa.func.strpos
    return place_in(text, part) > 0 if is_storable(part) else sa.false()
