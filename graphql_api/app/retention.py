"""Prunes the workloads and changes that ended long ago."""

import logging
from collections.abc import Awaitable, Callable, Collection
from datetime import timedelta

from graphql_api.backends.coordination import Leadership
from graphql_api.base.clock import utc_now
from graphql_api.changes.journal import Journal
from graphql_api.pods.census import PodCensus
from graphql_api.workloads.store import WorkloadStore

# Small transactions, so that launches do not wait for them.
_BATCH = 500

_Need = Callable[[], Awaitable[Collection[str] | None]]

log = logging.getLogger(__name__)


class Retention:
    def __init__(
        self,
        *,
        keep: timedelta,
        stored: WorkloadStore,
        journal: Journal,
        census: PodCensus,
        leadership: Leadership,
    ) -> None:
        """With a `keep` of zero, all is kept."""
        self.seconds_between = min(60, max(keep.total_seconds(), 1)) if keep else 3600
        self._keep = keep
        self._stored = stored
        self._journal = journal
        self._census = census
        self._leadership = leadership
        self._needs: list[_Need] = []

    def spare(self, need: _Need) -> None:
        """`need` gives the ids of workloads to keep, or None while it cannot tell."""
        self._needs.append(need)

    async def prune(self) -> None:
        if not (self._keep and self._leadership.epoch and self._census.pods.freshness.fresh):
            return
        before, workloads, changes = utc_now() - self._keep, 0, 0
        # Without its workload, a pod that is still there would be nobody's to delete.
        spared = {origin.workload_id for origin in self._census.own.values()}
        for need in self._needs:
            if (ids := await need()) is None:
                return
            spared.update(ids)
        while pruned := await self._stored.prune(before, spared, _BATCH):
            workloads += pruned
        while pruned := await self._journal.prune(before, _BATCH):
            changes += pruned
        if workloads or changes:
            log.info("pruned %d workloads and %d changes", workloads, changes)
