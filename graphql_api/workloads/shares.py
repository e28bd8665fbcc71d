"""How much of the cluster a user or a team holds, and who is within a guarantee."""

from collections.abc import Iterable
from typing import NamedTuple

from graphql_api.base.quantities import CPU, GIB, MEMORY, Resources
from graphql_api.quota.accounts import Level, Scope
from graphql_api.quota.written import MAX_JOBS
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.site import Site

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
        asked = {r: n for r, n in applicant.requests.items() if n and r in self._tree.guaranteed}
        beyond = {r for r, amount in asked.items() if self.excess(applicant.leaf, r) + amount > 0}
        # Which classes it takes depends on the cards that it gets.
        classes = self._tree.guaranteed & self._site.tariff.counted if applicant.devices else ()
        covered = {
            name for name in classes if self.excess(applicant.leaf, name) + applicant.devices <= 0
        }
        return Standing(frozenset((asked.keys() - beyond) | covered), frozenset(beyond))

    def _whole(self, resource: str) -> int:
        root = self._tree.root if self._tree else None
        whole = root and (root.ceiling.get(resource) or root.guarantee.get(resource))
        whole = whole or self._site.hardware.fleet.total(resource)
        return whole or _USUAL_WHOLE.get(resource, _USUAL_DEVICES)
