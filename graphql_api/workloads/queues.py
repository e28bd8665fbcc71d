"""Who is looked at next. A line that cannot start waits behind a gate, where it costs nothing."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice, pairwise
from typing import Any, NamedTuple

from graphql_api.quota.accounts import Level, Scope
from graphql_api.quota.written import Policy
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.lines import (
    ALWAYS,
    NODES,
    Gate,
    Line,
    Notes,
    Turn,
    Wait,
    behind,
    in_order,
    turns,
)
from graphql_api.workloads.pools import TOP, Pool
from graphql_api.workloads.shares import Shares
from graphql_api.workloads.site import Site
from graphql_api.workloads.steps import Steps

# The queue of work that has no leaf.
_NO_LEAF = ""
_AWAKE = Gate(ALWAYS, "awake")


class Rank(NamedTuple):
    """Among a node's siblings. The least goes first."""

    # 0 if the first in some queue is within its guarantee, 1 if only later work is, else 2.
    claim: int
    borrowed: float
    waiting_since: tuple[datetime, int]


class Queues:
    """For one tree. Call `begin` first, and after each change to the ledger or the site."""

    def __init__(self, applicants: Iterable[Applicant], site: Site) -> None:
        self.applicants: dict[str, Applicant] = {}
        # The lines that have room held for them, and those that smaller work has passed.
        self.holding: dict[Line, None] = {}
        self.due: dict[Line, None] = {}
        # By id: when each stops waiting for the nodes that it prefers.
        self._patient: dict[str, datetime] = {}
        self._tree = site.tariff.tree
        self._lines: dict[Hashable, Line] = {}
        self._by_leaf: dict[str, dict[Line, None]] = defaultdict(dict)
        self._waiting_below: dict[str, dict[str, None]] = defaultdict(dict)
        self._pools: dict[Gate, Pool] = {}
        self._gate_of: dict[Line, Gate] = {}
        self._gates: dict[Scope, dict[Gate, None]] = defaultdict(dict)
        self._open: dict[Gate, None] = {}
        self._ranks: dict[Any, Any] = {}
        self._orders: dict[str, dict[str, int]] = {}
        self._paths: dict[str, tuple[str, ...]] = {}
        self._version = 0
        self._shares: Shares
        for applicant in applicants:
            self.add(applicant)

    def add(self, applicant: Applicant) -> None:
        self.applicants[applicant.id] = applicant
        if applicant.patient_until:
            self._patient[applicant.id] = applicant.patient_until
        leaf, line = applicant.leaf or _NO_LEAF, self._lines.get(applicant.shape)
        if line is None:
            line = self._lines[applicant.shape] = Line([applicant])
            self._by_leaf[leaf][line] = None
            path = self._path(leaf)
            for above, below in pairwise(path):
                self._waiting_below[above][below] = None
            self._move(line, _AWAKE)
            if applicant.status.held:
                self.holding[line] = None
            if applicant.status.is_due:
                self.due[line] = None
        else:
            line.add(applicant)
        self._forget(leaf)

    def remove(self, applicant_id: str) -> None:
        if (applicant := self.applicants.pop(applicant_id, None)) is None:
            return
        self._patient.pop(applicant_id, None)
        leaf, line = applicant.leaf or _NO_LEAF, self._lines[applicant.shape]
        self._forget(leaf)
        self._open |= self._gates.get(behind(applicant_id), {})
        if len(line.members) == 1:
            self._drop(line, leaf)
        line.remove(applicant)

    def replace(self, applicant: Applicant) -> None:
        """With a version of the same shape, so that its line keeps its gate."""
        self.applicants[applicant.id] = applicant
        self.line_of(applicant).replace(applicant)

    def alarms(self) -> list[datetime]:
        """When lines must be looked at though nothing changes, since a back-off or a wait ends."""
        needs = (gate.need for gate in self._gates.get(ALWAYS, ()))
        return [*(each for each in needs if isinstance(each, datetime)), *self._patient.values()]

    def end_waits(self, now: datetime) -> None:
        """Those that may now go to other nodes ask something new, so they join lines afresh."""
        for applicant in [self.applicants[id_] for id_, end in self._patient.items() if end <= now]:
            self.remove(applicant.id)
            self.add(applicant.after_its_wait())

    def is_alone(self, line: Line) -> bool:
        return len(self._lines) == 1 and line in self._gate_of

    def line_of(self, applicant: Applicant) -> Line:
        return self._lines[applicant.shape]

    def policy(self, leaf: str | None) -> Policy:
        return self._tree.nodes[leaf].rules.policy if self._tree and leaf else Policy.FAIR

    def begin(self, shares: Shares, changed: Iterable[Scope] = ()) -> None:
        self._shares = shares
        for scope in changed:
            self._open |= self._gates.get(NODES if scope.level is Level.NODE else scope, {})
            if scope.level is Level.MEMBER:
                self.use_changed(scope.leaf)
            elif scope.level is Level.TREE:
                self.use_changed(scope.id)

    def use_changed(self, node_id: str | None) -> None:
        node_id = node_id or _NO_LEAF
        self._forget(node_id)
        for line in self._by_leaf.get(node_id, ()) if self._tree and self._tree.guaranteed else ():
            # Coming within its guarantee lets it reclaim, though nothing has become free.
            if (
                not (line.was_owed or line in self.holding or self._gate_of[line] == _AWAKE)
                and self._shares.standing(line.first).is_owed
            ):
                self._move(line, _AWAKE)

    def wake(self, *, everyone: bool) -> None:
        self._open |= self._gates.get(ALWAYS, {})
        if everyone:
            self._ranks.clear()
            self._version += 1
            for line in self._lines.values():
                line.notes = Notes()
                self._move(line, _AWAKE)

    def rank_ahead(self) -> Steps[None]:
        """Does in steps what the first `next` would do at once."""
        for leaf in self._by_leaf:
            self._key(leaf)
            yield

    def next(self) -> Line | None:
        bests = [self._pools[gate].best(self._key, self._version) for gate in self._open]
        return min(bests, key=self.standing_of) if len(bests) > 1 else next(iter(bests), None)

    def park(self, line: Line, wait: Wait) -> None:
        line.wait, line.was_owed = wait, self._shares.standing(line.first).is_owed
        self._move(line, wait.gate)
        self._open.pop(wait.gate, None)  # What stops this line stops all behind its gate.
        self._open |= self._gates.get(behind(line.first.id), {})

    def park_unseen(self, lines: Sequence[Line], wait: Wait) -> None:
        """For lines that are known to fare like another of their gate, which is still there."""
        if lines:
            old = self._pools[self._gate_of[lines[0]]]
            new = self._pool_of(gate := wait.gate)
            for line in lines:
                line.wait, self._gate_of[line] = wait, gate
                new.add(line, old.remove(line))

    def pass_over(self, line: Line) -> None:
        self._open.pop(self._gate_of[line], None)

    def is_open(self, line: Line) -> bool:
        return self._gate_of.get(line) in self._open

    def gate_of(self, line: Line) -> Gate:
        return self._gate_of[line]

    def lines_behind(self, gate: Gate) -> list[Line]:
        return list(self._pools[gate].lines)

    def ahead_of(self, line: Line) -> list[Line]:
        """In its own queue, first to last."""
        others = self._by_leaf[line.first.leaf or _NO_LEAF]
        turn = self._key(line)
        return sorted((each for each in others if self._key(each) < turn), key=self._key)

    def rivals(self, scopes: Iterable[Scope]) -> Iterator[Line]:
        """The best line behind each gate in those scopes."""
        for scope in scopes:
            for gate in self._gates.get(scope, ()):
                yield self._pools[gate].best(self._key, self._version)

    def standing_of(self, line: Line) -> tuple[list[Rank], Turn]:
        """The least goes first, among the lines of all queues."""
        return [*map(self._key, self._path(line.first.leaf or _NO_LEAF)[2:])], self._key(line)

    def positions(self, leaf: str | None) -> dict[str, int]:
        """By id, from first to last."""
        leaf = leaf or _NO_LEAF
        if leaf not in self._orders:
            order = in_order(self._by_leaf.get(leaf, {}), self.policy(leaf), self._shares)
            self._orders[leaf] = {each.id: number for number, each in enumerate(order, 1)}
        return self._orders[leaf]

    def front(self, leaf: str | None, most: int) -> list[Applicant]:
        return [self.applicants[id_] for id_ in islice(self.positions(leaf), most)]

    def _key(self, item: Line | str) -> Any:
        if item not in self._ranks:
            if isinstance(item, Line):
                leaf = item.first.leaf or _NO_LEAF
                self._ranks |= turns(self._by_leaf[leaf], self.policy(leaf), self._shares)
            else:
                self._ranks[item] = self._rank(item)
        return self._ranks[item]

    def _rank(self, node_id: str) -> Rank:
        shares = self._shares
        if lines := self._by_leaf.get(node_id):
            owed = [line for line in lines if shares.standing(line.first).is_owed]
            claim = int(min(lines, key=self._key) not in owed) if owed else 2
            oldest = min((line.first for line in lines), key=lambda each: each.serial)
            since = shares.waiting_since(oldest, whole_leaf=True), oldest.serial
        else:
            below = [*map(self._key, self._waiting_below[node_id])]
            claim, since = min(r.claim for r in below), min(r.waiting_since for r in below)
        return Rank(claim, shares.borrowed(node_id) if node_id else 0, since)

    def _forget(self, node_id: str) -> None:
        self._version += 1
        self._orders.pop(node_id, None)
        if node_id == _NO_LEAF or (self._tree and node_id in self._tree.nodes):
            for item in (*self._path(node_id), *self._by_leaf.get(node_id, ())):
                self._ranks.pop(item, None)

    def _path(self, node_id: str) -> tuple[str, ...]:
        if not (self._tree and node_id):
            return (TOP, _NO_LEAF)
        if node_id not in self._paths:
            upwards = [node.id for node in self._tree.path_from(node_id)]
            self._paths[node_id] = (TOP, *reversed(upwards))
        return self._paths[node_id]

    def _drop(self, line: Line, leaf: str) -> None:
        self._move(line, None)
        del self._lines[line.first.shape], self._by_leaf[leaf][line]
        self.holding.pop(line, None)
        self.due.pop(line, None)
        if not self._by_leaf[leaf]:
            del self._by_leaf[leaf]
            path = self._path(leaf)
            for above, below in reversed(list(pairwise(path))):
                del self._waiting_below[above][below]
                if self._waiting_below[above]:
                    break

    def _move(self, line: Line, gate: Gate | None) -> None:
        if (old := self._gate_of.pop(line, None)) is not None:
            self._pools[old].remove(line)
            if not self._pools[old].lines:
                del self._pools[old], self._gates[old.scope][old]
                if not self._gates[old.scope]:
                    del self._gates[old.scope]
                self._open.pop(old, None)
        if gate is not None:
            self._gate_of[line] = gate
            self._pool_of(gate).add(line, self._path(line.first.leaf or _NO_LEAF))
            if gate == _AWAKE:
                self._open[gate] = None

    def _pool_of(self, gate: Gate) -> Pool:
        self._gates[gate.scope][gate] = None
        return self._pools.get(gate) or self._pools.setdefault(gate, Pool())
