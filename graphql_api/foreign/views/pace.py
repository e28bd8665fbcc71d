"""How many views may be written now. No I/O."""

from collections import deque
from typing import NamedTuple

TICK_SECONDS = 0.2

# So many changes to jobs within a second are a burst, in which releases need the API server.
_BURST_CHANGES = 30
# A cluster that is always that busy must still get its views.
_LONGEST_YIELD_SECONDS = 30


class Allowance(NamedTuple):
    """Writes in one tick, for each kind of object."""

    news: int
    drift: int


USUAL = Allowance(news=20, drift=2)
YIELDING = Allowance(news=1, drift=0)


class Pace:
    def __init__(self) -> None:
        self._changes: deque[float] = deque(maxlen=_BURST_CHANGES)
        self._burst_began: float | None = None

    def note_change(self, now: float) -> None:
        self._changes.append(now)

    def allowance(self, now: float) -> Allowance:
        if len(self._changes) < _BURST_CHANGES or now - self._changes[0] > 1:
            self._burst_began = None
            return USUAL
        if self._burst_began is None:
            self._burst_began = now
        return YIELDING if now - self._burst_began < _LONGEST_YIELD_SECONDS else USUAL
