"""The local cluster's PostgreSQL server."""

import os
import pwd
import shutil
import signal
import tempfile
from pathlib import Path

import asyncpg  # type: ignore[import-untyped]

from graphql_api.devstack.ports import LOOPBACK
from graphql_api.devstack.processes import Program, run
from graphql_api.devstack.site import Site
from graphql_api.devstack.toolchain import Toolchain

_NAME = "postgres"
_SUPERUSER = "moorage"

# PostgreSQL refuses root, and the user that it runs as then may be unable to enter the folders
# above its data. So it is started inside that folder, and given a path that passes through none.
_DATA_FROM_INSIDE = "/proc/self/cwd"


class PostgresServer:
    def __init__(self, site: Site, tools: Toolchain) -> None:
        state, ports = site.state, site.ports
        self._supervisor = site.supervisor
        self._tools = tools
        self._data = state.path / _NAME
        self._port = ports.choose(_NAME)
        self._password = state.secret(_NAME)
        self._user = pwd.getpwnam("nobody") if os.geteuid() == 0 else None
        self._address = f"{_SUPERUSER}:{self._password}@{LOOPBACK}:{self._port}/postgres"
        self.url = f"postgresql+asyncpg://{self._address}"

    async def start(self) -> None:
        if not self._data.exists():
            await self._initialise(self._supervisor.log_of("initdb"))
        command: list[str | Path] = [
            self._tools.bin / "postgres",
            *("-D", _DATA_FROM_INSIDE),
            f"--listen_addresses={LOOPBACK}",
            f"--port={self._port}",
            "--unix_socket_directories=",
        ]
        program = Program(
            _NAME,
            command,
            cwd=self._data,
            user=self._user,
            # Its fast and its immediate shutdown. SIGTERM would wait for every client to leave.
            stop_signal=signal.SIGINT,
            orphan_signal=signal.SIGQUIT,
        )
        await self._supervisor.start(program, self._accepts_connections)

    async def _initialise(self, log_file: Path) -> None:
        draft = self._data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(mode=0o700)
        command: list[str | Path] = [
            self._tools.bin / "initdb",
            f"--pgdata={_DATA_FROM_INSIDE}",
            f"--username={_SUPERUSER}",
            "--pwfile=/dev/stdin",
            "--auth=scram-sha-256",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
        ]
        with tempfile.NamedTemporaryFile(dir=draft.parent) as password:
            password.write(self._password.encode())
            password.seek(0)
            if self._user:
                for path in (draft, Path(password.name)):
                    os.chown(path, self._user.pw_uid, self._user.pw_gid)
            program = Program("initdb", command, cwd=draft, user=self._user)
            await run(program, log_file, stdin=password.file)
        draft.rename(self._data)

    async def _accepts_connections(self) -> bool:
        try:
            connection = await asyncpg.connect(f"postgresql://{self._address}", ssl=False)
        except (OSError, asyncpg.CannotConnectNowError, asyncpg.PostgresConnectionError):
            return False
        await connection.close()
        return True
