"""Lets a caller read its own writes on any replica, without waiting for a watch or a poll."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from graphql_api.backends.sql import Version
from graphql_api.base.batches import shared
from graphql_api.changes.journal import Journal
from graphql_api.changes.read_back import ObjectReadBack, Reread


async def _no_realm() -> None:
    pass


class CatchUp:
    """Reads again the subjects of every change that has ended since it last looked."""

    def __init__(
        self,
        journal: Journal,
        rereaders: Sequence[Reread],
        version: Version = lambda: None,
        reread_realm: Callable[[], Awaitable[None]] = _no_realm,
    ) -> None:
        self.objects = ObjectReadBack(rereaders)
        self._journal = journal
        self._latest_revision = shared(journal.revision)
        self._reread_realm = reread_realm
        self._version = version
        self._version_read: int | None = None
        self._revision = 0
        self._rereading = asyncio.Lock()

    async def start_from_now(self) -> None:
        """Call before the mirrors first load, which covers everything earlier."""
        self._revision = await self._journal.revision()

    async def unsettled(self) -> set[str]:
        """The subjects that the mirrors may show half-way through a change."""
        await self()
        locked = await self._journal.locked()
        just_ended, _revision = await self._journal.subjects_changed(after=self._revision)
        return locked | just_ended | self.objects.missed

    async def __call__(self) -> None:
        version = self._version()
        if version is None or version != self._version_read:
            await self._reread()
            self._version_read = version

    async def _reread(self) -> None:
        known = self._revision
        if (latest := await self._latest_revision()) <= known:
            if latest < known:
                self._revision = latest  # The database was restored from a backup.
            return
        subjects, revision = await self._journal.subjects_changed(after=self._revision)
        revision = max(revision, latest)
        async with self._rereading:
            if revision > self._revision:
                await asyncio.gather(self._reread_realm(), self.objects(subjects))
                self._revision = revision
