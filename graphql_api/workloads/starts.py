"""In a burst, creating pods goes before following them. One write then records a whole start."""

import asyncio
from collections.abc import Callable

from graphql_api.base.signals import wait_for
from graphql_api.workloads.model import Phase, Workload


class Starts:
    """The workloads whose pods are yet to be created, and those whose news waits for that."""

    def __init__(self, look_at: Callable[[str], None]) -> None:
        self._look_at = look_at
        self._pending: set[str] = set()
        self._put_off: set[str] = set()
        self._none_pending = asyncio.Event()

    def note(self, workload: Workload) -> None:
        self._put_off.discard(workload.id)
        if workload.lacks_pods:
            self._pending.add(workload.id)
            self._none_pending.clear()
            return
        self._pending.discard(workload.id)
        if not self._pending:
            self._none_pending.set()
            while self._put_off:
                self._look_at(self._put_off.pop())

    def puts_off(self, workload: Workload) -> bool:
        """Only work that is starting, at which each of the follower's rounds looks anyway."""
        is_starting = workload.status.phase is Phase.STARTING and workload.id not in self._pending
        if is_put_off := is_starting and bool(self._pending):
            self._put_off.add(workload.id)
        return is_put_off

    async def done(self, timeout: float) -> None:
        await wait_for(self._none_pending, timeout)
