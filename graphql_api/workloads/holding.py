"""What a pod holds, and what that is charged to each account."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from graphql_api.base.quantities import Resources, may_be_class, total
from graphql_api.devices.classes import Classes
from graphql_api.devices.model import PODS, Card, Spot, Via, shared_memory_key, sharers_key
from graphql_api.identity.model import Group
from graphql_api.quota.accounts import Level, Scope, as_people_count
from graphql_api.quota.namespace_quotas import claim_charges
from graphql_api.quota.tree import QuotaTree
from graphql_api.quota.written import MAX_JOBS
from graphql_api.workloads.ledger import Charges
from graphql_api.workloads.locality import LocalClaim
from graphql_api.workloads.spec import PodSet, WorkloadSpec

# A device's id, with the bytes that are held of it, or None for all of it.
Hold = tuple[str, int | None]


@dataclass(frozen=True)
class Tariff:
    """All that charges depend on, apart from what is held."""

    tree: QuotaTree | None = None
    classes: Classes = field(default_factory=Classes)
    # The classes that some quota names, and the namespaces that have a ResourceQuota.
    counted: frozenset[str] = frozenset()
    namespaces: frozenset[str] = frozenset()
    _matched: dict[Card, list[str]] = field(default_factory=dict, compare=False)
    _paths: dict[str, list[Scope]] = field(default_factory=dict, compare=False)

    @classmethod
    def of(
        cls,
        tree: QuotaTree | None,
        classes: Classes | None = None,
        groups: Iterable[Group] = (),
        namespaces: Iterable[str] = (),
    ) -> Self:
        nodes = tree.nodes.values() if tree else ()
        names = {name for node in nodes for name in (*node.guarantee, *node.min, *node.max)}
        names.update(name for group in groups for name in group.class_quotas)
        counted = frozenset(filter(may_be_class, names))
        return cls(tree, classes or Classes(), counted, frozenset(namespaces))

    def classes_of(self, card: Card) -> list[str]:
        if card not in self._matched:
            self._matched[card] = [n for n in self.counted if self.classes.named(n).matches(card)]
        return self._matched[card]

    def path_from(self, leaf: str) -> list[Scope]:
        if leaf not in self._paths:
            assert self.tree
            self._paths[leaf] = [Scope(Level.TREE, each.id) for each in self.tree.path_from(leaf)]
        return self._paths[leaf]


@dataclass(frozen=True, kw_only=True)
class Holding:
    """What one pod, or one claim on devices, holds, and on whose behalf."""

    requests: Resources
    limits: Resources
    pods: int = 1
    # 1 for one pod of each workload.
    jobs: int = 0
    namespace: str | None = None
    user_id: str | None = None
    group_id: str | None = None
    leaf: str | None = None
    evictable: bool = True
    node: str | None = None
    # What its devices were asked for as, which may be a make that Moorage does not know.
    gpu_resource: str | None = None
    spot: Spot = field(default_factory=Spot)
    cards: tuple[Card, ...] = ()
    holds: tuple[Hold, ...] = ()
    local_claims: tuple[LocalClaim, ...] = ()

    @classmethod
    def of(
        cls,
        spec: WorkloadSpec,
        pod_set: PodSet,
        leaf: str | None,
        spot: Spot,
        *,
        is_first: bool = True,
    ) -> Self:
        gpus = pod_set.demand.gpus
        return cls(
            requests=pod_set.demand.requests,
            limits=pod_set.limits,
            jobs=int(is_first),
            namespace=spec.namespace,
            user_id=spec.owner.id,
            group_id=spec.group.id,
            leaf=leaf,
            evictable=spec.evictable,
            node=spot.node,
            gpu_resource=gpus.resource if gpus else None,
            spot=spot,
            cards=spot.cards(gpus.count if gpus else 0),
            holds=tuple((device_id, spot.share) for device_id in spot.device_ids),
            local_claims=pod_set.locality.claims if pod_set.locality else (),
        )

    @property
    def device_count(self) -> int:
        return self.requests.get(self.gpu_resource or "", 0)

    def charges(self, tariff: Tariff) -> Charges:
        charges: dict[Scope, Resources] = {}
        by_class = self._by_class(tariff)
        if self.group_id:
            counted = as_people_count(self.limits, self.gpu_resource)
            charges[Scope(Level.GROUP, self.group_id)] = {**counted, **by_class}
            if self.user_id:
                charges[Scope.of_user(self.user_id, self.group_id)] = counted
        if self.user_id:
            charges[Scope.of_member(self.user_id, self.leaf)] = self.requests
        if tariff.tree and self.leaf:
            requests = {**self.requests, **self._under_its_own_name(), **by_class}
            if self.jobs and MAX_JOBS in tariff.tree.named:
                requests[MAX_JOBS] = self.jobs
            for scope in tariff.path_from(self.leaf):
                charges[scope] = requests
            if not (self.evictable and tariff.tree.nodes[self.leaf].rules.is_preemptible):
                charges[Scope(Level.GUARANTEE, self.leaf)] = requests
        if self.namespace in tariff.namespaces:
            assert self.namespace
            charges[Scope(Level.NAMESPACE, self.namespace)] = self._as_kubernetes_counts()
            charges[Scope(Level.NAMESPACE_LIMITS, self.namespace)] = self.limits
        if self.node:
            charges[Scope(Level.NODE, self.node)] = self._on_node()
        for claim in self.local_claims:
            charges[Scope(Level.VOLUME, claim.name)] = {self.node or "": 1}
        return charges

    def _by_class(self, tariff: Tariff) -> Resources:
        """A card counts against every class that it matches, however it was asked for."""
        if not tariff.counted:
            return {}
        counts = total({name: 1} for card in self.cards for name in tariff.classes_of(card))
        if self.spot.gpu_class in tariff.counted:
            assert self.spot.gpu_class
            counts[self.spot.gpu_class] = self.device_count
        return counts

    def _under_its_own_name(self) -> Resources:
        return {self.spot.resource: self.device_count} if self.spot.resource else {}

    def _without_devices(self) -> dict[str, int]:
        requests = {**self.requests, PODS: self.pods}
        requests.pop(self.gpu_resource or "", None)
        return requests

    def _by_number(self) -> Resources:
        name = self.spot.resource or self.gpu_resource
        return {name: self.device_count} if name else {}

    def _as_kubernetes_counts(self) -> Resources:
        if self.spot.via is Via.DRA:
            return self._without_devices() | claim_charges(
                self.spot.device_class, self.device_count
            )
        return {**self._without_devices(), **self._by_number()}

    def _on_node(self) -> Resources:
        """A device plugin's devices count by number too, since the kubelet may swap them."""
        parts: list[Resources] = [self._without_devices()] if self.pods else []
        if self.spot.via is Via.PLUGIN:
            parts.append(self._by_number())
        for id_, share in self.holds:
            parts.append(
                {shared_memory_key(id_): share, sharers_key(id_): 1} if share else {id_: 1}
            )
        return total(parts)
