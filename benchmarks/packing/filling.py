"""The protocol of Weng et al.: offer a fleet more than it can hold, while nothing leaves."""

import random
from collections.abc import Iterable, Iterator
from itertools import chain, count
from typing import NamedTuple

from benchmarks.packing.cluster import Cluster, Policy
from benchmarks.packing.trace import Request, Trace


class Filling(NamedTuple):
    """Per cent of the fleet's GPUs, when 100 % and 130 % of them have been asked for."""

    allocated_at_100: float
    allocated_at_130: float


def arrivals(trace: Trace, seed: int, *, is_shuffled: bool = True) -> Iterator[Request]:
    """Each row once, and then rows drawn at random without end."""
    chance, rows = random.Random(seed), list(trace.requests)
    if is_shuffled:
        chance.shuffle(rows)
    return chain(rows, (chance.choice(rows) for _ in count()))


def fill(trace: Trace, requests: Iterable[Request], policy: Policy) -> Filling:
    cluster, capacity = Cluster(trace.machines), trace.capacity
    arrived = at_100 = 0
    for key, request in enumerate(requests):
        arrived += request.demand
        if 100 * arrived > 130 * capacity:
            break
        policy.hear(request)
        cluster.offer(key, request, policy)
        if arrived <= capacity:
            at_100 = cluster.allocated
    return Filling(100 * at_100 / capacity, 100 * cluster.allocated / capacity)
