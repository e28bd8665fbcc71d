"""Finds the fewest borrowers to evict so that a claimant can really start. No I/O."""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from graphql_api.devices.model import PODS, Demand, Node
from graphql_api.devices.shortage import acceptable_cards, room_for, shortage
from graphql_api.quota.accounts import Account, Level, Scope
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.area import allowed_nodes
from graphql_api.workloads.borrowers import Borrowers
from graphql_api.workloads.decision import Obstacle, Victim
from graphql_api.workloads.fitting import Fit, barred_nodes, fit, over_quota
from graphql_api.workloads.holding import Tariff
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.obstacles import quota_obstacles
from graphql_api.workloads.roster import Running, release
from graphql_api.workloads.shares import Shares
from graphql_api.workloads.site import Site
from graphql_api.workloads.spec import PodSet

# The nodes that are weighed for each pod, taken in the order of their borrowers.
_MOST_NODES = 200
_MOST_TRIES = 8
# Pods, which is what a kubelet allows by default.
_MOST_ON_A_NODE = 110


@dataclass(frozen=True)
class Plan:
    # The claimant's place once its victims have gone.
    fit: Fit
    evicted: tuple[Running, ...] = ()
    # The same, as the claimant's decision names them.
    victims: tuple[Victim, ...] = ()


class _Occupied(NamedTuple):
    node: Node
    borrowers: list[Running]


def reclaim(ledger: Ledger, claimant: Applicant, site: Site, shares: Shares) -> Plan | None:
    """None if no eviction that is allowed would do. The ledger is left as it is."""
    standing = shares.standing(claimant)
    if not (site.tariff.tree and (leaf := claimant.leaf) and standing.within):
        return None
    if any(each.resource in standing.beyond for each in over_quota(ledger, claimant, site.tariff)):
        return None
    if claimant.patient_until and _fits_elsewhere(ledger, claimant, site):
        return None  # Nobody is evicted for a mere preference.
    if standing.within & site.tariff.counted and not standing.beyond & site.tariff.counted:
        claimant = _on_its_own_cards(claimant, site.tariff)
    above = {
        Scope(Level.TREE, each.id) for each in site.tariff.tree.path_from(leaf) if each.id != leaf
    }
    own = replace(claimant, accounts=tuple(a for a in claimant.accounts if a.scope not in above))
    if over_quota(ledger, own, site.tariff):
        return None
    borrowers = Borrowers(ledger, claimant, site, shares)
    # Leaving a leaf below its guarantee is a last resort, for a gang that is only partly borrowed.
    for below_min in (False, True) if borrowers.all else ():
        best: Plan | None = None
        for by_size in (False, True):
            search = _Search(ledger, claimant, own, site, borrowers, below_min, by_size)
            if (plan := search.plan()) and (best is None or len(plan.victims) < len(best.victims)):
                best = plan
            if best and len(best.victims) <= 1:
                break
        if best:
            return best
    return None


def _fits_elsewhere(ledger: Ledger, claimant: Applicant, site: Site) -> bool:
    return fit(ledger, claimant.after_its_wait(), site, explain=False).charges is not None


def _on_its_own_cards(claimant: Applicant, tariff: Tariff) -> Applicant:
    """Nobody is evicted so that it can borrow a class that is guaranteed to others."""
    assert tariff.tree
    leaf = tariff.tree.nodes[claimant.leaf or ""]
    most = {name: leaf.guarantee.get(name, 0) for name in tariff.tree.guaranteed & tariff.counted}
    account = Account(Scope(Level.TREE, leaf.id), leaf.id, most)
    return replace(claimant, accounts=(*claimant.accounts, account))


@dataclass
class _Search:
    ledger: Ledger
    claimant: Applicant
    # The same with only the limits that no eviction eases.
    own: Applicant
    site: Site
    borrowers: Borrowers
    below_min: bool
    # Whether to take the victim that frees the most, and not the one whose turn it is.
    by_size: bool

    def plan(self) -> Plan | None:
        candidates = {each.id: each for each in self.borrowers.all}
        for _ in range(_MOST_TRIES):
            if (gathered := self._gather(dict(candidates))) is None:
                return None
            victims = self._spared(gathered)
            found = self._fit_without(victims)
            wronged = [each for each in victims if not self._is_justified(each, victims, found)]
            if not wronged:
                named = (Victim(v.id, self.borrowers.leaf_of(v), v.group_id) for v in victims)
                return Plan(found, tuple(victims), tuple(named))
            del candidates[wronged[0].id]
        return None

    def _gather(self, left: dict[str, Running]) -> list[Running] | None:
        """Nodes come first, since whoever is evicted for room also gives back quota."""
        victims: list[Running] = []
        # By role: for how many pods room has been sought out of another role's way.
        moved = Counter[str]()
        with self.ledger.trial():
            while (
                found := fit(self.ledger, self.claimant, self.site, explain=False)
            ).charges is None:
                placed = fit(self.ledger, self.own, self.site, explain=False)
                if placed.charges is None:
                    more = self._for_room(placed, left, moved)
                else:
                    more = self._for_quota(found.obstacles, left.values())
                if not more:
                    return None
                for victim in more:
                    release(self.ledger, left.pop(victim.id))
                victims += more
        return victims

    def _for_quota(self, obstacles: Iterable[Obstacle], left: Iterable[Running]) -> list[Running]:
        for each in obstacles:
            if each.account and each.account.level is Level.TREE and each.resource:
                keys = self.ledger.keys_in(each.account)
                under = [victim for victim in left if victim.keys[0] in keys]
                if victim := self._pick(under, {each.resource: each.shortfall}, [each.resource]):
                    return [victim]
        return []

    def _for_room(
        self, placed: Fit, left: Mapping[str, Running], moved: Counter[str]
    ) -> list[Running] | None:
        """The fewest that make room for one more pod on some node."""
        pod_sets = self.claimant.spec.pod_sets
        pods = placed.homeless or placed.stuck_at or pod_sets[0]
        if len(pod_sets) == 1:
            return self._fewest(self._nodes_for(pods, left), pods.demand, pods.count)
        # Its other roles take some of the room that is made for this one.
        nodes = [*self._nodes_for(pods, left)]
        if best := self._fewest(nodes, pods.demand):
            return best
        # Failing that, they need room of their own: beside it, or on a node that it cannot use.
        beside = [each for each in nodes if not self._shortage(each.node, pods.demand, 1)]
        its_own = {each.node.name for each in nodes}
        for other in (each for each in pod_sets if each is not pods):
            if best := self._fewest(beside, other.demand):
                return best
            if moved[other.name] < other.count:
                moved[other.name] += 1
                apart = (e for e in self._nodes_for(other, left) if e.node.name not in its_own)
                if best := self._fewest(apart, other.demand):
                    return best
        return None

    def _nodes_for(self, pods: PodSet, left: Mapping[str, Running]) -> Iterable[_Occupied]:
        fleet = self.site.hardware.fleet
        if (suitable := allowed_nodes(self.claimant, pods, self.site, self.ledger)) is None:
            return ()
        by_node = defaultdict[str, list[Running]](list)
        for victim in sorted(left.values(), key=self.borrowers.order):
            scopes = {scope for key in victim.keys for scope in self.ledger.entry(key)}
            for name in sorted(scope.id for scope in scopes if scope.level is Level.NODE):
                by_node[name].append(victim)
        barred = barred_nodes(self.claimant, self.site)
        nodes = (
            _Occupied(node, by_node[node.name])
            for node in map(fleet.node, by_node)
            if node and suitable[fleet.node_numbers[node.name]] and node.name not in barred
            if not shortage(fleet, node, {}, pods.demand, 1)
        )
        return islice(nodes, _MOST_NODES)

    def _fewest(
        self, nodes: Iterable[_Occupied], demand: Demand, most: int = _MOST_ON_A_NODE
    ) -> list[Running] | None:
        """On a node that has room for fewer than `most` such pods."""
        fleet, best = self.site.hardware.fleet, None
        for node, there in nodes:
            wanted = room_for(fleet, node, self.ledger.used_on(node.name), demand, most) + 1
            if wanted <= most and (some := self._clear(node, demand, wanted, there)):
                best = min(best or some, some, key=len)
                if len(best) == 1:
                    break
        return best

    def _clear(self, node: Node, demand: Demand, pods: int, there: list[Running]) -> list[Running]:
        taken: list[Running] = []
        with self.ledger.trial():
            while short := self._shortage(node, demand, pods):
                others = [each for each in there if each not in taken]
                if (victim := self._pick(others, short, self._names(short, node, demand))) is None:
                    return []
                release(self.ledger, victim)
                taken.append(victim)
        return taken

    def _pick(
        self, candidates: Iterable[Running], short: Mapping[str, int], names: Iterable[str]
    ) -> Running | None:
        borrowers, grounds = self.borrowers, self.borrowers.grounds(set(names))

        def relief(victim: Running) -> float:
            amounts = {**borrowers.amounts(victim), PODS: len(victim.keys)}
            return sum(min(1, amounts.get(name, 0) / lacking) for name, lacking in short.items())

        def order(victim: Running) -> tuple[object, ...]:
            return (-relief(victim) if self.by_size else 0, *borrowers.order(victim, grounds))

        helpful = sorted(filter(relief, candidates), key=order) if grounds else ()
        allowed = (v for v in helpful if borrowers.may_evict(v, grounds, below_min=self.below_min))
        return next(allowed, None)

    def _spared(self, victims: list[Running]) -> list[Running]:
        """Without those that the others have made needless."""
        for victim in victims[::-1] if len(victims) > 1 else ():
            others = [each for each in victims if each is not victim]
            if self._fit_without(others).charges is not None:
                victims = others
        return victims

    @contextlib.contextmanager
    def _without(self, victims: Iterable[Running]) -> Iterator[None]:
        with self.ledger.trial():
            for victim in victims:
                release(self.ledger, victim)
            yield

    def _fit_without(self, victims: Iterable[Running]) -> Fit:
        with self._without(victims):
            return fit(self.ledger, self.claimant, self.site, explain=False)

    def _is_justified(self, victim: Running, victims: list[Running], found: Fit) -> bool:
        """After sparing, one that was chosen for its CPU may be needed only for its GPUs."""
        assert found.charges is not None
        with self._without(each for each in victims if each is not victim):
            limits = self.claimant.spec.limits
            over = quota_obstacles(self.claimant.accounts, self.ledger, found.charges, limits)
            shorts = [{each.resource or ""} for each in over]
            placed = Counter((each.spot.node, each.pod_set) for each in found.placements)
            for (name, pod_set), pods in placed.items():
                node, demand = (
                    self.site.hardware.fleet.node(name),
                    self.claimant.spec.pod_set(pod_set).demand,
                )
                if node and (short := self._shortage(node, demand, pods)):
                    shorts.append(self._names(short, node, demand))
        grounds = {name for each in shorts for name in self.borrowers.grounds(each)}
        with self._without(victims[: victims.index(victim)]):
            return not shorts or self.borrowers.may_evict(victim, grounds, below_min=True)

    def _shortage(self, node: Node, demand: Demand, pods: int) -> dict[str, int]:
        return shortage(
            self.site.hardware.fleet, node, self.ledger.used_on(node.name), demand, pods
        )

    def _names(self, short: Iterable[str], node: Node, demand: Demand) -> set[str]:
        """To lack a device there is to lack the classes that all its acceptable cards are in."""
        names = set(short)
        if demand.gpus and demand.gpus.resource in names:
            cards = acceptable_cards(self.site.hardware.fleet, node, demand.gpus)
            classes = [set(self.site.tariff.classes_of(card)) for card in cards]
            names |= set.intersection(*classes) if classes else set()
        return names
