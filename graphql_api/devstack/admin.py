"""Calls the public API as the local realm's administrator."""

import contextlib
from collections.abc import AsyncIterator, Iterator, Mapping
from datetime import timedelta

import httpx

from graphql_api.base.clock import utc_now
from graphql_api.base.documents import Document
from graphql_api.client.api import ApiError, Client, http_client
from graphql_api.devstack.local_realm import ADMIN_USER
from graphql_api.install.realm import CLI_CLIENT

_TOKEN_LIFETIME = timedelta(days=30)


def issuer_of(env: Mapping[str, str]) -> str:
    return f"{env['KEYCLOAK_URL']}/realms/{env['KEYCLOAK_REALM']}"


async def sign_in(
    http: httpx.AsyncClient, issuer: str, client_id: str, username: str, password: str
) -> str:
    """An access token by the password grant, which only the local realm allows."""
    form = {"grant_type": "password", "client_id": client_id}
    response = await http.post(
        f"{issuer}/protocol/openid-connect/token",
        data={**form, "username": username, "password": password},
    )
    answer = response.json()
    if "access_token" not in answer:
        raise ApiError({"message": f"{username} cannot sign in: {answer.get('error_description')}"})
    return str(answer["access_token"])


@contextlib.asynccontextmanager
async def administrator(env: Mapping[str, str]) -> AsyncIterator[Client]:
    issuer = issuer_of(env)
    async with http_client() as http:
        token = await sign_in(http, issuer, CLI_CLIENT, ADMIN_USER, env["MOORAGE_ADMIN_PASSWORD"])
        yield Client(http, env["MOORAGE_URL"], token)


async def new_token(admin: Client, name: str, scopes: list[str]) -> str:
    expiry = (utc_now() + _TOKEN_LIFETIME).isoformat()
    created = await admin.field(
        "mutation($data: ApiTokenInput!) { createApiToken(data: $data) { token } }",
        data={"name": name, "scopes": scopes, "expiresAt": expiry},
    )
    return str(created["token"])


async def create(admin: Client, kind: str, data: Document) -> Document:
    mutation = f"mutation($data: {kind}CreateInput!) {{ create{kind}(data: $data) {{ id }} }}"
    return dict(await admin.field(mutation, data=data))


@contextlib.contextmanager
def unless_present() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if "CONFLICT" not in str(error.code):
            raise
