"""Writes users, groups and roles straight into Keycloak."""

import contextlib
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping

from graphql_api.backends.keycloak import Keycloak, Login
from graphql_api.base.documents import Document
from graphql_api.devstack.local_realm import ADMIN_USER
from graphql_api.install.realm import EVERYONE

# A large import is much slower than the same in parts.
_BATCH = 20


@contextlib.asynccontextmanager
async def as_master(env: Mapping[str, str]) -> AsyncIterator[Keycloak]:
    keycloak = Keycloak(
        url=env["KEYCLOAK_URL"],
        realm=env["KEYCLOAK_REALM"],
        client_id="admin-cli",
        client_secret=None,
        timeout=60,
        login=Login("master", env["KEYCLOAK_ADMIN"], env["KEYCLOAK_ADMIN_PASSWORD"]),
    )
    try:
        yield keycloak
    finally:
        await keycloak.close()


async def import_in_parts(
    keycloak: Keycloak, roles: list[Document], groups: list[Document], users: list[Document]
) -> None:
    """What exists already is left as it is."""
    imports: list[Document] = [
        *({"roles": {"realm": batch}} for batch in _batches(roles)),
        *({"groups": batch} for batch in _batches(groups)),
        *({"users": batch} for batch in _batches(users)),
    ]
    for each in imports:
        await keycloak.write("POST", "partialImport", body={"ifResourceExists": "SKIP", **each})


async def join_administrator(keycloak: Keycloak, group_ids: Iterable[str]) -> None:
    [admin] = await keycloak.get("users", exact="true", username=ADMIN_USER)
    for group_id in group_ids:
        await keycloak.write("PUT", "users", admin["id"], "groups", group_id)


async def grant_to_everyone(keycloak: Keycloak, roles: Iterable[str]) -> None:
    everyone = await keycloak.get("group-by-path", EVERYONE)
    found = [await keycloak.get("roles", each) for each in roles]
    await keycloak.write("POST", "groups", everyone["id"], "role-mappings", "realm", body=found)


def _batches(items: list[Document]) -> Iterator[list[Document]]:
    return (items[start : start + _BATCH] for start in range(0, len(items), _BATCH))
