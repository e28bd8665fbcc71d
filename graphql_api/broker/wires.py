"""The TCP connections under asyncssh, with what a relay needs and it lacks there.

It sends all that a peer's window allows, whether or not the socket takes it. Some clients offer
a window of gigabytes, which on a slow link would end up in the broker's memory. And its cost is
mostly by the packet, so it pays to send fewer, and to send them together.
"""

import asyncio
from collections.abc import Callable
from typing import Any, cast

from asyncssh.connection import SSHConnection
from asyncssh.constants import MSG_IGNORE

# Above the window of OpenSSH, for which the channels' own flow control is enough.
_FULL_BYTES = 4 * 2**20
_RESUME_BYTES = _FULL_BYTES - 2**16
_BACKLOG = 2048


class _Gathering(asyncio.Transport):
    """Sends all that is written in one turn of the event loop with one system call."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._pending: list[Any] = []

    def write(self, data: Any) -> None:
        if not self._pending:
            asyncio.get_running_loop().call_soon(self._flush)
        self._pending.append(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def abort(self) -> None:
        self._flush()
        self._transport.abort()

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self._transport.get_extra_info(name, default)

    def _flush(self) -> None:
        pending, self._pending = self._pending, []
        if pending and not self._transport.is_closing():
            self._transport.write(b"".join(pending))


def _leave_out_empty_packets(connection: SSHConnection) -> None:
    """One precedes each real packet. They protect CBC ciphers, which are not offered."""
    send = connection.send_packet

    def send_unless_empty(pkttype: int, *args: bytes, handler: Any = None) -> None:
        if pkttype != MSG_IGNORE:
            send(pkttype, *args, handler=handler)

    connection.send_packet = send_unless_empty  # type: ignore[method-assign]


class Wire(asyncio.Protocol):
    def __init__(self, connection: SSHConnection) -> None:
        self._connection = connection
        self._transport: asyncio.Transport
        self._peers: list[Wire] = []
        self._is_full = False
        connection.set_extra_info(wire=self)
        _leave_out_empty_packets(connection)

    @staticmethod
    def couple(one: SSHConnection, other: SSHConnection) -> None:
        """From now on neither is read while the other cannot be written."""
        first, second = one.get_extra_info("wire"), other.get_extra_info("wire")
        for wire, peer in ((first, second), (second, first)):
            wire._peers.append(peer)
            wire._follow_peers()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(_FULL_BYTES, _RESUME_BYTES)
        self._connection.connection_made(_Gathering(self._transport))

    def data_received(self, data: bytes) -> None:
        self._connection.data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._connection.connection_lost(exc)

    def pause_writing(self) -> None:
        self._set_full(True)

    def resume_writing(self) -> None:
        self._set_full(False)

    def _set_full(self, is_full: bool) -> None:
        self._is_full = is_full
        for peer in self._peers:
            peer._follow_peers()

    def _follow_peers(self) -> None:
        if self._transport.is_closing():
            return
        if any(peer._is_full for peer in self._peers):
            self._transport.pause_reading()
        else:
            self._transport.resume_reading()


class _Wires:
    """Given to asyncssh as a `tunnel`, it puts a `Wire` under each connection."""

    async def create_server(
        self, accept: Callable[[str, int], SSHConnection], host: str, port: int
    ) -> asyncio.Server:
        loop = asyncio.get_running_loop()
        return await loop.create_server(lambda: Wire(accept("", 0)), host, port, backlog=_BACKLOG)

    async def create_connection(
        self, connect: Callable[[], SSHConnection], host: str, port: int
    ) -> tuple[asyncio.Transport, SSHConnection]:
        loop = asyncio.get_running_loop()
        transport, wire = await loop.create_connection(lambda: Wire(connect()), host, port)
        return transport, wire._connection


# asyncssh describes a tunnel as another SSH connection, but calls only these two methods.
WIRES: Any = _Wires()
