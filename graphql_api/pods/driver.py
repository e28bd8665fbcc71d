"""The driver for workloads whose pods Moorage makes itself."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Protocol

from graphql_api.backends.kube import KUBERNETES, Kube
from graphql_api.backends.mirror import Key
from graphql_api.backends.resources import PODS, is_managed, owned_by
from graphql_api.base.documents import Document
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.base.log_limits import MOST_LOG_BYTES
from graphql_api.devices.inventory import Inventory
from graphql_api.devices.sources.dra import DEVICE_CLAIMS
from graphql_api.pods.census import PodCensus
from graphql_api.pods.device_claims import device_claim
from graphql_api.pods.gang import is_gang
from graphql_api.pods.manifest import pod_manifest
from graphql_api.pods.observed import ObservedPod, Origin
from graphql_api.pods.supplier import Supplier
from graphql_api.workloads.board import Board
from graphql_api.workloads.driver import Sighting
from graphql_api.workloads.model import PodPhase, Workload
from graphql_api.workloads.spec import WorkloadKind

_LOG_SECONDS = 3


class Outfitter(Protocol):
    """Adds what a gang, or one kind of work, needs beyond a plain pod."""

    async def provide(self, workload: Workload) -> None:
        """Create what must exist before its pods. Safe to repeat."""

    async def adapt(self, workload: Workload, pod: Document) -> Document:
        """The pod's manifest, with those additions."""


class PodDriver:
    def __init__(
        self,
        *,
        kube: Kube,
        census: PodCensus,
        supplier: Supplier,
        inventory: Inventory,
        board: Board,
        gangs: Outfitter,
    ) -> None:
        self._kube = kube
        self._census = census
        self._supplier = supplier
        self._inventory = inventory
        self._board = board
        self._gangs = gangs
        self.outfitters: dict[WorkloadKind, Outfitter] = {}
        # How pods ended, by workload and name, where a later look would not tell.
        self._ends: dict[str, dict[str, Sighting]] = {}
        census.pods.listen(self._remember_end)
        board.listen(self._forget_ends)

    def can_see(self, workload: Workload) -> bool:
        return self._census.pods.freshness.fresh

    def ending(self, workload: Workload) -> None:
        """Its pods tell all."""

    def observe(self, workload: Workload) -> Mapping[str, Sighting]:
        ends = self._ends.get(workload.id, {})
        return {
            key.name: sighting
            for key, origin in _pods(workload)
            if (sighting := ends.get(key.name) or self._census.sighting(key, origin))
        }

    async def look_again(self, workload: Workload) -> None:
        for key, origin in _pods(workload):
            if self._census.sighting(key, origin) is None:
                await self._census.pods.refresh(*key)

    async def start(self, workload: Workload) -> None:
        attempt = workload.attempt
        assert attempt
        supplies = await self._supplier.supply(workload, attempt)
        spec = workload.spec
        outfitter = self._gangs if is_gang(spec) else self.outfitters.get(spec.kind)
        if outfitter:
            await outfitter.provide(workload)
        for pod in attempt.pods:
            if pod.uid is not None:
                continue
            manifest = pod_manifest(workload, attempt, pod, supplies, self._inventory.fleet)
            if outfitter:
                manifest = await outfitter.adapt(workload, manifest)
            if device_class := supplies.device_classes.get(pod.placement.spot.device_class):
                claim = device_claim(workload, attempt, pod, device_class, self._inventory.fleet)
                await self._create_with_claim(manifest, claim)
            else:
                await self._create(manifest)

    async def stop(self, workload: Workload) -> None:
        for key, origin in _pods(workload):
            pod = self._census.pods.items.get(key)
            if pod and pod.origin == origin and pod.footprint and not pod.footprint.is_terminating:
                await self._kube.delete(PODS, key.namespace, key.name, pod.uid)

    async def log(self, workload: Workload, pod: str, tail: int) -> str | None:
        return await recent_log(self._kube, Key(workload.spec.namespace, pod), tail)

    async def _create_with_claim(self, manifest: Document, claim: Document) -> None:
        """The claim comes first, since a pod that is on record is never started again."""
        key = Key.of(claim)
        try:
            self._census.claims.absorb(await self._kube.create(DEVICE_CLAIMS, claim))
        except Rejected as refusal:
            if refusal.status != 409 or not is_managed(await self._kube.get(DEVICE_CLAIMS, *key)):
                raise
        await self._create(manifest)
        # So that it goes with its pod even while Moorage is down. The sweeper covers a failure.
        if pod := self._census.pods.items.get(key):
            owner = owned_by(PODS, {"metadata": {"name": key.name, "uid": pod.uid}})
            with contextlib.suppress(Rejected):
                await self._kube.patch(
                    DEVICE_CLAIMS, *key, {"metadata": {"ownerReferences": owner}}
                )

    async def _create(self, manifest: Document) -> None:
        try:
            self._census.pods.absorb(await self._kube.create(PODS, manifest))
        except Rejected as refusal:
            if refusal.status == 403 and "service account" in refusal.problem:
                # A new namespace gets its default account a moment later.
                raise Unavailable(KUBERNETES, refusal.problem) from refusal
            # 409: an earlier try got through. Or else the name is taken, and that is a refusal.
            found = refusal.status == 409 and await self._census.pods.refresh(*Key.of(manifest))
            if not (found and found.origin):
                raise

    def _remember_end(self, key: Key, old: ObservedPod | None, new: ObservedPod | None) -> None:
        if not (old and old.origin and old.sighting):
            return
        if old.footprint is None and (new is None or (new.sighting and new.sighting.is_deleted)):
            # It had ended before it was deleted, so a reclaim must not run it again.
            end = old.sighting
        elif new and new.footprint is None and old.sighting.disrupted:
            # A program that exits 0 when it is told to stop has not succeeded.
            end = replace(old.sighting, phase=PodPhase.FAILED)
        else:
            return
        workload = self._board.workloads.get(old.origin.workload_id)
        if workload and workload.open_attempt:
            self._ends.setdefault(workload.id, {}).setdefault(key.name, end)

    def _forget_ends(self, workload: Workload) -> None:
        if workload.open_attempt is None:
            self._ends.pop(workload.id, None)


async def recent_log(kube: Kube, pod: Key, tail: int) -> str | None:
    """None if it cannot be had now."""
    with contextlib.suppress(Rejected, Unavailable, TimeoutError):
        async with asyncio.timeout(_LOG_SECONDS):
            return await kube.log(
                pod.namespace or "", pod.name, tail=tail, limit_bytes=MOST_LOG_BYTES
            )
    return None


def _pods(workload: Workload) -> Iterator[tuple[Key, Origin]]:
    if attempt := workload.attempt:
        for pod in attempt.pods:
            yield Key(workload.spec.namespace, pod.name), Origin(workload.id, attempt.number)
