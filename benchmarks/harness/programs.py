"""The programs of the stack: starting Moorage among them, and watching their CPU time."""

import asyncio
import contextlib
import signal
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

import psutil

from graphql_api.client.api import Client
from graphql_api.devstack.admin import administrator
from graphql_api.devstack.processes import answers, python_module
from graphql_api.devstack.stack import Stack

CHECKOUT = Path(__file__).parents[2]
# Of one core, and the time that the stack gets to come down to it.
_QUIET_LOAD, _QUIET_SECONDS, _QUIET_LOOKS = 0.25, 0.5, 20


async def serve(stack: Stack, more: Mapping[str, str] | None = None) -> psutil.Process:
    unlimited = {"MOORAGE_MAX_REQUESTS_PER_SECOND": "0", "PYTHONPATH": str(CHECKOUT)}
    env = {**stack.env, **unlimited, **(more or {})}
    server = python_module("moorage", "graphql_api", "serve", env=env)
    await stack.site.supervisor.start(server, answers(f"{env['MOORAGE_URL']}/readyz"))
    return child("serve")


def signed_in(stack: Stack) -> contextlib.AbstractAsyncContextManager[Client]:
    return administrator(stack.env)


def child(word: str) -> psutil.Process:
    """The one that is not frozen."""
    children = (e for e in psutil.Process().children() if e.status() != psutil.STATUS_STOPPED)
    [found] = (each for each in children if word in (each.name(), *each.cmdline()))
    return found


@contextlib.contextmanager
def frozen(processes: Collection[psutil.Process]) -> Iterator[None]:
    """Those that are added meanwhile are thawed too."""
    _signal(processes, signal.SIGSTOP)
    try:
        yield
    finally:
        _signal(processes, signal.SIGCONT)


@contextlib.contextmanager
def thawed(processes: Collection[psutil.Process]) -> Iterator[None]:
    _signal(processes, signal.SIGCONT)
    try:
        yield
    finally:
        _signal(processes, signal.SIGSTOP)


def _signal(processes: Iterable[psutil.Process], number: signal.Signals) -> None:
    """With their children, such as PostgreSQL's workers, which come and go."""
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)
            _signal(process.children(), number)


async def until_quiet() -> None:
    """So that no trial pays for clearing up after the last."""
    stack = psutil.Process().children()
    for _ in range(_QUIET_LOOKS):
        before = sum(map(cpu_seconds, stack))
        await asyncio.sleep(_QUIET_SECONDS)
        if sum(map(cpu_seconds, stack)) - before < _QUIET_LOAD * _QUIET_SECONDS:
            return


def cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system
