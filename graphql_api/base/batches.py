"""Serves many callers with one piece of work, such as one query or one commit."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from graphql_api.base.errors import Unavailable

T = TypeVar("T")
R = TypeVar("R")


@dataclass
class _Batch(Generic[T, R]):
    items: list[T]
    task: asyncio.Task[R]
    callers: int = 0


class Batches(Generic[T, R]):
    """One batch is served at a time, and calls that come meanwhile make up the next.

    So nobody waits for company, and each is served by work that began after its call.
    """

    def __init__(self, serve: Callable[[list[T]], Awaitable[R]]) -> None:
        """Unless it raises `Unavailable`, `serve` must fail without effect or be safe to repeat."""
        self._serve = serve
        self._turn = asyncio.Lock()
        self._gathering: _Batch[T, R] | None = None

    async def join(self, item: T) -> R:
        if self._gathering is None:
            items: list[T] = []
            self._gathering = _Batch(items, asyncio.create_task(self._in_turn(items)))
        batch = self._gathering
        batch.items.append(item)
        batch.callers += 1
        try:
            return await asyncio.shield(batch.task)
        except Exception as error:
            if isinstance(error, Unavailable) or len(batch.items) == 1:
                raise
        finally:
            await self._leave(batch)
        # One item may have spoilt it for all.
        async with self._turn:
            return await self._serve([item])

    async def _in_turn(self, items: list[T]) -> R:
        async with self._turn:
            self._gathering = None
            return await self._serve(items)

    async def _leave(self, batch: _Batch[T, R]) -> None:
        """Work that nobody waits for any more is cancelled, as a lone caller's would be."""
        batch.callers -= 1
        if not batch.callers and batch.task.cancel():
            if self._gathering is batch:
                self._gathering = None
            await asyncio.gather(batch.task, return_exceptions=True)


def shared(read: Callable[[], Awaitable[R]]) -> Callable[[], Awaitable[R]]:
    """The same function, for callers who can share one answer."""
    batches = Batches[None, R](lambda _calls: read())
    return lambda: batches.join(None)
