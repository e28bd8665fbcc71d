"""One run, from starting the stack to the report."""

import asyncio
import contextlib
import json
import statistics
import time
from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from benchmarks.harness import cluster
from benchmarks.harness.programs import serve, signed_in
from benchmarks.soak.load import Load
from benchmarks.soak.site import set_up
from benchmarks.soak.witness import CLUSTER
from graphql_api.backends.kube import Kube
from graphql_api.devstack.admin import issuer_of
from graphql_api.devstack.guard import LocalGuard
from graphql_api.devstack.stack import Service, Stack

MOST_GROWTH = 0.1

# As parts of the run.
_WARM_UP, _MEMORY_WINDOW = 0.2, 0.05
_RESTARTS: dict[Service, float] = {"keycloak": 0.25, "apiserver": 0.45, "postgres": 0.65}
_DOWN_SECONDS = 10
# Ended pods are mirrored, and by default stay for an hour, which no warm-up would outlast.
_SETTINGS = {"MOORAGE_KEEP_POD_SECONDS": "45"}


async def run(seconds: int, state: Path) -> dict[str, Any]:
    print("Starting Kubernetes, Keycloak, PostgreSQL and Moorage.", flush=True)
    async with _started(state) as (stack, server, load), asyncio.TaskGroup() as tasks:
        tally, supervisor = load.tally, stack.site.supervisor
        loading = tasks.create_task(load.run())
        restarts = tasks.create_task(_restart_each(stack, load, seconds))
        memory = await supervisor.guard(_sample_memory(server, seconds))
        await restarts
        tally.is_over = True
        await loading
        await load.check_that_all_is_returned()
        errors = _logged_errors(supervisor.log_of("moorage"))
        # A new process knows only what the stores have kept.
        await supervisor.stop("moorage")
        await supervisor.start_again("moorage")
        await load.check_what_was_acknowledged(seconds)

    warm, last = (_median_before(memory, part) for part in (_WARM_UP, 1))
    if (growth := last / warm - 1) >= MOST_GROWTH:
        tally.fault(f"Its memory grew by {growth:.0%} after the warm-up.")
    for fault in (*sorted(load.witness.faults), *errors):
        tally.fault(fault)
    return {
        "seconds": seconds,
        "done": tally.done | {"pods": load.witness.pods_seen},
        "retries": tally.retries,
        "recovery_seconds": restarts.result(),
        "most_gpus": {"held": load.witness.peaks[CLUSTER], "allowed": load.site.limits[CLUSTER]},
        "mebibytes": {
            "warm": round(warm, 1),
            "last": round(last, 1),
            "most": round(max(memory), 1),
        },
        "growth": round(growth, 3),
        "faults": tally.faults,
    }


async def _restart_each(stack: Stack, load: Load, seconds: int) -> dict[Service, float]:
    """For each, how long after it answered again Moorage was healthy."""
    began, recoveries = time.monotonic(), {}
    health = partial(load.site.admin.field, "{ health { ok } }")
    for service, part in _RESTARTS.items():
        await asyncio.sleep(began + part * seconds - time.monotonic())
        print(f"Restarting {service}, after {dict(load.tally.done)}", flush=True)
        await stack.stop_service(service)
        await asyncio.sleep(_DOWN_SECONDS)
        await stack.start_service(service)
        back = time.monotonic()
        await load.tally.until(health, lambda answer: answer["ok"])
        recoveries[service] = round(time.monotonic() - back, 1)
    return recoveries


async def _sample_memory(server: psutil.Process, seconds: int) -> list[float]:
    """Its resident MiB, each second."""
    began, samples = time.monotonic(), []
    for second in range(seconds):
        await asyncio.sleep(began + second + 1 - time.monotonic())
        samples.append(server.memory_info().rss / 2**20)
        if len(samples) % 30 == 0:
            print(f"{len(samples):4} s  {samples[-1]:.0f} MiB", flush=True)
    return samples


def _median_before(samples: list[float], part: float) -> float:
    end = round(len(samples) * part)
    return statistics.median(samples[end - round(len(samples) * _MEMORY_WINDOW) : end])


def _logged_errors(log: Path) -> list[str]:
    """An outage is worth a warning. An error is something that Moorage did not expect."""
    lines = (json.loads(line) for line in log.read_text().splitlines() if line.startswith("{"))
    return sorted({f"It logged: {line['message']}" for line in lines if line["level"] == "ERROR"})


@contextlib.asynccontextmanager
async def _started(state: Path) -> AsyncIterator[tuple[Stack, psutil.Process, Load]]:
    async with Stack(state, database="postgres") as stack:
        env, kubeconfig = stack.env, Path(stack.env["KUBECONFIG"])
        guard = LocalGuard(stack.site, kubeconfig)
        await guard.install()
        server = await serve(stack, guard.env | _SETTINGS)
        async with (
            contextlib.aclosing(await Kube.connect(kubeconfig)) as kube,
            signed_in(stack) as admin,
        ):
            site = await set_up(admin, kube, issuer_of(env))
            await cluster.until_guarded(kube, [team.name for team in site.teams])
            load = Load(site, kube)
            watching = asyncio.create_task(load.witness.watch(kube))
            yield stack, server, load
            if watching.done():
                watching.result()
            watching.cancel()
