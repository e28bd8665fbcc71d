"""One login's connections to its UAI."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar, cast

import asyncssh
from asyncssh import SSHClientChannel, SSHClientConnection, SSHClientSession

from graphql_api.base.errors import MoorageError

S = TypeVar("S", bound=SSHClientSession[bytes])

# An sshd takes ten sessions on a connection, unless it is set otherwise.
_MOST_CONNECTIONS = 20
MOST_SESSIONS = 10 * _MOST_CONNECTIONS
_NO_MORE_SESSIONS = (asyncssh.OPEN_ADMINISTRATIVELY_PROHIBITED, asyncssh.OPEN_CONNECT_FAILED)

_Place = tuple[int, str | None]


class Uai:
    """Usually one connection. Sessions beyond sshd's limit spill over into further ones.

    asyncssh forwards an agent for a whole connection, so sessions with one have their own.
    """

    def __init__(self, connect: Callable[[str | None], Awaitable[SSHClientConnection]]) -> None:
        self._connect = connect
        self._connections: dict[_Place, asyncio.Future[SSHClientConnection]] = {}
        self._closed_because: str | None = None

    async def connection(self, number: int = 0, agent: str | None = None) -> SSHClientConnection:
        if self._closed_because is None:
            place = (number, agent)
            if place not in self._connections:
                self._connections[place] = asyncio.ensure_future(self._connect(agent))
            connecting = self._connections[place]
            await asyncio.wait([connecting])
        if self._closed_because is not None:
            raise MoorageError(self._closed_because)
        if connecting.exception() and self._connections.get(place) is connecting:
            del self._connections[place]
        return connecting.result()

    async def open_session(
        self, new_session: Callable[[], S], *, agent: str | None, **request: Any
    ) -> tuple[SSHClientChannel[bytes], S]:
        for number in itertools.count():
            connection = await self.connection(number, agent)
            try:
                channel, session = await connection.create_session(new_session, **request)
                break
            except asyncssh.ChannelOpenError as error:
                is_full = error.code in _NO_MORE_SESSIONS and not connection.is_closed()
                if not is_full or number + 1 == _MOST_CONNECTIONS:
                    raise
        return channel, cast(S, session)

    def close(self, reason: str) -> None:
        self._closed_because = reason
        for connecting in self._connections.values():
            if not connecting.cancel() and not connecting.exception():
                connecting.result().close()
        self._connections.clear()
