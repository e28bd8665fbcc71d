"""Answers "why am I waiting?", "when?" and "what if?", on any replica. It changes nothing."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from graphql_api.base.clock import utc_now
from graphql_api.identity.directory import Directory
from graphql_api.identity.namespaces import Namespaces
from graphql_api.quota.accounts import Level, Scope
from graphql_api.quota.editor import TreeEditor
from graphql_api.quota.tree import QuotaTree
from graphql_api.workloads.admit import admit, refusal
from graphql_api.workloads.applicant import Applicant, applicant_for, leaf_of
from graphql_api.workloads.board import Board
from graphql_api.workloads.bookkeeper import Bookkeeper
from graphql_api.workloads.decision import Decision, Verdict
from graphql_api.workloads.forecast import estimates
from graphql_api.workloads.model import Phase, Workload
from graphql_api.workloads.queues import Queues
from graphql_api.workloads.shares import Shares
from graphql_api.workloads.sites import Sites
from graphql_api.workloads.spec import WorkloadSpec
from graphql_api.workloads.waiting_room import WaitingRoom

# Further back in a queue, an estimate would be mostly chance.
ESTIMATED_POSITIONS = 100

# Explanations that take longer than this to work out are reused, for ten times as long.
_CHEAP_SECONDS = 0.05
_REUSE_FACTOR = 10
_LONGEST_REUSE_SECONDS = 5


@dataclass(frozen=True)
class Overdraft:
    node_id: str
    resource: str
    used: int
    limit: int


@dataclass(frozen=True)
class Consequences:
    """Of another tree, for the work that waits and runs now."""

    decisions: list[tuple[Workload, Decision]]
    overdrafts: list[Overdraft]
    # The groups that would have no leaf.
    stranded: list[str]


class Outlook:
    def __init__(
        self,
        *,
        board: Board,
        bookkeeper: Bookkeeper,
        room: WaitingRoom,
        sites: Sites,
        directory: Directory,
        namespaces: Namespaces,
        tree_editor: TreeEditor,
    ) -> None:
        self._board = board
        self._bookkeeper = bookkeeper
        self._room = room
        self._sites = sites
        self._directory = directory
        self._namespaces = namespaces
        self._tree_editor = tree_editor
        self._decisions: dict[str, Decision] = {}
        self._estimates: dict[str | None, dict[str, datetime]] = {}
        self._is_outdated = True
        self._good_until = self._reusable_until = 0.0
        bookkeeper.changed.listen(self._outdate)

    def explained(self, workload: Workload) -> Workload:
        """A waiting one with the reasons and the position that it has now."""
        stored = workload.status.decision
        if workload.status.phase is not Phase.QUEUED or stored is None:
            return workload
        queues = self._room.queues()
        if (applicant := queues.applicants.get(workload.id)) is None:
            return workload
        decision = self._current(queues).get(workload.id)
        # Any other verdict is the leader's to give, and victims exist only once it has.
        if not (
            decision
            and decision.verdict is Verdict.WAIT
            and set(decision.victims) <= set(stored.victims)
        ):
            decision = stored
        decision = replace(decision, position=queues.positions(applicant.leaf)[applicant.id])
        return replace(workload, status=replace(workload.status, decision=decision))

    def estimated_start(self, workload_id: str) -> datetime | None:
        queues = self._room.queues()
        applicant = queues.applicants.get(workload_id)
        if (
            applicant is None
            or queues.positions(applicant.leaf)[applicant.id] > ESTIMATED_POSITIONS
        ):
            return None
        self._current(queues)
        if applicant.leaf not in self._estimates:
            self._estimates[applicant.leaf] = self._estimate(
                queues.front(applicant.leaf, ESTIMATED_POSITIONS)
            )
        return self._estimates[applicant.leaf].get(workload_id)

    async def refusal(self, spec: WorkloadSpec) -> tuple[Applicant, Decision | None]:
        applicant = self._room.applicant(Applicant(spec=spec))
        if applicant.unaccountable:
            await self._tree_editor.settled()
            applicant = self._room.applicant(Applicant(spec=spec))
        return applicant, refusal(applicant, self._sites.current(), is_new=True)

    async def preview(self, applicant: Applicant) -> tuple[Decision, datetime | None]:
        await self._board.sync()
        queues, site = self._room.queues(), self._sites.current()
        waiting = [*queues.applicants.values(), applicant]
        decision = admit(self._bookkeeper.ledger(), waiting, site, utc_now())[-1]
        if decision.position is None or decision.position > ESTIMATED_POSITIONS:
            return decision, None
        ahead = queues.front(applicant.leaf, decision.position - 1)
        return decision, self._estimate([*ahead, applicant]).get(applicant.id)

    async def under(self, tree: QuotaTree, moves: Mapping[str, str]) -> Consequences:
        await self._board.sync()
        now, directory = utc_now(), self._directory
        tree = tree.at(now)
        tariff, ledger = self._bookkeeper.under(tree, moves)
        waiting = self._board.waiting()
        applicants = [applicant_for(Applicant.of(w), directory, tree, moves) for w in waiting]
        decisions = admit(ledger, applicants, replace(self._sites.current(), tariff=tariff), now)
        overdrafts = [
            Overdraft(node.id, name, used, limit)
            for node in tree.nodes.values()
            for name, limit in node.max.items()
            if (used := ledger.used(Scope(Level.TREE, node.id)).get(name, 0)) > limit
        ]
        stranded = [
            group.name
            for group in directory.teams()
            if not leaf_of(tree, group, self._namespaces.of(group), moves)
        ]
        return Consequences(
            list(zip(waiting, decisions, strict=True)), overdrafts, sorted(stranded)
        )

    def _estimate(self, in_order: list[Applicant]) -> dict[str, datetime]:
        ledger, site = self._bookkeeper.ledger(), self._sites.current()
        return estimates(ledger, in_order, site, Shares(ledger, site), utc_now())

    def _current(self, queues: Queues) -> dict[str, Decision]:
        began = time.monotonic()
        if began >= (self._reusable_until if self._is_outdated else self._good_until):
            waiting = list(queues.applicants.values())
            decisions = admit(self._bookkeeper.ledger(), waiting, self._sites.current(), utc_now())
            self._decisions = {a.id: d for a, d in zip(waiting, decisions, strict=True)}
            self._estimates, self._is_outdated = {}, False
            took = time.monotonic() - began
            self._reusable_until = began + (took * _REUSE_FACTOR if took > _CHEAP_SECONDS else 0)
            self._good_until = max(self._reusable_until, began + _LONGEST_REUSE_SECONDS)
        return self._decisions

    def _outdate(self) -> None:
        self._is_outdated = True
