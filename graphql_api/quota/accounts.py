"""The limits that work is admitted against: a user's, a group's and the tree's."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from enum import IntEnum, auto
from functools import lru_cache
from typing import NamedTuple

from graphql_api.base.quantities import CPU, MEMORY, Resources, is_gpu
from graphql_api.identity.model import GPU_POOL, Group
from graphql_api.quota.tree import QuotaTree

_REMEMBERED = 4096


class Level(IntEnum):
    USER = auto()
    GROUP = auto()
    TREE = auto()
    # The part of a tree node's use that can never be reclaimed.
    GUARANTEE = auto()
    # What one user holds in one queue.
    MEMBER = auto()
    # What a ResourceQuota counts: requests and objects, or limits.
    NAMESPACE = auto()
    NAMESPACE_LIMITS = auto()
    NODE = auto()
    # The pods that use a claim which serves one node at a time, by node.
    VOLUME = auto()


class Scope(NamedTuple):
    """What use is added up under."""

    level: Level
    id: str

    @classmethod
    @lru_cache(_REMEMBERED)
    def of_user(cls, user_id: str, group_id: str) -> "Scope":
        return cls(Level.USER, f"{group_id}/{user_id}")

    @classmethod
    @lru_cache(_REMEMBERED)
    def of_member(cls, user_id: str, leaf: str | None) -> "Scope":
        return cls(Level.MEMBER, f"{leaf or ''}/{user_id}")

    @property
    def leaf(self) -> str:
        """Of a member. Empty without a tree."""
        return self.id.partition("/")[0]


@dataclass(frozen=True)
class Reserve:
    """What a tree node does not lend, and the same for the nodes below it."""

    scope: Scope
    amounts: Resources
    inner: tuple["Reserve", ...]

    def idle(self, resource: str, used: Callable[[Scope], Resources]) -> int:
        own = self.amounts.get(resource, 0) - used(self.scope).get(resource, 0)
        return max(own, sum(each.idle(resource, used) for each in self.inner))


@dataclass(frozen=True)
class Account:
    """A resource that `max` leaves out is unlimited. `name` is what people call the account."""

    scope: Scope
    name: str
    max: Resources
    # For a limit that Kubernetes keeps: the use that it reports, and whether it counts other pods
    # than the ledger does.
    reported: Resources = field(default_factory=dict)
    is_scoped: bool = False
    # What other branches under this node keep to themselves.
    reserves: tuple[Reserve, ...] = ()


def people_accounts(user_id: str, username: str, group: Group) -> Iterator[Account]:
    yield Account(Scope.of_user(user_id, group.id), username, group.user_quota)
    yield Account(
        Scope(Level.GROUP, group.id), group.name, {**group.class_quotas, **group.group_quota}
    )


def tree_accounts(
    tree: QuotaTree, leaf: str, *, evictable: bool, interactive: bool = False
) -> Iterator[Account]:
    path = list(tree.path_from(leaf))
    own, rules = {node.id for node in path}, path[0].rules
    for node in path:
        reserves = _reserves(tree, node.id, own) if tree.lending_less else ()
        yield Account(Scope(Level.TREE, node.id), node.id, node.max, reserves=reserves)
    if not (evictable and rules.is_preemptible) and not (interactive and rules.interactive_borrows):
        # A resource that the tree guarantees to nobody is never reclaimed, so it is open.
        limits = {name: path[0].guarantee.get(name, 0) for name in sorted(tree.guaranteed)}
        yield Account(Scope(Level.GUARANTEE, leaf), leaf, limits)


def _reserves(tree: QuotaTree, node_id: str, own: Collection[str]) -> tuple[Reserve, ...]:
    found: list[Reserve] = []
    for child in tree.lending_less.get(node_id, ()):
        inner = _reserves(tree, child.id, own)
        if child.unlent and child.id not in own:
            found.append(Reserve(Scope(Level.TREE, child.id), child.unlent, inner))
        else:
            found += inner
    return tuple(found)


def as_people_count(limits: Resources, gpu_resource: str | None = None) -> Resources:
    """A user's and a group's quota count limits, with all makes of GPU in one pool."""
    gpus = sum(amount for name, amount in limits.items() if is_gpu(name) or name == gpu_resource)
    return {CPU: limits.get(CPU, 0), MEMORY: limits.get(MEMORY, 0), GPU_POOL: gpus}
