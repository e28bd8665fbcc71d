"""Sitting out a restart of the server."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from graphql_api.base.errors import MoorageError
from graphql_api.client.api import is_passing

T = TypeVar("T")

_FIRST_PAUSE_SECONDS = 0.2


async def despite_outages(
    call: Callable[[], Awaitable[T]],
    on_outage: Callable[[MoorageError], None] = lambda _error: None,
    seconds: float = math.inf,
    longest_pause: float = 3,
) -> T:
    """Repeats a call that is safe to repeat. One failure is not worth a word to the user."""
    deadline, failures, pause = time.monotonic() + seconds, 0, _FIRST_PAUSE_SECONDS
    while True:
        try:
            return await call()
        except MoorageError as error:
            if not is_passing(error) or time.monotonic() > deadline:
                raise
            if (failures := failures + 1) == 2:
                on_outage(error)
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, longest_pause)
