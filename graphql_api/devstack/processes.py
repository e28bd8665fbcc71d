"""Child processes that never outlive their parent, and never die unnoticed."""

import asyncio
import contextlib
import ctypes
import logging
import os
import pwd
import signal
import ssl
import sys
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import DEVNULL
from typing import IO, Any, TypeVar

import httpx

from graphql_api.devstack.errors import StackError

T = TypeVar("T")
Probe = Callable[[], Awaitable[object]]

_START_SECONDS = 300
_STOP_SECONDS = 20
_POLL_SECONDS = 0.1
_TAIL_LINES = 20
_TAIL_BYTES = 8000
_PR_SET_PDEATHSIG = 1

log = logging.getLogger(__name__)
log.addHandler(logging.NullHandler())  # A crash is also raised, so do not print it by default.


def plain_environment() -> dict[str, str]:
    """Leaves out the user's ETCD_*, KC_*, PG* and proxy settings, which would override ours."""
    # GOGC passes, since it only trades the Go programs' memory for speed.
    return {"PATH": os.defpath, "LANG": "C.UTF-8", "GOGC": os.environ.get("GOGC", "100")}


@dataclass(frozen=True)
class Program:
    name: str
    command: Sequence[str | Path]
    env: Mapping[str, str] = field(default_factory=plain_environment)
    cwd: Path | None = None
    user: pwd.struct_passwd | None = None
    stop_signal: signal.Signals = signal.SIGTERM
    orphan_signal: signal.Signals = signal.SIGKILL
    """What the kernel sends it if its parent is killed."""


def python_module(
    name: str, module: str, *arguments: str, env: Mapping[str, str] | None = None
) -> Program:
    # -P: a file in the user's current folder must not stand in for a module.
    command = [sys.executable, "-P", "-m", module, *arguments]
    return Program(name, command, {**os.environ, "PYTHONUNBUFFERED": "1", **(env or {})})


class Supervisor:
    """Runs servers, each with a log of its own, and stops them in the reverse order."""

    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self._known: dict[str, tuple[Program, Probe | None]] = {}
        self._running: dict[str, tuple[asyncio.subprocess.Process, asyncio.Task[None]]] = {}
        self._crashed = asyncio.Event()
        self._crash_report = ""

    def log_of(self, name: str) -> Path:
        return self._logs / f"{name}.log"

    async def start(self, program: Program, ready: Probe | None = None) -> None:
        """Start a server, and wait until `ready` gives a true answer."""
        self._known[program.name] = (program, ready)
        with _fresh_log(self.log_of(program.name)) as output:
            process = await _spawn(program, DEVNULL, output)
        watcher = asyncio.create_task(self._report_exit(program.name, process))
        self._running[program.name] = (process, watcher)
        if ready:
            await self.wait_until(program.name, ready)

    async def start_again(self, name: str) -> None:
        if name not in self._running:
            await self.start(*self._lookup(name))

    async def wait_until(self, name: str, ready: Probe) -> None:
        try:
            async with asyncio.timeout(_START_SECONDS):
                await self.guard(_poll(ready))
        except TimeoutError:
            problem = f"{name} was not ready after {_START_SECONDS} seconds"
            raise StackError(_with_tail(problem, self.log_of(name))) from None

    async def guard(self, work: Coroutine[Any, Any, T]) -> T:
        """Do `work`, unless a server dies first: then raise with the end of its log."""
        task = asyncio.create_task(work)
        crash = asyncio.create_task(self._crashed.wait())
        try:
            await asyncio.wait([task, crash], return_when=asyncio.FIRST_COMPLETED)
        finally:
            task.cancel()
            crash.cancel()
            await asyncio.gather(task, crash, return_exceptions=True)
        self.raise_if_crashed()
        return task.result()

    def raise_if_crashed(self) -> None:
        if self._crashed.is_set():
            raise StackError(self._crash_report)

    async def stop(self, name: str) -> None:
        program, _ = self._lookup(name)
        if name in self._running:
            process, watcher = self._running.pop(name)
            watcher.cancel()
            await _end(process, program.stop_signal)

    async def close(self) -> None:
        async with contextlib.AsyncExitStack() as stops:
            for name in self._known:
                stops.push_async_callback(self.stop, name)

    def _lookup(self, name: str) -> tuple[Program, Probe | None]:
        if name not in self._known:
            raise StackError(f"This stack has no {name}; it has {', '.join(self._known)}.")
        return self._known[name]

    async def _report_exit(self, name: str, process: asyncio.subprocess.Process) -> None:
        status = await process.wait()
        if not self._crashed.is_set():
            self._crash_report = _with_tail(f"{name} {_describe(status)}", self.log_of(name))
            self._crashed.set()
            log.error("%s", self._crash_report)


async def run(program: Program, log_file: Path | None, *, stdin: IO[bytes] | None = None) -> None:
    """Run a program to its end. Without a log file, it writes to our own output."""
    with _fresh_log(log_file) if log_file else contextlib.nullcontext() as output:
        process = await _spawn(program, stdin or DEVNULL, output)
    try:
        status = await process.wait()
    finally:
        await _end(process, program.stop_signal)
    if status != 0:
        problem = f"{program.name} {_describe(status)}"
        raise StackError(_with_tail(problem, log_file) if log_file else f"{problem}.")


def answers(
    url: str, *, trust: ssl.SSLContext | None = None, headers: Mapping[str, str] | None = None
) -> Probe:
    """A probe that passes once `url` answers 200."""
    # Left to itself, httpx would load all public roots for each try.
    verify = trust or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    async def probe() -> bool:
        async with httpx.AsyncClient(trust_env=False, verify=verify, headers=headers) as client:
            with contextlib.suppress(httpx.TransportError):
                return (await client.get(url)).status_code == httpx.codes.OK
        return False

    return probe


async def _poll(ready: Probe) -> None:
    while not await ready():  # noqa: ASYNC110 - another process has no event to wait on.
        await asyncio.sleep(_POLL_SECONDS)


async def _spawn(
    program: Program, stdin: IO[bytes] | int, output: IO[bytes] | None
) -> asyncio.subprocess.Process:
    parent, prctl, user = os.getpid(), ctypes.CDLL(None).prctl, program.user

    def die_with_parent() -> None:
        prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(program.orphan_signal))
        if os.getppid() != parent:
            os._exit(1)

    try:
        return await asyncio.create_subprocess_exec(
            *program.command,
            env=program.env,
            cwd=program.cwd,
            stdin=stdin,
            stdout=output,
            stderr=output,
            user=user.pw_uid if user else None,
            group=user.pw_gid if user else None,
            extra_groups=[] if user else None,
            # Ctrl-C then reaches only the parent, which stops its children in order.
            start_new_session=True,
            preexec_fn=die_with_parent,
        )
    except OSError as error:
        as_user = f" as the user {user.pw_name}" if user else ""
        raise StackError(
            f"Cannot run {program.command[0]}{as_user}: {error.strerror}. "
            "MOORAGE_CACHE_DIR chooses where programs are kept."
        ) from error


async def _end(process: asyncio.subprocess.Process, stop_signal: signal.Signals) -> None:
    if process.returncode is not None:
        return
    try:
        with contextlib.suppress(ProcessLookupError, TimeoutError):
            os.kill(process.pid, stop_signal)
            await asyncio.wait_for(process.wait(), _STOP_SECONDS)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


def _fresh_log(path: Path) -> IO[bytes]:
    """Keeps the last run's log beside the new one, and no more."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.exists():
        path.replace(path.with_suffix(".previous.log"))
    return path.open("ab")


def _describe(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


def _with_tail(problem: str, log_file: Path) -> str:
    with log_file.open("rb") as file:
        file.seek(max(0, log_file.stat().st_size - _TAIL_BYTES))
        lines = file.read().decode(errors="replace").splitlines()[-_TAIL_LINES:]
    return "\n  ".join([f"{problem}. The end of {log_file}:", *lines])
