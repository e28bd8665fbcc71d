"""What the load has done, and what went wrong."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from graphql_api.base.errors import MoorageError, Unavailable
from graphql_api.client.api import ApiError, Client

T = TypeVar("T")

# The second is PrimeHub's, under its root fields.
_TRY_AGAIN = ("UNAVAILABLE", "API_UNAVAILABLE")
_RETRY_SECONDS = 0.5
_PATIENCE_SECONDS = 180


class Tally:
    def __init__(self) -> None:
        self.done: Counter[str] = Counter()
        self.retries = 0
        self.faults: list[str] = []
        self.is_over = False

    async def repeat(self, what: str, act: Callable[[], Awaitable[None]], pause: float) -> None:
        """Until the run is over. What has begun by then is finished."""
        while not self.is_over:
            try:
                await act()
                self.done[what] += 1
            except (MoorageError, TimeoutError) as error:
                self.fault(f"One of the {what} ended with {error!r}.")
            await asyncio.sleep(pause)

    def fault(self, text: str) -> None:
        print("FAULT:", text, flush=True)
        self.faults.append(text)

    async def persist(self, call: Callable[[], Awaitable[T]]) -> T:
        """As a client should, it tries again while it is told that a service is unavailable."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while True:
            try:
                return await call()
            except (Unavailable, ApiError) as error:
                is_final = isinstance(error, ApiError) and error.code not in _TRY_AGAIN
                if is_final or time.monotonic() > deadline:
                    raise
            self.retries += 1
            await asyncio.sleep(_RETRY_SECONDS)

    async def ask(self, client: Client, query: str, /, **variables: Any) -> Any:
        return await self.persist(lambda: client.field(query, **variables))

    async def until(self, look: Callable[[], Awaitable[T]], wanted: Callable[[T], object]) -> T:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not wanted(seen := await self.persist(look)):
            if time.monotonic() > deadline:
                raise TimeoutError(f"it is still {seen}")
            await asyncio.sleep(_RETRY_SECONDS)
        return seen
