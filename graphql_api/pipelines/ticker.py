"""Runs on the leader: starts the generations that schedules ask for."""

import logging
import math
from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

from graphql_api.backends.coordination import Leadership
from graphql_api.backends.sql import Database, Transaction
from graphql_api.base.clock import format_time, utc_now
from graphql_api.base.signals import Signal
from graphql_api.changes.journal import audit
from graphql_api.changes.model import MOORAGE
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import Group
from graphql_api.identity.namespaces import Namespaces
from graphql_api.identity.system import site_timezone
from graphql_api.pipelines import generation_store as store
from graphql_api.pipelines import progress, slices, timelines
from graphql_api.pipelines.generations import change_of
from graphql_api.pipelines.model import Schedule
from graphql_api.pipelines.rounds import each_in_turn
from graphql_api.pipelines.slices import Slice
from graphql_api.pipelines.sync_sets import SyncSets, Vouched
from graphql_api.pipelines.timelines import Mark

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Due:
    vouched: Vouched
    group: Group
    schedule: Schedule
    mark: Mark
    first_tick: datetime
    spans: list[Slice]


def mark_of(schedule: Schedule | None, stored: Mark | None, saved_at: datetime) -> Mark | None:
    """A schedule that is new, changed or no longer paused counts from when it was saved."""
    if schedule is None or schedule.is_paused:
        return None
    text = f"{schedule.cron} in {schedule.timezone or 'the zone of the site'}"
    return stored if stored and stored.schedule == text else Mark(text, saved_at)


class Ticker:
    def __init__(
        self,
        *,
        database: Database,
        sync_sets: SyncSets,
        leadership: Leadership,
        directory: Directory,
        namespaces: Namespaces,
    ) -> None:
        self.started = Signal()
        self._database = database
        self._sync_sets = sync_sets
        self._leadership = leadership
        self._directory = directory
        self._namespaces = namespaces

    async def tick(self, epoch: int) -> float:
        """Returns the seconds until the next tick of any schedule."""
        await self._sync_sets.require_loaded()
        all_vouched = await self._sync_sets.all_vouched()
        zone, marks = site_timezone(self._directory), await timelines.marks(self._database)
        now = utc_now()
        next_ticks = await each_in_turn(
            all_vouched, lambda each: self._tick_one(epoch, each, marks.get(each.uid), zone, now)
        )
        soonest = min(filter(None, next_ticks), default=None)
        return (soonest - utc_now()).total_seconds() if soonest else math.inf

    async def _tick_one(
        self, epoch: int, vouched: Vouched, stored: Mark | None, zone: ZoneInfo, now: datetime
    ) -> datetime | None:
        """Returns its next tick."""
        schedule = vouched.value.schedule
        if (mark := mark_of(schedule, stored, vouched.saved_at)) != stored:
            async with self._leadership.fenced(epoch) as connection:
                await store.lock(connection)
                await timelines.set_mark(connection, vouched.uid, mark)
        group = self._directory.groups.get(vouched.group_id)
        if not (schedule and mark and group):
            return None
        tick = slices.next_tick(schedule, zone, mark.through)
        if not (tick and tick <= now):
            return tick
        # A generation that is bound to fail would only use up its slice.
        if not self._sync_sets.why_not_now(vouched):
            most, after = max(schedule.catch_up, 1), mark.through
            spans = slices.ended_slices(schedule, zone, after=after, now=now, most=most)
            await self._deal_with(epoch, _Due(vouched, group, schedule, mark, tick, spans))
        return slices.next_tick(schedule, zone, now)

    async def _deal_with(self, epoch: int, due: _Due) -> None:
        vouched, spans = due.vouched, due.spans
        async with self._leadership.fenced(epoch) as connection:
            await store.lock(connection)
            unfinished = await store.unfinished_of(connection, vouched.uid)
            is_busy = any(each.is_scheduled for each in unfinished)
            if is_busy and due.schedule.catch_up:
                return  # Its end brings the next look.
            last = spans[-1] if is_busy else await self._start_first_free(connection, due)
            await timelines.set_mark(connection, vouched.uid, due.mark._replace(through=last.end))
        self.started.fire()
        if is_busy or spans[0].end > due.first_tick:
            since = format_time(due.first_tick)
            log.warning("the sync set %s skips one tick or more from %s on", vouched.name, since)

    async def _start_first_free(self, connection: Transaction, due: _Due) -> Slice:
        """Returns the last that is now taken. Some may have been started by hand."""
        for span in due.spans:
            if await timelines.taker_of(connection, due.vouched.uid, span) is None:
                namespace = self._namespaces.of(due.group)
                new = progress.begun(due.vouched, due.group, namespace, span, utc_now())
                new = replace(new, is_scheduled=True)
                await store.insert(connection, new, due.vouched.value)
                await audit(connection, change_of(MOORAGE, "start", new))
                break
        return span
