"""The one owner of all background work. A loop that fails is logged and started again."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping

from graphql_api.base.errors import Unavailable

Loop = Callable[[], Awaitable[None]]

_RESTART_SECONDS = 1

log = logging.getLogger(__name__)


def every(seconds: float, step: Loop) -> Loop:
    async def loop() -> None:
        while True:
            await step()
            await asyncio.sleep(seconds)

    return loop


@contextlib.asynccontextmanager
async def running(loops: Mapping[str, Loop]) -> AsyncIterator[None]:
    tasks = [asyncio.create_task(_keep_going(*each), name=each[0]) for each in loops.items()]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _keep_going(name: str, loop: Loop) -> None:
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
        await asyncio.sleep(_RESTART_SECONDS)
