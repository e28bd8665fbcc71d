"""Adds what Moorage needs to a realm that others may also use. It takes nothing away.

Everything is read before anything is written, so a refusal leaves the realm as it was. Each step is
one that the realm still lacks, so a run that was cut short is completed by the next.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from graphql_api.backends.keycloak import Keycloak
from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput, Conflict, NotFound
from graphql_api.base.names import is_uuid
from graphql_api.identity.lookups import find_client_id, find_group_id
from graphql_api.identity.model import ADMIN_CLIENT, PREDEFINED_ENVS, VOLUME_CAPACITY
from graphql_api.install import realm as parts
from graphql_api.install.client_setup import Step, client_steps, role_steps, scope_steps

# Moorage reads `sub`, which comes from the first since Keycloak 25, and hands callers' roles on.
_BUILT_IN_SCOPES = ("basic", "roles")


@dataclass(frozen=True)
class Wanted:
    realm: str = parts.REALM
    origins: Sequence[str] = ()
    client_id: str = parts.SERVER_CLIENT
    client_secret: str | None = field(default=None, repr=False)
    playground_client_id: str = parts.PLAYGROUND_CLIENT
    audience: str = parts.AUDIENCE
    audience_for: Sequence[str] = ()
    everyone: str = parts.EVERYONE


async def missing_steps(keycloak: Keycloak, wanted: Wanted) -> list[Step]:
    """In the order in which they must be taken."""
    settings = await keycloak.get()
    if settings is None:
        raise NotFound("The realm", wanted.realm)
    if await find_client_id(keycloak, ADMIN_CLIENT) is None:
        problem = f"has no client {ADMIN_CLIENT} that this administrator can see"
        raise BadInput(f'The realm "{wanted.realm}"', f"{problem}; master never has one")
    steps = []
    if not settings.get("adminEventsEnabled"):
        steps.append(Step("Switch on admin events", partial(switch_on_admin_events, keycloak)))
    steps += await _profile_steps(keycloak)
    steps += await _everyone_steps(keycloak, wanted.everyone)
    return steps + await _access_steps(keycloak, wanted)


async def switch_on_admin_events(keycloak: Keycloak) -> None:
    # Not by an update of the realm, which resets the device and CIBA policies if it omits them.
    events = await keycloak.get("events", "config")
    # Keycloak lists its defaults here if none were chosen, and sending them back would fix them.
    events.pop("enabledEventTypes", None)
    await keycloak.write("PUT", "events", "config", body=events | {"adminEventsEnabled": True})


async def _profile_steps(keycloak: Keycloak) -> list[Step]:
    profile = await keycloak.get("users", "profile")
    policy = profile and profile.get("unmanagedAttributePolicy")
    if profile is None or policy in ("ENABLED", parts.ATTRIBUTE_POLICY):
        return []
    if not policy:
        summary = "Let administrators write users' unmanaged attributes"
        profile["unmanagedAttributePolicy"] = parts.ATTRIBUTE_POLICY
    else:
        # Somebody chose to make them read-only, so only Moorage's own become writable.
        declared = {attribute["name"] for attribute in profile["attributes"]}
        names = [name for name in (VOLUME_CAPACITY, PREDEFINED_ENVS) if name not in declared]
        if not names:
            return []
        summary = f"Add {', '.join(names)} to the user profile, for administrators only"
        permissions = {"view": ["admin"], "edit": ["admin"]}
        profile["attributes"] += [{"name": name, "permissions": permissions} for name in names]
    return [Step(summary, partial(keycloak.write, "PUT", "users", "profile", body=profile))]


async def _everyone_steps(keycloak: Keycloak, name: str) -> list[Step]:
    async def make_default() -> None:
        found = group_id or await find_group_id(keycloak, name)
        await keycloak.write("PUT", "default-groups", str(found))

    group_id = name if is_uuid(name) else await find_group_id(keycloak, name)
    as_default = Step(f"Make new users members of the group {name}", make_default)
    if group_id is None:
        create = partial(keycloak.write, "POST", "groups", body={"name": name})
        return [Step(f"Create the group {name}", create), as_default]
    group = await keycloak.get("groups", group_id)
    if group is None:
        raise NotFound("The group", name)
    is_default = any(each["id"] == group_id for each in await keycloak.get("default-groups"))
    # Global grants hold without membership, and new users must not gain others' roles by it.
    has_roles = group.get("realmRoles") or group.get("clientRoles")
    return [] if is_default or has_roles else [as_default]


async def _access_steps(keycloak: Keycloak, wanted: Wanted) -> list[Step]:
    scopes = {scope["name"]: scope for scope in await keycloak.get("client-scopes")}
    built_in = [name for name in _BUILT_IN_SCOPES if name in scopes]
    audience = parts.audience_scope(wanted.audience)
    steps = _audience_steps(keycloak, audience, scopes.get(audience["name"]))

    server = parts.server_client(wanted.client_id, wanted.origins)
    if wanted.client_secret:
        server["secret"] = wanted.client_secret
    public = [
        parts.cli_client(),
        parts.playground_client(wanted.playground_client_id, wanted.origins),
    ]
    own = [client["clientId"] for client in (server, *public)]
    if len(set(own)) < len(own):
        raise BadInput("The clients", f"need three different ids, not {', '.join(own)}")
    for client in (server, *public):
        steps += await client_steps(keycloak, client)
    steps += await role_steps(keycloak, wanted.client_id, parts.SERVER_ROLES)

    # The audience is no default of the realm, or any application there could act for its users in
    # Moorage. The server's own client needs none.
    needed = {client["clientId"]: [*built_in, audience["name"]] for client in public}
    needed[wanted.client_id] = built_in
    for name in wanted.audience_for:
        if name not in own and await find_client_id(keycloak, name) is None:
            raise NotFound("The client", name)
        needed.setdefault(name, [audience["name"]])
    for name, its_scopes in needed.items():
        steps += await scope_steps(keycloak, name, its_scopes)
    return steps


def _audience_steps(keycloak: Keycloak, scope: Document, existing: Document | None) -> list[Step]:
    name, [mapper] = scope["name"], scope["protocolMappers"]
    if existing is None:
        create = partial(keycloak.write, "POST", "client-scopes", body=scope)
        return [Step(f"Create the client scope {name}", create)]
    key = "included.custom.audience"
    audiences = (each["config"].get(key) for each in existing.get("protocolMappers", ()))
    if mapper["config"][key] not in audiences:
        raise Conflict(
            f'The client scope "{name}" exists, and does not add the audience. '
            "Rename or delete it, or choose another --audience."
        )
    return []
