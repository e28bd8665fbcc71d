"""How much of the cluster a user or a team holds, and who is within a guarantee."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from graphql_api.base.quantities import CPU, GIB, MEMORY, Resources
from graphql_api.devices.model import Gpus
from graphql_api.quota.accounts import Level, Scope
from graphql_api.quota.written import MAX_JOBS
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.locality import Whereabouts
from graphql_api.workloads.site import Site
from graphql_api.workloads.spec import PodSet

# For a cluster whose nodes are still to come: one machine's worth.
_USUAL_WHOLE = {CPU: 64_000, MEMORY: 256 * GIB}
_USUAL_DEVICES = 8


class Standing(NamedTuple):
    """The guaranteed resources that a request asks for, by where it would leave its leaf."""

    within: frozenset[str] = frozenset()
    beyond: frozenset[str] = frozenset()

    @property
    def is_owed(self) -> bool:
        return bool(self.within) and not self.beyond


class Shares:
    def __init__(self, ledger: Ledger, site: Site) -> None:
        self._ledger = ledger
        self._site = site
        self._tree = site.tariff.tree
        self._wholes: dict[str, int] = {}
        self._kinds: dict[tuple[Gpus, Whereabouts | None], list[set[str]]] = {}

    def part(self, resource: str, amount: int) -> float:
        """So that amounts of different resources can be compared."""
        if resource not in self._wholes:
            self._wholes[resource] = self._whole(resource)
        return amount / self._wholes[resource]

    def dominant(self, amounts: Resources) -> float:
        counted = (name for name in amounts if name not in self._site.tariff.counted)
        return max((self.part(r, amounts[r]) for r in counted if r != MAX_JOBS), default=0)

    def held_by(self, applicant: Applicant) -> Resources:
        """What its owner holds in its queue."""
        return self._ledger.used(Scope.of_member(applicant.spec.owner.id, applicant.leaf))

    def waiting_since(self, applicant: Applicant, *, whole_leaf: bool = False) -> datetime:
        """Each admission starts its owner's wait afresh, so those who hold alike take turns."""
        member = Scope.of_member(applicant.owner_id, applicant.leaf)
        scope = Scope(Level.TREE, member.leaf) if whole_leaf else member
        launched = applicant.created_at
        return max(launched, self._site.roster.last_turns.get(scope, launched))

    def excess(self, node_id: str, resource: str) -> int:
        """The one measure of borrowing: both who may claim and who may be evicted go by it."""
        assert self._tree
        used = self._ledger.used(Scope(Level.TREE, node_id)).get(resource, 0)
        return used - self._tree.nodes[node_id].guarantee.get(resource, 0)

    def borrowed(self, node_id: str, resources: Iterable[str] | None = None) -> float:
        """The largest part of any resource that it holds beyond its guarantee."""
        assert self._tree
        if resources is None:
            used = self._ledger.used(Scope(Level.TREE, node_id))
            resources = (self._tree.named - {MAX_JOBS} or used.keys()) & used.keys()
        return max([0, *(self.part(name, self.excess(node_id, name)) for name in resources)])

    def standing(self, applicant: Applicant) -> Standing:
        if not (self._tree and applicant.leaf and self._tree.guaranteed):
            return Standing()
        leaf, guaranteed = applicant.leaf, self._tree.guaranteed
        asked = {r: n for r, n in applicant.requests.items() if n and r in guaranteed}
        beyond = {r for r, amount in asked.items() if self.excess(leaf, r) + amount > 0}
        within = asked.keys() - beyond
        classes = guaranteed & self._site.tariff.counted
        for pods in applicant.spec.pod_sets if classes else ():
            # Which classes it takes depends on its cards, so one kind that is covered will do.
            kinds = [each & classes for each in self._classes_by_card(pods)]
            full = {r for r in set().union(*kinds) if self.excess(leaf, r) + applicant.devices > 0}
            within.update(*(each - full for each in kinds))
            if all(each & full for each in kinds):
                beyond |= full
        return Standing(frozenset(within), frozenset(beyond))

    def _classes_by_card(self, pods: PodSet) -> list[set[str]]:
        """For each kind of card that would do, the classes that it counts against."""
        gpus, where = pods.demand.gpus, pods.locality.required if pods.locality else None
        if gpus is None:
            return []
        if (gpus, where) not in self._kinds:
            fleet, classes_of = self._site.hardware.fleet, self._site.tariff.classes_of
            nodes = filter(None, map(fleet.node, where.nodes if where else ()))
            near_its_data = {device.type for node in nodes for device in node.devices}
            present = [
                set(classes_of(type_.card))
                for wanted in fleet.acceptable_classes(gpus)
                for type_, need in zip(fleet.types, fleet.needs(gpus, wanted), strict=True)
                if need >= 0 and (type_ in near_its_data or not where)
            ]
            self._kinds[gpus, where] = present or [{name} for name in gpus.classes]
        return self._kinds[gpus, where]

    def _whole(self, resource: str) -> int:
        root = self._tree.root if self._tree else None
        whole = root and (root.ceiling.get(resource) or root.guarantee.get(resource))
        whole = whole or self._site.hardware.fleet.total(resource)
        return whole or _USUAL_WHOLE.get(resource, _USUAL_DEVICES)
