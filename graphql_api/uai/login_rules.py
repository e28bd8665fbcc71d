"""Whom an SSH user name stands for, and when a login loses its right. No I/O."""

from collections.abc import Container, Iterator

from graphql_api.identity.directory import Directory
from graphql_api.identity.model import User
from graphql_api.workloads.spec import WorkloadSpec

# Twice the longest name that Keycloak stores.
_LONGEST_LOGIN = 511


def readings(login: str, directory: Directory) -> Iterator[tuple[User, str | None]]:
    """Each user that it could name, with the group. Both may hold a "+", so the key decides."""
    if len(login) > _LONGEST_LOGIN:
        return
    splits = [(login[:at], login[at + 1 :]) for at, letter in enumerate(login) if letter == "+"]
    for name, group in ((login, None), *reversed(splits)):
        # Keycloak keeps names in lower case, except for some that come from a directory.
        if user := directory.find_user(name) or directory.find_user(name.lower()):
            yield user, group


def lost_right(spec: WorkloadSpec, directory: Directory, unsettled: Container[str]) -> str | None:
    """Why its owner may no longer be logged in to a UAI.

    A change revokes before it grants, so the grant of an `unsettled` subject may be on the move.
    """
    user, group = directory.users.get(spec.owner.id), directory.groups.get(spec.group.id)
    if user is None or not user.enabled:
        return f"The user {spec.owner.name} is disabled or deleted."
    if group is None or not directory.is_member(user.id, group.id):
        return f'{user.username} is no longer a member of "{spec.group.name}".'
    for use in spec.uses:
        if use.required and use.subject not in unsettled and not directory.holds(group, use.role):
            return f'The group "{group.name}" is no longer granted the {use.noun} "{use.name}".'
    return None
