"""Keeps the ledger equal to the open attempts and to the pods that the cluster has."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol

from graphql_api.backends.mirror import Key, Mirror
from graphql_api.base.quantities import Resources, is_gpu
from graphql_api.base.signals import Signal
from graphql_api.devices.model import Node
from graphql_api.identity.directory import Directory
from graphql_api.quota.trees import Trees
from graphql_api.workloads.applicant import holding_of, leaf_of
from graphql_api.workloads.board import Board
from graphql_api.workloads.ledger import Holding, Ledger
from graphql_api.workloads.model import PodRecord, Workload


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


class Census(Protocol):
    """The cluster's pods, whoever made them."""

    def keys(self) -> Iterable[Key]: ...

    def footprint(self, key: Key) -> Footprint | None: ...


class Bookkeeper:
    """A pod counts once: by its attempt, or else as it is observed.

    Changes only mark entries as outdated, and `ledger` brings those up to date.
    """

    def __init__(
        self,
        *,
        board: Board,
        census: Census,
        nodes: Mirror[Node],
        trees: Trees,
        directory: Directory,
    ) -> None:
        self.changed = Signal()
        self._census = census
        self._nodes = nodes
        self._trees = trees
        self._directory = directory
        self._ledger = Ledger()
        self._reserved: dict[Key, tuple[Workload, PodRecord]] = {}
        self._keys_by_workload: dict[str, list[Key]] = {}
        self._outdated: set[Key] = set()
        self._all_outdated = True
        # The pods whose charges depend on who and what the directory knows.
        self._attributed: set[Key] = set()
        board.listen(self._workload_changed)
        nodes.listen(self._all_changed)
        trees.changed.listen(self._all_changed)
        directory.changed.listen(self._directory_changed)

    def pod_changed(self, key: Key) -> None:
        self._outdated.add(key)
        self.changed.fire()

    def ledger(self) -> Ledger:
        if self._all_outdated:
            self._ledger, self._all_outdated = Ledger(), False
            self._outdated |= {*self._census.keys(), *self._reserved}
        while self._outdated:
            key = self._outdated.pop()
            self._attributed.discard(key)
            holding = self._by_attempt(key) or self._as_observed(key)
            self._ledger.put(
                key, self._with_card(holding).charges(self._trees.current) if holding else {}
            )
        return self._ledger

    def holdings(self) -> Iterator[Holding]:
        for key in {*self._census.keys(), *self._reserved}:
            if holding := self._by_attempt(key) or self._as_observed(key):
                yield self._with_card(holding)

    def pods_of(self, group_id: str) -> Iterator[tuple[Key, Holding, Workload | Footprint]]:
        """Each pod that is charged to the group, with what it is known by."""
        self.ledger()
        for key in sorted(self._reserved.keys() | self._attributed):
            source = (
                self._reserved[key][0] if key in self._reserved else self._census.footprint(key)
            )
            holding = self._by_attempt(key) or self._as_observed(key)
            if holding and source and holding.group_id == group_id:
                yield key, holding, source

    def _workload_changed(self, workload: Workload) -> None:
        for key in self._keys_by_workload.pop(workload.id, ()):
            del self._reserved[key]
            self._outdated.add(key)
        for pod in workload.open_attempt.pods if workload.open_attempt else ():
            if pod.holds_quota:
                key = Key(workload.spec.namespace, pod.name)
                self._reserved[key] = (workload, pod)
                self._keys_by_workload.setdefault(workload.id, []).append(key)
                self._outdated.add(key)
        self.changed.fire()

    def _all_changed(self, *_change: object) -> None:
        self._all_outdated = True
        self.changed.fire()

    def _directory_changed(self) -> None:
        self._outdated |= self._attributed
        self.changed.fire()

    def _by_attempt(self, key: Key) -> Holding | None:
        if key not in self._reserved:
            return None
        workload, pod = self._reserved[key]
        spec, tree, leaf = workload.spec, self._trees.current, workload.status.queue
        # A tree that arrives or is reshaped must not lose sight of running work.
        if tree is None or not tree.is_leaf(leaf):
            self._attributed.add(key)
            leaf = self._leaf(spec.group.id, spec.namespace)
        holding = holding_of(spec, spec.pod_set(pod.placement.pod_set), leaf, pod.placement.spot)
        return replace(holding, node=pod.node or holding.node)

    def _as_observed(self, key: Key) -> Holding | None:
        pod = self._census.footprint(key)
        if pod is None:
            return None
        holding = Holding(requests=pod.requests, limits=pod.limits, node=pod.node)
        node = self._nodes.get(None, pod.node) if pod.node else None
        if pod.is_terminating and pod.node and not (node and node.ready):
            return holding  # Only its node could end it, so it may stay for ever.
        if pod.group:
            self._attributed.add(key)
        directory = self._directory
        group = directory.find_group(pod.group or "")
        user = directory.users.get(pod.user or "") or directory.find_user(pod.user or "")
        return replace(
            holding,
            user_id=user.id if user else None,
            group_id=group.id if group else None,
            leaf=self._leaf(group.id if group else "", key.namespace or ""),
        )

    def _leaf(self, group_id: str, namespace: str) -> str | None:
        tree, group = self._trees.current, self._directory.groups.get(group_id)
        by_namespace = tree.leaves_by_namespace.get(namespace) if tree else None
        return (leaf_of(tree, group, namespace) if group else None) or by_namespace

    def _with_card(self, holding: Holding) -> Holding:
        """Where the scheduler picked the node, only the node can tell which card the pod got."""
        node = self._nodes.get(None, holding.node) if holding.node else None
        resource = next(filter(is_gpu, holding.requests), None)
        if node is None or resource is None or holding.device_ids:
            return holding
        return replace(holding, card=node.card(resource) or holding.card)
