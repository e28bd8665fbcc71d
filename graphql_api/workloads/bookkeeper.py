"""Keeps the ledger equal to the open attempts, and to the pods and claims that the cluster has."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

from graphql_api.backends.mirror import Key, Mirror
from graphql_api.base.clock import utc_now
from graphql_api.base.documents import Document
from graphql_api.base.quantities import Resources, is_gpu
from graphql_api.base.signals import Signal
from graphql_api.devices.inventory import Inventory
from graphql_api.devices.model import Spot, Via
from graphql_api.devices.sources.dra import DeviceClaim
from graphql_api.identity.directory import Directory
from graphql_api.quota.namespace_quotas import NamespaceQuotas
from graphql_api.quota.tree import QuotaTree
from graphql_api.quota.trees import Trees
from graphql_api.workloads.applicant import leaf_of
from graphql_api.workloads.board import Board
from graphql_api.workloads.holding import Hold, Holding, Tariff
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.model import PodRecord, Workload
from graphql_api.workloads.roster import Roster, Running


@dataclass(frozen=True, kw_only=True)
class Footprint:
    """What a live pod takes up. `user` and `group` are ids or names, as its labels have them."""

    requests: Resources
    limits: Resources
    node: str | None
    is_terminating: bool = False
    user: str | None = None
    group: str | None = None
    kind: str | None = None
    instance_type: str | None = None
    is_shielded: bool = False
    # The cards that HAMi has given it.
    holds: tuple[Hold, ...] = ()
    # Those of its anti-affinity terms that could be about Moorage's pods.
    repels: tuple[Document, ...] = ()


class Census(Protocol):
    """The cluster's pods and claims on devices, whoever made them."""

    claims: Mirror[DeviceClaim]

    def keys(self) -> Iterable[Key]: ...

    def footprint(self, key: Key) -> Footprint | None: ...


class Entry(NamedTuple):
    """What a line of the ledger is for."""

    key: Key
    is_claim: bool = False


class Bookkeeper:
    """A pod counts once: by its attempt, or else as it is observed.

    Changes only mark entries as outdated, and `ledger` brings those up to date.
    """

    def __init__(
        self,
        *,
        board: Board,
        census: Census,
        inventory: Inventory,
        trees: Trees,
        directory: Directory,
        namespace_quotas: NamespaceQuotas,
    ) -> None:
        self.changed = Signal()
        self.roster = Roster()
        self._census = census
        self._inventory = inventory
        self._trees = trees
        self._directory = directory
        self._namespace_quotas = namespace_quotas
        self._ledger = Ledger()
        self._tariff = Tariff()
        self._holdings: dict[Entry, Holding] = {}
        self._reserved: dict[Key, tuple[Workload, PodRecord]] = {}
        self._keys_by_workload: dict[str, list[Key]] = {}
        self._outdated: set[Entry] = set()
        self._is_tariff_outdated = True
        # The entries that depend on the directory or the fleet, and the claims of each pod.
        self._looked_up: set[Entry] = set()
        self._claims_by_pod: dict[Key, set[Key]] = {}
        board.listen(self._workload_changed)
        census.claims.listen(self._claim_changed)
        namespace_quotas.mirror.listen(self._tariff_changed)
        for signal in (inventory.changed, trees.changed, directory.changed):
            signal.listen(self._surroundings_changed)

    def pod_changed(self, key: Key) -> None:
        self._outdate(key)
        self.changed.fire()

    def tariff(self) -> Tariff:
        if self._is_tariff_outdated:
            self._is_tariff_outdated = False
            tariff = Tariff.of(
                self._trees.current,
                self._inventory.fleet.classes,
                self._directory.groups.values(),
                self._namespace_quotas.by_namespace(),
            )
            if tariff != self._tariff:
                self._tariff = tariff
                self._outdated.update(self._holdings)
        return self._tariff

    def ledger(self) -> Ledger:
        tariff = self.tariff()
        while self._outdated:
            entry = self._outdated.pop()
            self._looked_up.discard(entry)
            if holding := self._of_claim(entry) if entry.is_claim else self._of_pod(entry):
                self._holdings[entry] = holding
            else:
                self._holdings.pop(entry, None)
            if entry.is_claim:
                self._note_if_leaving(
                    entry, is_leaving=bool(holding and not self._pod_of(entry.key))
                )
            self._ledger.put(entry, holding.charges(tariff) if holding else {})
        return self._ledger

    def under(self, tree: QuotaTree, moves: Mapping[str, str]) -> tuple[Tariff, Ledger]:
        """The ledger as it would be with another tree."""
        self.ledger()
        groups, ledger = self._directory.groups.values(), Ledger()
        tariff = Tariff.of(tree, self._tariff.classes, groups, self._tariff.namespaces)
        for entry, holding in self._holdings.items():
            leaf = None
            if not entry.is_claim and entry.key in self._reserved:
                leaf = self._leaf_of_work(self._reserved[entry.key][0], tree, moves)
            elif holding.leaf or holding.namespace:
                leaf = self._leaf(holding.group_id or "", entry.key.namespace or "", tree, moves)
            ledger.put(entry, replace(holding, leaf=leaf).charges(tariff))
        return tariff, ledger

    def holdings(self) -> Iterator[tuple[Key, Holding, Workload | Footprint | None]]:
        """Each with its pod, and what that is known by. A claim without a pod has its own key."""
        self.ledger()
        for entry, holding in self._holdings.items():
            key = (self._pod_of(entry.key) if entry.is_claim else None) or entry.key
            source = (
                self._reserved[key][0] if key in self._reserved else self._census.footprint(key)
            )
            yield key, holding, source

    def _outdate(self, pod: Key) -> None:
        self._outdated.add(Entry(pod))
        self._outdated.update(Entry(key, is_claim=True) for key in self._claims_by_pod.get(pod, ()))

    def _workload_changed(self, workload: Workload) -> None:
        for key in self._keys_by_workload.pop(workload.id, ()):
            del self._reserved[key]
            self._outdate(key)
        for pod in workload.open_attempt.pods if workload.open_attempt else ():
            if pod.holds_quota:
                key = Key(workload.spec.namespace, pod.name)
                self._reserved[key] = (workload, pod)
                self._keys_by_workload.setdefault(workload.id, []).append(key)
                self._outdate(key)
        attempt, keys = workload.open_attempt, self._keys_by_workload.get(workload.id)
        running = Running.of(workload, attempt, map(Entry, keys)) if attempt and keys else None
        self.roster.put(workload.id, running)
        self.changed.fire()

    def _note_if_leaving(self, claim: Entry, *, is_leaving: bool) -> None:
        """Kubernetes frees a claim a moment after its pod. Nobody must be evicted in between."""
        name = f"the claim {claim.key.namespace}/{claim.key.name}"
        leaving = Running(id=name, keys=(claim,), admitted_at=utc_now(), is_stopping=True)
        self.roster.put(name, leaving if is_leaving else None)

    def _claim_changed(self, key: Key, old: DeviceClaim | None, new: DeviceClaim | None) -> None:
        # Moorage's own claim has its pod's name.
        for pod in {key, *(Key(key.namespace, name) for name in old.pods)} if old else ():
            self._claims_by_pod[pod].discard(key)
            if not self._claims_by_pod[pod]:
                del self._claims_by_pod[pod]
        for pod in {key, *(Key(key.namespace, name) for name in new.pods)} if new else ():
            self._claims_by_pod.setdefault(pod, set()).add(key)
        self._outdated |= {Entry(key), Entry(key, is_claim=True)}
        self.changed.fire()

    def _tariff_changed(self, *_change: object) -> None:
        self._is_tariff_outdated = True
        self.changed.fire()

    def _surroundings_changed(self) -> None:
        self._outdated |= self._looked_up
        self._tariff_changed()

    def _of_pod(self, entry: Entry) -> Holding | None:
        key, seen = entry.key, self._census.footprint(entry.key)
        holds = seen.holds if seen else ()
        if key in self._reserved:
            holding = self._by_attempt(entry)
            claim = self._census.claims.items.get(key) if holding.spot.via is Via.DRA else None
            holds = claim.holds if claim else holds
            if not holding.spot.share:
                # A card that can be shared is had whole by asking for an amount.
                holds = tuple((device_id, None) for device_id, _ in holds)
        elif seen:
            holding = self._as_observed(entry, seen)
        else:
            return None
        if holds or (holding.gpu_resource and not holding.holds):
            self._looked_up.add(entry)
            return self._with_devices(holding, holds)
        return holding

    def _by_attempt(self, entry: Entry) -> Holding:
        workload, pod = self._reserved[entry.key]
        spec, tree = workload.spec, self._trees.current
        if tree is None or not tree.is_leaf(workload.status.queue):
            self._looked_up.add(entry)
        holding = Holding.of(
            spec,
            spec.pod_set(pod.placement.pod_set),
            self._leaf_of_work(workload, tree),
            pod.placement.spot,
            is_first=entry.key == self._keys_by_workload[workload.id][0],
        )
        return replace(holding, node=pod.node or holding.node)

    def _as_observed(self, entry: Entry, pod: Footprint) -> Holding:
        holding = Holding(
            requests=pod.requests,
            limits=pod.limits,
            node=pod.node,
            evictable=not pod.is_shielded,
            gpu_resource=self._device_resource(pod),
        )
        if pod.group or pod.is_terminating or any("/" in name for name in pod.requests):
            self._looked_up.add(entry)
        node = self._inventory.nodes.get(None, pod.node) if pod.node else None
        if pod.is_terminating and pod.node and not (node and node.ready):
            return holding  # Only its node could end it, so it may stay for ever.
        directory, namespace = self._directory, entry.key.namespace or ""
        group = directory.find_group(pod.group or "")
        user = directory.users.get(pod.user or "") or directory.find_user(pod.user or "")
        return replace(
            holding,
            namespace=namespace,
            user_id=user.id if user else None,
            group_id=group.id if group else None,
            leaf=self._leaf(group.id if group else "", namespace, self._trees.current),
        )

    def _of_claim(self, entry: Entry) -> Holding | None:
        claim, fleet = self._census.claims.items.get(entry.key), self._inventory.fleet
        if claim is None or not claim.holds:
            return None
        if (
            entry.key in self._reserved
            and self._reserved[entry.key][1].placement.spot.via is Via.DRA
        ):
            return None  # It is booked with its pod.
        self._looked_up.add(entry)
        numbers = [
            fleet.device_numbers[id_] for id_, _ in claim.holds if id_ in fleet.device_numbers
        ]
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
        pod = self._pod_of(entry.key)
        if pod is None or (seen := self._census.footprint(pod)) is None:
            return holding
        owner = self._as_observed(entry._replace(key=pod, is_claim=False), seen)
        return replace(holding, user_id=owner.user_id, group_id=owner.group_id, leaf=owner.leaf)

    def _pod_of(self, claim_key: Key) -> Key | None:
        claim = self._census.claims.items.get(claim_key)
        keys = (Key(claim_key.namespace, name) for name in (claim.pods if claim else ()))
        return next((key for key in keys if self._census.footprint(key)), None)

    def _leaf_of_work(
        self, workload: Workload, tree: QuotaTree | None, moves: Mapping[str, str] | None = None
    ) -> str | None:
        """A tree that arrives or is reshaped must not lose sight of running work."""
        spec, admitted_in = workload.spec, workload.status.queue
        if tree is None or tree.is_leaf(admitted_in):
            return admitted_in if tree else None
        found = self._leaf(spec.group.id, spec.namespace, tree, moves)
        return found or (admitted_in and tree.nearest(admitted_in))

    def _leaf(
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
