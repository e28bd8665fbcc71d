"""One run, from starting the stack to the report."""

import contextlib
import math
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import aiohttp
import psutil

from benchmarks.harness import cluster
from benchmarks.harness.clients import Endpoint
from benchmarks.harness.programs import child, cpu_seconds, frozen, serve, signed_in, until_quiet
from benchmarks.releases.jobs import JOBS, submit, suspended_jobs
from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import EVENTS, NAMESPACES, PODS, Resource
from graphql_api.base.documents import dig
from graphql_api.devstack.guard import LocalGuard
from graphql_api.devstack.stack import Database, Stack
from graphql_api.foreign.views.objects import QUEUE_UNITS
from graphql_api.identity.namespaces import namespace_manifest

TARGET = 0.4

_WARM_UP_JOBS = 30
_RELEASED_PHASES = ("Dequeued", "Running")
# Each with a word of its command line.
_PROGRAMS = {
    "moorage": "serve",
    "apiserver": "kube-apiserver",
    "etcd": "etcd",
    "controllers": "kube-controller-manager",
    "scheduler": "kube-scheduler",
    "nodes": "graphql_api.devstack.simulator",
}


@dataclass(frozen=True)
class Plan:
    jobs: int
    leaves: int
    database: Database


@dataclass(frozen=True)
class Side:
    """Releases a second, and each program's CPU time for each of them."""

    rate: float
    cpu_ms: dict[str, float]

    def __str__(self) -> str:
        spent = ", ".join(f"{name} {ms}" for name, ms in self.cpu_ms.items())
        return f"{self.rate:5.1f} releases/s; ms of CPU for each: {spent}"


@dataclass(frozen=True)
class _Bench:
    stack: Stack
    kube: Kube
    server: psutil.Process
    session: aiohttp.ClientSession
    url: str
    # The tree's namespaces, and as many outside it.
    guarded: Sequence[str]
    unguarded: Sequence[str]

    async def bare(self, jobs: int) -> Side:
        # Moorage watches all Jobs and pods, and that would slow the bare client down.
        with frozen([self.server]):
            side = await self._timed(jobs, self.unguarded, unsuspend=True)
            await self.clear(self.unguarded)
        await self.until_moorage_is_idle()
        return side

    async def moorage(self, jobs: int) -> Side:
        return await self._timed(jobs, self.guarded, unsuspend=False)

    async def seconds_until_shown(self, jobs: int) -> float:
        """Until each Job has its event and a QueueUnit that says that it was released."""

        async def is_complete() -> bool:
            events, _ = await self.kube.list(EVENTS, fieldSelector="reason=Released")
            if len(uids.intersection(each["involvedObject"]["uid"] for each in events)) < jobs:
                return False
            units, _ = await self.kube.list(QUEUE_UNITS)
            shown = (each for each in units if dig(each, "status", "phase") in _RELEASED_PHASES)
            return uids <= {each["spec"]["consumerRef"]["uid"] for each in shown}

        began = time.perf_counter()
        uids = {each["metadata"]["uid"] for each in (await self.kube.list(JOBS))[0]}
        await cluster.until(is_complete, pause=1)
        return time.perf_counter() - began

    async def clear(self, namespaces: Sequence[str]) -> None:
        async def is_clear(resource: Resource) -> bool:
            options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
            if not await self._has_any(resource):
                return True
            for namespace in namespaces:
                await self.kube.request("DELETE", resource.path(namespace), body=options)
            return False

        await cluster.until(lambda: is_clear(JOBS))
        await cluster.until(lambda: is_clear(PODS))

    async def until_moorage_is_idle(self) -> None:
        """It answers from a current copy, and has no work left."""
        async with signed_in(self.stack) as admin:

            async def is_current() -> bool:
                return bool((await admin.field("{ health { ok } }"))["ok"])

            await cluster.until(is_current)
            await cluster.until_all_work_has_ended(admin)

    async def _has_any(self, resource: Resource) -> bool:
        return bool(
            (await self.kube.request("GET", resource.path(), query={"limit": "1"}))["items"]
        )

    async def _timed(self, count: int, namespaces: Sequence[str], *, unsuspend: bool) -> Side:
        programs = {name: child(word) for name, word in _PROGRAMS.items()}
        jobs = suspended_jobs(count, namespaces)
        await until_quiet()
        before = {name: cpu_seconds(each) for name, each in programs.items()}
        seconds, _ = await cluster.timed(
            submit(self.session, self.url, jobs, unsuspend=unsuspend),
            self.kube,
            JOBS,
            None,
            count=count,
            counts=lambda job: not job["spec"]["suspend"],
        )
        spent = {name: cpu_seconds(each) - before[name] for name, each in programs.items()}
        return Side(count / seconds, {n: round(s * 1000 / count, 1) for n, s in spent.items()})


async def run(plan: Plan, state: Path) -> dict[str, Any]:
    print("Starting Kubernetes, Keycloak and Moorage.", flush=True)
    async with _bench(plan, state) as bench:
        await bench.moorage(warm_up := min(_WARM_UP_JOBS, plan.jobs))
        await bench.seconds_until_shown(warm_up)
        await bench.clear(bench.guarded)
        await bench.until_moorage_is_idle()
        print("Bare:   ", bare := await bench.bare(plan.jobs), flush=True)
        print("Moorage:", moorage := await bench.moorage(plan.jobs), flush=True)
        lag = await bench.seconds_until_shown(plan.jobs)
    ratio = moorage.rate / bare.rate
    print(f"The ratio is {ratio:.2f}. The views were complete {lag:.0f} s after the last release.")
    return asdict(plan) | {
        "moorage": round(moorage.rate, 1),
        "bare": round(bare.rate, 1),
        "ratio": math.floor(ratio * 1000) / 1000,
        "views_seconds": round(lag, 1),
        "cpu_ms": {"moorage": moorage.cpu_ms, "bare": bare.cpu_ms},
    }


@contextlib.asynccontextmanager
async def _bench(plan: Plan, state: Path) -> AsyncIterator[_Bench]:
    guarded = [f"team-{number}" for number in range(plan.leaves)]
    unguarded = [f"bare-{number}" for number in range(plan.leaves)]
    async with Stack(state, database=plan.database) as stack:
        kubeconfig = Path(stack.env["KUBECONFIG"])
        guard, endpoint = LocalGuard(stack.site, kubeconfig), Endpoint.of_cluster(kubeconfig)
        await guard.install()
        server = await serve(stack, guard.env)
        kube = await Kube.connect(kubeconfig, timeout=cluster.PATIENCE_SECONDS)
        async with contextlib.aclosing(kube), endpoint.session() as session:
            for name in (*guarded, *unguarded):
                await kube.create(NAMESPACES, namespace_manifest(name))
            await cluster.add_gpus(kube, plan.jobs)
            async with signed_in(stack) as admin:
                await cluster.apply_tree(admin, guarded, math.ceil(plan.jobs / plan.leaves))
            await cluster.until_guarded(kube, guarded)
            yield _Bench(stack, kube, server, session, endpoint.url, guarded, unguarded)
