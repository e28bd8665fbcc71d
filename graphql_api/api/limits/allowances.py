"""What each caller may take of one replica: requests a second, and streams at a time."""

import contextlib
from collections import Counter, OrderedDict
from collections.abc import Iterator

from graphql_api.base.errors import LimitExceeded, TooFrequent

BURST_SECONDS = 10

# A document that takes longer to read is charged for its time, as that many requests.
_FREE_SECONDS = 0.1
_SECONDS_A_REQUEST = 0.001
# Otherwise one slow document would shut its sender out for minutes where the rate is low.
_MOST_OWED_PER_SECOND_SPENT = 5


class RequestRate:
    """A caller can save up ten seconds' worth of requests. A rate of 0 is no limit."""

    def __init__(self, per_second: float) -> None:
        self._per_second = per_second
        # When each caller's debt is paid off. Those that were charged longest ago come first.
        self._paid_off: OrderedDict[str, float] = OrderedDict()

    def charge(self, caller: str, now: float) -> None:
        if not self._per_second:
            return
        while self._paid_off and next(iter(self._paid_off.values())) <= now:
            self._paid_off.popitem(last=False)
        if (early := self._paid_off.get(caller, now) - now - BURST_SECONDS) >= 0:
            raise TooFrequent(self._per_second, early)
        self._add(caller, 1 / self._per_second, now)

    def charge_time(self, caller: str, seconds: float, now: float) -> None:
        """For a document that was slow to read, during which nobody else was served."""
        if self._per_second and seconds > _FREE_SECONDS:
            owed = seconds / _SECONDS_A_REQUEST / self._per_second
            self._add(caller, min(owed, seconds * _MOST_OWED_PER_SECOND_SPENT), now)

    def _add(self, caller: str, seconds_owed: float, now: float) -> None:
        self._paid_off[caller] = max(self._paid_off.get(caller, now), now) + seconds_owed
        self._paid_off.move_to_end(caller)


class OpenAtOnce:
    def __init__(self, what: str, most: int) -> None:
        self._what = what
        self._most = most
        self._open: Counter[str] = Counter()

    @property
    def total(self) -> int:
        return self._open.total()

    @contextlib.contextmanager
    def one_more(self, caller: str) -> Iterator[None]:
        if self._open[caller] >= self._most:
            raise LimitExceeded.of(self._what, self._most, "a user at a time", "close some first")
        self._open[caller] += 1
        try:
            yield
        finally:
            self._open[caller] -= 1
            if not self._open[caller]:
                del self._open[caller]
