"""On the leader, follows the jobs and the lines, and has their views and events written."""

import asyncio
import time
from collections.abc import Iterator, Sequence

from graphql_api.backends.coordination import Leadership
from graphql_api.backends.freshness import Freshness
from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Key
from graphql_api.base.documents import Document, dig
from graphql_api.foreign.units import Units
from graphql_api.foreign.views.announcer import Announcer
from graphql_api.foreign.views.keeper import Keeper
from graphql_api.foreign.views.objects import (
    QUEUE_NAMESPACE,
    QUEUE_UNITS,
    QUEUES,
    unit_key,
    unit_view,
)
from graphql_api.foreign.views.pace import TICK_SECONDS, USUAL, Pace
from graphql_api.foreign.views.standings import Lines, Standings
from graphql_api.foreign.views.wording import Standing
from graphql_api.quota.trees import Trees
from graphql_api.workloads.board import Board
from graphql_api.workloads.model import Phase
from graphql_api.workloads.outlook import Outlook


class Publisher:
    def __init__(
        self,
        *,
        kube: Kube,
        units: Units,
        board: Board,
        trees: Trees,
        outlook: Outlook,
        leadership: Leadership,
        job_copies: Sequence[Freshness],
    ) -> None:
        self._units = units
        self._trees = trees
        self._leadership = leadership
        self._sources = (board.freshness, trees.store.mirror.freshness)
        self._job_copies = job_copies
        self._is_publishing = False
        self._keys: dict[str, Key] = {}
        self._uids: dict[Key, str] = {}
        self._standing_of: dict[str, Standing] = {}
        self._queues: dict[Key, Document] = {}
        self._pace = Pace()
        self._standings = Standings(units, board, trees, outlook)
        self._announcer = Announcer(kube)
        self._unit_keeper = Keeper(kube, QUEUE_UNITS, keys=self._uids, view_of=self._unit_view)
        self._queue_keeper = Keeper(
            kube, QUEUES, keys=self._queues, view_of=self._queues.get, namespace=QUEUE_NAMESPACE
        )
        # Nothing else waits for these, and readiness must not.
        self.mirrors = (self._queue_keeper.mirror, self._unit_keeper.mirror)
        units.listen(self._unit_changed)
        trees.changed.listen(self._unit_keeper.outdate_all)

    def findings(self) -> Iterator[str]:
        if self._trees.current:
            for writer in (self._queue_keeper, self._unit_keeper, self._announcer):
                yield from writer.findings()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(TICK_SECONDS)
            if not self._may_publish():
                self._stop()
                continue
            if not self._is_publishing:
                await self._start()
            self._queue_keeper.allow_deleting()
            if all(each.loaded for each in self._job_copies):
                self._unit_keeper.allow_deleting()
            allowance = self._pace.allowance(time.monotonic())
            if allowance is USUAL and self._standings.is_due:
                self._take_in(await self._standings.read())
            await self._announcer.post(allowance.news)
            await self._unit_keeper.write(*allowance)
            await self._queue_keeper.write(*allowance)

    def _may_publish(self) -> bool:
        is_known = not self._trees.is_unknown and all(each.loaded for each in self._sources)
        return is_known and self._leadership.epoch is not None

    async def _start(self) -> None:
        await self._unit_keeper.mirror.freshness.first_outcome(timeout=60)
        self._take_in(await self._standings.read())
        self._is_publishing = True
        for uid in self._units.by_uid:
            self._note(uid)

    def _stop(self) -> None:
        self._is_publishing = False
        self._announcer.forget_all()
        self._unit_keeper.outdate_all()
        self._queue_keeper.outdate_all()
        for each in (self._keys, self._uids, self._standing_of, self._queues):
            each.clear()

    def _unit_changed(self, uid: str) -> None:
        if self._is_publishing:
            self._pace.note_change(time.monotonic())
            self._standings.outdate()
            self._note(uid)

    def _note(self, uid: str) -> None:
        if unit := self._units.by_uid.get(uid):
            key = self._keys[uid] = self._keys.get(uid) or unit_key(unit)
            self._uids[key] = uid
            shown = self._unit_keeper.mirror.items.get(key)
            self._announcer.note(unit, str(dig(shown, "status", "message")))
            self._unit_keeper.outdate(key)
        elif gone := self._keys.pop(uid, None):
            self._uids.pop(gone, None)
            self._announcer.forget(uid)
            self._unit_keeper.outdate(gone)

    def _take_in(self, lines: Lines) -> None:
        for uid, standing in lines.standings.items():
            if (key := self._keys.get(uid)) and standing != (old := self._standing_of.get(uid)):
                (self._unit_keeper.drift if old else self._unit_keeper.outdate)(key)
        self._standing_of = lines.standings
        for key in self._queues.keys() ^ lines.queues.keys():
            self._queue_keeper.outdate(key)
        for key in self._queues.keys() & lines.queues.keys():
            if self._queues[key] != lines.queues[key]:
                self._queue_keeper.drift(key)
        self._queues.clear()
        self._queues.update(lines.queues)

    def _unit_view(self, key: Key) -> Document | None:
        unit, tree = self._units.by_uid[self._uids[key]], self._trees.current
        is_waiting = unit.workload and unit.workload.status.phase is Phase.QUEUED
        standing = self._standing_of.get(unit.job.uid) if is_waiting else None
        leaf_id = tree.leaves_by_namespace.get(unit.job.namespace) if tree else None
        return unit_view(unit, standing, leaf_id)
