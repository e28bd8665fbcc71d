"""Which quotas stand in a workload's way, in numbers and in words."""

from collections.abc import Iterable, Iterator

from graphql_api.base.quantities import Resources, format_quantity
from graphql_api.identity.model import GPU_POOL
from graphql_api.quota.accounts import Account, Level
from graphql_api.workloads.decision import Obstacle, ObstacleKind
from graphql_api.workloads.ledger import Charges, Ledger

_QUOTAS = {
    Level.USER: (ObstacleKind.USER_QUOTA, "the quota of the user {} in this group"),
    Level.GROUP: (ObstacleKind.GROUP_QUOTA, "the quota of the group {}"),
    Level.TREE: (ObstacleKind.TREE_QUOTA, "the max of {}"),
    Level.NAMESPACE: (ObstacleKind.NAMESPACE_QUOTA, "the ResourceQuota {}"),
    Level.NAMESPACE_LIMITS: (ObstacleKind.NAMESPACE_QUOTA, "the ResourceQuota {} on limits"),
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
        for name, requested in charges.get(account.scope, {}).items() if account.max else ():
            if not requested or (limit := account.max.get(name)) is None:
                continue
            booked = 0 if account.is_scoped else ledger.used(account.scope).get(name, 0)
            used = max(booked, account.reported.get(name, 0))
            unlent = sum(each.idle(name, ledger.used) for each in account.reserves)
            if used + unlent + requested > limit:
                resource = (
                    next(each for each in limits if "/" in each) if name == GPU_POOL else name
                )
                yield _obstacle(account, resource, requested, used, unlent, limit)


def _obstacle(
    account: Account, resource: str, requested: int, used: int, unlent: int, limit: int
) -> Obstacle:
    kind, whose = _QUOTAS[account.scope.level]
    in_use = f", with {format_quantity(resource, used)} in use" if used else ""
    in_use += f", and {format_quantity(resource, unlent)} that others do not lend" if unlent else ""
    message = (
        f"it needs {format_quantity(resource, requested)} {resource}, "
        f"and {whose.format(account.name)} is {format_quantity(resource, limit)}{in_use}"
    )
    return Obstacle(
        kind, account.name, message, resource, requested, used + unlent, limit, account.scope
    )
