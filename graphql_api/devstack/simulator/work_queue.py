"""Runs a reconcile function for each object that needs it, never twice at once for one."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable

from graphql_api.backends.mirror import Key
from graphql_api.base.errors import MoorageError, Rejected

NEVER = math.inf

_WORKERS = 8
_RETRY_SECONDS = 1
_RETRY_SECONDS_AFTER_BUG = 30

log = logging.getLogger(__name__)


class WorkQueue:
    """`reconcile` returns the time at which to call it again, if nothing happens before."""

    def __init__(self, reconcile: Callable[[Key], Awaitable[float]]) -> None:
        self._reconcile = reconcile
        self._ready: asyncio.Queue[Key] = asyncio.Queue()
        self._wanted: set[Key] = set()
        self._busy: set[Key] = set()
        self._timers: dict[Key, asyncio.TimerHandle] = {}

    def add(self, key: Key, *_ignored: object) -> None:
        if key not in self._wanted and key not in self._busy:
            self._ready.put_nowait(key)
        self._wanted.add(key)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as workers:
            for _ in range(_WORKERS):
                workers.create_task(self._work())

    async def _work(self) -> None:
        while True:
            key = await self._ready.get()
            self._wanted.remove(key)
            self._busy.add(key)
            if timer := self._timers.pop(key, None):
                timer.cancel()
            due = await self._attempt(key)
            self._busy.remove(key)
            if key in self._wanted:
                self._ready.put_nowait(key)
            elif due < NEVER:
                loop = asyncio.get_running_loop()
                self._timers[key] = loop.call_later(due - time.time(), self.add, key)

    async def _attempt(self, key: Key) -> float:
        try:
            return await self._reconcile(key)
        except MoorageError as error:
            # The mirrors already report an outage, and a lost race is routine.
            if isinstance(error, Rejected) and error.status not in (404, 409):
                log.warning("cannot update %s: %s", key.name, error.problem)
            return time.time() + _RETRY_SECONDS
        except Exception:
            # One odd object must not stop the rest of the cluster.
            log.exception("cannot simulate %s", key.name)
            return time.time() + _RETRY_SECONDS_AFTER_BUG
