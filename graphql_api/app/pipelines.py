"""Puts together all that runs the generations of sync sets."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from datetime import timedelta

from graphql_api.app.launching import Launching
from graphql_api.app.loops import Loop, watches
from graphql_api.app.management import Management
from graphql_api.app.ponds import ponds_of
from graphql_api.app.settings import Settings
from graphql_api.base.signals import Signal, wait_for
from graphql_api.pipelines.generation_store import GenerationStore
from graphql_api.pipelines.generations import Generations
from graphql_api.pipelines.reaper import Reaper
from graphql_api.pipelines.runner import Runner
from graphql_api.pipelines.stager import Stager
from graphql_api.pipelines.ticker import Ticker

_RETRY_SECONDS = 0.5
# Only by asking does the leader hear of what was started through another replica.
_POLL_SECONDS = 0.5
# For what nothing announces, such as another time zone of the site, or the age of a record.
_RECHECK_SECONDS = 60
# For the loops that go through all sync sets, while many generations end together.
_REST_SECONDS = 0.2

# Takes the epoch. Returns the seconds until it is due again, or None to wait for a signal.
_Step = Callable[[int], Awaitable[float | None]]


class Pipelines:
    """Without sync sets and generations, its loops do not wake."""

    def __init__(self, settings: Settings, management: Management, launching: Launching) -> None:
        database, leadership = management.stores.database, launching.leadership
        self._sync_sets = sync_sets = management.sync_sets
        self._leadership, self._catch_up = leadership, management.catch_up
        self._recheck_seconds = min(_RECHECK_SECONDS, launching.retention.seconds_between)
        self.ponds = ponds = ponds_of(settings, management, launching)
        self._stored = stored = GenerationStore(database)
        self.generations = Generations(
            database=database,
            stored=stored,
            sync_sets=sync_sets,
            board=launching.board,
            namespaces=management.namespaces,
        )
        self._runner = Runner(
            stored=stored,
            workloads=launching.stored,
            board=launching.board,
            stager=Stager(
                sync_sets=sync_sets,
                ponds=ponds,
                launcher=launching.launcher,
                submission=launching.submission,
                admission=launching.admission,
            ),
            submission=launching.submission,
            leadership=leadership,
            catch_up=management.catch_up,
        )
        self._ticker = Ticker(
            database=database,
            sync_sets=sync_sets,
            directory=management.directory,
            namespaces=management.namespaces,
            leadership=leadership,
        )
        self.reaper = Reaper(
            database=database,
            stored=stored,
            sync_sets=sync_sets,
            ponds=ponds,
            leadership=leadership,
            in_hand=self._runner.in_hand,
            keep=timedelta(days=settings.retention_days),
        )
        launching.retention.spare(stored.active_workload_ids)

    def loops(self) -> dict[str, Loop]:
        ended = self._runner.generation_ended
        news = (self._runner.stage_ended, self._ticker.started, self.generations.changed)
        return {
            **watches([self.ponds.mirror]),
            "the running of generations": self._as_leader(self._advance, news),
            "the schedules": self._as_leader(self._tick, [ended], _REST_SECONDS),
            "the retention of generations": self._as_leader(self._reap, [ended], _REST_SECONDS),
        }

    def _as_leader(self, step: _Step, signals: Iterable[Signal], rest: float = 0) -> Loop:
        wake = Signal()
        self._sync_sets.store.mirror.listen(wake.fire)
        for signal in (self._leadership.changed, *signals):
            signal.listen(wake.fire)

        async def loop() -> None:
            while True:
                woken, epoch = wake.next(), self._leadership.epoch
                seconds = await step(epoch) if epoch else None
                await (woken.wait() if seconds is None else wait_for(woken, seconds))
                await asyncio.sleep(rest)

        return loop

    async def _advance(self, epoch: int) -> float | None:
        if await self._runner.advance(epoch):
            return _RETRY_SECONDS
        return _POLL_SECONDS if self._has_sync_sets() else None

    async def _tick(self, epoch: int) -> float | None:
        if not self._has_sync_sets():
            return None
        pause = _RETRY_SECONDS if await self._is_being_edited() else _RECHECK_SECONDS
        return min(pause, await self._ticker.tick(epoch))

    async def _reap(self, epoch: int) -> float | None:
        is_being_edited = await self._is_being_edited()
        has_leftovers = await self.reaper.reap(epoch)
        if is_being_edited or has_leftovers:
            return _RETRY_SECONDS if is_being_edited else min(5, self._recheck_seconds)
        is_idle = not self._has_sync_sets() and await self._stored.is_empty()
        return None if is_idle else self._recheck_seconds

    def _has_sync_sets(self) -> bool:
        return bool(self._sync_sets.store.mirror.items)

    async def _is_being_edited(self) -> bool:
        """The watch tells of a change before the voucher has followed."""
        kinds = (self._sync_sets.store.subject(""), "Group/")
        return any(each.startswith(kinds) for each in await self._catch_up.unsettled())
