"""Fills a fleet in stages. In each, it times placements, and then the creation of their pods."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path

from benchmarks.harness.programs import child, cpu_seconds
from benchmarks.packing.cluster import Cluster
from benchmarks.packing.filling import arrivals
from benchmarks.packing.moorage import Moorage
from benchmarks.packing.run import FIRST_SEED
from benchmarks.packing.trace import Trace, TraceError
from benchmarks.placement_cost.pod import job_pod
from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import PODS
from graphql_api.base.documents import Document
from graphql_api.devstack.control_plane import ControlPlane
from graphql_api.devstack.site import occupy
from graphql_api.devstack.toolchain import ensure_toolchain

# Per cent of the fleet's GPUs that have been asked for. The first stage only warms up.
_STAGES = (50, 60, 70, 80, 90)
_PODS_OF_A_STAGE = 400
_STORES = ("kube-apiserver", "etcd")
# They would react to each pod, and that work is no part of creating it.
_WATCHERS = ("simulator", "controller-manager", "scheduler")


async def run(trace: Trace, state: Path) -> bool:
    """Whether a placement cost less at every stage."""
    stages, is_cheaper = _stages(trace), True
    _, warm_up = next(stages)
    async with _kubernetes(state) as kube:
        await _creation_seconds(kube, warm_up)
        print("CPU for each pod, in ms:\n   Demand  Placement  API server  etcd  Ratio")
        for demand, (placing, pods) in zip(_STAGES[1:], stages, strict=True):
            server, etcd = await _creation_seconds(kube, pods)
            print(
                f"{demand - 10}-{demand} %".rjust(9),
                f"{1000 * placing:10.2f} {1000 * server:11.2f} {1000 * etcd:5.2f}",
                f"{placing / (server + etcd):6.2f}" if server + etcd > 0 else "too few pods",
                flush=True,
            )
            is_cheaper &= placing < server + etcd
    return is_cheaper


def _stages(trace: Trace) -> Iterator[tuple[float, list[Document]]]:
    """The CPU seconds for each pod that was placed, refusals included, and some of those pods."""
    moorage, cluster, arrived = Moorage(trace.machines), Cluster(trace.machines), 0
    requests = enumerate(arrivals(trace, FIRST_SEED))
    for demand in _STAGES:
        keys, started = [], time.process_time()
        while 100 * arrived < demand * trace.capacity:
            key, request = next(requests)
            arrived += request.demand
            moorage.hear(request)
            # This also brings the occupancy up to date with the last placement.
            if moorage.place(key, request, cluster):
                keys.append(key)
        seconds = time.process_time() - started
        if not keys:
            raise TraceError(f"no pod was placed just below {demand} % demand; use a larger fleet")
        sample = keys[:_PODS_OF_A_STAGE]
        yield seconds / len(keys), [job_pod(k, *moorage.placed[k], moorage.fleet) for k in sample]


@contextlib.asynccontextmanager
async def _kubernetes(state: Path) -> AsyncIterator[Kube]:
    async with occupy(state) as site:
        control_plane = ControlPlane(site, await ensure_toolchain())
        await control_plane.start()
        for name in _WATCHERS:
            await site.supervisor.stop(name)
        kubeconfig = Path(control_plane.env["KUBECONFIG"])
        async with contextlib.aclosing(await Kube.connect(kubeconfig, timeout=60)) as kube:
            yield kube


async def _creation_seconds(kube: Kube, pods: Sequence[Document]) -> list[float]:
    """For each store: its CPU for one pod, less what it uses in as long a time when idle."""
    before, started = _cpu_seconds(), time.monotonic()
    for pod in pods:
        await kube.create(PODS, pod)
    busy = _cpu_seconds()
    await asyncio.sleep(time.monotonic() - started)
    idle = _cpu_seconds()
    return [(busy[n] - before[n] - (idle[n] - busy[n])) / len(pods) for n in _STORES]


def _cpu_seconds() -> dict[str, float]:
    return {name: cpu_seconds(child(name)) for name in _STORES}
