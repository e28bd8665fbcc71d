"""The driver for jobs whose pods an operator makes: it releases them, and takes them back."""

from collections.abc import Mapping

from graphql_api.backends.kube import JSON_PATCH, KUBERNETES, Kube
from graphql_api.backends.mirror import Mirror
from graphql_api.base.documents import Document
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.base.records import replace
from graphql_api.devices.inventory import Inventory
from graphql_api.foreign import patches
from graphql_api.foreign.job import ForeignJob
from graphql_api.foreign.seating import Seating
from graphql_api.foreign.sightings import Scene, ending, sightings
from graphql_api.foreign.units import Units, job_kind
from graphql_api.foreign.watches import Watches
from graphql_api.pods.driver import recent_log
from graphql_api.pods.observed import ObservedPod
from graphql_api.workloads.driver import Sighting
from graphql_api.workloads.model import Ending, Workload


class ForeignDriver:
    def __init__(
        self,
        *,
        kube: Kube,
        watches: Watches,
        units: Units,
        seating: Seating,
        pods: Mirror[ObservedPod],
        inventory: Inventory,
    ) -> None:
        self._kube = kube
        self._watches = watches
        self._units = units
        self._seating = seating
        self._pods = pods
        self._inventory = inventory

    def scene(self, workload: Workload) -> Scene:
        job, is_gone = self._units.job_of(workload), self._units.is_gone(workload)
        return Scene(workload=workload, job=job, is_gone=is_gone)

    def can_see(self, workload: Workload) -> bool:
        return self._watches.is_fresh(job_kind(workload))

    def observe(self, workload: Workload) -> Mapping[str, Sighting]:
        scene, live = self.scene(workload), {}
        for place, key in self._seating.seated(workload).items():
            pod = self._pods.items[key].sighting
            assert pod
            # A lost node is its operator's business, unless Moorage is waiting for the pod to go.
            is_watched = not scene.is_running or self._is_reachable(pod.node)
            live[place] = pod if is_watched else replace(pod, node=None)
        ended = self._seating.ended(workload)
        if scene.job and scene.job.end:
            # So that each place has a node, and its log is saved.
            kept = ((place, self._pods.items.get(key)) for place, key in ended.items())
            live = {place: seen.sighting for place, seen in kept if seen and seen.sighting} | live
        return sightings(scene, live, has_progressed=bool(ended))

    def ending(self, workload: Workload) -> Ending | None:
        return ending(self.scene(workload))

    async def look_again(self, workload: Workload) -> None:
        name = workload.spec.request["name"]
        await self._watches.by_kind[job_kind(workload)].refresh(workload.spec.namespace, name)

    async def start(self, workload: Workload) -> None:
        job = self._units.job_of(workload)
        # It may have been edited since the follower looked.
        if job is None or not job.is_held or self.ending(workload):
            return
        patch, changes_templates = patches.release(job, workload, self._inventory.fleet)
        try:
            if changes_templates and job.is_frozen:
                thawed = {"metadata": {"uid": job.uid}, "status": dict.fromkeys(job.kind.freezing)}
                await self._kube.patch(job.kind.resource, *job.key, thawed, subresource="status")
            await self._patch(job, patch)
        except Rejected as refusal:
            if await self._watches.by_kind[job.kind.name].refresh(*job.key) != job:
                raise Unavailable(KUBERNETES, f"the {job.kind.name} has just changed") from refusal
            raise

    async def stop(self, workload: Workload) -> None:
        scene = self.scene(workload)
        if scene.job and scene.is_released and not scene.is_gone:
            await self.take_back(scene.job)

    async def take_back(self, job: ForeignJob) -> None:
        """A pod cannot be gated again, so it is deleted."""
        if job.end or job.is_deleted:
            return None
        if job.kind.suspend is None:
            return await self._kube.delete(job.kind.resource, *job.key, job.uid)
        try:
            await self._patch(job, patches.take_back(job))
        except Rejected as refusal:
            raise Unavailable(KUBERNETES, refusal.problem) from refusal
        return None

    async def log(self, workload: Workload, pod: str, tail: int) -> str | None:
        key = self._seating.pod_in(workload, pod)
        return await recent_log(self._kube, key, tail) if key else None

    async def _patch(self, job: ForeignJob, patch: list[Document]) -> None:
        path = job.kind.resource.path(*job.key)
        patched = await self._kube.request("PATCH", path, body=patch, content_type=JSON_PATCH)
        self._watches.by_kind[job.kind.name].absorb(patched)

    def _is_reachable(self, name: str | None) -> bool:
        node = self._inventory.nodes.get(None, name) if name else None
        return node is not None and node.ready
