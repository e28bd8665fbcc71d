"""When a line goes from one gate to another, takes along those that would follow it one by one.

Otherwise each GPU that is kept idle for a large job costs a look at all that waits, and another
once it is taken. A line that is moved wrongly is looked at in the next full round.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime

from graphql_api.workloads import verdicts
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.decision import Obstacle
from graphql_api.workloads.lines import NODES, Gate, Line, Wait, gate_behind
from graphql_api.workloads.queues import Queues
from graphql_api.workloads.shares import Shares


class Fellows:
    """For one round. Call it before the line itself is parked."""

    def __init__(self, queues: Queues, shares: Shares, now: datetime) -> None:
        self._queues = queues
        self._shares = shares
        self._now = now
        self._tried: set[tuple[Gate, Gate]] = set()

    def lack_the_same(self, line: Line, wait: Wait) -> None:
        accounts = {each.account for each in wait.decision.obstacles if each.account}
        alike = [each for each in self._of(line, wait) if accounts <= each.first.scopes]
        self._queues.park_unseen(alike, wait)

    def find_it_held(self, line: Line, wait: Wait, short: Obstacle) -> None:
        by_leaf: dict[str, list[Line]] = defaultdict(list)
        for fellow in self._of(line, wait):
            if short.account is None or short.account in fellow.first.scopes:
                by_leaf[fellow.first.leaf or fellow.first.spec.group.id].append(fellow)
        for alike in by_leaf.values():
            decision = verdicts.waits([verdicts.held_for_others(alike[0].first, short)])
            self._queues.park_unseen(alike, replace(wait, decision=decision))

    def would_delay(self, line: Line, wait: Wait, head: Applicant, start: datetime | None) -> None:
        """They rank below the line, so room that is kept from it is kept from them."""
        awaited = self._queues.line_of(head).wait
        if head.leaf == line.first.leaf or line.first.status.is_due or not awaited:
            return
        scope, is_for_nodes = awaited.gate.scope, awaited.gate.scope == NODES
        by_deadline: dict[int | None, list[Line]] = defaultdict(list)
        for fellow in self._of(line, wait):
            if (first := fellow.first).leaf != head.leaf and (
                is_for_nodes or scope in first.scopes
            ):
                by_deadline[first.deadline_seconds].append(fellow)
        for alike in by_deadline.values():
            first = alike[0].first
            if not (start and first.ends_before(start, self._now)):
                self._queues.park_unseen(alike, replace(wait, gate=gate_behind(head, first)))

    def _of(self, line: Line, wait: Wait) -> Iterator[Line]:
        """Those who are owed room, or have been passed, are each looked at."""
        gate = self._queues.gate_of(line)
        if not (line.wait and line.wait.gate == gate != wait.gate):
            return
        if line.was_owed or self._shares.standing(line.first).is_owed:
            return
        if not line.wait.is_shared or (gate, wait.gate) in self._tried:
            return
        self._tried.add((gate, wait.gate))
        for each in self._queues.lines_behind(gate):
            if each is not line and not (each.was_owed or each.first.status.is_due):
                yield each
