"""Reads the Kubernetes objects of a change again, and keeps at those that it could not read."""

import asyncio
import contextlib
import itertools
from collections.abc import Awaitable, Callable, Collection, Sequence

from graphql_api.backends.freshness import PATIENCE_SECONDS, READ_BACK_SECONDS, unreadable
from graphql_api.backends.kube import KUBERNETES
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.base.signals import Signal

Reread = Callable[[Collection[str]], Awaitable[None]]


class ObjectReadBack:
    def __init__(self, rereaders: Sequence[Reread]) -> None:
        self._rereaders = rereaders
        # Each with the latest try that failed, so that an earlier try cannot make up for it.
        self._missed: dict[str, int] = {}
        self._tries = itertools.count()
        self._made_up = Signal()

    @property
    def missed(self) -> set[str]:
        return set(self._missed)

    async def __call__(self, subjects: Collection[str]) -> None:
        this_try = next(self._tries)
        is_read = all(await asyncio.gather(*(_try(each, subjects) for each in self._rereaders)))
        for subject in subjects:
            if self._missed.get(subject, this_try) > this_try:
                continue
            if is_read:
                self._missed.pop(subject, None)
            else:
                self._missed[subject] = this_try
        self._made_up.fire()

    async def retry(self) -> None:
        """One by one, since some only shared a try with a subject that cannot be read."""
        await asyncio.gather(*(self([subject]) for subject in self.missed))

    async def require(self, subjects: Collection[str]) -> None:
        def is_read() -> bool:
            return self._missed.keys().isdisjoint(subjects)

        if not await self._made_up.until(is_read, PATIENCE_SECONDS):
            raise unreadable(KUBERNETES)


async def _try(reread: Reread, subjects: Collection[str]) -> bool:
    try:
        # A refusal would be the same next time, and the mirror's watch reports it.
        with contextlib.suppress(Rejected):
            async with asyncio.timeout(READ_BACK_SECONDS):
                await reread(subjects)
    except (Unavailable, TimeoutError):
        return False
    return True
