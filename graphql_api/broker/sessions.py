"""A shell, a command or a subsystem such as sftp, relayed as opaque bytes."""

import asyncio
import signal
from typing import Protocol

import asyncssh
from asyncssh import SSHClientChannel, SSHServerChannel

from graphql_api.base.errors import MoorageError
from graphql_api.broker.channels import End
from graphql_api.broker.uai import Uai
from graphql_api.broker.wording import LOST, line

_FAILED = 255  # As ssh itself says that a connection failed.
_KILLED = 128
_CONTROL_C = b"\x03"
_MOST_EARLY_BYTES = 2**16
_EOF_HOLD_SECONDS = 1


class Host(Protocol):
    """The login that a session belongs to."""

    uai: Uai

    def attend(self, session: "Session") -> None: ...

    async def check(self) -> None: ...


class _UaiEnd(End, asyncssh.SSHClientSession[bytes]):
    def __init__(self) -> None:
        super().__init__()
        self.fell_silent = asyncio.Event()
        self.closed = asyncio.Event()

    def eof_received(self) -> bool:
        self.fell_silent.set()
        return True

    def connection_lost(self, exc: Exception | None) -> None:
        self.channel = None
        self.fell_silent.set()
        self.closed.set()


class Session(End, asyncssh.SSHServerSession[bytes]):
    """The client's end. It is accepted at once, so that it can be told why it waits."""

    def __init__(self, login: Host) -> None:
        super().__init__()
        self._login = login
        self._client: SSHServerChannel[bytes]
        self._uai: SSHClientChannel[bytes] | None = None
        self._early = bytearray()
        self._has_input_ended = False
        self._has_waited = False

    @property
    def _is_terminal(self) -> bool:
        return self._client.get_terminal_type() is not None

    def say_why_it_waits(self, text: str) -> None:
        if not self.peer:
            self._has_waited = True
            self._say(text)

    def warn(self, text: str) -> None:
        """As `wall` does, so only on a terminal."""
        if self._is_terminal:
            self.write(b"\r\n\a" + line(text, terminal=True))

    def fail(self, reason: str) -> None:
        if self._is_terminal and self.peer:
            self.write(b"\r\n", asyncssh.EXTENDED_DATA_STDERR)
        self._say(reason)
        self._client.exit(_FAILED)

    def _say(self, text: str) -> None:
        self.write(line(text, terminal=self._is_terminal), asyncssh.EXTENDED_DATA_STDERR)

    async def relay(self) -> None:
        try:
            await self._login.uai.connection()
            if not self._client.is_closing():
                await self._run_in_uai()
        except MoorageError as error:
            self.fail(str(error))
        except asyncssh.Error as error:
            await self._login.check()
            self.fail(f"Your UAI did not open the session: {error.reason}.")

    async def _run_in_uai(self) -> None:
        client, size = self._client, self._client.get_terminal_size()
        uai, far = await self._login.uai.open_session(
            _UaiEnd,
            agent=client.get_agent_path(),
            command=client.get_command(),
            subsystem=client.get_subsystem(),
            env=dict(client.get_environment_bytes()),
            request_pty="force" if self._is_terminal else False,
            term_type=client.get_terminal_type(),
            term_size=size,
            term_modes=client.get_terminal_modes(),
        )
        connection, self._uai = uai.get_connection(), uai
        self._catch_up(far)
        if client.get_terminal_size() != size:
            uai.change_terminal_size(*client.get_terminal_size())
        await self._until_closed(far)

        status, killed_by = uai.get_exit_status(), uai.get_exit_signal()
        if status is None or status > _KILLED or connection.is_closed():
            await self._login.check()  # If the whole UAI is ending, the user wants to know why.
        if status is None or connection.is_closed():
            self.fail(LOST)
            return
        self.write_eof()
        if killed_by:
            client.exit_with_signal(*killed_by)
        else:
            client.exit(status)

    def _catch_up(self, far: _UaiEnd) -> None:
        if self._client.is_closing():
            far.close()
            return
        self.join(far)
        far.write(bytes(self._early))
        self._early.clear()
        if self._has_input_ended:
            far.write_eof()
        far.pace_peer()
        self.pace_peer()

    async def _until_closed(self, far: _UaiEnd) -> None:
        """A client closes once both directions have ended, and would miss the exit status.

        So the end of the output waits for that status. It goes ahead only if the command runs
        on, and the client may be waiting for it before it ends its input.
        """
        await far.fell_silent.wait()
        try:
            await asyncio.wait_for(far.closed.wait(), _EOF_HOLD_SECONDS)
        except TimeoutError:
            if not self._has_input_ended:
                self.write_eof()
            await far.closed.wait()

    def connection_made(self, chan: SSHServerChannel[bytes]) -> None:
        self.channel = self._client = chan

    def shell_requested(self) -> bool:
        return True

    def exec_requested(self, command: str) -> bool:
        return True

    def subsystem_requested(self, subsystem: str) -> bool:
        return True

    def session_started(self) -> None:
        self._login.attend(self)

    def data_received(self, data: bytes, datatype: int | None) -> None:
        if self.peer:
            self.peer.write(data)
        elif self._has_waited and self._is_terminal and _CONTROL_C in data:
            self._client.exit(_KILLED + signal.SIGINT)
        else:
            self._early += data
            if len(self._early) > _MOST_EARLY_BYTES:
                self._client.pause_reading()

    def eof_received(self) -> bool:
        self._has_input_ended = True
        return super().eof_received()

    def terminal_size_changed(self, width: int, height: int, pixwidth: int, pixheight: int) -> None:
        if self._uai:
            self._uai.change_terminal_size(width, height, pixwidth, pixheight)

    def signal_received(self, signal: str) -> None:
        if self._uai:
            self._uai.send_signal(signal)
        elif signal in ("HUP", "INT", "KILL", "QUIT", "TERM"):
            self._client.exit_with_signal(signal)

    def break_received(self, msec: int) -> bool:
        if self._uai:
            self._uai.send_break(msec)
        return self._uai is not None
