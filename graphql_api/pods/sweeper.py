"""Deletes what ended work has left behind, and reports the pods that SQL does not know."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from graphql_api.backends.coordination import Leadership
from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Key, Mirror
from graphql_api.backends.resources import PODS, SERVICES, Resource, is_managed
from graphql_api.base.clock import utc_now
from graphql_api.base.documents import Document
from graphql_api.devices.sources.dra import DEVICE_CLAIMS
from graphql_api.pods import labels
from graphql_api.pods.census import PodCensus
from graphql_api.pods.gang import gang_name
from graphql_api.pods.observed import Origin, origin_of
from graphql_api.workloads.board import Board
from graphql_api.workloads.store import WorkloadStore


class _Service(NamedTuple):
    uid: str
    # If Moorage made it for a gang: for which attempt.
    gang: Origin | None


def _decode_service(service: Document) -> _Service:
    metadata = service["metadata"]
    origin = origin_of(metadata["name"], metadata.get("labels") or {})
    is_gangs = origin and is_managed(service) and metadata["name"] == gang_name(origin)
    return _Service(metadata["uid"], origin if is_gangs else None)


class Sweeper:
    def __init__(
        self,
        *,
        kube: Kube,
        census: PodCensus,
        board: Board,
        stored: WorkloadStore,
        leadership: Leadership,
        keep_ended: timedelta,
    ) -> None:
        own = {"labelSelector": labels.WORKLOAD}
        self.services = Mirror(kube, SERVICES, _decode_service, selectors=own)
        self._kube = kube
        self._census = census
        self._board = board
        self._stored = stored
        self._leadership = leadership
        self._keep_ended = keep_ended
        self._closed: dict[Origin, datetime] = {}
        self._unknown: list[Key] = []

    async def sweep(self) -> None:
        await self._sweep_pods()
        await self._sweep_claims()
        if self._leadership.epoch:
            await self._sweep_notebooks_services()
            await self._sweep_gangs_services()

    async def _sweep_notebooks_services(self) -> None:
        """Each has the workload's id for its name."""
        for key, service in list(self.services.items.items()):
            if service.gang or key.name in self._board.workloads:
                continue
            workload = await self._stored.get(key.name)
            if workload and workload.is_final and workload.spec.namespace == key.namespace:
                await self._kube.delete(SERVICES, *key, service.uid)

    async def _sweep_gangs_services(self) -> None:
        spent = {
            key: (each.gang, each.uid)
            for key, each in self.services.items.items()
            if each.gang and not self._is_open(each.gang)
        }
        await self._delete_of_closed_attempts(SERVICES, spent)

    async def _sweep_pods(self) -> None:
        if not self._census.pods.freshness.fresh:
            return
        suspects = {key: at for key, at in self._census.own.items() if not self._is_open(at)}
        origins = set(suspects.values())
        self._closed = {origin: end for origin, end in self._closed.items() if origin in origins}
        unsure = {origin.workload_id for origin in origins - self._closed.keys()}
        ends = {Origin(*key): end for key, end in (await self._stored.attempt_ends(unsure)).items()}
        self._closed |= {origin: end for origin, end in ends.items() if end}
        self._unknown = [
            k for k, at in suspects.items() if at not in ends and at not in self._closed
        ]
        for key, origin in suspects.items():
            # A copy that someone made of the pod has its labels, but another name.
            is_ours = key.name.startswith(f"{origin.workload_id}-{origin.attempt}-")
            if self._leadership.epoch and is_ours and origin in self._closed:
                await self._delete_if_due(key, self._closed[origin])

    async def _sweep_claims(self) -> None:
        """An ended pod is kept for a while, but its claim would count against a ResourceQuota."""
        spent = {
            key: (origin, claim.uid)
            for key, claim in self._census.claims.items.items()
            if (origin := origin_of(key.name, {})) and not self._is_open(origin)
            if not (claim.is_deleted or self._census.footprint(key))
        }
        if self._leadership.epoch and self._census.pods.freshness.fresh:
            await self._delete_of_closed_attempts(DEVICE_CLAIMS, spent)

    async def _delete_of_closed_attempts(
        self, resource: Resource, suspects: Mapping[Key, tuple[Origin, str]]
    ) -> None:
        """Each comes with its uid. One of an attempt that SQL does not know is left alone."""
        ends = await self._stored.attempt_ends({at.workload_id for at, _ in suspects.values()})
        for key, (origin, uid) in suspects.items():
            if ends.get((origin.workload_id, origin.attempt)):
                await self._kube.delete(resource, *key, uid)

    def findings(self) -> Iterator[str]:
        for key in self._unknown:
            yield (
                f"The pod {key.namespace}/{key.name} has Moorage's labels, but the database does "
                "not know it. It counts against quota until it ends or is deleted."
            )

    def _is_open(self, origin: Origin) -> bool:
        workload = self._board.workloads.get(origin.workload_id)
        attempt = workload.open_attempt if workload else None
        return attempt is not None and attempt.number == origin.attempt

    async def _delete_if_due(self, key: Key, closed_at: datetime) -> None:
        pod = self._census.pods.items.get(key)
        if pod is None:
            return
        has_expired = utc_now() - closed_at >= self._keep_ended
        if not pod.footprint.is_terminating if pod.footprint else has_expired:
            await self._kube.delete(PODS, key.namespace, key.name, pod.uid)
