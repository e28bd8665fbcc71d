"""Prometheus metrics. docs/operations.md lists them."""

from collections import Counter as Tally
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response

from graphql_api.api.callers import Callers
from graphql_api.app.services import Services
from graphql_api.base.clock import utc_now
from graphql_api.base.quantities import CPU, Resources
from graphql_api.workloads.model import FINAL_PHASES, Phase, Workload

_WAIT_BUCKETS = (1, 5, 30, 60, 300, 900, 3600, 4 * 3600, 12 * 3600, 86400, 7 * 86400)


class Metrics:
    def __init__(self, services: Services, callers: Callers) -> None:
        self._registry = registry = CollectorRegistry()
        self.requests = Counter(
            "moorage_requests", "HTTP requests.", ["route", "method", "status"], registry=registry
        )
        self.request_seconds = Histogram(
            "moorage_request_seconds", "Time until an answer begins.", ["route"], registry=registry
        )
        self.fields = Counter(
            "moorage_graphql_requests", "Requests, by root field.", ["field"], registry=registry
        )
        self.errors = Counter(
            "moorage_graphql_errors", "Answers with errors.", ["code"], registry=registry
        )
        self._waits = Histogram(
            "moorage_queue_wait_seconds",
            "Time from a launch to its first admission, on the replica that admitted it.",
            ["queue"],
            buckets=_WAIT_BUCKETS,
            registry=registry,
        )
        ProcessCollector(registry=registry)
        registry.register(_State(services, callers))
        services.admission.on_admitted(self._count_wait)

    async def page(self, _request: Request) -> Response:
        return Response(generate_latest(self._registry), media_type=CONTENT_TYPE_LATEST)

    def _count_wait(self, workload: Workload) -> None:
        if workload.attempt and workload.attempt.number == 1:
            waited = workload.attempt.admitted_at - workload.created_at
            self._waits.labels(workload.status.queue or "").observe(waited.total_seconds())


class _State(Collector):
    """Read from memory at each scrape, so that it answers while every store is down."""

    def __init__(self, services: Services, callers: Callers) -> None:
        self._services = services
        self._callers = callers

    def collect(self) -> Iterator[GaugeMetricFamily]:
        mirrors = self._services.health.mirrors
        yield _gauge(
            "mirror_stale_seconds",
            "How long ago a copy of a store was last known to be current. 0 while it is.",
            ["mirror"],
            {(each.name,): each.stale_seconds for each in mirrors},
        )
        leads = self._services.admission.is_leader
        yield _gauge("leader", "1 on the replica that admits.", [], {(): leads})
        streams = self._callers.streams.total
        yield _gauge("open_streams", "Subscriptions and log streams.", [], {(): streams})
        yield from self._queues()
        yield from self._use()

    def _queues(self) -> Iterator[GaugeMetricFamily]:
        overview, now = self._services.overview, utc_now()
        tree = overview.trees.current
        leaves = [node.id for node in tree.nodes.values() if node.is_leaf] if tree else [""]
        oldest = {(leaf,): 0.0 for leaf in leaves}
        depth = Tally(dict.fromkeys(oldest, 0))
        phases = Tally({(phase,): 0 for phase in Phase if phase not in FINAL_PHASES})
        for workload in overview.board.workloads.values():
            queue = (workload.status.queue or "",)
            phases[workload.status.phase,] += 1
            if workload.status.phase is Phase.QUEUED:
                depth[queue] += 1
                oldest[queue] = max(
                    oldest.get(queue, 0), (now - workload.created_at).total_seconds()
                )
        yield _gauge("workloads", "Unfinished workloads.", ["phase"], phases)
        yield _gauge("queue_depth", "Workloads that wait.", ["queue"], depth)
        yield _gauge("queue_oldest_seconds", "Age of the oldest that waits.", ["queue"], oldest)

    def _use(self) -> Iterator[GaugeMetricFamily]:
        overview = self._services.overview
        leaves = [use for use in overview.tree_use() if use.node.is_leaf]
        for name, about, amounts in (
            ("used", "What a leaf holds", ((u.node.id, u.used) for u in leaves)),
            ("min", "Its guarantee", ((u.node.id, u.node.guarantee) for u in leaves)),
            ("max", "Its ceiling", ((u.node.id, u.node.ceiling) for u in leaves)),
        ):
            about += ", in cores, bytes or devices."
            yield _gauge(f"quota_{name}", about, ["queue", "resource"], _in_base_units(amounts))
        total = {(model or "",): count for model, count in overview.gpus_by_model().items()}
        yield _gauge("gpus", "GPUs in the cluster.", ["model"], total)
        used = {(leaf or "", model or ""): n for (leaf, model), n in overview.gpus_held().items()}
        yield _gauge("gpus_used", "GPUs that pods hold.", ["queue", "model"], used)


def _in_base_units(amounts: Iterable[tuple[str, Resources]]) -> dict[tuple[str, ...], float]:
    return {
        (leaf, name): amount / 1000 if name == CPU else amount
        for leaf, resources in amounts
        for name, amount in resources.items()
    }


def _gauge(
    name: str, about: str, labels: list[str], values: Mapping[Any, float]
) -> GaugeMetricFamily:
    gauge = GaugeMetricFamily(f"moorage_{name}", about, labels=labels)
    for key, value in values.items():
        gauge.add_metric(key, value)
    return gauge
