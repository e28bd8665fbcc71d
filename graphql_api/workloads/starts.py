"""In a burst, creating pods goes before following them. One write then records a whole start."""

import asyncio
from collections.abc import Callable

from graphql_api.workloads.model import Phase, Workload

_BURST = 100


class Starts:
    """The workloads whose pods are yet to be created, and those whose news waits for that."""

    def __init__(self, look_at: Callable[[str], None], patience_seconds: float) -> None:
        # From when many are pending until none is.
        self.is_burst = False
        self._look_at = look_at
        self._patience_seconds = patience_seconds
        self._pending: set[str] = set()
        self._put_off: set[str] = set()
        self._lull: asyncio.Event | None = None

    def note(self, workload: Workload) -> None:
        self._put_off.discard(workload.id)
        if workload.lacks_pods:
            self._pending.add(workload.id)
            self.is_burst |= len(self._pending) >= _BURST
            return
        self._pending.discard(workload.id)
        if not self._pending:
            self.is_burst = False
            if self._lull:
                self._lull.set()
            while self._put_off:
                self._look_at(self._put_off.pop())

    def puts_off(self, workload: Workload) -> bool:
        """Only work that is starting, at which each of the follower's rounds looks anyway."""
        is_starting = workload.status.phase is Phase.STARTING and workload.id not in self._pending
        if is_put_off := is_starting and bool(self._pending):
            self._put_off.add(workload.id)
        return is_put_off

    async def done(self) -> None:
        """All who wait go on together, at the latest when the first has lost patience."""
        if not self._pending:
            return
        if self._lull is None or self._lull.is_set():
            self._lull = asyncio.Event()
            asyncio.get_running_loop().call_later(self._patience_seconds, self._lull.set)
        await self._lull.wait()
