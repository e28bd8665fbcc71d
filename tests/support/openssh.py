"""The real OpenSSH client, from the toolchain, with no settings but a test's own."""

import asyncio
import contextlib
import fcntl
import os
import pty
import signal
import subprocess
import termios
from dataclasses import dataclass
from pathlib import Path
from subprocess import PIPE

from graphql_api.base.names import new_id
from graphql_api.devstack.toolchain import Toolchain
from tests.support.waiting import until

BIN = Toolchain.in_cache().bin
_ENV = {"PATH": f"{BIN}:{os.defpath}", "TERM": "xterm"}


@dataclass(frozen=True)
class Key:
    file: Path

    @classmethod
    def generate(cls, folder, name):
        options = ["-q", "-t", "ed25519", "-N", "", "-C", "", "-f", folder / name]
        subprocess.run([BIN / "ssh-keygen", *options], check=True)
        return cls(folder / name)

    @property
    def private(self):
        return self.file.read_text()

    @property
    def public(self):
        return Path(f"{self.file}.pub").read_text().strip()


@dataclass(frozen=True)
class Done:
    code: int
    stdout: str
    stderr: str


class OpenSsh:
    """One user's client for one server, which its commands call `uai`."""

    def __init__(self, folder, *, user, host, port, key, host_key):
        self._config = folder / f"ssh-{new_id()}.conf"
        known_hosts = self._config.with_suffix(".hosts")
        known_hosts.write_text(f"uai {host_key}\n")
        settings = {
            "HostName": host,
            "Port": port,
            "User": user,
            "IdentityFile": key.file,
            "IdentitiesOnly": "yes",
            "BatchMode": "yes",
            "HostKeyAlias": "uai",
            "UserKnownHostsFile": known_hosts,
            "StrictHostKeyChecking": "yes",
            "ExitOnForwardFailure": "yes",
        }
        self._config.write_text("".join(f'{name} "{value}"\n' for name, value in settings.items()))

    def command(self, program, *arguments):
        return [str(word) for word in (BIN / program, "-F", self._config, *arguments)]

    async def run(self, program, *arguments, stdin=b""):
        async with self.started(program, *arguments) as process, asyncio.timeout(60):
            stdout, stderr = await process.communicate(stdin)
        return Done(process.returncode, stdout.decode(errors="replace"), stderr.decode())

    @contextlib.asynccontextmanager
    async def started(self, program, *arguments, **options):
        process = await asyncio.create_subprocess_exec(
            *self.command(program, *arguments),
            **{"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, "env": _ENV, **options},
            start_new_session=True,
        )
        try:
            yield process
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
            await process.wait()

    @contextlib.asynccontextmanager
    async def terminal(self, *command):
        """`ssh` on a terminal of 24 rows and 80 columns."""
        ours, theirs = pty.openpty()
        os.set_blocking(ours, False)
        termios.tcsetwinsize(ours, (24, 80))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        try:
            async with self.started(
                "ssh", "-t", "uai", *command, **streams, preexec_fn=_take_terminal
            ) as process:
                yield Terminal(ours, process)
        finally:
            os.close(ours)
            os.close(theirs)


class Terminal:
    def __init__(self, descriptor, process):
        self.process = process
        self._descriptor = descriptor
        self._output = b""

    @property
    def screen(self):
        """All that it has shown."""
        with contextlib.suppress(BlockingIOError):
            while data := os.read(self._descriptor, 65536):
                self._output += data
        return self._output.decode(errors="replace")

    def type(self, text):
        os.write(self._descriptor, text.encode())

    def resize(self, rows, columns):
        termios.tcsetwinsize(self._descriptor, (rows, columns))

    async def shows(self, text):
        await until(lambda: self.screen, lambda screen: text in screen)


def _take_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
