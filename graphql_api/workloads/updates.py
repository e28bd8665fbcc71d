"""Follows one workload for a caller, for as long as that caller may see it."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass, field

from graphql_api.base.errors import Forbidden, NotFound
from graphql_api.base.signals import wait_for
from graphql_api.identity.caller import Caller
from graphql_api.workloads.board import Board
from graphql_api.workloads.model import Workload
from graphql_api.workloads.outlook import Outlook
from graphql_api.workloads.service import Workloads

_RECHECK_SECONDS = 2
# A reader that falls further behind misses versions, but never the last.
_BACKLOG = 100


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
            told = self._outlook.explained(last).status.decision
            yield last
            while not last.is_final:
                await wait_for(inbox.has_news, _RECHECK_SECONDS)
                inbox.has_news.clear()
                caller = await identify_again(caller)
                if not (caller.sees_all or caller.is_member(last.spec.group.id)):
                    raise Forbidden("You are no longer a member of this workload's group.")
                while inbox.versions:
                    if (version := inbox.versions.popleft()).revision > last.revision:
                        told = self._outlook.explained(version).status.decision
                        yield (last := version)
                # Its position and obstacles change without its being written.
                if (decision := self._outlook.explained(last).status.decision) != told:
                    told = decision
                    yield last
        finally:
            self._inboxes[workload_id].discard(inbox)
            if not self._inboxes[workload_id]:
                del self._inboxes[workload_id]

    def _deliver(self, workload: Workload) -> None:
        for inbox in self._inboxes.get(workload.id, ()):
            inbox.versions.append(workload)
            inbox.has_news.set()
