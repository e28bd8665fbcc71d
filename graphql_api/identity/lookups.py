"""Finds ids by name in Keycloak itself, and compares attributes by their digests."""

from collections.abc import Collection

from graphql_api.backends.keycloak import Keycloak
from graphql_api.base.names import digest

# An empty list stands for an attribute that is absent.
AttributeValues = dict[str, list[str]]


async def find_user_id(keycloak: Keycloak, username: str) -> str | None:
    users = await keycloak.list("users", username=username, exact="true")
    return next((user["id"] for user in users if user["username"] == username), None)


async def find_group_id(keycloak: Keycloak, name: str) -> str | None:
    groups = await keycloak.list("groups", search=name, exact="true")
    return next((group["id"] for group in groups if group["name"] == name), None)


async def find_client_id(keycloak: Keycloak, name: str) -> str | None:
    return next((client["id"] for client in await keycloak.list("clients", clientId=name)), None)


def digests_of(attributes: AttributeValues, keys: Collection[str]) -> dict[str, str]:
    return {key: digest(*sorted(attributes.get(key, ()))) for key in keys}
