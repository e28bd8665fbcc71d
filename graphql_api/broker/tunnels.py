"""-L, -D and -R. The UAI connects and listens; the broker never does so for a user."""

from collections.abc import Awaitable, Callable
from typing import Any

import asyncssh
from asyncssh import SSHListener, SSHServerConnection

from graphql_api.base.errors import MoorageError
from graphql_api.broker.channels import TunnelEnd
from graphql_api.broker.login import Login


class Tunnels:
    def __init__(self, client: SSHServerConnection, login: Login) -> None:
        self._client = client
        self._login = login

    async def to_port(self, host: str, port: int, from_host: str, from_port: int) -> TunnelEnd:
        uai = await self._uai()
        return await _pair(uai.create_connection, host, port, from_host, from_port)

    async def to_socket(self, path: str) -> TunnelEnd:
        return await _pair((await self._uai()).create_unix_connection, path)

    async def from_port(self, host: str, port: int) -> SSHListener | None:
        def call_back(from_host: str, from_port: int) -> Awaitable[TunnelEnd]:
            bound = listener.get_port()
            return _pair(self._client.create_connection, host, bound, from_host, from_port)

        try:
            listener = await (await self._uai()).create_server(call_back, host, port)
        except (asyncssh.ChannelListenError, asyncssh.ChannelOpenError):
            return None
        return listener

    async def from_socket(self, path: str) -> SSHListener | None:
        def call_back() -> Awaitable[TunnelEnd]:
            return _pair(self._client.create_unix_connection, path)

        try:
            return await (await self._uai()).create_unix_server(call_back, path)
        except (asyncssh.ChannelListenError, asyncssh.ChannelOpenError):
            return None

    async def _uai(self) -> asyncssh.SSHClientConnection:
        try:
            return await self._login.uai.connection()
        except MoorageError as error:
            raise asyncssh.ChannelOpenError(asyncssh.OPEN_CONNECT_FAILED, str(error)) from None


async def _pair(open_channel: Callable[..., Awaitable[Any]], *address: object) -> TunnelEnd:
    """Open the far channel. asyncssh accepts the near one before either can hear anything."""
    near, far = TunnelEnd(), TunnelEnd()
    near.join(far)
    await open_channel(lambda: far, *address)
    return near
