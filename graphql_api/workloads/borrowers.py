"""Whose work a claimant may evict, and on what grounds. No I/O."""

from collections.abc import Collection, Iterable
from typing import Any

from graphql_api.base.quantities import Resources, total
from graphql_api.quota.accounts import Level, Scope
from graphql_api.quota.written import Policy
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.roster import Running
from graphql_api.workloads.shares import Shares
from graphql_api.workloads.site import Site


class Borrowers:
    """Its answers follow the ledger, so each victim is chosen in the light of those before it.

    Evictions come to an end because a victim may itself claim only within all its guarantees, and
    is never a victim again while it stays within them.
    """

    def __init__(self, ledger: Ledger, claimant: Applicant, site: Site, shares: Shares) -> None:
        assert site.tariff.tree
        self._tree = site.tariff.tree
        self._ledger = ledger
        self._roster = site.roster
        self._shares = shares
        self._own_leaf = claimant.leaf
        self._own_path = {node.id for node in self._tree.path_from(claimant.leaf)}
        self._standing = standing = shares.standing(claimant)
        may_claim = standing.is_owed if claimant.status.reclaims else standing.within
        self._leaves: dict[str, str] = {}
        self._amounts: dict[str, Resources] = {}
        self.all = list(self._find()) if may_claim else []

    def grounds(self, short: Collection[str]) -> frozenset[str]:
        """The resources that a victim must be borrowing, when those are the ones that are short."""
        contested = self._tree.guaranteed.intersection(short)
        if contested:
            return contested if contested <= self._standing.within else frozenset()
        # What is short is guaranteed to nobody, but it keeps the claimant from what is.
        return self._standing.within if self._standing.is_owed else frozenset()

    def may_evict(self, victim: Running, grounds: Iterable[str], *, below_min: bool) -> bool:
        """With `below_min`, even if that leaves its leaf with less than its guarantee."""
        leaf, amounts = self._leaves[victim.id], self._amounts[victim.id]
        apart = [node.id for node in self._tree.path_from(leaf) if node.id not in self._own_path]
        return any(
            all(self._shares.excess(node_id, name) > 0 for node_id in apart)
            and (below_min or not apart or self._shares.excess(leaf, name) >= amounts[name])
            and not (victim.was_evicted and self._is_within_guarantee(victim, name))
            for name in grounds
            if amounts.get(name)
        )

    def amounts(self, victim: Running) -> Resources:
        return self._amounts[victim.id]

    def leaf_of(self, victim: Running) -> str:
        return self._leaves[victim.id]

    def order(self, victim: Running, grounds: Iterable[str] | None = None) -> tuple[Any, ...]:
        """The least goes first: most overdrawn leaf, lowest priority, latest admitted."""
        leaf = self._leaves[victim.id]
        # Under Fair, a user's priority is no claim against other users.
        priority = 0 if self._tree.nodes[leaf].rules.policy is Policy.FAIR else victim.priority
        overdraft = self._shares.borrowed(leaf, grounds or self._standing.within)
        return (-overdraft, priority, -victim.admitted_at.timestamp(), -victim.serial)

    def _find(self) -> Iterable[Running]:
        for scope in self._ledger.scopes(Level.MEMBER):
            leaf = scope.leaf
            if leaf == self._own_leaf or leaf not in self._tree.nodes:
                continue
            node = self._tree.nodes[leaf]
            is_orphan = not node.is_leaf  # Its leaf has been removed, and its guarantee with it.
            if node.rules.is_preemptible and (
                is_orphan or self._shares.borrowed(leaf, self._standing.within)
            ):
                for each in self._roster.within(self._ledger, scope):
                    if each.evictable and not each.is_stopping:
                        self._leaves[each.id] = leaf
                        self._amounts[each.id] = self._charged(each, leaf)
                        yield each

    def _charged(self, running: Running, leaf: str) -> Resources:
        scope = Scope(Level.TREE, leaf)
        return total(self._ledger.entry(key).get(scope, {}) for key in running.keys)

    def _is_within_guarantee(self, victim: Running, resource: str) -> bool:
        """Whether its leaf would borrow nothing without the work that was admitted after it."""
        leaf, age = self._leaves[victim.id], (victim.admitted_at, victim.serial)
        later = (
            self._charged(each, leaf).get(resource, 0)
            for each in self._roster.within(self._ledger, Scope(Level.TREE, leaf))
            if each.evictable and (each.admitted_at, each.serial) > age
        )
        return self._shares.excess(leaf, resource) <= sum(later)
