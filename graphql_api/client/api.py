"""A client of Moorage's public API."""

from typing import Any, Self

import httpx

from graphql_api.base.documents import Document
from graphql_api.base.errors import MoorageError, Unavailable

_TIMEOUT_SECONDS = 60


class ApiError(MoorageError):
    """The first error of an answer."""

    def __init__(self, error: Document) -> None:
        super().__init__(error["message"])
        self.extensions: Document = error.get("extensions") or {}
        self.code: str | None = self.extensions.get("code")


def http_client() -> httpx.AsyncClient:
    return httpx.AsyncClient(timeout=_TIMEOUT_SECONDS, trust_env=False)


class Client:
    def __init__(self, http: httpx.AsyncClient, url: str, token: str) -> None:
        """`url` is the server's origin."""
        self.url = url.rstrip("/")
        self.token = token
        self._http = http

    def with_token(self, token: str) -> Self:
        return type(self)(self._http, self.url, token)

    async def execute(self, query: str, /, **variables: Any) -> Document:
        try:
            response = await self._http.post(
                f"{self.url}/api/graphql",
                json={"query": query, "variables": variables},
                headers={"Authorization": f"Bearer {self.token}"} if self.token else {},
            )
            answer = response.json()
        except (httpx.TransportError, ValueError) as error:
            raise Unavailable("Moorage", f"{self.url} did not answer", in_doubt=True) from error
        if answer.get("errors"):
            raise ApiError(answer["errors"][0])
        data: Document = answer["data"]
        return data

    async def field(self, query: str, /, **variables: Any) -> Any:
        """The value of a document's only root field."""
        [value] = (await self.execute(query, **variables)).values()
        return value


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
