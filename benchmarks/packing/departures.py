"""Requests come, wait until they fit, run, and leave. Time is counted in mean run times."""

import heapq
import random
from collections import deque
from collections.abc import Sequence
from itertools import count
from statistics import fmean
from typing import NamedTuple

from benchmarks.packing.cluster import Cluster, Policy
from benchmarks.packing.trace import Request, Trace

LARGE = 8

_WARM_UP = 1
_END = 3


class Job(NamedTuple):
    key: int
    request: Request
    arrival: float
    duration: float


class Service(NamedTuple):
    """After the warm-up. What still waits at the end counts with its wait so far."""

    # Per cent of the fleet's GPUs, averaged over time.
    used: float
    # Per cent of requests.
    delayed: float | None
    # Means, in per cent of the mean run time. None without any such request.
    wait: float | None
    wait_of_large: float | None


def draw_jobs(trace: Trace, load: float, seed: int) -> list[Job]:
    """Poisson arrivals that would keep `load` per cent of the GPUs busy if none had to wait."""
    idle, chance = Cluster(trace.machines), random.Random(seed)
    # What not even an idle fleet holds would wait for ever under every policy.
    rows = [each for each in trace.requests if len(idle.fitting_nodes(each))]
    if not any(each.demand for each in rows):
        return []
    rate = load / 100 * trace.capacity / fmean(each.demand for each in rows)
    # As many at the start as run at any later time, so that the warm-up can be short.
    times, now = [0.0] * round(rate), 0.0
    while (now := now + chance.expovariate(rate)) < _END:
        times.append(now)
    return [Job(n, chance.choice(rows), at, chance.expovariate(1)) for n, at in zip(count(), times)]


def serve(trace: Trace, jobs: Sequence[Job], policy: Policy) -> Service:
    queue = _Queue(Cluster(trace.machines), policy)
    for job in jobs:
        queue.run_until(job.arrival)
        queue.arrive(job)
    queue.run_until(_END)
    busy = sum(
        job.request.demand * max(0, min(start + job.duration, _END) - max(start, _WARM_UP))
        for job, start in queue.starts.items()
    )
    waits = {j: queue.starts.get(j, _END) - j.arrival for j in jobs if j.arrival >= _WARM_UP}
    return Service(
        used=100 * busy / trace.capacity / (_END - _WARM_UP),
        delayed=_per_cent([wait > 0 for wait in waits.values()]),
        wait=_per_cent(list(waits.values())),
        wait_of_large=_per_cent([wait for j, wait in waits.items() if j.request.cards >= LARGE]),
    )


class _Queue:
    """After each departure the oldest requests that fit start. The others are passed over."""

    def __init__(self, cluster: Cluster, policy: Policy) -> None:
        self.starts: dict[Job, float] = {}
        self._cluster, self._policy = cluster, policy
        self._waiting: dict[Request, deque[Job]] = {}
        self._ends: list[tuple[float, int]] = []

    def arrive(self, job: Job) -> None:
        self._policy.hear(job.request)
        if job.request in self._waiting or not self._start(job, job.arrival):
            self._waiting.setdefault(job.request, deque()).append(job)

    def run_until(self, time: float) -> None:
        while self._ends and self._ends[0][0] <= time:
            now, key = heapq.heappop(self._ends)
            node = self._cluster.release(key, self._policy)
            # Nothing that waits fitted before, so only this node can have room for it now.
            while fitting := self._cluster.fitting_requests(list(self._waiting), node):
                request = min(fitting, key=lambda each: self._waiting[each][0].key)
                self._start(self._waiting[request].popleft(), now)
                if not self._waiting[request]:
                    del self._waiting[request]

    def _start(self, job: Job, now: float) -> bool:
        if has_started := self._cluster.offer(job.key, job.request, self._policy):
            self.starts[job] = now
            heapq.heappush(self._ends, (now + job.duration, job.key))
        return has_started


def _per_cent(fractions: Sequence[float]) -> float | None:
    return 100 * fmean(fractions) if fractions else None
