"""The one owner of all background work. A loop that fails is reported and started again."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from typing import Any

from graphql_api.backends.mirror import Mirror
from graphql_api.base.errors import Unavailable

Loop = Callable[[], Awaitable[None]]

_RESTART_SECONDS = 1
_REPORTED_SECONDS = 60

log = logging.getLogger(__name__)


def every(seconds: float, step: Loop) -> Loop:
    async def loop() -> None:
        while True:
            await step()
            await asyncio.sleep(seconds)

    return loop


def watches(mirrors: Iterable[Mirror[Any]]) -> dict[str, Loop]:
    return {f"the watch of {mirror.freshness.name}": mirror.run for mirror in mirrors}


class Loops:
    def __init__(self) -> None:
        self._failed_at: dict[str, float] = {}

    def findings(self) -> Iterator[str]:
        for name, moment in self._failed_at.items():
            if time.monotonic() - moment < _REPORTED_SECONDS:
                yield f"In the last minute, {name} failed. The server's log says how."

    async def keep_going(self, name: str, loop: Loop) -> None:
        last_outage = None
        while True:
            try:
                await loop()
            except Unavailable as outage:
                if str(outage) != last_outage:
                    log.warning("%s: %s", name, outage)
                last_outage = str(outage)
            except Exception:
                log.exception("%s failed", name)
                self._failed_at[name] = time.monotonic()
            await asyncio.sleep(_RESTART_SECONDS)


@contextlib.asynccontextmanager
async def running(loops: Mapping[str, Loop]) -> AsyncIterator[Loops]:
    owner = Loops()
    tasks = [asyncio.create_task(owner.keep_going(*each), name=each[0]) for each in loops.items()]
    try:
        yield owner
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
