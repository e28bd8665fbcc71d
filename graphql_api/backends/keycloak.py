"""Keycloak's admin API for one realm, with names escaped and failures in Moorage's own errors."""

import asyncio
import json
from typing import Any
from urllib.parse import quote

import httpx
from keycloak import KeycloakConnectionError, KeycloakError, KeycloakOpenIDConnection

from graphql_api.base.documents import Document
from graphql_api.base.errors import Rejected, Unavailable

KEYCLOAK = "Keycloak"

# Without `max`, some lists stop at 100. One long page is several times faster than many short.
EVERYTHING = 2**31 - 1


class _Connection(KeycloakOpenIDConnection):
    """Fetches one token however many requests find the old one expired."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._refreshing = asyncio.Lock()

    async def a_refresh_token(self) -> None:
        expired = self.token
        async with self._refreshing:
            if self.token is expired:
                await super().a_refresh_token()


class Keycloak:
    """A path is given as its segments: `get("groups", group_id, "members")`."""

    def __init__(
        self, *, url: str, realm: str, client_id: str, client_secret: str, timeout: float
    ) -> None:
        self._admin_path = f"admin/realms/{quote(realm, safe='')}"
        self._connection = _Connection(
            server_url=url.rstrip("/") + "/",
            realm_name=realm,
            client_id=client_id,
            client_secret_key=client_secret,
            timeout=timeout,
        )

    async def close(self) -> None:
        await self._connection.keycloak_openid.connection.aclose()
        await self._connection.aclose()

    async def signing_keys(self) -> Document:
        try:
            return await self._connection.keycloak_openid.a_certs()
        except KeycloakError as error:
            raise Unavailable(KEYCLOAK, "its signing keys cannot be read") from error

    async def get(self, *path: str, **query: object) -> Any:
        """The answer, or None if there is no such thing."""
        response = await self._send("GET", path, **query)
        return None if response.status_code == 404 else _checked(response).json()

    async def list(self, *path: str, **query: object) -> list[Document]:
        """A whole list; empty if its owner is gone."""
        return await self.get(*path, max=EVERYTHING, **query) or []

    async def write(
        self, method: str, *path: str, body: object = None, tolerate: tuple[int, ...] = ()
    ) -> None:
        """`tolerate` names the statuses that mean there was nothing left to do."""
        response = await self._send(method, path, data=None if body is None else json.dumps(body))
        if response.status_code not in tolerate:
            _checked(response)

    async def _send(self, method: str, path: tuple[str, ...], **options: object) -> httpx.Response:
        segments = map(_escaped, path)
        send = getattr(self._connection, f"a_raw_{method.lower()}")
        try:
            response: httpx.Response = await send(
                "/".join((self._admin_path, *segments)), **options
            )
        except KeycloakConnectionError as error:
            if isinstance(error.__cause__, httpx.ConnectError | httpx.ConnectTimeout):
                raise Unavailable(KEYCLOAK, "it cannot be reached") from error
            raise Unavailable(KEYCLOAK, "it did not answer", in_doubt=method != "GET") from error
        except KeycloakError as error:
            problem = f"it gave Moorage's client no token (status {error.response_code})"
            raise Unavailable(KEYCLOAK, problem) from error
        return response


def _escaped(segment: str) -> str:
    # Dots alone would be resolved as a relative path. Escaped, Keycloak refuses them.
    return quote(segment, safe="") if segment.strip(".") else segment.replace(".", "%2E")


def _checked(response: httpx.Response) -> httpx.Response:
    status = response.status_code
    if status >= 500 or status in (401, 429):
        wrote = status >= 500 and response.request.method != "GET"
        raise Unavailable(KEYCLOAK, f"it answered with status {status}", in_doubt=wrote)
    if status >= 400:
        raise Rejected(KEYCLOAK, status, _message(response))
    return response


def _message(response: httpx.Response) -> str:
    try:
        answer = response.json()
    except ValueError:
        return f"status {response.status_code}"
    first = (answer.get("errors") or [answer])[0]
    text = first.get("errorMessage") or first.get("error_description") or first.get("error")
    return f"{first['field']}: {text}" if first.get("field") else str(text)
