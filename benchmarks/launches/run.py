"""One run, from starting the stack to the report."""

import asyncio
import contextlib
import statistics
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Iterator
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

import aiohttp
import psutil

from benchmarks.launches import site
from benchmarks.launches.clients import Endpoint, copies, one_sweep, post_all, single_launches
from graphql_api.api.http import GRAPHQL_PATH
from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import PODS
from graphql_api.base.documents import Document
from graphql_api.client.api import Client, http_client, sign_in
from graphql_api.devstack.local_realm import ADMIN_USER
from graphql_api.devstack.processes import answers, python_module
from graphql_api.devstack.stack import Database, Stack
from graphql_api.install.realm import CLI_CLIENT

TARGETS = {"launch": 0.3, "launchMany": 0.6}

# Where pods are scheduled and run, the slower side also pays for more of that within its time.
CONDITIONS = ("unscheduled", "scheduled")

_REQUESTS = {"launch": single_launches, "launchMany": one_sweep}
_CHECKOUT = Path(__file__).parents[2]
_WARM_UP_PODS = 40
_PATIENCE_SECONDS = 120
# Of one core, and the time that the stack gets to come down to it.
_QUIET_LOAD, _QUIET_SECONDS, _QUIET_LOOKS = 0.25, 0.5, 20


@dataclass(frozen=True)
class Plan:
    pods: int
    repeats: int
    database: Database


@dataclass(frozen=True)
class Pair:
    """Pods a second on each side, and the server's own CPU time for each pod."""

    moorage: float
    bare: float
    ratio: float
    cpu_ms: float


@dataclass(frozen=True)
class _Bench:
    stack: Stack
    kube: Kube
    server: psutil.Process
    bare: aiohttp.ClientSession
    pods_url: str

    async def compare(self, way: str, pods: int) -> Pair:
        async with _signed_in(self.stack) as admin:
            api = Endpoint(admin.url + GRAPHQL_PATH, admin.token)
            async with api.session() as session:
                await _until_quiet()
                cpu_before = _cpu_seconds(self.server)
                launching = post_all(session, api.url, _REQUESTS[way](pods))
                rate, made = await self._timed(launching, pods)
                cpu_ms = (_cpu_seconds(self.server) - cpu_before) * 1000 / pods
            await site.end_workloads(admin, self.kube)
        await _until_quiet()
        # Moorage watches all pods, and that would slow the bare client down.
        with _frozen(self.server):
            bare_rate, _ = await self._timed(post_all(self.bare, self.pods_url, copies(made)), pods)
            await site.delete_pods(self.kube)
        return Pair(rate, bare_rate, rate / bare_rate, cpu_ms)

    async def _timed(self, creating: Awaitable[None], count: int) -> tuple[float, list[Document]]:
        """Pods a second until a watch has seen them all, and the pods."""
        left, version = await self.kube.list(PODS, site.NAMESPACE)
        assert not left, f"{len(left)} pods are left from the last trial"
        pods: list[Document] = []
        began = time.perf_counter()
        async with asyncio.timeout(_PATIENCE_SECONDS), asyncio.TaskGroup() as tasks:
            tasks.create_task(asyncio.wait_for(creating, None))
            while len(pods) < count:
                async for event, pod in self.kube.watch(PODS, site.NAMESPACE, version):
                    version = int(pod["metadata"]["resourceVersion"])
                    pods += [pod] if event == "ADDED" else []
                    if len(pods) == count:
                        break
            return count / (time.perf_counter() - began), pods


async def run(plan: Plan, state: Path) -> dict[str, Any]:
    print("Starting Kubernetes, Keycloak and Moorage.", flush=True)
    pairs: dict[tuple[str, str], list[Pair]] = defaultdict(list)
    async with _bench(plan, state) as bench:
        await bench.compare("launch", min(_WARM_UP_PODS, plan.pods))
        for condition, way in [*product(CONDITIONS, TARGETS)] * plan.repeats:
            with contextlib.ExitStack() as thaw:
                if condition == "unscheduled":
                    thaw.enter_context(_frozen(_child("kube-scheduler")))
                pairs[condition, way].append(pair := await bench.compare(way, plan.pods))
            print(
                f"{condition:<12}{way:<11}{pair.moorage:4.0f} pods/s, bare {pair.bare:4.0f}, "
                f"ratio {pair.ratio:.2f}; {pair.cpu_ms:.1f} ms of Moorage's CPU each",
                flush=True,
            )
    medians = {each: {way: _medians(pairs[each, way]) for way in TARGETS} for each in CONDITIONS}
    return asdict(plan) | medians


@contextlib.asynccontextmanager
async def _bench(plan: Plan, state: Path) -> AsyncIterator[_Bench]:
    async with Stack(state, database=plan.database) as stack:
        env = stack.env | {"MOORAGE_MAX_REQUESTS_PER_SECOND": "0", "PYTHONPATH": str(_CHECKOUT)}
        server = python_module("moorage", "graphql_api", "serve", env=env)
        await stack.site.supervisor.start(server, answers(f"{env['MOORAGE_URL']}/readyz"))
        # With Moorage's own account, so that both sides pass the same checks.
        pods = Endpoint.for_pods(Path(env["MOORAGE_KUBECONFIG"]))
        kube = await Kube.connect(Path(env["KUBECONFIG"]), timeout=_PATIENCE_SECONDS)
        async with contextlib.aclosing(kube), pods.session() as bare:
            async with _signed_in(stack) as admin:
                await site.set_up(admin, kube, plan.pods)
            yield _Bench(stack, kube, _child("serve"), bare, pods.url)


@contextlib.asynccontextmanager
async def _signed_in(stack: Stack) -> AsyncIterator[Client]:
    env = stack.env
    issuer = f"{env['KEYCLOAK_URL']}/realms/{env['KEYCLOAK_REALM']}"
    async with http_client() as http:
        token = await sign_in(http, issuer, CLI_CLIENT, ADMIN_USER, env["MOORAGE_ADMIN_PASSWORD"])
        yield Client(http, env["MOORAGE_URL"], token)


def _child(word: str) -> psutil.Process:
    children = psutil.Process().children()
    [found] = (each for each in children if word in (each.name(), *each.cmdline()))
    return found


@contextlib.contextmanager
def _frozen(process: psutil.Process) -> Iterator[None]:
    process.suspend()
    try:
        yield
    finally:
        process.resume()


async def _until_quiet() -> None:
    """So that no trial pays for clearing up after the last."""
    stack = psutil.Process().children()
    for _ in range(_QUIET_LOOKS):
        before = sum(map(_cpu_seconds, stack))
        await asyncio.sleep(_QUIET_SECONDS)
        if sum(map(_cpu_seconds, stack)) - before < _QUIET_LOAD * _QUIET_SECONDS:
            return


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def _medians(pairs: list[Pair]) -> dict[str, float]:
    rows = [asdict(pair) for pair in pairs]
    return {name: round(statistics.median(row[name] for row in rows), 2) for name in rows[0]}
