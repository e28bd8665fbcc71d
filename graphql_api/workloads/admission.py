"""Runs admission on the leader: read the state, decide, and commit the decisions at once."""

import asyncio
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import product

from graphql_api.backends.coordination import Leadership
from graphql_api.backends.freshness import Freshness, require_all
from graphql_api.base.clock import utc_now
from graphql_api.base.signals import wait_for
from graphql_api.changes.catch_up import CatchUp
from graphql_api.quota.trees import Trees
from graphql_api.workloads import store
from graphql_api.workloads.admit import Outcome, Result, Round
from graphql_api.workloads.board import Board
from graphql_api.workloads.bookkeeper import Bookkeeper
from graphql_api.workloads.model import Workload
from graphql_api.workloads.queues import Queues
from graphql_api.workloads.sites import Sites
from graphql_api.workloads.transitions import after_being_passed, after_eviction, after_outcome
from graphql_api.workloads.waiting_room import WaitingRoom

_IDLE_SECONDS = 30
_LOCKED_SECONDS = 0.2
# A burst of changes makes one round, not one each.
_PAUSE_SECONDS = 0.005
# A round looks only behind the gates that a change has opened. Soon after any change, a full one
# looks at everything, but those take no more than this part of the time.
_FULL_ROUND_SECONDS = 0.5
_FULL_ROUND_LOAD = 0.05
# A longer round goes in parts, so that requests and the lease get their turns. The first is short,
# and a longer pause follows it, so that Kubernetes has pods to create during the others. Each takes
# twice as long as the last.
_FIRST_PART_SECONDS, _FIRST_PAUSE_SECONDS, _LONGEST_PART_SECONDS = 0.02, 0.04, 0.05

_Pair = tuple[Workload, Workload]


class Admission:
    def __init__(
        self,
        *,
        board: Board,
        bookkeeper: Bookkeeper,
        room: WaitingRoom,
        trees: Trees,
        sites: Sites,
        leadership: Leadership,
        catch_up: CatchUp,
        sources: Sequence[Freshness],
    ) -> None:
        """Nothing is admitted while any of `sources` is stale."""
        self._board = board
        self._bookkeeper = bookkeeper
        self._room = room
        self._trees = trees
        self._sites = sites
        self._leadership = leadership
        self._catch_up = catch_up
        self._sources = sources
        self.is_part_way = False
        self._part_seconds = _FIRST_PART_SECONDS
        self._next_full_round = 0.0
        # How long the full round that is under way has taken.
        self._full_round_seconds: float | None = None
        self._listeners: list[Callable[[Workload], None]] = []
        for signal in (leadership.changed, *(source.changed for source in sources)):
            signal.listen(bookkeeper.changed.fire)

    @property
    def is_leader(self) -> bool:
        return self._leadership.epoch is not None

    def on_admitted(self, listener: Callable[[Workload], None]) -> None:
        self._listeners.append(listener)

    async def require_fresh(self) -> None:
        await require_all(self._sources)
        self._trees.require_known()

    async def run(self) -> None:
        while True:
            changed = self._bookkeeper.changed.next()
            is_first_part = not self.is_part_way
            is_full = is_first_part and time.monotonic() >= self._next_full_round
            await wait_for(changed, await self.round(is_full=is_full))
            has_begun_long_round = is_first_part and self.is_part_way
            await asyncio.sleep(_FIRST_PAUSE_SECONDS if has_begun_long_round else _PAUSE_SECONDS)

    async def round(self, *, is_full: bool) -> float:
        """Returns the seconds until another is due even if nothing changes."""
        # The epoch is taken first: all that earlier leaders admitted is then in the sync.
        if (epoch := self._leadership.epoch) is None:
            return _IDLE_SECONDS
        await self._board.sync()
        if self._room.is_empty():
            self.is_part_way, self._full_round_seconds = False, None
            return _IDLE_SECONDS
        # A change revokes before it grants, and work must not be judged in between.
        locked = await self._catch_up.unsettled()
        if self._trees.is_unknown or not all(source.fresh for source in self._sources):
            return _IDLE_SECONDS
        if self._trees.is_among(locked):
            return _LOCKED_SECONDS  # Its groups may not have followed their leaves yet.
        now, queues = utc_now(), self._room.queues()
        is_of_full_round = is_full or self._full_round_seconds is not None
        try:
            result = self._decide(queues, now, locked, is_full=is_full)
            await self._commit(epoch, result, queues, now)
        except BaseException:
            self._room.start_over()  # The round has taken out work that is still waiting.
            raise
        if self.is_part_way:
            return 0
        pause = _IDLE_SECONDS if is_of_full_round else self._next_full_round - time.monotonic()
        alarms = ((end - utc_now()).total_seconds() for end in queues.alarms())
        return min([pause, *alarms, *[_LOCKED_SECONDS] * bool(locked)])

    def _decide(self, queues: Queues, now: datetime, locked: set[str], *, is_full: bool) -> Result:
        began = time.monotonic()
        if is_full:
            self._full_round_seconds = 0
        if is_full or not self.is_part_way:
            queues.wake(everyone=is_full)
        longer = min(2 * self._part_seconds, _LONGEST_PART_SECONDS)
        self._part_seconds = longer if self.is_part_way else _FIRST_PART_SECONDS
        ledger, deadline = self._bookkeeper.ledger(), time.monotonic() + self._part_seconds
        with ledger.trial():
            round_ = Round(ledger, queues, self._sites.current(), now, locked)
            result = round_.run(must_stop=lambda: time.monotonic() >= deadline)
        self.is_part_way = result.is_cut_short
        if self._full_round_seconds is not None:
            took = self._full_round_seconds + time.monotonic() - began
            self._full_round_seconds = took if self.is_part_way else None
            self._next_full_round = began + max(_FULL_ROUND_SECONDS, took / _FULL_ROUND_LOAD)
        return result

    async def _commit(self, epoch: int, result: Result, queues: Queues, now: datetime) -> None:
        changes = self._changes(result, queues, now)
        victims = {
            id_: [self._board.workloads[victim.id] for victim in outcome.evicts]
            for id_, outcome in result.outcomes.items()
        }
        if changes:
            # One that was cancelled meanwhile is skipped, which only leaves more room.
            async with self._leadership.fenced(epoch) as connection:
                written = [decided := await store.save(connection, changes)]
                evictions = [
                    (victim, after_eviction(victim, claimant))
                    for claimant in decided.workloads
                    for victim in victims.get(claimant.id, ())
                ]
                if evictions:
                    written.append(await store.save(connection, evictions))
                self._board.expect()
            for listener, workload in product(self._listeners, decided.workloads):
                if workload.open_attempt:
                    listener(workload)
            await self._board.take(*written)
        for workload_id in result.outcomes:
            self._room.read_again(workload_id)

    def _changes(self, result: Result, queues: Queues, now: datetime) -> list[_Pair]:
        """Why work waits is stored once. After that it is worked out when somebody asks."""
        outcomes = dict(result.outcomes)
        for workload_id in () if result.is_cut_short else self._room.untold - outcomes.keys():
            applicant = queues.applicants[workload_id]
            if (wait := queues.line_of(applicant).wait) and not wait.is_provisional:
                outcomes[workload_id] = Outcome(applicant, wait.decision, applicant.status.held)
        changes = []
        for workload_id in outcomes.keys() | result.due.keys():
            old = new = self._board.workloads[workload_id]
            if outcome := outcomes.get(workload_id):
                new = after_outcome(old, outcome, now)
            if workload_id in result.due:
                new = after_being_passed(new)
            if new.status != old.status or (outcome and outcome.evicts):
                changes.append((old, new))
        return sorted(changes, key=lambda pair: pair[0].serial)
