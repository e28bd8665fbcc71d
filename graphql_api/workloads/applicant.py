"""A workload as admission sees it: its spec, with the rights and limits that apply now."""

from dataclasses import dataclass, field

from graphql_api.identity.directory import Directory
from graphql_api.identity.model import Group
from graphql_api.quota.accounts import Account, people_accounts, tree_accounts
from graphql_api.quota.tree import QuotaTree
from graphql_api.workloads.model import Status
from graphql_api.workloads.spec import WorkloadSpec, membership_role


@dataclass(frozen=True, kw_only=True)
class Applicant:
    spec: WorkloadSpec
    status: Status = field(default_factory=Status)
    leaf: str | None = None
    accounts: tuple[Account, ...] = ()
    roles: tuple[str, ...] = ()
    # Why its owner may no longer run it.
    lost_right: str | None = None
    # Why no limits can be worked out for it.
    unaccountable: str | None = None


def leaf_of(tree: QuotaTree | None, group: Group, namespace: str) -> str | None:
    if tree is None:
        return None
    leaf = group.queue or tree.leaves_by_namespace.get(namespace)
    return leaf if tree.is_leaf(leaf) else None


def applicant_for(
    spec: WorkloadSpec, status: Status, directory: Directory, tree: QuotaTree | None
) -> Applicant:
    user, group = directory.users.get(spec.owner.id), directory.groups.get(spec.group.id)
    if user is None or not user.enabled:
        why = f"the user {spec.owner.name} is disabled or deleted"
        return Applicant(spec=spec, status=status, lost_right=why)
    if group is None or not directory.is_member(user.id, group.id):
        why = f'{user.username} is not a member of the group "{spec.group.name}"'
        return Applicant(spec=spec, status=status, lost_right=why)
    leaf = leaf_of(tree, group, spec.namespace)
    accounts = [*people_accounts(user.id, user.username, group)]
    if tree and leaf:
        accounts += tree_accounts(tree, leaf, evictable=spec.evictable)
    roles = _roles_held(spec, group, directory)
    missing = (
        f'the group "{group.name}" is not granted the {use.noun} "{use.name}"'
        for use in spec.uses
        if use.required and use.role not in roles
    )
    return Applicant(
        spec=spec,
        status=status,
        leaf=leaf,
        accounts=tuple(accounts),
        roles=roles,
        lost_right=next(missing, None),
        unaccountable=_unaccountable(group, spec.namespace, lacks_leaf=bool(tree and not leaf)),
    )


def _roles_held(spec: WorkloadSpec, group: Group, directory: Directory) -> tuple[str, ...]:
    groups = directory.groups_of(spec.owner.id)
    return tuple(
        use.role
        for use in spec.uses
        if directory.holds(group, use.role)
        or any(use.role == membership_role(other.id) for other in groups)
        or (use.through_any_group and any(use.role in other.roles for other in groups))
    )


def _unaccountable(group: Group, namespace: str, *, lacks_leaf: bool) -> str | None:
    if group.problem:
        return f'the group "{group.name}" has a malformed {group.problem}'
    if not lacks_leaf:
        return None
    cause = (
        f'its queue "{group.queue}" is not a leaf of the quota tree'
        if group.queue
        else f'no leaf of the quota tree holds its namespace "{namespace}"'
    )
    return (
        f'the group "{group.name}" has no quota: {cause}. '
        "An administrator can set the group's namespace or queue"
    )
