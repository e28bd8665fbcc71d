"""One thing that is amiss."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """`repair` is given only where it creates something and can lose nothing."""

    problem: str
    fix: str
    repair: Callable[[], Awaitable[object]] | None = None
