"""What the newest workloads of some groups are searched and sorted by, in memory.

Each request asks SQL whether anything has changed, and reads only that.
"""

import sys
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from datetime import datetime
from itertools import filterfalse
from typing import NamedTuple

import sqlalchemy as sa

from graphql_api.backends.sql import Database
from graphql_api.base.batches import Batches
from graphql_api.base.rows import KeyedRows, Order, Rows
from graphql_api.workloads.filters import Filter, conditions
from graphql_api.workloads.model import UNFINISHED_PHASES
from graphql_api.workloads.store import Marks, current_marks
from graphql_api.workloads.tables import labels, workloads

# Reading that many from SQL takes about a quarter as long as a page does.
MANY = 300
# Estimates, without the display name.
_BYTES_A_LIST, _BYTES_AN_EXCERPT = 2000, 400

_SERIAL = workloads.c.serial
_SERIAL_OF_ID = sa.select(_SERIAL).where(workloads.c.id == sa.bindparam("id"))
_PHASES = sa.select(_SERIAL, workloads.c.phase)


class Excerpt(NamedTuple):
    serial: int
    id: str
    # Without one, its id.
    display_name: str
    # SQLite gives a text that sorts alike.
    created_at: datetime | str
    owner_id: str
    group_id: str
    phase: str
    # The least of those with the prefix.
    label: str | None


class HeadStart(NamedTuple):
    """Lists of one group each, to start others from. All are at least as new as the marks."""

    marks: Marks
    by_group: dict[str, "ExcerptList"]


class _Kept:
    def __init__(self, *parts: "_Kept") -> None:
        self.excerpts = KeyedRows[Excerpt](Order("serial", is_descending=True))
        self.unfinished: dict[int, str] = {}
        self.bytes_of_names: int = sum(each.bytes_of_names for each in parts)
        for each in parts:
            self.excerpts.by_key |= each.excerpts.by_key
            self.unfinished |= each.unfinished

    def take_in(self, changes: Mapping[int, Excerpt | None]) -> None:
        replaced = map(self.excerpts.by_key.get, changes)
        self.bytes_of_names += _bytes_of_names(changes.values()) - _bytes_of_names(replaced)
        self.excerpts.update(changes)
        for serial, excerpt in changes.items():
            if excerpt and excerpt.phase in UNFINISHED_PHASES:
                self.unfinished[serial] = excerpt.phase
            else:
                self.unfinished.pop(serial, None)

    def drop(self, unwanted: Iterable[Excerpt]) -> None:
        self.take_in({each.serial: None for each in unwanted})


class ExcerptList:
    def __init__(self, database: Database, among: Filter, label_prefix: str, longest: int) -> None:
        self._database = database
        self._among = among
        self._label_prefix = label_prefix
        self._longest = longest
        self._refreshes = Batches(self._refresh)
        self._kept = _Kept()
        self._marks: Marks | None = None

    @property
    def rows(self) -> Rows[Excerpt]:
        return self._kept.excerpts.rows

    def size_in_bytes(self) -> int:
        excerpts = _BYTES_AN_EXCERPT * len(self.rows) + self._kept.bytes_of_names
        return _BYTES_A_LIST + excerpts + self.rows.derived_bytes()

    async def refresh(self, head_start: HeadStart | None = None, *, with_phases: bool) -> None:
        await self._refreshes.join((head_start, with_phases))

    async def _refresh(self, wishes: list[tuple[HeadStart | None, bool]]) -> None:
        head_starts, for_phases = zip(*wishes, strict=True)
        if head_start := head_starts[-1]:
            await self._start_from(head_start)
        if (marks := await current_marks(self._database)) != self._marks:
            await self._catch_up(marks)
            self._marks = marks
        if any(for_phases):
            await self._update_phases()

    def _lacks_many_of(self, other: "ExcerptList") -> bool:
        return self._marks is None or any(
            each.serial > self._marks.revision for each in other.rows[MANY : MANY + 1]
        )

    async def _start_from(self, head_start: HeadStart) -> None:
        """Unless that spares it little."""
        group_ids, owner_id = set(self._among.group_ids or ()), self._among.owner_id
        ahead = {each: head_start.by_group[each] for each in group_ids & head_start.by_group.keys()}
        if owner_id is not None:
            # The owner's newest may be older than all that a full list has.
            ahead = {id_: each for id_, each in ahead.items() if len(each.rows) < self._longest}
        if not any(map(self._lacks_many_of, ahead.values())):
            return
        kept = _Kept(*(each._kept for each in ahead.values()))
        if others := group_ids - ahead.keys():
            among = replace(self._among, group_ids=others)
            rest = ExcerptList(self._database, among, self._label_prefix, self._longest)
            await rest.refresh(with_phases=False)
            kept = _Kept(kept, rest._kept)
        if owner_id is not None:
            kept.drop(each for each in kept.excerpts.by_key.values() if each.owner_id != owner_id)
        kept.drop(kept.excerpts.rows[self._longest :])
        self._kept, self._marks = kept, head_start.marks

    async def _catch_up(self, new: Marks) -> None:
        old = self._marks
        still_there = old and await self._database.look_up(_SERIAL_OF_ID, id=old.newest_id)
        if not (old and still_there):
            # The first read, or one after a restore, since which other workloads have its serials.
            await self._compare_all(new, trusted=set())
        elif old.prunings != new.prunings or new.revision - old.revision > self._longest:
            await self._compare_all(new, trusted=self._kept.excerpts.by_key.keys())
        else:
            self._kept.take_in(await self._read(still_there[0]["serial"] + 1, new.revision))
            self._kept.drop(self.rows[self._longest :])

    async def _compare_all(self, marks: Marks, trusted: Set[int]) -> None:
        """Reads all serials, and the excerpts of those that are not trusted."""
        query = sa.select(_SERIAL).where(*conditions(self._among), marks.revision >= _SERIAL)
        [serials] = await self._database.columns(query)
        if len(serials) > self._longest:
            serials = sorted(serials)[-self._longest :]
        missing = [*filterfalse(trusted.__contains__, serials)]
        found = await self._read(min(missing), max(missing)) if missing else {}
        self._kept.take_in(dict.fromkeys(self._kept.excerpts.by_key.keys() - serials) | found)

    async def _update_phases(self) -> None:
        unfinished = conditions(replace(self._among, phases=UNFINISHED_PHASES))
        now = set(zip(*await self._database.columns(_PHASES.where(*unfinished)), strict=True))
        known = self._kept.excerpts.by_key
        differences = now ^ self._kept.unfinished.items()
        if changed := {serial for serial, _ in differences if serial in known}:
            found = await self._database.columns(_PHASES.where(_SERIAL.in_(changed)))
            phases = zip(*found, strict=True)
            self._kept.take_in({serial: known[serial]._replace(phase=p) for serial, p in phases})

    async def _read(self, first: int, last: int) -> dict[int, Excerpt]:
        columns, owner_id = workloads.c, self._among.owner_id
        name = sa.func.coalesce(sa.func.nullif(columns.display_name, ""), columns.id)
        repeated = columns.owner_id, columns.group_id, columns.phase
        query = sa.select(_SERIAL, columns.id, name, columns.created_at, *repeated).where(
            *conditions(replace(self._among, owner_id=None)), _SERIAL.between(first, last)
        )
        if owner_id is not None:
            # As an expression, or SQLite would take the owner's index, which has no names.
            query = query.where(columns.owner_id + "" == owner_id)
        serials, ids, names, times, *others = await self._database.columns(query)
        least = await self._least_labels(first, last) if serials else {}
        shared = (map(sys.intern, each) for each in others)
        rows = zip(serials, ids, names, times, *shared, map(least.get, serials), strict=True)
        return dict(zip(serials, map(Excerpt._make, rows), strict=True))

    async def _least_labels(self, first: int, last: int) -> dict[int, str]:
        prefix, group_ids = self._label_prefix, self._among.group_ids
        query = sa.select(labels.c.label, labels.c.serial).where(
            sa.func.substr(labels.c.label, 1, len(prefix)) == prefix,
            labels.c.serial.between(first, last),
        )
        if group_ids is not None:
            query = query.where(labels.c.group_id.in_(group_ids))
        pairs = sorted(zip(*await self._database.columns(query), strict=True), reverse=True)
        return {serial: label for label, serial in pairs}


def _bytes_of_names(excerpts: Iterable[Excerpt | None]) -> int:
    return sum(sys.getsizeof(each.display_name) for each in excerpts if each)
