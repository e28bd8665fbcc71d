"""Gives a gang's attempt its Service, and its PodGroup if the site asks for one."""

from graphql_api.backends.kube import KUBERNETES, Kube
from graphql_api.backends.resources import SERVICES
from graphql_api.base.documents import Document
from graphql_api.base.errors import Rejected
from graphql_api.pods.ensure import ensure, own
from graphql_api.pods.gang import headless_service
from graphql_api.pods.observed import Origin
from graphql_api.pods.pod_groups import PodGroups
from graphql_api.workloads.model import Workload


class GangOutfitter:
    def __init__(self, kube: Kube, pod_groups: PodGroups | None) -> None:
        self._kube = kube
        self._pod_groups = pod_groups

    async def provide(self, workload: Workload) -> None:
        assert workload.attempt
        spec, origin = workload.spec, _origin(workload)
        service = own(await ensure(self._kube, SERVICES, headless_service(spec, origin)))
        if groups := self._pod_groups:
            manifest = groups.manifest(spec, origin, workload.attempt, service)
            try:
                own(await ensure(self._kube, groups.resource, manifest))
            except Rejected as refusal:
                if refusal.status == 404:
                    raise Rejected(KUBERNETES, 404, groups.unserved) from refusal
                raise

    async def adapt(self, workload: Workload, pod: Document) -> Document:
        return self._pod_groups.member(pod, _origin(workload)) if self._pod_groups else pod


def _origin(workload: Workload) -> Origin:
    assert workload.attempt
    return Origin(workload.id, workload.attempt.number)
