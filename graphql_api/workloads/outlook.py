"""Answers "why am I waiting?", "when?" and "what if?", on any replica. It changes nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from graphql_api.base.clock import utc_now
from graphql_api.identity.directory import Directory
from graphql_api.identity.namespaces import Namespaces
from graphql_api.quota.accounts import Level, Scope
from graphql_api.quota.editor import TreeEditor
from graphql_api.quota.tree import QuotaTree
from graphql_api.workloads.admit import refusal
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.board import Board
from graphql_api.workloads.bookkeeper import Bookkeeper
from graphql_api.workloads.decision import Decision, Verdict
from graphql_api.workloads.model import Phase, Workload
from graphql_api.workloads.rights import applicant_for, leaf_of
from graphql_api.workloads.sites import Sites
from graphql_api.workloads.spec import WorkloadSpec
from graphql_api.workloads.survey import ESTIMATED_POSITIONS
from graphql_api.workloads.surveyor import Surveyor
from graphql_api.workloads.waiting_room import WaitingRoom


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


class _Place(NamedTuple):
    leaf: str | None
    position: int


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
        self._surveyor = Surveyor(bookkeeper, room, sites)

    async def explained(self, workload: Workload) -> Workload:
        """A waiting one with the reasons and the position that it has now."""
        stored = workload.status.decision
        if workload.status.phase is not Phase.QUEUED or stored is None:
            return workload
        if (place := self._place(workload.id)) is None:
            return workload
        decision = (await self._surveyor.recent()).decision(workload.id)
        # Any other verdict is the leader's to give, and victims exist only once it has.
        if not (
            decision
            and decision.verdict is Verdict.WAIT
            and set(decision.victims) <= set(stored.victims)
        ):
            decision = stored
        decision = replace(decision, position=place.position)
        return replace(workload, status=replace(workload.status, decision=decision))

    def positions(self, leaf: str) -> Mapping[str, int]:
        """By id, from first to last."""
        return self._room.queues().positions(leaf)

    async def estimated_start(self, workload_id: str) -> datetime | None:
        place = self._place(workload_id)
        if place is None or place.position > ESTIMATED_POSITIONS:
            return None
        starts = (await self._surveyor.recent()).starts.get(place.leaf)
        if starts is None:
            starts = await self._surveyor.ask(
                lambda survey: survey.estimate(place.leaf, utc_now()), may_lag=True
            )
        return starts.get(workload_id)

    async def refusal(self, spec: WorkloadSpec) -> tuple[Applicant, Decision | None]:
        applicant = self._room.applicant(Applicant(spec=spec))
        if applicant.unaccountable:
            await self._tree_editor.settled()
            applicant = self._room.applicant(Applicant(spec=spec))
        return applicant, refusal(applicant, self._sites.current(), is_new=True)

    async def preview(self, applicant: Applicant) -> tuple[Decision, datetime | None]:
        await self._board.sync()
        return await self._surveyor.ask(
            lambda survey: survey.preview(applicant, utc_now()), may_lag=False
        )

    async def under(self, tree: QuotaTree, moves: Mapping[str, str]) -> Consequences:
        await self._board.sync()
        now, directory = utc_now(), self._directory
        tree = tree.at(now)
        tariff, ledger = self._bookkeeper.under(tree, moves)
        waiting = self._board.waiting()
        applicants = (applicant_for(Applicant.of(w), directory, tree, moves) for w in waiting)
        decisions = await self._surveyor.under(tariff, ledger, applicants)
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
        return Consequences([(w, decisions[w.id]) for w in waiting], overdrafts, sorted(stranded))

    def _place(self, workload_id: str) -> _Place | None:
        queues = self._room.queues()
        if (applicant := queues.applicants.get(workload_id)) is None:
            return None
        return _Place(applicant.leaf, queues.positions(applicant.leaf)[workload_id])
