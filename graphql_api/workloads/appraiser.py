"""Works out what one pod or claim holds, and who is charged for it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from graphql_api.backends.mirror import Key
from graphql_api.base.quantities import is_gpu, total
from graphql_api.base.records import replace
from graphql_api.devices.inventory import Inventory
from graphql_api.devices.model import Spot, Via
from graphql_api.devices.sources.dra import DeviceClaim
from graphql_api.identity.directory import Directory
from graphql_api.quota.tree import QuotaTree
from graphql_api.quota.trees import Trees
from graphql_api.workloads.census import Census, Footprint
from graphql_api.workloads.holding import Hold, Holding
from graphql_api.workloads.model import PodRecord, Workload
from graphql_api.workloads.rights import leaf_of
from graphql_api.workloads.spec import NOBODY


class OwnerNames(NamedTuple):
    """The user and the group are ids or names, or empty."""

    user: str
    group: str
    namespace: str

    @classmethod
    def of(cls, key: Key, pod: Footprint) -> "OwnerNames":
        return cls(pod.user or "", pod.group or "", key.namespace or "")


class Owner(NamedTuple):
    user_id: str | None
    group_id: str | None
    leaf: str | None


class Appraiser:
    def __init__(
        self, *, census: Census, inventory: Inventory, trees: Trees, directory: Directory
    ) -> None:
        self._census = census
        self._inventory = inventory
        self._trees = trees
        self._directory = directory

    def of_own_pod(self, workload: Workload, pod: PodRecord, *, is_first: bool) -> Holding:
        spec, spot = workload.spec, pod.placement.spot
        leaf = self.leaf_of_work(workload, self._trees.current)
        holding = Holding.of(
            spec, spec.pod_set(pod.placement.pod_set), leaf, spot, is_first=is_first
        )
        if pod.node and pod.node != holding.node:
            holding = replace(holding, node=pod.node)
        key = Key(spec.namespace, pod.name)
        claim = self._census.claims.items.get(key) if spot.via is Via.DRA else None
        given = claim or self._census.footprint(key)
        # A card that can be shared is had whole by asking for an amount.
        holds = tuple((id_, spot.share and size) for id_, size in (given.holds if given else ()))
        return self._with_devices(holding, holds)

    def of_seated_pod(
        self,
        workload: Workload,
        place: PodRecord,
        pod: Footprint,
        claims: Sequence[Holding],
        *,
        is_first: bool,
    ) -> Holding:
        """Somebody else has made it, so it may be larger than its place, and on another node."""
        holding = self.of_own_pod(workload, replace(place, node=None), is_first=is_first)
        larger = {k: v for k, v in pod.requests.items() if v > holding.requests.get(k, 0)}
        holding = replace(holding, requests={**holding.requests, **larger})
        if claims:
            requests = {**holding.requests, **total(each.requests for each in claims)}
            holding = replace(holding, requests=requests, node=claims[0].node)
            return self._with_devices(holding, tuple(h for each in claims for h in each.holds))
        if pod.node is None or holding.spot.via is Via.DRA:
            return holding
        spot = Spot(gpu_class=holding.spot.gpu_class)
        moved = replace(holding, node=pod.node, spot=spot, holds=())
        return self._with_devices(moved, pod.holds)

    def of_other_pod(self, key: Key, pod: Footprint) -> Holding:
        holding = Holding(
            requests=pod.requests,
            limits=pod.limits,
            node=pod.node,
            evictable=not pod.is_shielded,
            gpu_resource=self._device_resource(pod),
        )
        holding = self._with_devices(holding, pod.holds)
        node = self._inventory.nodes.get(None, pod.node) if pod.node else None
        if pod.is_terminating and pod.node and not (node and node.ready):
            return holding  # Only its node could end it, so it may stay for ever.
        names = OwnerNames.of(key, pod)
        return replace(holding, namespace=names.namespace, **self.owner(names)._asdict())

    def owner(self, names: OwnerNames) -> Owner:
        """All that a holding needs of the directory."""
        directory = self._directory
        group = directory.find_group(names.group)
        user = directory.users.get(names.user) or directory.find_user(names.user)
        leaf = self.leaf(group.id if group else "", names.namespace, self._trees.current)
        return Owner(user.id if user else None, group.id if group else None, leaf)

    def of_claim(self, key: Key, claim: DeviceClaim) -> Holding | None:
        fleet = self._inventory.fleet
        numbers = [fleet.device_numbers[i] for i, _ in claim.holds if i in fleet.device_numbers]
        if not numbers:
            return None
        types = [fleet.devices[number].type for number in numbers]
        amounts = Counter(each.resource for each in types)
        holding = Holding(
            requests=amounts,
            limits=amounts,
            pods=0,
            node=fleet.nodes[fleet.node_of[numbers[0]]].name,
            spot=Spot(via=Via.DRA),
            cards=tuple(each.card for each in types),
            holds=claim.holds,
        )
        pod = self.pod_of(key)
        if pod is None or (seen := self._census.footprint(pod)) is None:
            return holding
        owner = self.of_other_pod(pod, seen)
        return replace(holding, user_id=owner.user_id, group_id=owner.group_id, leaf=owner.leaf)

    def pod_of(self, claim_key: Key) -> Key | None:
        claim = self._census.claims.items.get(claim_key)
        keys = (Key(claim_key.namespace, name) for name in (claim.pods if claim else ()))
        return next((key for key in keys if self._census.footprint(key)), None)

    def leaf_of_work(
        self, workload: Workload, tree: QuotaTree | None, moves: Mapping[str, str] | None = None
    ) -> str | None:
        """A tree that arrives or is reshaped must not lose sight of running work."""
        spec, admitted_in = workload.spec, workload.status.queue
        if tree is None or spec.owner == NOBODY:
            return None
        if tree.is_leaf(admitted_in):
            return admitted_in
        found = self.leaf(spec.group.id, spec.charged_namespace, tree, moves)
        attempt = workload.attempt
        ancestors = attempt.ancestors if attempt and attempt.queue == admitted_in else ()
        return found or (admitted_in and tree.nearest(admitted_in, ancestors))

    def leaf(
        self,
        group_id: str,
        namespace: str,
        tree: QuotaTree | None,
        moves: Mapping[str, str] | None = None,
    ) -> str | None:
        group = self._directory.groups.get(group_id)
        by_namespace = tree.leaves_by_namespace.get(namespace) if tree else None
        return (leaf_of(tree, group, namespace, moves) if group else None) or by_namespace

    def _device_resource(self, pod: Footprint) -> str | None:
        asked = [name for name, amount in pod.requests.items() if amount and "/" in name]
        node = self._inventory.fleet.node(pod.node) if asked else None
        offered = (name for name in asked if node and node.card(name))
        return next(filter(is_gpu, asked), None) or next(offered, None)

    def _with_devices(self, holding: Holding, holds: tuple[Hold, ...]) -> Holding:
        """Where others picked the node or the devices, only the fleet can tell which cards."""
        if not holds and (holding.holds or not holding.gpu_resource):
            return holding
        fleet = self._inventory.fleet
        known = [
            fleet.devices[fleet.device_numbers[i]] for i, _ in holds if i in fleet.device_numbers
        ]
        if known:
            spot = replace(holding.spot, via=known[0].type.via)
            return replace(holding, spot=spot, holds=holds, cards=tuple(d.type.card for d in known))
        node = fleet.node(holding.node)
        card = node.card(holding.spot.resource or holding.gpu_resource or "") if node else None
        return replace(holding, cards=(card,) * holding.device_count) if card else holding
