"""One run, from starting the stack to the report."""

import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable
from dataclasses import asdict, dataclass
from itertools import product
from pathlib import Path
from typing import Any

import aiohttp
import psutil

from benchmarks.harness.clients import Endpoint, post_all
from benchmarks.harness.cluster import PATIENCE_SECONDS, timed
from benchmarks.harness.figures import medians_of
from benchmarks.harness.programs import child, cpu_seconds, frozen, serve, signed_in, until_quiet
from benchmarks.launches import site
from benchmarks.launches.bodies import copies, one_sweep, single_launches
from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import PODS
from graphql_api.base.documents import Document
from graphql_api.client.api import GRAPHQL_PATH
from graphql_api.devstack.stack import Database, Stack

TARGETS = {"launch": 0.3, "launchMany": 0.6}

# Where pods are scheduled and run, the slower side also pays for more of that within its time.
CONDITIONS = ("unscheduled", "scheduled")

_REQUESTS = {"launch": single_launches, "launchMany": one_sweep}
_WARM_UP_PODS = 80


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
        async with signed_in(self.stack) as admin:
            api = Endpoint(admin.url + GRAPHQL_PATH, admin.token)
            async with api.session() as session:
                await until_quiet()
                cpu_before = cpu_seconds(self.server)
                launching = post_all(session, api.url, _REQUESTS[way](pods))
                rate, made = await self._timed(launching, pods)
                cpu_ms = (cpu_seconds(self.server) - cpu_before) * 1000 / pods
            await site.end_workloads(admin, self.kube)
        await until_quiet()
        # Moorage watches all pods, and that would slow the bare client down.
        with frozen([self.server]):
            bare_rate, _ = await self._timed(post_all(self.bare, self.pods_url, copies(made)), pods)
            await site.delete_pods(self.kube)
        return Pair(rate, bare_rate, rate / bare_rate, cpu_ms)

    async def _timed(self, creating: Awaitable[None], count: int) -> tuple[float, list[Document]]:
        """Pods a second until a watch has seen them all, and the pods."""
        seconds, pods = await timed(creating, self.kube, PODS, site.NAMESPACE, count=count)
        return count / seconds, pods


async def run(plan: Plan, state: Path) -> dict[str, Any]:
    print("Starting Kubernetes, Keycloak and Moorage.", flush=True)
    pairs: dict[tuple[str, str], list[Pair]] = defaultdict(list)
    async with _bench(plan, state) as bench:
        await bench.compare("launch", min(_WARM_UP_PODS, plan.pods))
        for condition, way in [*product(CONDITIONS, TARGETS)] * plan.repeats:
            with contextlib.ExitStack() as thaw:
                if condition == "unscheduled":
                    thaw.enter_context(frozen([child("kube-scheduler")]))
                pairs[condition, way].append(pair := await bench.compare(way, plan.pods))
            print(
                f"{condition:<12}{way:<11}{pair.moorage:4.0f} pods/s, bare {pair.bare:4.0f}, "
                f"ratio {pair.ratio:.2f}; {pair.cpu_ms:.1f} ms of Moorage's CPU each",
                flush=True,
            )
    medians = {each: {way: medians_of(pairs[each, way]) for way in TARGETS} for each in CONDITIONS}
    return asdict(plan) | medians


@contextlib.asynccontextmanager
async def _bench(plan: Plan, state: Path) -> AsyncIterator[_Bench]:
    async with Stack(state, database=plan.database) as stack:
        env, server = stack.env, await serve(stack)
        # With Moorage's own account, so that both sides pass the same checks.
        cluster = Endpoint.of_cluster(Path(env["MOORAGE_KUBECONFIG"]))
        kube = await Kube.connect(Path(env["KUBECONFIG"]), timeout=PATIENCE_SECONDS)
        async with contextlib.aclosing(kube), cluster.session() as bare:
            async with signed_in(stack) as admin:
                await site.set_up(admin, kube, plan.pods)
            yield _Bench(stack, kube, server, bare, cluster.url + PODS.path(site.NAMESPACE))
