"""Posts events on jobs, each once."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator
from datetime import timedelta

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import EVENTS
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.foreign.units import Unit
from graphql_api.foreign.views.keeper import namespace_is_going
from graphql_api.foreign.views.notices import Notice, event_for, notices_of

# Kubernetes keeps an event for an hour. After that, its name no longer stops a repeat.
_OLDEST = timedelta(minutes=30)
_MOST_PENDING = 50_000
_REPORTED_SECONDS = 600


class Announcer:
    """It notes each change as it comes, so a state that passes before the next write is told."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        # By the job's uid: the reasons and occasions that its latest state called for.
        self._noted: dict[str, set[tuple[str, str]]] = {}
        self._pending: deque[tuple[Unit, Notice]] = deque(maxlen=_MOST_PENDING)
        self._refusal: str | None = None
        self._refused_at = 0.0

    def note(self, unit: Unit, shown: str) -> None:
        """`shown` is its QueueUnit's message, which tells if what has no time is old news."""
        notices, before = notices_of(unit), self._noted.get(unit.job.uid, ())
        self._noted[unit.job.uid] = {(each.reason, each.occasion) for each in notices}
        for notice in notices:
            is_old = _is_stale(notice) if notice.moment else notice.message in shown
            if not (is_old or (notice.reason, notice.occasion) in before):
                self._pending.append((unit, notice))

    def forget(self, uid: str) -> None:
        self._noted.pop(uid, None)

    def forget_all(self) -> None:
        self._noted.clear()
        self._pending.clear()

    def findings(self) -> Iterator[str]:
        if self._refusal and time.monotonic() - self._refused_at < _REPORTED_SECONDS:
            yield f"Events on queued jobs cannot be written: {self._refusal}."

    async def post(self, most: int) -> None:
        due: list[tuple[Unit, Notice]] = []
        while self._pending and len(due) < most:
            unit, notice = self._pending.popleft()
            # Of a pod that was reclaimed, the event is all that remains.
            if (notice.is_warning or unit.job.uid in self._noted) and not _is_stale(notice):
                due.append((unit, notice))
        await asyncio.gather(*(self._post(*each) for each in due))

    async def _post(self, unit: Unit, notice: Notice) -> None:
        try:
            await self._kube.create(EVENTS, event_for(unit, notice, utc_now()))
        except Unavailable:
            self._pending.append((unit, notice))
            raise
        except Rejected as refusal:
            if refusal.status not in (404, 409) and not namespace_is_going(refusal):
                self._refusal, self._refused_at = refusal.problem, time.monotonic()
        else:
            self._refusal = None


def _is_stale(notice: Notice) -> bool:
    return notice.moment is not None and utc_now() - notice.moment > _OLDEST
