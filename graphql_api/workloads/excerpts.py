"""What the newest workloads of some groups are searched and sorted by, in memory.

Each request asks SQL whether anything has changed, and reads only that.
"""

import sys
from collections.abc import Hashable, Iterable, Mapping, Set
from dataclasses import replace
from datetime import datetime
from itertools import filterfalse, islice
from typing import NamedTuple

import sqlalchemy as sa

from graphql_api.backends.sql import Database
from graphql_api.base.batches import Batches
from graphql_api.base.quantities import MIB
from graphql_api.base.rows import KeyedRows, Order, Rows
from graphql_api.workloads.filters import Filter, conditions
from graphql_api.workloads.model import UNFINISHED_PHASES
from graphql_api.workloads.store import Marks, current_marks
from graphql_api.workloads.tables import labels, workloads

# For all lists together.
_MOST_BYTES = 64 * MIB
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


class Excerpts:
    """Keeps the lists that were asked for last."""

    def __init__(self, database: Database, *, longest: int) -> None:
        self._database = database
        self._longest = longest
        self._lists: dict[Hashable, _List] = {}
        self._sizes: dict[Hashable, int] = {}

    async def of(self, among: Filter, label_prefix: str, *, with_phases: bool) -> Rows[Excerpt]:
        """Newest first, and good until the caller next waits. Phases are current only if asked for.

        The filter may name only what a workload keeps for life.
        """
        key = among.key(), label_prefix
        if key not in self._lists:
            self._keep(key, _List(self._database, among, label_prefix, self._longest))
        kept = self._lists[key]
        await kept.refreshes.join(with_phases)
        self._keep(key, kept)
        return kept.rows

    def _keep(self, key: Hashable, latest: "_List") -> None:
        self._lists.pop(key, None)
        self._lists[key] = latest
        # The one before has been sorted and searched since it was measured.
        for each in islice(reversed(self._lists), 2):
            self._sizes[each] = self._lists[each].size_in_bytes()
        while len(self._lists) > 1 and sum(self._sizes.values()) > _MOST_BYTES:
            oldest = next(iter(self._lists))
            del self._lists[oldest], self._sizes[oldest]


class _List:
    def __init__(self, database: Database, among: Filter, label_prefix: str, longest: int) -> None:
        self.refreshes = Batches(self._refresh)
        self._database = database
        self._among = among
        self._label_prefix = label_prefix
        self._longest = longest
        self._kept = KeyedRows[Excerpt](Order("serial", is_descending=True))
        self._unfinished: dict[int, str] = {}
        self._bytes_of_names = 0
        self._marks: Marks | None = None

    @property
    def rows(self) -> Rows[Excerpt]:
        return self._kept.rows

    def size_in_bytes(self) -> int:
        excerpts = _BYTES_AN_EXCERPT * len(self.rows) + self._bytes_of_names
        return _BYTES_A_LIST + excerpts + self.rows.derived_bytes()

    async def _refresh(self, wishes_for_phases: list[bool]) -> None:
        if (marks := await current_marks(self._database)) != self._marks:
            await self._catch_up(marks)
            self._marks = marks
        if any(wishes_for_phases):
            await self._update_phases()

    async def _catch_up(self, new: Marks) -> None:
        old = self._marks
        still_there = old and await self._database.look_up(_SERIAL_OF_ID, id=old.newest_id)
        if not (old and still_there):
            # The first read, or one after a restore, since which other workloads have its serials.
            await self._compare_all(new, trusted=set())
        elif old.prunings != new.prunings or new.revision - old.revision > self._longest:
            await self._compare_all(new, trusted=self._kept.by_key.keys())
        else:
            self._take_in(await self._read(still_there[0]["serial"] + 1, new.revision))
            self._take_in({each.serial: None for each in self.rows[self._longest :]})

    async def _compare_all(self, marks: Marks, trusted: Set[int]) -> None:
        """Reads all serials, and the excerpts of those that are not trusted."""
        query = sa.select(_SERIAL).where(*conditions(self._among), marks.revision >= _SERIAL)
        [serials] = await self._database.columns(query)
        if len(serials) > self._longest:
            serials = sorted(serials)[-self._longest :]
        missing = [*filterfalse(trusted.__contains__, serials)]
        found = await self._read(min(missing), max(missing)) if missing else {}
        self._take_in(dict.fromkeys(self._kept.by_key.keys() - serials) | found)

    async def _update_phases(self) -> None:
        unfinished = conditions(replace(self._among, phases=UNFINISHED_PHASES))
        now = set(zip(*await self._database.columns(_PHASES.where(*unfinished)), strict=True))
        known = self._kept.by_key
        if changed := {serial for serial, _ in now ^ self._unfinished.items() if serial in known}:
            found = await self._database.columns(_PHASES.where(_SERIAL.in_(changed)))
            phases = zip(*found, strict=True)
            self._take_in({serial: known[serial]._replace(phase=p) for serial, p in phases})

    def _take_in(self, changes: Mapping[int, Excerpt | None]) -> None:
        replaced = map(self._kept.by_key.get, changes)
        self._bytes_of_names += _bytes_of_names(changes.values()) - _bytes_of_names(replaced)
        self._kept.update(changes)
        for serial, excerpt in changes.items():
            if excerpt and excerpt.phase in UNFINISHED_PHASES:
                self._unfinished[serial] = excerpt.phase
            else:
                self._unfinished.pop(serial, None)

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
