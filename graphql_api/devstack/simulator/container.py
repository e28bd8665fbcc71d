"""A container that really runs: a process of this machine, under a shim."""

import asyncio
import contextlib
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from subprocess import PIPE, STDOUT

from graphql_api.devstack.ports import is_listening
from graphql_api.devstack.simulator import shim
from graphql_api.devstack.simulator.records import Exit

_PROBE_SECONDS = 0.05
_LONGEST_LOG = 5000
_LOG_IS_FULL = f"A simulated node keeps only the first {_LONGEST_LOG} lines of a log.\n"


class Container:
    """It is ready once `port` answers. `changed` is called at each new line, and each new state."""

    def __init__(
        self, launch: shim.Launch, address: str, port: int, changed: Callable[[], None]
    ) -> None:
        self.output: list[tuple[float, str]] = []
        self.is_ready = False
        self.exit: Exit | None = None
        self._changed = changed
        self._terminating = asyncio.Event()
        self._killing = asyncio.Event()
        self._life = asyncio.create_task(self._live(launch, address, port))

    def terminate(self) -> None:
        self._terminating.set()

    def kill(self) -> None:
        self._killing.set()

    async def wait(self) -> None:
        """Until all of its processes and files are gone."""
        await asyncio.shield(self._life)

    async def _live(self, launch: shim.Launch, address: str, port: int) -> None:
        try:
            code = await self._run(launch, address, port)
            self.exit = Exit(time.time(), code, "Error" if code else "Completed")
        except OSError as error:
            self._log(f"Cannot start the container: {error}\n")
            self.exit = Exit(time.time(), 128, "StartError")
        self.is_ready = False
        self._changed()

    async def _run(self, launch: shim.Launch, address: str, port: int) -> int:
        # In a session of its own, so that it is there to clean up when the simulator is killed.
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", shim.__file__),
            stdin=PIPE,
            stdout=PIPE,
            stderr=STDOUT,
            start_new_session=True,
        )
        lifeline, output = process.stdin, process.stdout
        assert lifeline
        assert output
        lifeline.write(json.dumps(launch).encode() + b"\n")

        async def terminate() -> None:
            await self._terminating.wait()
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGTERM)

        async def kill() -> None:
            await self._killing.wait()
            lifeline.close()

        jobs = (terminate(), kill(), self._probe(address, port))
        helpers = [asyncio.create_task(job) for job in jobs]
        try:
            await self._read(output)
            code = await process.wait()
            return code if code >= 0 else 128 - code
        finally:
            lifeline.close()
            for helper in helpers:
                helper.cancel()

    async def _read(self, output: asyncio.StreamReader) -> None:
        rest = b""
        while data := await output.read(65536):
            *lines, rest = (rest + data).split(b"\n")
            for line in lines:
                self._log(line.decode(errors="replace") + "\n")
        if rest:
            self._log(rest.decode(errors="replace"))

    def _log(self, line: str) -> None:
        if len(self.output) <= _LONGEST_LOG:
            is_full = len(self.output) == _LONGEST_LOG
            self.output.append((time.time(), _LOG_IS_FULL if is_full else line))
            self._changed()

    async def _probe(self, address: str, port: int) -> None:
        while not self.is_ready:
            await asyncio.sleep(_PROBE_SECONDS)
            self.is_ready = await is_listening(address, port)
        self._changed()
