"""The unfinished workloads, in memory: a mirror of their rows in SQL."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace

from graphql_api.backends.freshness import Freshness
from graphql_api.backends.sql import DATABASE, Version
from graphql_api.base.batches import shared
from graphql_api.base.errors import Unavailable
from graphql_api.base.signals import Signal, wait_for
from graphql_api.workloads.model import Phase, Workload
from graphql_api.workloads.store import WorkloadStore, Written

# Long enough for a commit. One that fails is never taken.
_OWN_COMMIT_SECONDS = 0.1

log = logging.getLogger(__name__)


class Board:
    """Writers go to SQL and then call `take` or `sync`."""

    def __init__(self, store: WorkloadStore, version: Version = lambda: None) -> None:
        self.freshness = Freshness("workloads", DATABASE)
        self.changed = Signal()
        self.workloads: dict[str, Workload] = {}
        self._store = store
        self._version = version
        self._version_read: int | None = None
        self._revision: int | None = None
        self._is_reading = False
        self._expected: asyncio.Event | None = None
        self._refresh_with_others = shared(self._refresh)
        self._listeners: list[Callable[[Workload], None]] = []

    def listen(self, listener: Callable[[Workload], None]) -> None:
        """Call `listener` with each new version of a workload, including its last."""
        self._listeners.append(listener)

    def waiting(self) -> list[Workload]:
        """Oldest first."""
        queued = (each for each in self.workloads.values() if each.status.phase is Phase.QUEUED)
        return sorted(queued, key=lambda workload: workload.serial)

    async def sync(self) -> None:
        """Take in all that was committed before this call."""
        if not self._is_current(self._version()):
            await self._refresh_with_others()

    def expect(self) -> None:
        """Call just before a large commit, so that no `sync` reads back what `take` will bring."""
        self._expected = self._expected or asyncio.Event()

    async def take(self, *committed: Written) -> None:
        """Take in the caller's own commits. They are read back only if another came in between."""
        for written in committed:
            if written.since == self._revision and not self._is_reading:
                self._take_in(written.workloads, written.revision)
        self._expect_nothing()
        if committed[-1].revision != self._revision:
            await self.sync()

    def _is_current(self, version: int | None) -> bool:
        return version is not None and version == self._version_read and self.freshness.fresh

    def _expect_nothing(self) -> None:
        if self._expected:
            self._expected.set()
            self._expected = None

    async def _refresh(self) -> None:
        if self._expected:
            await wait_for(self._expected, _OWN_COMMIT_SECONDS)
            self._expect_nothing()
        if self._is_current(version := self._version()):
            return
        self._is_reading = True
        try:
            await self._read()
        except Unavailable as error:
            self.freshness.mark_stale(error.problem)
            raise
        finally:
            self._is_reading = False
        self._version_read = version
        self.freshness.mark_fresh()

    async def _read(self) -> None:
        revision = await self._store.revision()
        if revision == self._revision:
            return
        if self._revision is None or revision < self._revision:
            # The first read, or the first since the database was restored from a backup.
            changed = await self._store.unfinished()
            lost = self.workloads.keys() - {each.id for each in changed}
            changed += (_forgotten(self.workloads[id_]) for id_ in lost)
        else:
            changed = await self._store.changed_after(self._revision, self.workloads)
            revision = max([revision, *(each.revision for each in changed)])
        self._take_in(changed, revision)

    def _take_in(self, changed: list[Workload], revision: int) -> None:
        self._revision = revision
        for workload in changed:
            if workload.is_final:
                self.workloads.pop(workload.id, None)
            else:
                self.workloads[workload.id] = workload
            for listener in self._listeners:
                try:
                    listener(workload)
                except Exception:
                    # The rest would not be read again.
                    log.exception("cannot take in the workload %s", workload.id)
        if changed:
            self.changed.fire()


def _forgotten(workload: Workload) -> Workload:
    """A last version for the listeners. It is never stored, so its pods are left alone."""
    status = replace(workload.status, phase=Phase.FAILED, reason="DatabaseRestored")
    return replace(workload, status=status, attempt=None, revision=workload.revision + 1)
