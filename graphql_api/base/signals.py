"""A way for loops and waiting requests to hear that something has changed."""

import asyncio
import contextlib
from collections.abc import Callable


class Signal:
    """Wakes all who wait. It carries no news: a woken task looks at the state again."""

    def __init__(self) -> None:
        # Made when somebody asks for it, since most firings come in bursts that nobody waits in.
        self._event: asyncio.Event | None = None
        self._listeners: list[Callable[[], None]] = []
        self._awaited: dict[asyncio.Event, Callable[[], object]] = {}

    def listen(self, listener: Callable[[], None]) -> None:
        self._listeners.append(listener)

    def fire(self, *_ignored: object) -> None:
        if self._event:
            self._event.set()
            self._event = None
        for listener in self._listeners:
            listener()
        # Looking here spares each waiting request a wake-up for all the others' changes.
        for holds, condition in self._awaited.items():
            if not holds.is_set() and condition():
                holds.set()

    def next(self) -> asyncio.Event:
        """Set by the next `fire`. Take it before looking at the state, and nothing is missed."""
        self._event = self._event or asyncio.Event()
        return self._event

    async def until(self, condition: Callable[[], object], timeout: float) -> bool:
        """Wait until `condition` holds or the time is up, and say whether it holds."""
        if condition():
            return True
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(timeout):
                while not condition():
                    self._awaited[holds := asyncio.Event()] = condition
                    try:
                        await holds.wait()
                    finally:
                        del self._awaited[holds]
        return bool(condition())


async def wait_for(event: asyncio.Event, timeout: float) -> None:
    """Wait for `event`, but no longer than `timeout` seconds."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await event.wait()
