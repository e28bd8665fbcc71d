"""Meets one client: authenticates it, and then hands its requests to its login."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable
from functools import partial
from typing import Protocol

import asyncssh
from asyncssh import SSHListener, SSHServerConnection

from graphql_api.base.errors import MoorageError
from graphql_api.broker.channels import TunnelEnd
from graphql_api.broker.dialer import public_line
from graphql_api.broker.failures import Failures
from graphql_api.broker.login import Login, Visitor
from graphql_api.broker.moorage import Moorage, patiently
from graphql_api.broker.sessions import Session
from graphql_api.broker.tunnels import Tunnels
from graphql_api.broker.wording import sentence

AUTHENTICATION_SECONDS = 60
_OUTAGE_SECONDS = 45

log = logging.getLogger(__name__)


class House(Protocol):
    moorage: Moorage
    failures: Failures

    def admit(self, client: SSHServerConnection, visitor: Visitor) -> Login: ...


class Door(asyncssh.SSHServer):
    def __init__(self, house: House) -> None:
        self._house = house
        self._client: SSHServerConnection
        self._address = ""
        # Set while it would count as a failure if the connection ended.
        self._attempted_name: str | None = None
        self._visitor: Visitor | None = None
        self._login: Login | None = None
        self._tunnels: Tunnels

    def connection_made(self, conn: SSHServerConnection) -> None:
        self._client = conn
        self._address = conn.get_extra_info("peername", [""])[0]

    def connection_lost(self, exc: Exception | None) -> None:
        if self._login:
            self._login.end("The client left.")
        elif (name := self._attempted_name) is not None:
            self._house.failures.record(self._address, name, time.monotonic())
            facts = {"user": name[:100], "client": self._address}
            log.info("authentication failed", extra={"facts": facts})

    def begin_auth(self, username: str) -> bool:
        if wait := self._house.failures.seconds_barred(self._address, username, time.monotonic()):
            raise _refusal(f"Too many failed logins. Try again in {math.ceil(wait)} s.")
        self._attempted_name = username
        return True

    def public_key_auth_supported(self) -> bool:
        return True

    async def validate_public_key(self, username: str, key: asyncssh.SSHKey) -> bool:
        """Asked when a key is offered, and again just before its signature is checked."""
        visitor = Visitor(username, public_line(key), self._address)
        if visitor != self._visitor:
            is_known = await self._is_known(visitor)
            self._attempted_name, self._visitor = username, visitor if is_known else None
        return self._visitor is not None

    async def _is_known(self, visitor: Visitor) -> bool:
        ask = partial(self._house.moorage.knows_key, visitor.name, visitor.public_key)
        try:
            async with asyncio.timeout(_OUTAGE_SECONDS):
                return await patiently(ask, self._ask_for_patience)
        except (TimeoutError, MoorageError) as error:
            self._attempted_name = None
            raise _refusal(str(error) or "Moorage does not answer. Try again shortly.") from None

    def _ask_for_patience(self, text: str) -> None:
        self._attempted_name = None  # Whoever leaves while Moorage is away has not failed.
        self._client.send_auth_banner(sentence(text) + "\n")

    def auth_completed(self) -> None:
        assert self._visitor
        self._login = self._house.admit(self._client, self._visitor)
        self._tunnels = Tunnels(self._client, self._login)

    def session_requested(self) -> Session:
        assert self._login
        return Session(self._login)

    def connection_requested(
        self, dest_host: str, dest_port: int, orig_host: str, orig_port: int
    ) -> Awaitable[TunnelEnd]:
        return self._tunnels.to_port(dest_host, dest_port, orig_host, orig_port)

    def unix_connection_requested(self, dest_path: str) -> Awaitable[TunnelEnd]:
        return self._tunnels.to_socket(dest_path)

    async def server_requested(self, listen_host: str, listen_port: int) -> SSHListener | bool:
        return await self._tunnels.from_port(listen_host, listen_port) or False

    async def unix_server_requested(self, listen_path: str) -> SSHListener | bool:
        return await self._tunnels.from_socket(listen_path) or False


def _refusal(reason: str) -> asyncssh.DisconnectError:
    return asyncssh.DisconnectError(asyncssh.DISC_BY_APPLICATION, sentence(reason))
