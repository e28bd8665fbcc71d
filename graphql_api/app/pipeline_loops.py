"""When the leader runs generations, follows schedules, and removes what is old."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

from graphql_api.app.loops import Loop
from graphql_api.backends.coordination import Leadership
from graphql_api.base.signals import Signal, wait_for
from graphql_api.changes.catch_up import CatchUp
from graphql_api.identity.subjects import group_subject
from graphql_api.pipelines.generation_store import GenerationStore
from graphql_api.pipelines.generations import Generations
from graphql_api.pipelines.reaper import Reaper
from graphql_api.pipelines.runner import Runner
from graphql_api.pipelines.sync_sets import SyncSets
from graphql_api.pipelines.ticker import Ticker

_RETRY_SECONDS = 0.5
_LEFTOVERS_SECONDS = 5
# Only by asking does the leader hear of what was started through another replica.
_POLL_SECONDS = 0.5
# For what nothing announces, such as another time zone of the site, or the age of a record.
_RECHECK_SECONDS = 60
# For the loops that go through all sync sets, while many generations end together.
_REST_SECONDS = 0.2

# Takes the epoch. Returns the seconds until it is due again, or None to wait for a signal.
_Step = Callable[[int], Awaitable[float | None]]


class PipelineLoops:
    """Without sync sets and generations, they do not wake."""

    def __init__(
        self,
        *,
        generations: Generations,
        runner: Runner,
        ticker: Ticker,
        reaper: Reaper,
        stored: GenerationStore,
        sync_sets: SyncSets,
        leadership: Leadership,
        catch_up: CatchUp,
        pruning_seconds: float,
    ) -> None:
        self._generations = generations
        self._runner = runner
        self._ticker = ticker
        self._reaper = reaper
        self._stored = stored
        self._sync_sets = sync_sets
        self._leadership = leadership
        self._catch_up = catch_up
        self._recheck_seconds = min(_RECHECK_SECONDS, pruning_seconds)

    def by_name(self) -> dict[str, Loop]:
        ended = self._runner.generation_ended
        news = (self._runner.stage_ended, self._ticker.started, self._generations.changed)
        return {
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
        has_leftovers = await self._reaper.reap(epoch)
        if is_being_edited:
            return _RETRY_SECONDS
        if has_leftovers:
            return min(_LEFTOVERS_SECONDS, self._recheck_seconds)
        is_idle = not self._has_sync_sets() and await self._stored.is_empty()
        return None if is_idle else self._recheck_seconds

    def _has_sync_sets(self) -> bool:
        return bool(self._sync_sets.store.mirror.items)

    async def _is_being_edited(self) -> bool:
        """The watch tells of a change before the voucher has followed."""
        kinds = (self._sync_sets.store.subject(""), group_subject(""))
        return any(each.startswith(kinds) for each in await self._catch_up.unsettled())
