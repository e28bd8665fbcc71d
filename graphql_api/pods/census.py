"""All pods of the cluster, and the warnings about those that Moorage made."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Key, Mirror
from graphql_api.backends.resources import EVENTS, PODS
from graphql_api.base.documents import Document
from graphql_api.base.names import shortened
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.sources.dra import DEVICE_CLAIMS, decode_claim
from graphql_api.pods.anti_affinity import closed_nodes
from graphql_api.pods.observed import ROUTINE_REASONS, ObservedPod, Origin, decode_pod
from graphql_api.workloads.census import Footprint
from graphql_api.workloads.driver import Sighting
from graphql_api.workloads.model import PodPhase
from graphql_api.workloads.spec import WorkloadSpec


@dataclass(frozen=True)
class _Warning:
    pod_uid: str
    reason: str
    message: str


def _decode_warning(event: Document) -> _Warning:
    message = shortened(event.get("message", "").replace("\0", ""), 1000)
    return _Warning(event["involvedObject"].get("uid", ""), event.get("reason", ""), message)


class PodCensus:
    def __init__(self, kube: Kube) -> None:
        self.pods = Mirror(kube, PODS, decode_pod)
        # A failed mount shows nowhere on the pod itself.
        about_pods = {"fieldSelector": "type=Warning,involvedObject.kind=Pod"}
        self.warnings = Mirror(kube, EVENTS, _decode_warning, selectors=about_pods)
        self.claims = Mirror(kube, DEVICE_CLAIMS, decode_claim, may_be_unserved=True)
        self._repelling: dict[Key, Footprint] = {}
        self.own: dict[Key, Origin] = {}
        self._latest_warnings: dict[str, _Warning] = {}
        self.pods.listen(self._pod_changed)
        self.warnings.listen(self._warning_changed)

    def footprint(self, key: Key) -> Footprint | None:
        pod = self.pods.items.get(key)
        return pod.footprint if pod else None

    def closed_nodes(self, spec: WorkloadSpec, fleet: Fleet) -> set[str]:
        return closed_nodes(spec, self._repelling.values(), fleet)

    def sighting(self, key: Key, origin: Origin) -> Sighting | None:
        pod = self.pods.items.get(key)
        if pod is None or pod.origin != origin or pod.sighting is None:
            return None
        sighting, warning = pod.sighting, self._latest_warnings.get(pod.uid)
        if warning and sighting.phase is PodPhase.PENDING and sighting.reason in ROUTINE_REASONS:
            return replace(sighting, reason=warning.reason, message=warning.message)
        return sighting

    def on_footprint_change(self, listener: Callable[[Key], None]) -> None:
        def compare(key: Key, old: ObservedPod | None, new: ObservedPod | None) -> None:
            if (old and old.footprint) != (new and new.footprint):
                listener(key)

        self.pods.listen(compare)

    def on_own_pod_change(self, listener: Callable[[str], None]) -> None:
        """`listener` gets the id of the pod's workload."""

        def tell(_key: Key, old: ObservedPod | None, new: ObservedPod | None) -> None:
            if (pod := new or old) and pod.origin:
                listener(pod.origin.workload_id)

        self.pods.listen(tell)

    def _pod_changed(self, key: Key, _old: ObservedPod | None, new: ObservedPod | None) -> None:
        if new and new.origin:
            self.own[key] = new.origin
        else:
            self.own.pop(key, None)
        if new and new.footprint and new.footprint.repels:
            self._repelling[key] = new.footprint
        else:
            self._repelling.pop(key, None)

    def _warning_changed(self, _key: Key, old: _Warning | None, new: _Warning | None) -> None:
        # The scheduler's complaints are on the pod while they hold, and would outlive that here.
        if new and new.reason != "FailedScheduling":
            self._latest_warnings[new.pod_uid] = new
        elif old and self._latest_warnings.get(old.pod_uid) == old:
            del self._latest_warnings[old.pod_uid]
