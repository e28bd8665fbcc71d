"""Follows one workload for a caller, for as long as that caller may see it."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from graphql_api.base.errors import Forbidden, NotFound
from graphql_api.base.signals import wait_for
from graphql_api.identity.caller import Caller
from graphql_api.workloads.board import Board
from graphql_api.workloads.decision import Decision
from graphql_api.workloads.model import Phase, Workload
from graphql_api.workloads.outlook import Outlook
from graphql_api.workloads.service import Workloads

_RECHECK_SECONDS = 2
# A reader that falls further behind misses versions, but never the last.
_BACKLOG = 100
# An estimate that rests on work which has yet to start moves with the clock.
_DRIFT = timedelta(seconds=30)


@dataclass(frozen=True)
class _Prospect:
    """What can change about a waiting workload without its being written."""

    decision: Decision | None
    start: datetime | None

    def differs_from(self, told: "_Prospect") -> bool:
        if self.start and told.start and abs(self.start - told.start) < _DRIFT:
            return self.decision != told.decision
        return self != told


@dataclass(eq=False)
class _Inbox:
    versions: deque[Workload] = field(default_factory=lambda: deque(maxlen=_BACKLOG))
    has_news: asyncio.Event = field(default_factory=asyncio.Event)


class Updates:
    def __init__(self, board: Board, workloads: Workloads, outlook: Outlook) -> None:
        self._outlook = outlook
        self._workloads = workloads
        self._inboxes: dict[str, set[_Inbox]] = defaultdict(set)
        board.listen(self._deliver)

    async def follow(
        self,
        caller: Caller,
        workload_id: str,
        identify_again: Callable[[Caller], Awaitable[Caller]],
    ) -> AsyncGenerator[Workload, None]:
        """As it is now, then at each change, until it ends."""
        inbox = _Inbox()
        self._inboxes[workload_id].add(inbox)
        try:
            if (last := await self._workloads.get(caller, workload_id)) is None:
                raise NotFound("workload", workload_id)
            told = await self._prospect(last)
            yield last
            while not last.is_final:
                await wait_for(inbox.has_news, _RECHECK_SECONDS)
                inbox.has_news.clear()
                caller = await identify_again(caller)
                if not (caller.sees_all or caller.is_member(last.spec.group.id)):
                    raise Forbidden("You are no longer a member of this workload's group.")
                while inbox.versions:
                    if (version := inbox.versions.popleft()).revision > last.revision:
                        told = await self._prospect(version)
                        yield (last := version)
                if (prospect := await self._prospect(last)).differs_from(told):
                    told = prospect
                    yield last
        finally:
            self._inboxes[workload_id].discard(inbox)
            if not self._inboxes[workload_id]:
                del self._inboxes[workload_id]

    async def _prospect(self, workload: Workload) -> _Prospect:
        decision = (await self._outlook.explained(workload)).status.decision
        is_waiting = workload.status.phase is Phase.QUEUED
        return _Prospect(
            decision, await self._outlook.estimated_start(workload.id) if is_waiting else None
        )

    def _deliver(self, workload: Workload) -> None:
        for inbox in self._inboxes.get(workload.id, ()):
            inbox.versions.append(workload)
            inbox.has_news.set()
