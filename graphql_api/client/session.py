"""A client that a person uses: it finds its server, and keeps its sign-in fresh."""

import contextlib
import time
from collections.abc import AsyncIterator
from typing import Any

import httpx

from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput, Unauthenticated
from graphql_api.client import device_flow, logins
from graphql_api.client.addresses import is_loopback
from graphql_api.client.api import ApiError, Client, http_client
from graphql_api.client.servers import TOKEN, Server


class Session(Client):
    def __init__(self, http: httpx.AsyncClient, server: Server) -> None:
        super().__init__(http, server.url, server.token)
        self.defaults = server.defaults
        self._login = server.login

    async def execute(self, query: str, /, **variables: Any) -> Document:
        try:
            return await super().execute(query, **variables)
        except ApiError as error:
            if error.code != "UNAUTHENTICATED" or self._login is None:
                raise
        # The realm's keys may have changed, or this machine's clock.
        await self._renew()
        return await super().execute(query, **variables)

    async def _headers(self) -> dict[str, str]:
        if self._login:
            if time.time() >= self._login.renew_at:
                await self._renew()
            self.token = self._login.access_token
        if not self.token:
            raise self._signed_out()
        return await super()._headers()

    async def _renew(self) -> None:
        async with logins.locked(self.url):
            if (login := logins.find(self.url)) is None:
                raise self._signed_out()
            # Unless another command has just done it.
            if login == self._login or time.time() >= login.renew_at:
                logins.save(login := await device_flow.renewed(self._http, login))
            self._login = login

    def _signed_out(self) -> Unauthenticated:
        return Unauthenticated(
            f"You are not signed in. Run `moorage login {self.url}`, or set {TOKEN}."
        )


def http_client_for(url: str) -> httpx.AsyncClient:
    """A proxy could not reach this machine's loopback, and should not see its tokens."""
    try:
        return http_client(trust_env=not is_loopback(url))
    except (OSError, ValueError, ImportError, httpx.InvalidURL) as error:
        raise BadInput("SSL_CERT_FILE or a proxy variable", f"cannot be used: {error}") from None


@contextlib.asynccontextmanager
async def open_session(server: Server) -> AsyncIterator[Session]:
    async with http_client_for(server.url) as http:
        yield Session(http, server)
