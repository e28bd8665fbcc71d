"""Keycloak's admin API for one realm, with names escaped and failures in Moorage's own errors."""

import asyncio
import json
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx
import jwt
from keycloak import KeycloakConnectionError, KeycloakError, KeycloakOpenIDConnection

from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import Forbidden, Rejected, Unauthenticated, Unavailable

KEYCLOAK = "Keycloak"
# Of a name or an attribute. Keycloak answers a longer one with status 500.
LONGEST_VALUE = 255

# Without `max`, some lists stop at 100. One long page is several times faster than many short.
EVERYTHING = 2**31 - 1


@dataclass(frozen=True)
class Login:
    """Who signs in, if that is not a service account of the managed realm itself."""

    realm: str
    username: str | None = None
    password: str | None = field(default=None, repr=False)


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
        self,
        *,
        url: str,
        realm: str,
        client_id: str,
        client_secret: str | None,
        timeout: float,
        login: Login | None = None,
    ) -> None:
        login = login or Login(realm)
        self._admin_path = f"admin/realms/{quote(realm, safe='')}"
        self._token_path = f"realms/{quote(realm, safe='')}/protocol/openid-connect/token"
        # For requests that are not made as Moorage's own client.
        self._http = httpx.AsyncClient(base_url=url, timeout=timeout)
        self._connection = _Connection(
            server_url=url.rstrip("/") + "/",
            realm_name=login.realm,
            username=login.username,
            password=login.password,
            grant_type="password" if login.username else "client_credentials",
            client_id=client_id,
            client_secret_key=client_secret,
            timeout=timeout,
        )

    async def close(self) -> None:
        await self._connection.keycloak_openid.connection.aclose()
        await self._connection.aclose()
        await self._http.aclose()

    async def sign_in(self) -> None:
        """Requests sign in by themselves. This one says why that fails."""
        try:
            await self._connection.a_get_token()
        except KeycloakConnectionError as error:
            raise _outage("GET", error.__cause__) from error
        except KeycloakError as error:
            status = error.response_code or 0
            if status >= 500:
                raise Unavailable(KEYCLOAK, f"it answered with status {status}") from error
            if status in (400, 401, 403):
                problem = _message(httpx.Response(status, content=error.response_body))
            else:
                problem = f"status {status}. Check its URL, which may end in /auth, and the realm"
            raise Unauthenticated(f"Keycloak refused the sign-in: {problem}.") from error

    async def signing_keys(self) -> Document:
        try:
            return await self._connection.keycloak_openid.a_certs()
        except KeycloakError as error:
            raise Unavailable(KEYCLOAK, "its signing keys cannot be read") from error

    async def own_roles(self, client: str) -> set[str]:
        """That client's roles, as Moorage's own access token lists them."""
        try:
            await self._connection.a_get_token()
        except KeycloakError as error:
            raise Unavailable(KEYCLOAK, "it gave Moorage's client no token") from error
        token = dig(self._connection.token, "access_token")
        claims = jwt.decode(token, options={"verify_signature": False})
        return set(dig(claims, "resource_access", client, "roles") or ())

    async def get(self, *path: str, **query: object) -> Any:
        """The answer, or None if there is no such thing."""
        response = await self._send("GET", path, **query)
        return None if response.status_code == 404 else _checked(response).json()

    async def list(self, *path: str, **query: object) -> list[Document]:
        """A whole list; empty if its owner is gone."""
        return await self.get(*path, max=EVERYTHING, **query) or []

    async def write(
        self,
        method: str,
        *path: str,
        body: object = None,
        tolerate: tuple[int, ...] = (),
        **query: object,
    ) -> None:
        """`tolerate` names the statuses that mean there was nothing left to do."""
        data = None if body is None else json.dumps(body)
        response = await self._send(method, path, data=data, **query)
        if response.status_code not in tolerate:
            _checked(response)

    async def write_as(self, access_token: str, method: str, *path: str, body: object) -> None:
        """With a caller's own rights, for what Keycloak does not allow Moorage."""
        headers = {"Authorization": f"Bearer {access_token}"}
        response = await self._direct(method, self._url_of(path), json=body, headers=headers)
        if response.status_code in (401, 403):
            raise Forbidden("Keycloak does not let your token do this. Sign in again, and retry.")
        _checked(response)

    async def grant(self, **form: str) -> Document | None:
        """The token endpoint's answer, or None if it refuses the grant."""
        response = await self._direct("POST", self._token_path, data=form)
        if response.status_code in (400, 401, 403):
            return None
        tokens: Document = _checked(response).json()
        return tokens

    async def _direct(self, method: str, url: str, **options: Any) -> httpx.Response:
        try:
            return await self._http.request(method, url, **options)
        except httpx.TransportError as error:
            raise _outage(method, error) from error

    async def _send(self, method: str, path: tuple[str, ...], **options: object) -> httpx.Response:
        send = getattr(self._connection, f"a_raw_{method.lower()}")
        try:
            response: httpx.Response = await send(self._url_of(path), **options)
        except KeycloakConnectionError as error:
            raise _outage(method, error.__cause__) from error
        except KeycloakError as error:
            problem = f"it gave Moorage's client no token (status {error.response_code})"
            raise Unavailable(KEYCLOAK, problem) from error
        return response

    def _url_of(self, path: tuple[str, ...]) -> str:
        return "/".join((self._admin_path, *map(_escaped, path)))


def _outage(method: str, cause: BaseException | None) -> Unavailable:
    if isinstance(cause, httpx.ConnectError | httpx.ConnectTimeout):
        return Unavailable(KEYCLOAK, "it cannot be reached")
    return Unavailable(KEYCLOAK, "it did not answer", in_doubt=method != "GET")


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
