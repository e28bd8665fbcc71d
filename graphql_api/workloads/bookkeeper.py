"""Keeps the ledger equal to the open attempts, and to the pods and claims that the cluster has."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from graphql_api.backends.mirror import Key
from graphql_api.base.clock import utc_now
from graphql_api.base.signals import Signal
from graphql_api.base.term_index import TermIndex
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.inventory import Inventory
from graphql_api.devices.model import Via
from graphql_api.devices.sources.dra import DeviceClaim
from graphql_api.identity.directory import Directory
from graphql_api.quota.accounts import Level, Scope
from graphql_api.quota.namespace_quotas import NamespaceQuotas
from graphql_api.quota.tree import QuotaTree
from graphql_api.quota.trees import Trees
from graphql_api.workloads.appraiser import Appraiser, Owner, OwnerNames
from graphql_api.workloads.board import Board
from graphql_api.workloads.census import Census, Footprint
from graphql_api.workloads.holding import Holding, Tariff
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.model import PodRecord, Workload
from graphql_api.workloads.node_index import NodeIndex
from graphql_api.workloads.roster import Roster, Running

# A holding, with its pod and what that is known by. A claim without a pod has its own key.
Held = tuple[Key, Holding, Workload | Footprint | None]

# No node or device has this name.
_ANY_HARDWARE = "*"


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
        self._appraiser = Appraiser(
            census=census, inventory=inventory, trees=trees, directory=directory
        )
        self._census = census
        self._inventory = inventory
        self._trees = trees
        self._directory = directory
        self._namespace_quotas = namespace_quotas
        self._ledger = Ledger()
        self._tariff = Tariff()
        self._holdings: dict[Entry, Holding] = {}
        self._by_node = NodeIndex[Entry]()
        self._reserved: dict[Key, tuple[Workload, PodRecord]] = {}
        self._keys_by_workload: dict[str, list[Key]] = {}
        # The pods of others that fill reserved places, by place; and the other way round.
        self._seated: dict[Key, Key] = {}
        self._places: dict[Key, Key] = {}
        self._outdated: set[Entry] = set()
        self._is_tariff_outdated = True
        # Whether the tariff has changed since the ledger was last brought up to date.
        self._is_repriced = False
        # The entries that depend on the directory or the fleet. Their terms are the names of
        # their nodes and the ids of their devices.
        self._looked_up = TermIndex[Entry]()
        self._fleet = Fleet()
        # The same, by their owners' names, each with whom those stood for.
        self._by_owner = TermIndex[Entry]()
        self._are_owners_in_doubt = False
        self._claims_by_pod: dict[Key, set[Key]] = {}
        board.listen(self._workload_changed)
        census.claims.listen(self._claim_changed)
        namespace_quotas.mirror.listen(self._tariff_changed)
        inventory.changed.listen(self.changed.fire)
        trees.changed.listen(self._tree_changed)
        directory.changed.listen(self._directory_changed)

    def pod_changed(self, key: Key) -> None:
        self._outdate(self._places.get(key, key))
        self._outdate(key)
        self.changed.fire()

    def seat(self, place: Key, pod: Key | None) -> None:
        """Count a pod that somebody else has made by that place of an attempt, not by itself."""
        if (old := self._seated.pop(place, None)) and self._places.get(old) == place:
            del self._places[old]
            self._outdate(old)
        if pod:
            self._seated[place], self._places[pod] = pod, place
        self.pod_changed(pod or place)

    def tariff(self) -> Tariff:
        if (fleet := self._inventory.fleet) is not self._fleet:
            self._change_fleet(fleet)
        if self._is_tariff_outdated:
            self._is_tariff_outdated = False
            tariff = Tariff.of(
                self._trees.current,
                fleet.classes,
                self._directory.groups.values(),
                self._namespace_quotas.by_namespace(),
            )
            if tariff != self._tariff:
                self._tariff, self._is_repriced = tariff, True
                self._outdated.update(self._holdings)
        return self._tariff

    def ledger(self) -> Ledger:
        tariff = self.tariff()
        if self._are_owners_in_doubt:
            self._check_owners()
        while self._outdated:
            entry = self._outdated.pop()
            holding, old = self._holding(entry), self._holdings.get(entry)
            is_looked_up = self._depends_on_surroundings(entry)
            self._looked_up.put(entry, self._hardware_of(entry, holding) if is_looked_up else None)
            self._by_owner.put(entry, self._owners_of(entry) if is_looked_up else None)
            if holding == old and not (self._is_repriced or entry.is_claim):
                continue
            self._by_node.move(entry, old, holding)
            if holding:
                self._holdings[entry] = holding
            else:
                self._holdings.pop(entry, None)
            if entry.is_claim:
                self._note_if_leaving(
                    entry, is_leaving=bool(holding and not self._appraiser.pod_of(entry.key))
                )
            self._ledger.put(entry, holding.charges(tariff) if holding else {})
        self._is_repriced = False
        return self._ledger

    def under(self, tree: QuotaTree, moves: Mapping[str, str]) -> tuple[Tariff, Ledger]:
        """The ledger as it would be with another tree."""
        self.ledger()
        groups, ledger = self._directory.groups.values(), Ledger()
        tariff = Tariff.of(tree, self._tariff.classes, groups, self._tariff.namespaces)
        for entry, holding in self._holdings.items():
            leaf = None
            if not entry.is_claim and entry.key in self._reserved:
                leaf = self._appraiser.leaf_of_work(self._reserved[entry.key][0], tree, moves)
            elif holding.leaf or holding.namespace:
                leaf = self._appraiser.leaf(
                    holding.group_id or "", entry.key.namespace or "", tree, moves
                )
            ledger.put(entry, replace(holding, leaf=leaf).charges(tariff))
        return tariff, ledger

    def holdings(self) -> Iterator[Held]:
        self.ledger()
        return map(self._held, self._holdings)

    def holdings_of(self, group_id: str) -> list[Held]:
        entries = self.ledger().keys_in(Scope(Level.GROUP, group_id))
        return [self._held(entry) for entry in entries if isinstance(entry, Entry)]

    def holdings_on(self, nodes: Iterable[str]) -> list[Held]:
        self.ledger()
        return [*map(self._held, self._by_node.on(nodes))]

    def _held(self, entry: Entry) -> Held:
        key = (self._appraiser.pod_of(entry.key) if entry.is_claim else None) or entry.key
        source = self._reserved[key][0] if key in self._reserved else self._census.footprint(key)
        return key, self._holdings[entry], source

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
        users = (Key(key.namespace, name) for claim in (old, new) if claim for name in claim.pods)
        self._outdated.update(Entry(self._places[pod]) for pod in users if pod in self._places)
        self.changed.fire()

    def _tariff_changed(self, *_change: object) -> None:
        self._is_tariff_outdated = True
        self.changed.fire()

    def _change_fleet(self, fleet: Fleet) -> None:
        self._outdated |= self._looked_up.having([_ANY_HARDWARE, *fleet.differences(self._fleet)])
        self._is_tariff_outdated |= fleet.classes != self._fleet.classes
        self._fleet = fleet

    def _directory_changed(self) -> None:
        self._are_owners_in_doubt = True
        self._tariff_changed()

    def _check_owners(self) -> None:
        self._are_owners_in_doubt, owner = False, self._appraiser.owner
        changed = [(names, old) for names, old in self._by_owner.terms if owner(names) != old]
        self._outdated |= self._by_owner.having(changed)

    def _tree_changed(self) -> None:
        self._outdated.update(self._looked_up.terms_by_key)
        self._tariff_changed()

    def _holding(self, entry: Entry) -> Holding | None:
        key, appraiser = entry.key, self._appraiser
        workload, pod = self._reserved.get(key, (None, None))
        if entry.is_claim:
            # Moorage's own claim has its pod's name.
            user = appraiser.pod_of(key)
            place = key if pod else user and self._places.get(user)
            claim = None if self._books_claims(place) else self._census.claims.items.get(key)
            return appraiser.of_claim(key, claim) if claim else None
        if workload and pod:
            is_first = key == self._keys_by_workload[workload.id][0]
            if key in self._seated and (seen := self._census.footprint(self._seated[key])):
                claims = self._claims_of(self._seated[key]) if self._books_claims(key) else []
                return appraiser.of_seated_pod(workload, pod, seen, claims, is_first=is_first)
            return appraiser.of_own_pod(workload, pod, is_first=is_first)
        seen = None if key in self._places else self._census.footprint(key)
        return appraiser.of_other_pod(key, seen) if seen and not seen.is_gated else None

    def _books_claims(self, place: Key | None) -> bool:
        """Whether its devices come by claims, which then count with it and not by themselves."""
        reserved = self._reserved.get(place) if place else None
        return reserved is not None and reserved[1].placement.spot.via is Via.DRA

    def _claims_of(self, pod: Key) -> list[Holding]:
        """One that pods share counts with the first."""
        claims, appraiser = self._census.claims.items, self._appraiser
        own = sorted(
            key for key in self._claims_by_pod.get(pod, ()) if appraiser.pod_of(key) == pod
        )
        return list(filter(None, (appraiser.of_claim(key, claims[key]) for key in own)))

    def _hardware_of(self, entry: Entry, holding: Holding | None) -> tuple[str | None, ...]:
        # A claim whose devices are all unknown has no holding, and adds nothing to a seated pod's.
        if holding is None or (entry.key in self._seated and self._books_claims(entry.key)):
            return (_ANY_HARDWARE,)
        reserved = self._reserved.get(entry.key)
        planned_node = reserved[1].placement.spot.node if reserved else None
        return holding.node, planned_node, *(device_id for device_id, _ in holding.holds)

    def _owners_of(self, entry: Entry) -> tuple[tuple[OwnerNames, Owner], ...]:
        pod = self._appraiser.pod_of(entry.key) if entry.is_claim else entry.key
        if not entry.is_claim and entry.key in self._reserved:
            spec = self._reserved[entry.key][0].spec
            names = OwnerNames("", spec.group.id, spec.charged_namespace)
        elif pod and (seen := self._census.footprint(pod)):
            names = OwnerNames.of(pod, seen)
        else:
            return ()
        return ((names, self._appraiser.owner(names)),)

    def _depends_on_surroundings(self, entry: Entry) -> bool:
        """Most do not, and need not be worked out again when the directory or the fleet changes."""
        if entry.is_claim:
            return entry.key in self._census.claims.items
        if entry.key in self._reserved:
            (workload, pod), tree = self._reserved[entry.key], self._trees.current
            is_exact = pod.placement.spot.node and pod.placement.spot.via is Via.PLUGIN
            is_exact = is_exact and entry.key not in self._seated
            return not (is_exact and (tree is None or tree.is_leaf(workload.status.queue)))
        seen = self._census.footprint(entry.key)
        return bool(seen and (seen.group or seen.is_terminating or "/" in "".join(seen.requests)))
