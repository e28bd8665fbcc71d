"""Lets a caller read its own writes on any replica, without waiting for a watch or a poll."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Collection, Sequence

from graphql_api.backends.freshness import PATIENCE_SECONDS, READ_BACK_SECONDS, unreadable
from graphql_api.backends.kube import KUBERNETES
from graphql_api.backends.sql import Version
from graphql_api.base.batches import shared
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.changes.journal import Journal

_RETRY_SECONDS = 0.25

Reread = Callable[[Collection[str]], Awaitable[None]]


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
        """`rereaders` ask Kubernetes. `reread_realm` deals with its own failures."""
        # How often some objects were left to their watch, since they could not be read.
        self.misses = 0
        self._journal = journal
        self._latest_revision = shared(journal.revision)
        self._rereaders = rereaders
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
        return locked | just_ended

    async def __call__(self) -> None:
        version = self._version()
        if version is None or version != self._version_read:
            await self._reread()
            self._version_read = version

    async def insist_on(self, subjects: Collection[str]) -> None:
        """For the caller who changed these objects, and must not be shown them as they were."""
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                while not await self._reread_objects(subjects):  # noqa: ASYNC110
                    await asyncio.sleep(_RETRY_SECONDS)
        except TimeoutError:
            raise unreadable(KUBERNETES) from None

    async def _reread(self) -> None:
        known = self._revision
        if (latest := await self._latest_revision()) <= known:
            if latest < known:
                self._revision = latest  # The database was restored from a backup.
            return
        async with self._rereading:
            if latest <= self._revision:
                return
            subjects, revision = await self._journal.subjects_changed(after=self._revision)
            _, is_read = await asyncio.gather(self._reread_realm(), self._reread_objects(subjects))
            self.misses += not is_read
            self._revision = max(revision, latest)

    async def _reread_objects(self, subjects: Collection[str]) -> bool:
        return all(await asyncio.gather(*(_try(each, subjects) for each in self._rereaders)))


async def _try(reread: Reread, subjects: Collection[str]) -> bool:
    try:
        # A refusal would be the same next time, and the mirror's watch reports it.
        with contextlib.suppress(Rejected):
            async with asyncio.timeout(READ_BACK_SECONDS):
                await reread(subjects)
    except (Unavailable, TimeoutError):
        return False
    return True
