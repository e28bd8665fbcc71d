"""What is known of an attempt's pods at one moment, and how long they are waited for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from graphql_api.workloads.driver import Sighting
from graphql_api.workloads.model import (
    Ending,
    PodRecord,
)


@dataclass(frozen=True, kw_only=True)
class Patience:
    start: timedelta
    # None where the scheduler picks the node, and an autoscaler may yet add one.
    unschedulable: timedelta | None
    lost_node: timedelta
    retries: int
    first_backoff: timedelta
    longest_backoff: timedelta = timedelta(minutes=5)


@dataclass(frozen=True, kw_only=True)
class News:
    pods: Mapping[str, Sighting]
    is_reachable: Callable[[str], bool]
    now: datetime
    # What Kubernetes said, if it has just refused to create one of the pods.
    refusal: str | None = None
    # The driver's own cause for the attempt to end.
    ending: Ending | None = None

    def sighting(self, pod: PodRecord) -> Sighting | None:
        """Another pod that has taken the name is not ours."""
        sighting = self.pods.get(pod.name)
        return sighting if sighting and pod.uid in (None, sighting.uid) else None

    def is_lost(self, pod: PodRecord, patience: Patience) -> bool:
        return pod.lost_at is not None and self.now - pod.lost_at >= patience.lost_node
