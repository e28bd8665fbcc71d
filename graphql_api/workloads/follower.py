"""Runs on the leader: starts admitted work, records what becomes of it, and stops it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from graphql_api.backends.coordination import Leadership
from graphql_api.backends.freshness import Freshness
from graphql_api.backends.mirror import Mirror
from graphql_api.base.batches import Batches
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.base.log_limits import SAVED_LOG_LINES
from graphql_api.base.records import replace
from graphql_api.base.signals import Signal, wait_for
from graphql_api.devices.model import Node
from graphql_api.workloads import store
from graphql_api.workloads.board import Board
from graphql_api.workloads.driver import Drivers
from graphql_api.workloads.model import Phase, PodRecord, Workload
from graphql_api.workloads.news import News, Patience
from graphql_api.workloads.starts import Starts
from graphql_api.workloads.transitions import after_news

# Deadlines pass without any event, so attempts are looked at this often. A round passes over
# those that just run, and a full one does not.
_ROUND_SECONDS = 1
_FULL_ROUND_SECONDS = 60
# A round yields to a burst of starts for this long.
_YIELD_SECONDS = 4
# And the record of a sweep's first pods waits for its last for this long.
_RECORD_SECONDS = 3
_RETRY_SECONDS = 0.5
# After each commit, so that a burst of news makes a few large ones.
_PAUSE_SECONDS = 0.02
# Far less than a lease, so no other replica can have led in that time.
_SYNC_SECONDS = 0.1
# Answers wait for the event loop, so the API server has fewer requests than this at a time.
_PARALLEL_STEPS = 64

log = logging.getLogger(__name__)


_Step = Callable[[], Awaitable[None]]


class _Record(NamedTuple):
    epoch: int
    old: Workload
    new: Workload
    logs: dict[str, str]


class Follower:
    def __init__(
        self,
        *,
        board: Board,
        drivers: Drivers,
        nodes: Mirror[Node],
        leadership: Leadership,
        sources: Sequence[Freshness],
        patience: Patience,
    ) -> None:
        self._board = board
        self._drivers = drivers
        self._nodes = nodes
        self._leadership = leadership
        self._sources = sources
        self._patience = patience
        self._last_sync = (0, 0.0)
        self._wake = Signal()
        self._due: set[str] = set()
        self._busy: set[str] = set()
        self._starts = Starts(self.look_at, _RECORD_SECONDS)
        self._slots = asyncio.Semaphore(_PARALLEL_STEPS)
        self._open: dict[str, Workload] = {}
        self._records = Batches(self._record)
        board.listen(self._workload_changed)

    def look_at(self, workload_id: str) -> None:
        if (workload := self._open.get(workload_id)) and not self._starts.puts_off(workload):
            self._due.add(workload_id)
            self._wake.fire()

    async def run(self) -> None:
        clock, next_round, next_full_round = asyncio.get_running_loop(), 0.0, 0.0
        async with asyncio.TaskGroup() as steps:
            while True:
                woken, now = self._wake.next(), clock.time()
                if not self._may_act():
                    self._due.clear()
                    next_round, next_full_round = now + _ROUND_SECONDS, now
                elif now >= next_full_round:
                    next_round, next_full_round = now + _ROUND_SECONDS, now + _FULL_ROUND_SECONDS
                    self._due.update(self._open)
                elif now >= self._postponed(next_round):
                    next_round = now + _ROUND_SECONDS
                    self._due.update(self._unsteady())
                # One task at a time for each workload, so that a stop never overtakes a start.
                ready, self._due = self._due - self._busy, self._due & self._busy
                for workload_id in sorted(ready & self._open.keys(), key=self._serial):
                    if step := self._step_for(self._open[workload_id]):
                        self._busy.add(workload_id)
                        steps.create_task(self._guarded(workload_id, step))
                await wait_for(woken, self._postponed(next_round) - clock.time())

    def _postponed(self, moment: float) -> float:
        return moment + _YIELD_SECONDS if self._starts.is_burst else moment

    def _workload_changed(self, workload: Workload) -> None:
        self._starts.note(workload)
        if workload.open_attempt:
            self._open[workload.id] = workload
            self.look_at(workload.id)
        else:
            self._open.pop(workload.id, None)

    def _unsteady(self) -> Iterator[str]:
        """Those that can change without news of their pods."""
        now, ready = utc_now(), {node.name for node in self._nodes.values() if node.ready}
        for workload in self._open.values():
            attempt, deadline = workload.attempt, workload.deadline_seconds
            assert attempt
            if (
                workload.status.phase is not Phase.RUNNING
                or (deadline and (now - attempt.admitted_at).total_seconds() >= deadline)
                or any(pod.lost_at or pod.node not in ready for pod in attempt.pods)
            ):
                yield workload.id

    def _serial(self, workload_id: str) -> int:
        return self._open[workload_id].serial

    def _step_for(self, workload: Workload) -> _Step | None:
        epoch, attempt = self._leadership.epoch, workload.attempt
        if not (epoch and attempt and self._drivers.of(workload).can_see(workload)):
            return None
        if not (attempt.ending or workload.lacks_pods):
            if (new := self._next(workload)) == workload:
                return None
            if _merely_goes_on(workload, new):
                return partial(self._records.join, _Record(epoch, workload, new, {}))
        return partial(self._act_and_record, workload.id)

    def _may_act(self) -> bool:
        return self._leadership.epoch is not None and all(each.fresh for each in self._sources)

    async def _guarded(self, workload_id: str, step: _Step) -> None:
        try:
            await step()
        except Unavailable as error:
            log.info("workload %s has to wait: %s", workload_id, error)
            await asyncio.sleep(_RETRY_SECONDS)
            self._due.add(workload_id)
        except Exception:
            log.exception("cannot follow workload %s", workload_id)
            await asyncio.sleep(_ROUND_SECONDS)
            self._due.add(workload_id)
        finally:
            self._busy.discard(workload_id)
            self._wake.fire()

    async def _act_and_record(self, workload_id: str) -> None:
        epoch, old = self._leadership.epoch, self._board.workloads.get(workload_id)
        if epoch is None or old is None or old.open_attempt is None:
            return
        async with self._slots:
            refusal = await self._start_if_due(epoch, old)
            new = self._next(old, refusal)
            if self._gives_up_on_unseen_pod(old, new):
                await self._drivers.of(old).look_again(old)
                new = self._next(old, refusal)
            self._starts.note(new)
            if new == old:
                if old.open_attempt.ending:
                    # Only an ending on record is acted on, so a crash cannot change its reason.
                    await self._drivers.of(old).stop(old)
                return
            logs = await self._last_words(old, new)
        if old.sweep and new.status.phase is Phase.STARTING and old.lacks_pods:
            new = await self._after_the_others_starts(new)
        await self._records.join(_Record(epoch, old, new, logs))

    async def _after_the_others_starts(self, started: Workload) -> Workload:
        """Its launch waits for the whole sweep anyway, and by then there is more to record."""
        await self._starts.done()
        later = self._next(started)
        return later if _merely_goes_on(started, later) else started

    async def _start_if_due(self, epoch: int, workload: Workload) -> str | None:
        """Returns Kubernetes' words if it refuses."""
        if not (workload.lacks_pods and (seen := self._next(workload)).lacks_pods):
            return None
        # The board may lag behind another leader, who saw these pods come and go.
        (synced_in, synced_at), now = self._last_sync, time.monotonic()
        if synced_in != epoch or now - synced_at > _SYNC_SECONDS:
            await self._board.sync()
            self._last_sync = (epoch, now)
        if self._board.workloads.get(workload.id) != workload or self._leadership.epoch != epoch:
            return None
        try:
            await self._drivers.of(workload).start(replace(workload, attempt=seen.attempt))
        except Rejected as refusal:
            return refusal.problem
        return None

    def _next(self, workload: Workload, refusal: str | None = None) -> Workload:
        driver = self._drivers.of(workload)
        news = News(
            pods=driver.observe(workload),
            ending=driver.ending(workload),
            is_reachable=lambda name: bool((node := self._nodes.get(None, name)) and node.ready),
            now=utc_now(),
            refusal=refusal,
        )
        return after_news(workload, news, self._patience)

    def _gives_up_on_unseen_pod(self, old: Workload, new: Workload) -> bool:
        released = _newly_released(old, new)
        seen = self._drivers.of(old).observe(old) if released else {}
        return any(pod.name not in seen for pod in released)

    async def _record(self, records: list[_Record]) -> None:
        logs = {each.old.id: each.logs for each in records}
        for epoch, some in groupby(records, key=lambda each: each.epoch):
            async with self._leadership.fenced(epoch) as connection:
                written = await store.save(connection, [(each.old, each.new) for each in some])
                for workload in written.workloads:
                    await store.save_logs(connection, workload.id, logs[workload.id])
                self._board.expect()
            await self._board.take(written)
        await asyncio.sleep(_PAUSE_SECONDS)

    async def _last_words(self, old: Workload, new: Workload) -> dict[str, str]:
        """The logs of the pods that have ended, or are about to be stopped."""
        assert old.attempt
        assert new.attempt
        is_ending_now = new.attempt.ending and not old.attempt.ending
        pods = new.attempt.pods if is_ending_now else _newly_released(old, new)
        names = [pod.name for pod in pods if pod.node and not pod.lost_at]
        texts = await asyncio.gather(
            *(self._drivers.of(old).log(old, n, SAVED_LOG_LINES) for n in names)
        )
        return {name: text for name, text in zip(names, texts, strict=True) if text is not None}


def _merely_goes_on(old: Workload, new: Workload) -> bool:
    """Nothing has ended, so there is no log to save and no absence to make sure of."""
    return new.status.phase in (Phase.STARTING, Phase.RUNNING) and not _newly_released(old, new)


def _newly_released(old: Workload, new: Workload) -> list[PodRecord]:
    pairs = (
        zip(old.attempt.pods, new.attempt.pods, strict=True) if old.attempt and new.attempt else ()
    )
    return [after for before, after in pairs if before.holds_quota and not after.holds_quota]
