"""Whether an in-memory copy of a store can be trusted now."""

import time
from collections.abc import Iterable

from graphql_api.base.errors import Unavailable
from graphql_api.base.signals import Signal

# Long enough to ride out a reconnect, short enough to answer before a client gives up.
_PATIENCE_SECONDS = 3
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
        if not await self.changed.until(lambda: self.fresh, _PATIENCE_SECONDS):
            raise Unavailable(self._service, f"the copy of {self.name} is stale ({self.problem})")


async def require_all(copies: Iterable[Freshness]) -> None:
    for copy in copies:
        if not copy.fresh:
            await copy.require()
