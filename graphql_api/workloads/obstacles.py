"""What stands in a workload's way, in numbers and in words."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator

from graphql_api.base.quantities import Resources, format_quantity
from graphql_api.devices.classes import ResourceClass
from graphql_api.devices.model import Demand, Node
from graphql_api.devices.placement import (
    acceptable_classes,
    could_hold,
    node_requests,
    short_resources,
    suits,
)
from graphql_api.identity.model import GPU_POOL
from graphql_api.quota.accounts import Account, Level
from graphql_api.workloads.decision import Obstacle, ObstacleKind
from graphql_api.workloads.ledger import Charges, Ledger

# What a capacity obstacle is short of, where the work names no class.
ANY_NODE = "cluster"

_QUOTAS = {
    Level.USER: (ObstacleKind.USER_QUOTA, "the quota of the user {} in this group"),
    Level.GROUP: (ObstacleKind.GROUP_QUOTA, "the quota of the group {}"),
    Level.TREE: (ObstacleKind.TREE_QUOTA, "the max of {}"),
    Level.GUARANTEE: (
        ObstacleKind.TREE_QUOTA,
        "the guarantee of {}, which is all that work that is not preemptible may use,",
    ),
}


def quota_obstacles(
    accounts: Iterable[Account], ledger: Ledger, charges: Charges, limits: Resources
) -> Iterator[Obstacle]:
    """One for each limit that `charges` would pass. `limits` say which make of GPU is meant."""
    for account in accounts:
        for name, requested in charges.get(account.scope, {}).items():
            used, limit = ledger.used(account.scope).get(name, 0), account.max.get(name)
            if requested and limit is not None and used + requested > limit:
                resource = (
                    next(each for each in limits if "/" in each) if name == GPU_POOL else name
                )
                kind, whose = _QUOTAS[account.scope.level]
                in_use = f", with {format_quantity(resource, used)} in use" if used else ""
                message = (
                    f"it needs {_amount(resource, requested)}, and {whose.format(account.name)} "
                    f"is {format_quantity(resource, limit)}{in_use}"
                )
                yield Obstacle(kind, account.name, message, resource, requested, used, limit)


def capacity_obstacles(
    demand: Demand, count: int, nodes: Collection[Node], ledger: Ledger
) -> Iterator[Obstacle]:
    """Why `count` such pods have no room: one obstacle for each acceptable class."""
    for wanted in acceptable_classes(demand):
        suitable = [node for node in nodes if suits(node, demand, wanted)]
        large_enough = [node for node in suitable if could_hold(node, demand, wanted)]
        if large_enough:
            yield _all_busy(demand, count, wanted, large_enough, ledger)
        else:
            yield _none_present(demand, wanted, suitable)


def _none_present(demand: Demand, wanted: ResourceClass | None, suitable: list[Node]) -> Obstacle:
    resource = _scarcest(demand, suitable, Ledger())
    requested = node_requests(demand)[resource]
    largest = max((node.allocatable.get(resource, 0) for node in suitable), default=0)
    message = (
        f"a pod needs {_amount(resource, requested)}, and the largest suitable "
        f"{_nodes(wanted, 'node')} has {format_quantity(resource, largest)}"
    )
    if not suitable:
        gpus = f" with {wanted.name if wanted else demand.gpus.resource}" if demand.gpus else ""
        message = f"no node{gpus} is ready that fits its node selector and tolerations"
    elif largest >= requested:
        message = f"no suitable {_nodes(wanted, 'node')} has all that one pod needs"
    return Obstacle(ObstacleKind.CAPACITY, _scope(wanted), message, resource, requested, 0, largest)


def _all_busy(
    demand: Demand, count: int, wanted: ResourceClass | None, nodes: list[Node], ledger: Ledger
) -> Obstacle:
    resource = _scarcest(demand, nodes, ledger, count)
    each = node_requests(demand)[resource]
    used = sum(ledger.used_on(node.name).get(resource, 0) for node in nodes)
    limit = sum(node.allocatable.get(resource, 0) for node in nodes)
    message = (
        f"it needs {_amount(resource, each * count)}, and the suitable {_nodes(wanted, 'nodes')} "
        f"have {format_quantity(resource, limit)}, with {format_quantity(resource, used)} in use"
    )
    if used + each * count <= limit:
        message += ", but what is free is scattered, or on a node where it has just failed"
    scope = _scope(wanted)
    return Obstacle(ObstacleKind.CAPACITY, scope, message, resource, each * count, used, limit)


def _scarcest(demand: Demand, nodes: list[Node], ledger: Ledger, count: int = 1) -> str:
    """The resource that the most nodes would run out of first. GPUs win a tie."""
    requests = {name: amount for name, amount in node_requests(demand).items() if amount}
    order = sorted(requests, key=lambda name: not (demand.gpus and demand.gpus.resource == name))
    votes: Counter[str] = Counter()
    for node in nodes:
        used = ledger.used_on(node.name)
        room = {n: (node.allocatable.get(n, 0) - used.get(n, 0)) // requests[n] for n in order}
        short = short_resources(node, demand, used)
        votes.update(short or ([min(order, key=room.__getitem__)] if count > 1 else []))
    return max(order, key=votes.__getitem__)


def _amount(resource: str, amount: int) -> str:
    return f"{format_quantity(resource, amount)} {resource}"


def _scope(wanted: ResourceClass | None) -> str:
    return wanted.name if wanted else ANY_NODE


def _nodes(wanted: ResourceClass | None, noun: str) -> str:
    return f"{wanted.name} {noun}" if wanted else noun
