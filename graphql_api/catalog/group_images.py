"""What a group's admins may do with images: only their own group's, for that group alone."""

from typing import Any

from graphql_api.base.documents import dig
from graphql_api.base.errors import Forbidden
from graphql_api.catalog.images import LOGIN_DEFAULT
from graphql_api.definitions.grants import GrantEdit
from graphql_api.definitions.kind import Definition, Fields
from graphql_api.identity.caller import Caller


def check_image_change(
    caller: Caller, stored: Definition[Any] | None, role: str, fields: Fields, edit: GrantEdit
) -> None:
    """The stored image says whose it is, never the input."""
    if caller.is_admin:
        return
    spec = dig(stored.manifest, "spec") if stored else {"groupName": fields.get("groupName")}
    owner = dig(spec, "groupName")
    if not (owner and isinstance(owner, str)):
        raise Forbidden("Only an administrator may change an image that belongs to no group.")
    group = caller.managed_group("groupName", owner)
    unchanged = {"groupName": owner, "useImagePullSecret": dig(spec, "pullSecret") or None}
    for field, value in unchanged.items():
        if (fields.get(field, value) or None) != value:
            caller.require_admin(f"set {field}")
    if bool(fields.get(LOGIN_DEFAULT)) and not dig(spec, LOGIN_DEFAULT):
        caller.require_admin(f"set {LOGIN_DEFAULT}")
    # An administrator's pull secret must not be spent on another repository.
    urls = (
        name
        for name in ("url", "urlForGpu")
        if fields.get(name, dig(spec, name)) != dig(spec, name)
    )
    if unchanged["useImagePullSecret"] and (moved := next(urls, None)):
        caller.require_admin(f"set {moved} of an image that has a pull secret")
    # A new image starts with no grants, whoever holds a role that an earlier one left.
    is_global = stored is not None and caller.directory.is_global(role)
    if edit.is_global not in (None, is_global):
        caller.require_admin("set global")
    if {*edit.connect, *edit.disconnect} - {group.id}:
        caller.require_admin("grant an image to another group")
