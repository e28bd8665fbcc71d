"""The work that holds quota: when it will end, and whether it can be made to."""

import math
from bisect import bisect_left, insort
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property
from operator import attrgetter
from typing import Self

from graphql_api.quota.accounts import Level, Scope
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.model import Attempt, Phase, Workload


@dataclass(frozen=True, kw_only=True, eq=False)
class Running:
    id: str
    serial: int = 0
    # Its entries in the ledger.
    keys: tuple[Hashable, ...]
    admitted_at: datetime
    # None while its pods are starting.
    started_at: datetime | None = None
    deadline_seconds: int | None = None
    group_id: str = ""
    # Its owner, in the queue that admitted it.
    member: Scope | None = None
    priority: int = 0
    evictable: bool = True
    is_stopping: bool = False
    was_evicted: bool = False

    @classmethod
    def of(cls, workload: Workload, attempt: Attempt, keys: Iterable[Hashable]) -> Self:
        return cls(
            id=workload.id,
            serial=workload.serial,
            keys=tuple(keys),
            admitted_at=attempt.admitted_at,
            started_at=attempt.started_at,
            deadline_seconds=workload.deadline_seconds,
            group_id=workload.spec.group.id,
            member=Scope.of_member(workload.spec.owner.id, attempt.queue),
            priority=workload.spec.priority,
            evictable=workload.spec.evictable,
            is_stopping=workload.status.phase is Phase.STOPPING,
            was_evicted=bool(workload.status.reclaims),
        )

    @cached_property
    def turn_to_end(self) -> tuple[float, bool, datetime, int, str]:
        """Of those without a deadline, a notebook is the least likely to end soon."""
        since = self.started_at or self.admitted_at
        seconds = math.inf if self.deadline_seconds is None else self.deadline_seconds
        end = -math.inf if self.is_stopping else since.timestamp() + seconds
        return end, not self.evictable, self.admitted_at, self.serial, self.id

    def ends_by(self, now: datetime) -> datetime | None:
        if self.is_stopping:
            return now
        if self.deadline_seconds is None:
            return None
        return max(
            now, (self.started_at or self.admitted_at) + timedelta(seconds=self.deadline_seconds)
        )


TURN_TO_END = attrgetter("turn_to_end")


@dataclass
class Roster:
    by_id: dict[str, Running] = field(default_factory=dict)
    by_key: dict[Hashable, Running] = field(default_factory=dict)
    stopping: dict[str, Running] = field(default_factory=dict)
    by_end: list[Running] = field(default_factory=list)
    # When each user in a queue, and each leaf, last had work admitted. It outlasts that work.
    last_turns: dict[Scope, datetime] = field(default_factory=dict)

    def put(self, workload_id: str, running: Running | None) -> None:
        if old := self.by_id.pop(workload_id, None):
            self.stopping.pop(workload_id, None)
            del self.by_end[bisect_left(self.by_end, old.turn_to_end, key=TURN_TO_END)]
            for key in old.keys:
                del self.by_key[key]
        if running:
            self.by_id[workload_id] = running
            insort(self.by_end, running, key=TURN_TO_END)
            self.by_key |= dict.fromkeys(running.keys, running)
            if running.is_stopping:
                self.stopping[workload_id] = running
            if member := running.member:
                for scope in (member, Scope(Level.TREE, member.leaf)):
                    at = running.admitted_at
                    self.last_turns[scope] = max(at, self.last_turns.get(scope, at))

    def copy(self) -> Self:
        return type(self)(**{name: part.copy() for name, part in vars(self).items()})

    def within(self, ledger: Ledger, scope: Scope) -> list[Running]:
        """Those that the ledger charges to that scope."""
        found = (self.by_key.get(key) for key in ledger.keys_in(scope))
        return list({each.id: each for each in found if each}.values())


def release(ledger: Ledger, running: Running) -> None:
    """Call it inside a trial."""
    for key in running.keys:
        ledger.put(key, {})
