"""Long computations as generators, which yield wherever they can be interrupted."""

import asyncio
import contextlib
import time
from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")

Steps = Generator[None, None, T]

_STRETCH_SECONDS = 0.01
# A request takes many turns of the event loop, so giving up a single turn is not enough.
_REST_SECONDS = 0.001


def at_once(steps: Steps[T]) -> T:
    try:
        while True:
            next(steps)
    except StopIteration as end:
        return end.value  # type: ignore[no-any-return]


async def paced(steps: Steps[T]) -> T:
    """Other tasks run in between, so it must work on what they do not change."""
    with contextlib.closing(steps):
        try:
            rest_at = time.monotonic() + _STRETCH_SECONDS
            while True:
                next(steps)
                if time.monotonic() >= rest_at:
                    await asyncio.sleep(_REST_SECONDS)
                    rest_at = time.monotonic() + _STRETCH_SECONDS
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
