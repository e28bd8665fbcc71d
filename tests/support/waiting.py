import asyncio
import inspect
import time


async def until(look, wanted=bool, *, seconds=40):
    """What `look()` gives, once `wanted` holds for it or, if that is no function, equals it."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while True:
        seen = look()
        seen = await seen if inspect.isawaitable(seen) else seen
        if wanted(seen) if callable(wanted) else seen == wanted:
            return seen
        assert time.monotonic() < deadline, f"after {seconds} s it is still {seen!r}"
        await asyncio.sleep(pause)
        pause = min(pause * 1.25, 0.05)
