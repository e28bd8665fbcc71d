"""Describes a gang to a scheduler that binds all of a group's pods or none. No I/O."""

from dataclasses import dataclass
from enum import StrEnum

from graphql_api.backends.resources import SERVICES, Resource, owned_by
from graphql_api.base.documents import Document, merged
from graphql_api.base.quantities import format_resources, total
from graphql_api.devices.sources.hami import SHARE_IN_MIB
from graphql_api.pods.devices import with_devices
from graphql_api.pods.gang import gang_metadata, gang_name
from graphql_api.pods.observed import Origin
from graphql_api.workloads.model import Attempt
from graphql_api.workloads.spec import WorkloadSpec


class PodGroupKind(StrEnum):
    VOLCANO = "volcano"
    COSCHEDULING = "coscheduling"


@dataclass(frozen=True)
class _Dialect:
    resource: Resource
    # Where in its metadata a pod names its group.
    section: str
    key: str
    usual_scheduler: str
    more_spec: Document


_DIALECTS = {
    PodGroupKind.VOLCANO: _Dialect(
        Resource("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups"),
        section="annotations",
        key="scheduling.k8s.io/group-name",
        usual_scheduler="volcano",
        more_spec={"queue": "default"},
    ),
    PodGroupKind.COSCHEDULING: _Dialect(
        Resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups"),
        section="labels",
        key="scheduling.x-k8s.io/pod-group",
        usual_scheduler="default-scheduler",
        more_spec={},
    ),
}


@dataclass(frozen=True)
class PodGroups:
    kind: PodGroupKind
    scheduler: str | None = None

    @property
    def resource(self) -> Resource:
        return _DIALECTS[self.kind].resource

    @property
    def unserved(self) -> str:
        return (
            f"MOORAGE_POD_GROUPS is {self.kind}, but the cluster does not serve PodGroups of "
            f"{self.resource.api_version}. An administrator can install that scheduler, "
            "or unset the setting."
        )

    def manifest(
        self, spec: WorkloadSpec, origin: Origin, attempt: Attempt, service: Document
    ) -> Document:
        """The Service owns it, so it goes with that, whatever the settings are by then."""
        owner = {"ownerReferences": owned_by(SERVICES, service)}
        return {
            **self.resource.header,
            "metadata": gang_metadata(spec, origin) | owner,
            "spec": {
                "minMember": len(attempt.pods),
                "minResources": _needs(spec, attempt),
                **_DIALECTS[self.kind].more_spec,
            },
        }

    def member(self, pod: Document, origin: Origin) -> Document:
        dialect = _DIALECTS[self.kind]
        joining = {
            "metadata": {dialect.section: {dialect.key: gang_name(origin)}},
            "spec": {"schedulerName": self.scheduler or dialect.usual_scheduler},
        }
        member: Document = merged(pod, joining)
        return member


def _needs(spec: WorkloadSpec, attempt: Attempt) -> dict[str, str]:
    """The scheduler holds these against what nodes offer, and none offers HAMi's memory."""
    demands = ((spec.pod_set(p.placement.pod_set).demand, p.placement.spot) for p in attempt.pods)
    needs = total(with_devices(each.requests, each.gpus, spot) for each, spot in demands)
    return format_resources({name: n for name, n in needs.items() if name != SHARE_IN_MIB})
