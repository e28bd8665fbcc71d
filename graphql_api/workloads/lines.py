"""Waiting work in lines of like requests, so that a sweep is looked at once and not job by job."""

import heapq
import math
from bisect import bisect_left, insort
from collections import defaultdict, deque
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from graphql_api.base.quantities import total
from graphql_api.quota.accounts import Level, Scope
from graphql_api.quota.written import Policy
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.decision import Decision
from graphql_api.workloads.forecast import Start
from graphql_api.workloads.shares import Shares

_SERIAL = attrgetter("serial")

# The scopes of gates that open when any node changes, and at every round.
NODES = Scope(Level.NODE, "")
ALWAYS = Scope(Level.NODE, "*")

Turn = tuple[float, ...]


def behind(workload_id: str) -> Scope:
    """The scope of gates that open when that waiting workload is looked at again, or leaves."""
    return Scope(Level.NODE, f"behind {workload_id}")


class Gate(NamedTuple):
    """Lines behind one gate lack the same thing, and only a change in `scope` can give it."""

    scope: Scope
    need: Hashable = None


def gate_behind(head: Applicant, passer: Applicant) -> Gate:
    return Gate(behind(head.id), (passer.needs, passer.deadline_seconds, passer.leaf == head.leaf))


@dataclass(frozen=True)
class Wait:
    """Why a line's first workload did not start."""

    decision: Decision
    gate: Gate
    # Whether it lacks something that others take too, so that they could starve it.
    is_contending: bool = False
    # It was not judged at all, so there is nothing to store.
    is_provisional: bool = False
    # All lines behind its gate have the same needs, and nothing of their own keeps them there.
    is_shared: bool = False


@dataclass
class Notes:
    """What has been worked out about a line, until the next full round."""

    may_fit: bool = False
    is_placeable: bool | None = None
    # The endings that its forecast knows of. None if it has no forecast.
    forecast_after: Hashable = None
    start: Start | None = None
    # For a claimant: the ledger's releases when its hold was last checked.
    held_after: int | None = None


@dataclass(eq=False)
class Line:
    """Oldest first. If the first cannot start, none can."""

    members: list[Applicant] = field(default_factory=list)
    wait: Wait | None = None
    was_owed: bool = False
    notes: Notes = field(default_factory=Notes)

    @property
    def first(self) -> Applicant:
        return self.members[0]

    def add(self, applicant: Applicant) -> None:
        if self.members:
            applicant.share_price(self.first)
        insort(self.members, applicant, key=_SERIAL)

    def replace(self, applicant: Applicant) -> None:
        self.members[bisect_left(self.members, applicant.serial, key=_SERIAL)] = applicant

    def remove(self, applicant: Applicant) -> None:
        del self.members[bisect_left(self.members, applicant.serial, key=_SERIAL)]


def turns(lines: Collection[Line], policy: Policy, shares: Shares) -> dict[Line, Turn]:
    """For the lines of one queue. The least goes first."""
    if policy is not Policy.FAIR:
        return {line: (-line.first.spec.priority, line.first.serial) for line in lines}
    oldest: dict[str, Applicant] = {}
    for first in sorted((line.first for line in lines), key=_SERIAL):
        oldest.setdefault(first.owner_id, first)
    owners = {owner_id: _owners_turn(each, shares) for owner_id, each in oldest.items()}
    # One that smaller work has passed goes first. Priority only orders a user's own.
    return {
        line: (
            first.serial if first.status.is_due else math.inf,
            *owners[first.owner_id],
            -first.spec.priority,
            first.serial,
        )
        for line, first in ((line, line.first) for line in lines)
    }


def in_order(lines: Collection[Line], policy: Policy, shares: Shares) -> list[Applicant]:
    """One queue's workloads as they would start if room came up for one after another."""
    waiting = sorted((each for line in lines for each in line.members), key=_SERIAL)
    order = [each for each in waiting if each.status.held]
    if policy is Policy.FAIR:
        order += (each for each in waiting if each.status.is_due and not each.status.held)
    ahead = {each.id for each in order}
    others = sorted((w for w in waiting if w.id not in ahead), key=lambda w: -w.spec.priority)
    return order + (
        list(_by_fair_turns(others, order, shares)) if policy is Policy.FAIR else others
    )


def _owners_turn(oldest: Applicant, shares: Shares) -> Turn:
    """The user who holds least, then the one who has waited longest."""
    held = shares.dominant(shares.held_by(oldest))
    return held, shares.waiting_since(oldest).timestamp(), oldest.serial


def _by_fair_turns(
    waiting: list[Applicant], ahead: list[Applicant], shares: Shares
) -> Iterator[Applicant]:
    """Each user's own keep their order. Those `ahead` have had their turns by then."""
    own: dict[str, deque[Applicant]] = defaultdict(deque)
    for applicant in waiting:
        own[applicant.owner_id].append(applicant)
    held = {owner_id: shares.held_by(each[0]) for owner_id, each in own.items()}
    next_turns = {o: _owners_turn(min(each, key=_SERIAL), shares) for o, each in own.items()}

    def take_turn(applicant: Applicant, number: int) -> Turn:
        held[applicant.owner_id] = total((held[applicant.owner_id], applicant.requests))
        return shares.dominant(held[applicant.owner_id]), math.inf, number

    for number, applicant in enumerate(ahead):
        if applicant.owner_id in own:
            next_turns[applicant.owner_id] = take_turn(applicant, number)
    heap = sorted((turn, owner_id) for owner_id, turn in next_turns.items())
    for number in range(len(ahead), len(ahead) + len(waiting)):
        _turn, owner_id = heapq.heappop(heap)
        yield (applicant := own[owner_id].popleft())
        if own[owner_id]:
            heapq.heappush(heap, (take_turn(applicant, number), owner_id))
