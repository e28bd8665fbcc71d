"""Runs admission on the leader: read the state, decide, and commit the decisions at once."""

import asyncio
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import product

from graphql_api.backends.coordination import Leadership
from graphql_api.backends.freshness import Freshness
from graphql_api.base.clock import utc_now
from graphql_api.base.signals import wait_for
from graphql_api.changes.catch_up import CatchUp
from graphql_api.identity.directory import Directory
from graphql_api.quota.trees import Trees
from graphql_api.workloads import store
from graphql_api.workloads.admit import admit, refusal
from graphql_api.workloads.applicant import Applicant, applicant_for
from graphql_api.workloads.board import Board
from graphql_api.workloads.bookkeeper import Bookkeeper
from graphql_api.workloads.decision import Decision
from graphql_api.workloads.model import Status, Workload
from graphql_api.workloads.sites import Sites
from graphql_api.workloads.spec import WorkloadSpec
from graphql_api.workloads.transitions import after_decision

_IDLE_SECONDS = 30
_LOCKED_SECONDS = 0.2
# A burst of changes makes one pass, not one each.
_PAUSE_SECONDS = 0.02


class Admission:
    def __init__(
        self,
        *,
        board: Board,
        bookkeeper: Bookkeeper,
        directory: Directory,
        trees: Trees,
        sites: Sites,
        leadership: Leadership,
        catch_up: CatchUp,
        sources: Sequence[Freshness],
    ) -> None:
        """Nothing is admitted while any of `sources` is stale."""
        self._board = board
        self._bookkeeper = bookkeeper
        self._directory = directory
        self._trees = trees
        self._sites = sites
        self._leadership = leadership
        self._catch_up = catch_up
        self._sources = sources
        self._has_skipped = False
        self._listeners: list[Callable[[Workload], None]] = []
        for signal in (leadership.changed, *(source.changed for source in sources)):
            signal.listen(bookkeeper.changed.fire)

    @property
    def is_leader(self) -> bool:
        return self._leadership.epoch is not None

    def on_admitted(self, listener: Callable[[Workload], None]) -> None:
        self._listeners.append(listener)

    async def require_fresh(self) -> None:
        await asyncio.gather(*(source.require() for source in self._sources))
        self._trees.require_known()

    def applicant(self, spec: WorkloadSpec, status: Status | None = None) -> Applicant:
        return applicant_for(spec, status or Status(), self._directory, self._trees.current)

    def refusal(self, applicant: Applicant) -> Decision | None:
        return refusal(applicant, self._sites.current(), is_new=True)

    async def preview(self, spec: WorkloadSpec) -> Decision:
        await self._board.sync()
        waiting = [self.applicant(each.spec, each.status) for each in self._board.waiting()]
        return self._admit([*waiting, self.applicant(spec)], utc_now())[-1]

    async def run(self) -> None:
        while True:
            changed, began = self._bookkeeper.changed.next(), utc_now()
            self._has_skipped = False
            await self._pass()
            await wait_for(changed, self._seconds_until_due(began))
            await asyncio.sleep(_PAUSE_SECONDS)

    async def _pass(self) -> None:
        # The epoch is taken first: all that earlier leaders admitted is then in the sync.
        if (epoch := self._leadership.epoch) is None:
            return
        await self._board.sync()
        if not self._board.waiting():
            return
        unsettled = await self._catch_up.unsettled()
        if self._trees.is_unknown or not all(source.fresh for source in self._sources):
            return
        # A change revokes before it grants, and work must not be judged in between.
        now, queued = utc_now(), self._board.waiting()
        waiting = [each for each in queued if unsettled.isdisjoint(each.spec.subjects)]
        self._has_skipped = len(waiting) < len(queued)
        applicants = [self.applicant(each.spec, each.status) for each in waiting]
        changes: list[tuple[Workload, Workload]] = []
        decisions = self._admit(applicants, now)
        for old, applicant, decision in zip(waiting, applicants, decisions, strict=True):
            new = after_decision(old, applicant, decision, now)
            if new.status != old.status:
                changes.append((old, new))
        if changes:
            # One that was cancelled meanwhile is skipped, which only leaves more room.
            async with self._leadership.fenced(epoch) as connection:
                await store.save(connection, changes)
            for listener, (_old, new) in product(self._listeners, changes):
                if new.open_attempt:
                    listener(new)
            await self._board.sync()

    def _admit(self, applicants: Sequence[Applicant], now: datetime) -> list[Decision]:
        return admit(self._bookkeeper.ledger(), applicants, self._sites.current(), now)

    def _seconds_until_due(self, last_pass: datetime) -> float:
        if self._has_skipped:
            return _LOCKED_SECONDS
        ends = (each.status.not_before for each in self._board.waiting())
        now = utc_now()
        return min(
            [_IDLE_SECONDS, *((e - now).total_seconds() for e in ends if e and e > last_pass)]
        )
