"""Keeps lists of excerpts: those that were asked for last, and one for each large group."""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from itertools import islice

import sqlalchemy as sa

from graphql_api.backends.sql import Database
from graphql_api.base.quantities import MIB
from graphql_api.base.rows import Rows
from graphql_api.workloads.excerpt_list import MANY, Excerpt, ExcerptList, HeadStart
from graphql_api.workloads.filters import Filter, conditions
from graphql_api.workloads.store import current_marks
from graphql_api.workloads.tables import workloads

# For the lists that were asked for, and as much again for the head start. They share excerpts.
_MOST_BYTES = 64 * MIB


class Excerpts:
    def __init__(self, database: Database, *, longest: int) -> None:
        self._database = database
        self._new_list = partial(ExcerptList, database, longest=longest)
        self._lists: dict[Hashable, ExcerptList] = {}
        self._sizes: dict[Hashable, int] = {}
        self._head_starts: dict[Hashable, HeadStart] = {}

    async def of(self, among: Filter, label_prefix: str, *, with_phases: bool) -> Rows[Excerpt]:
        """Newest first, and good until the caller next waits. Phases are current only if asked for.

        The filter may name only what a workload keeps for life.
        """
        key = among.key(), label_prefix
        if key not in self._lists:
            self._keep(key, self._new_list(among, label_prefix))
        kept = self._lists[key]
        await kept.refresh(
            self._head_starts.get(_kind_of(among, label_prefix)), with_phases=with_phases
        )
        self._keep(key, kept)
        return kept.rows

    async def read_ahead(self, among: Filter, label_prefix: str) -> None:
        """Reads the largest groups ahead, so that no list that has one of them need do it."""
        kind, marks = _kind_of(among, label_prefix), await current_marks(self._database)
        if (old := self._head_starts.get(kind)) and old.marks == marks:
            return
        head_start, room = HeadStart(marks, {}), _MOST_BYTES
        for group_id in await self._large_groups(among):
            kept = old and old.by_group.get(group_id)
            kept = kept or self._new_list(replace(among, group_ids=[group_id]), label_prefix)
            await kept.refresh(with_phases=True)
            head_start.by_group[group_id] = kept
            if (room := room - kept.size_in_bytes()) <= 0:
                break
        self._head_starts[kind] = head_start

    async def _large_groups(self, among: Filter) -> list[str]:
        group_id, count = workloads.c.group_id, sa.func.count()
        query = sa.select(group_id).where(*conditions(among)).group_by(group_id)
        rows = await self._database.rows(query.having(count > MANY).order_by(count.desc()))
        return [row["group_id"] for row in rows]

    def _keep(self, key: Hashable, latest: ExcerptList) -> None:
        self._lists.pop(key, None)
        self._lists[key] = latest
        # The one before has been sorted and searched since it was measured.
        for each in islice(reversed(self._lists), 2):
            self._sizes[each] = self._lists[each].size_in_bytes()
        while len(self._lists) > 1 and sum(self._sizes.values()) > _MOST_BYTES:
            oldest = next(iter(self._lists))
            del self._lists[oldest], self._sizes[oldest]


def _kind_of(among: Filter, label_prefix: str) -> Hashable:
    """Lists that differ only in their groups and their owner can start from one head start."""
    return replace(among, group_ids=None, owner_id=None).key(), label_prefix
