"""Two channels, back to back: what one receives the other sends, as fast as it can take it."""

from typing import Any

from asyncssh import SSHTCPSession, SSHUNIXSession
from asyncssh.channel import SSHChannel


class End:
    """The callbacks of one channel."""

    def __init__(self) -> None:
        self.channel: SSHChannel[bytes] | None = None
        self.peer: End | None = None
        self._is_full = False

    def join(self, peer: "End") -> None:
        self.peer, peer.peer = peer, self

    def write(self, data: bytes, datatype: int | None = None) -> None:
        if self.channel and not self.channel.is_closing():
            self.channel.write(data, datatype)

    def write_eof(self) -> None:
        if self.channel:
            self.channel.write_eof()

    def close(self) -> None:
        """What has been written is still sent."""
        if self.channel:
            self.channel.close()

    def pace_peer(self) -> None:
        if self.peer and self.peer.channel:
            if self._is_full:
                self.peer.channel.pause_reading()
            else:
                self.peer.channel.resume_reading()

    def connection_made(self, chan: Any) -> None:
        self.channel = chan

    def data_received(self, data: bytes, datatype: int | None) -> None:
        if self.peer:
            self.peer.write(data, datatype)

    def eof_received(self) -> bool:
        if self.peer:
            self.peer.write_eof()
        return True  # The other direction stays open.

    def pause_writing(self) -> None:
        self._is_full = True
        self.pace_peer()

    def resume_writing(self) -> None:
        self._is_full = False
        self.pace_peer()

    def connection_lost(self, exc: Exception | None) -> None:
        self.channel = None
        if self.peer:
            self.peer.close()


class TunnelEnd(End, SSHTCPSession[bytes], SSHUNIXSession[bytes]):
    """One side of a forwarded connection."""
