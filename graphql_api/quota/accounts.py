"""The limits that work is admitted against: a user's, a group's and the tree's."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from graphql_api.base.quantities import CPU, MEMORY, Resources, is_gpu
from graphql_api.identity.model import GPU_POOL, Group
from graphql_api.quota.tree import QuotaTree


class Level(Enum):
    USER = auto()
    GROUP = auto()
    TREE = auto()
    # The part of a tree node's use that can never be reclaimed.
    GUARANTEE = auto()
    # What a ResourceQuota counts: requests and objects, or limits.
    NAMESPACE = auto()
    NAMESPACE_LIMITS = auto()
    NODE = auto()


class Scope(NamedTuple):
    """What use is added up under."""

    level: Level
    id: str

    @classmethod
    def of_user(cls, user_id: str, group_id: str) -> "Scope":
        return cls(Level.USER, f"{group_id}/{user_id}")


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


def people_accounts(user_id: str, username: str, group: Group) -> Iterator[Account]:
    yield Account(Scope.of_user(user_id, group.id), username, group.user_quota)
    yield Account(
        Scope(Level.GROUP, group.id), group.name, {**group.class_quotas, **group.group_quota}
    )


def tree_accounts(tree: QuotaTree, leaf: str, *, evictable: bool) -> Iterator[Account]:
    for node in tree.path_from(leaf):
        yield Account(Scope(Level.TREE, node.id), node.id, node.max)
    if not evictable:
        # A resource that the tree guarantees to nobody is never reclaimed, so it is open.
        *_, root = tree.path_from(leaf)
        guarantee = tree.nodes[leaf].guarantee
        limits = {name: guarantee.get(name, 0) for name, amount in root.guarantee.items() if amount}
        yield Account(Scope(Level.GUARANTEE, leaf), leaf, limits)


def as_people_count(limits: Resources, gpu_resource: str | None = None) -> Resources:
    """A user's and a group's quota count limits, with all makes of GPU in one pool."""
    gpus = sum(amount for name, amount in limits.items() if is_gpu(name) or name == gpu_resource)
    return {CPU: limits.get(CPU, 0), MEMORY: limits.get(MEMORY, 0), GPU_POOL: gpus}
