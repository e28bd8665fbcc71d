"""Whether an in-memory copy of a store can be trusted now."""

import time
from collections.abc import Iterable

from graphql_api.base.errors import Unavailable
from graphql_api.base.signals import Signal

# Long enough to ride out a reconnect, short enough to answer before a client gives up.
PATIENCE_SECONDS = 3
# Reads go on from memory when a store hangs; they only lose this much time, and only once.
READ_BACK_SECONDS = 5
_UNREAD = "it has not been read yet"


class Freshness:
    def __init__(self, name: str, service: str) -> None:
        self.name = name
        self.loaded = False
        self.problem: str | None = _UNREAD
        self.changed = Signal()
        self._service = service
        self._stale_since = time.monotonic()

    @property
    def fresh(self) -> bool:
        return self.problem is None

    @property
    def stale_seconds(self) -> float:
        return 0 if self.fresh else time.monotonic() - self._stale_since

    def mark_fresh(self) -> None:
        if not self.fresh:
            self.loaded, self.problem = True, None
            self.changed.fire()

    def mark_stale(self, problem: str) -> None:
        if self.fresh:
            self._stale_since = time.monotonic()
        self.problem = problem
        self.changed.fire()

    async def first_outcome(self, timeout: float) -> None:
        """Wait until the first read has worked or failed."""
        await self.changed.until(lambda: self.problem != _UNREAD, timeout)

    async def require_loaded(self) -> None:
        if not self.loaded:
            await self.require()

    async def require(self) -> None:
        """Raise `Unavailable` unless the copy is fresh, or becomes so in a moment."""
        if not await self._becomes_fresh():
            raise Unavailable(self._service, f"the copy of {self.name} is stale ({self.problem})")

    async def require_after_change(self) -> None:
        if not await self._becomes_fresh():
            raise unreadable(self._service)

    async def _becomes_fresh(self) -> bool:
        return await self.changed.until(lambda: self.fresh, PATIENCE_SECONDS)


def unreadable(service: str) -> Unavailable:
    return Unavailable(service, "the change was made, but cannot be read yet")


async def require_all(copies: Iterable[Freshness]) -> None:
    for copy in copies:
        if not copy.fresh:
            await copy.require()
