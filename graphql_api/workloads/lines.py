"""Waiting work in lines of like requests, so that a sweep is looked at once and not job by job."""

import heapq
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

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


class Gate(NamedTuple):
    """Lines behind one gate lack the same thing, and only a change in `scope` can give it."""

    scope: Scope
    need: Hashable = None


@dataclass(frozen=True)
class Wait:
    """Why a line's first workload did not start."""

    decision: Decision
    gate: Gate
    # Whether it lacks something that others take too, so that they could starve it.
    is_contending: bool = False
    # It was not judged at all, so there is nothing to store.
    is_provisional: bool = False


@dataclass
class Notes:
    """What has been worked out about a line, until the next full round."""

    may_fit: bool = False
    is_placeable: bool | None = None
    is_forecast: bool = False
    start: Start | None = None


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
        insort(self.members, applicant, key=_SERIAL)

    def replace(self, applicant: Applicant) -> None:
        self.members[bisect_left(self.members, applicant.serial, key=_SERIAL)] = applicant

    def remove(self, applicant: Applicant) -> None:
        del self.members[bisect_left(self.members, applicant.serial, key=_SERIAL)]


def turns(lines: Collection[Line], policy: Policy, shares: Shares) -> dict[Line, Turn]:
    """For the lines of one queue. The least goes first."""
    if policy is not Policy.FAIR:
        return {line: (-line.first.spec.priority, line.first.serial) for line in lines}
    oldest: dict[str, int] = {}
    for first in (line.first for line in lines):
        oldest[first.owner_id] = min(first.serial, oldest.get(first.owner_id, first.serial))
    return {
        line: (
            # One that smaller work has passed, then the user who holds least, then the one who has
            # waited longest. Priority only orders that user's own.
            line.first.serial if line.first.status.is_due else float("inf"),
            shares.dominant(shares.held_by(line.first)),
            oldest[line.first.owner_id],
            -line.first.spec.priority,
            line.first.serial,
        )
        for line in lines
    }


def in_order(lines: Collection[Line], policy: Policy, shares: Shares) -> list[Applicant]:
    """One queue's workloads as they would start if there were room for all."""
    waiting = sorted((each for line in lines for each in line.members), key=_SERIAL)
    first = [each for each in waiting if each.status.held]
    if policy is not Policy.FAIR:
        others = (each for each in waiting if not each.status.held)
        return first + sorted(others, key=lambda each: -each.spec.priority)
    first += (each for each in waiting if each.status.is_due and not each.status.held)
    others = (each for each in waiting if not (each.status.held or each.status.is_due))
    by_owner: dict[str, list[Applicant]] = defaultdict(list)
    for applicant in others:
        by_owner[applicant.owner_id].append(applicant)
    merged = heapq.merge(*(_own_turns(own, shares) for own in by_owner.values()))
    return first + [applicant for _held, _serial, applicant in merged]


def _own_turns(own: list[Applicant], shares: Shares) -> Iterator[tuple[float, int, Applicant]]:
    """What its owner would hold by the time of each, and the age of that turn."""
    held = dict(shares.held_by(own[0]))
    by_priority = sorted(own, key=lambda each: -each.spec.priority)
    for slot, applicant in zip(own, by_priority, strict=True):
        yield shares.dominant(held), slot.serial, applicant
        for name, amount in applicant.requests.items():
            held[name] = held.get(name, 0) + amount
