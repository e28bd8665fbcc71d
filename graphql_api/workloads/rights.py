"""Works out the leaf, the limits and the grants that apply to a spec now. No I/O."""

from collections.abc import Hashable, Iterable, Mapping
from operator import attrgetter

from graphql_api.base.records import replace
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import Group
from graphql_api.quota.accounts import people_accounts
from graphql_api.quota.tree import QuotaTree
from graphql_api.workloads.applicant import Applicant, accounts_in_tree
from graphql_api.workloads.spec import NOBODY, WorkloadSpec, membership_role

_RIGHTS = attrgetter("leaf", "accounts", "roles", "lost_right", "unaccountable")


def leaf_of(
    tree: QuotaTree | None, group: Group, namespace: str, moves: Mapping[str, str] | None = None
) -> str | None:
    """`moves` are the leaves that the group would follow, if `tree` were written."""
    if tree is None:
        return None
    leaf = (moves or {}).get(group.queue or "", group.queue) or tree.leaves_by_namespace.get(
        namespace
    )
    return leaf if tree.is_leaf(leaf) else None


def applicant_for(
    blank: Applicant,
    directory: Directory,
    tree: QuotaTree | None,
    moves: Mapping[str, str] | None = None,
) -> Applicant:
    """`blank` with its rights and limits filled in."""
    spec = blank.spec
    if spec.owner == NOBODY:
        return blank
    if spec.owner.is_namespace:
        return _by_namespace(blank, tree)
    user, group = directory.users.get(spec.owner.id), directory.groups.get(spec.group.id)
    if user is None or not user.enabled:
        return replace(blank, lost_right=f"the user {spec.owner.name} is disabled or deleted")
    if group is None or not directory.is_member(user.id, group.id):
        why = f'{user.username} is not a member of the group "{spec.group.name}"'
        return replace(blank, lost_right=why)
    leaf = leaf_of(tree, group, spec.charged_namespace, moves)
    roles = _roles_held(spec, group, directory)
    missing = (
        f'the group "{group.name}" is not granted the {use.noun} "{use.name}"'
        for use in spec.uses
        if use.required and use.role not in roles
    )
    return replace(
        blank,
        leaf=leaf,
        accounts=(
            *people_accounts(user.id, user.username, group),
            *accounts_in_tree(tree, leaf, spec),
        ),
        roles=roles,
        lost_right=next(missing, None),
        unaccountable=_unaccountable(
            group, spec.charged_namespace, lacks_leaf=bool(tree and not leaf)
        ),
    )


def rights_key(spec: WorkloadSpec) -> Hashable:
    """All of a spec that `applicant_for` goes by."""
    who = (spec.owner.id, spec.owner.name, spec.group.id, spec.group.name, spec.namespace)
    return (who, spec.group_namespace, spec.uses, spec.evictable, spec.interactive)


def are_current(
    applicants: Iterable[Applicant], directory: Directory, tree: QuotaTree | None
) -> bool:
    """Whether `applicant_for` would leave them all as they are."""
    fresh: dict[Hashable, object] = {}
    for applicant in applicants:
        spec, key = applicant.spec, rights_key(applicant.spec)
        if (rights := fresh.get(key)) is None:
            rights = fresh[key] = _RIGHTS(applicant_for(Applicant(spec=spec), directory, tree))
        if _RIGHTS(applicant) != rights:
            return False
    return True


def _by_namespace(blank: Applicant, tree: QuotaTree | None) -> Applicant:
    namespace = blank.spec.namespace
    leaf = tree.leaves_by_namespace.get(namespace) if tree else None
    lack = f'no leaf of the quota tree holds its namespace "{namespace}" any more'
    accounts = tuple(accounts_in_tree(tree, leaf, blank.spec))
    return replace(
        blank, leaf=leaf, accounts=accounts, unaccountable=lack if tree and not leaf else None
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
