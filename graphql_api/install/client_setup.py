"""What one client of an existing realm lacks.

A step finds ids when it is taken, since an earlier one may create the client or the scope.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial

from graphql_api.backends.keycloak import Keycloak
from graphql_api.base.documents import Document
from graphql_api.base.errors import Conflict, NotFound
from graphql_api.identity.lookups import find_client_id
from graphql_api.identity.model import ADMIN_CLIENT


@dataclass(frozen=True)
class Step:
    summary: str
    take: Callable[[], Awaitable[None]]


async def client_secret(keycloak: Keycloak, name: str) -> str:
    answer = await keycloak.get("clients", await _id_of(keycloak, name), "client-secret")
    if not answer.get("value"):
        raise NotFound("The secret of the client", name)
    return str(answer["value"])


async def client_steps(keycloak: Keycloak, wanted: Document) -> list[Step]:
    name = wanted["clientId"]
    client = await _find(keycloak, name)
    if client is None:
        create = partial(keycloak.write, "POST", "clients", body=wanted)
        return [Step(f"Create the client {name}", create)]
    if problem := await _unfitness(keycloak, client, wanted):
        raise Conflict(f'The client "{name}" exists, and {problem}. Nothing was changed.')
    changes: Document = {}
    words = []
    if wanted.get("serviceAccountsEnabled") and not client["serviceAccountsEnabled"]:
        changes["serviceAccountsEnabled"] = True
        words.append("a service account")
    for key, title in (("redirectUris", "the redirect"), ("webOrigins", "the web origin")):
        present = client.get(key, [])
        if missing := [each for each in wanted.get(key, ()) if each not in present]:
            changes[key] = [*present, *missing]
            words += (f"{title} {each}" for each in missing)

    async def update() -> None:
        # Sent whole, since Keycloak switches off some of what an update leaves out.
        current = await keycloak.get("clients", client["id"])
        await keycloak.write("PUT", "clients", client["id"], body=current | changes)

    return [Step(f"Give the client {name} {', '.join(words)}", update)] if changes else []


async def scope_steps(keycloak: Keycloak, name: str, scopes: Sequence[str]) -> list[Step]:
    if client := await _find(keycloak, name):
        present = client["defaultClientScopes"]
    else:
        present = [each["name"] for each in await keycloak.get("default-default-client-scopes")]

    async def attach(scope: str) -> None:
        client_id = await _id_of(keycloak, name)
        ids = {each["name"]: each["id"] for each in await keycloak.get("client-scopes")}
        # While a scope is optional, Keycloak ignores the request to make it a default.
        optional = ("clients", client_id, "optional-client-scopes")
        if any(each["name"] == scope for each in await keycloak.get(*optional)):
            await keycloak.write("DELETE", *optional, ids[scope])
        await keycloak.write("PUT", "clients", client_id, "default-client-scopes", ids[scope])

    return [
        Step(f"Give the client {name} the scope {scope}", partial(attach, scope))
        for scope in scopes
        if scope not in present
    ]


async def role_steps(keycloak: Keycloak, name: str, roles: Sequence[str]) -> list[Step]:
    """Its service account must hold the roles, and its tokens must be allowed to carry them."""
    client, owner = await _find(keycloak, name), await _id_of(keycloak, ADMIN_CLIENT)

    async def of_account() -> tuple[str, ...]:
        account = await keycloak.get(
            "clients", await _id_of(keycloak, name), "service-account-user"
        )
        return ("users", account["id"], "role-mappings", "clients", owner)

    async def of_tokens() -> tuple[str, ...]:
        return ("clients", await _id_of(keycloak, name), "scope-mappings", "clients", owner)

    async def lacking(path: tuple[str, ...]) -> list[str]:
        held = {role["name"] for role in await keycloak.get(*path, "composite")}
        return [role for role in roles if role not in held]

    async def add(place: Callable[[], Awaitable[tuple[str, ...]]], names: Sequence[str]) -> None:
        found = [await keycloak.get("clients", owner, "roles", role) for role in names]
        await keycloak.write("POST", *await place(), body=found)

    steps = []
    has_account = client and client["serviceAccountsEnabled"]
    if missing := await lacking(await of_account()) if has_account else roles:
        summary = f"Give the service account of {name} the roles {', '.join(missing)}"
        steps.append(Step(summary, partial(add, of_account, missing)))
    if client and not client["fullScopeAllowed"] and (missing := await lacking(await of_tokens())):
        summary = f"Let the tokens of {name} carry the roles {', '.join(missing)}"
        steps.append(Step(summary, partial(add, of_tokens, missing)))
    return steps


async def _unfitness(keycloak: Keycloak, client: Document, wanted: Document) -> str | None:
    """What could be mended only by changing how others use the client."""
    if not client["enabled"]:
        return "is disabled"
    if client.get("protocol", wanted["protocol"]) != wanted["protocol"] or client["bearerOnly"]:
        return "cannot sign in with OpenID Connect"
    if client["publicClient"] != wanted["publicClient"]:
        return f"must be {'public' if wanted['publicClient'] else 'confidential'}"
    secret = wanted.get("secret")
    if secret and secret != await client_secret(keycloak, client["clientId"]):
        return "has another secret than MOORAGE_KEYCLOAK_CLIENT_SECRET"
    return None


async def _find(keycloak: Keycloak, name: str) -> Document | None:
    return next(iter(await keycloak.list("clients", clientId=name)), None)


async def _id_of(keycloak: Keycloak, name: str) -> str:
    if client_id := await find_client_id(keycloak, name):
        return client_id
    raise NotFound("The client", name)
