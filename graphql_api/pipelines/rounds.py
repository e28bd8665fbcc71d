"""A round over many people's things, in which a fault in one costs the others nothing."""

from collections.abc import Awaitable, Callable, Iterable
from typing import TypeVar

from graphql_api.base.errors import Unavailable

T = TypeVar("T")
R = TypeVar("R")


async def each_in_turn(items: Iterable[T], step: Callable[[T], Awaitable[R]]) -> list[R]:
    """An outage ends the round at once. Any other exception is raised after the last item."""
    results: list[R] = []
    fault = None
    for item in items:
        try:
            results.append(await step(item))
        except Unavailable:
            raise
        except Exception as error:
            fault = fault or error
    if fault:
        raise fault
    return results
