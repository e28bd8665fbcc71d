"""Matches the pods that operators create to the places that their job was admitted with.

That is how a pod counts once, and on the node that the scheduler gave it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from graphql_api.backends.mirror import Key, Mirror
from graphql_api.foreign.job import ForeignJob
from graphql_api.foreign.sizing import fits_within
from graphql_api.foreign.units import Units, job_uid
from graphql_api.foreign.watches import Watches
from graphql_api.pods.observed import ObservedPod
from graphql_api.workloads.census import Footprint
from graphql_api.workloads.model import Workload


class Seating:
    def __init__(
        self,
        *,
        pods: Mirror[ObservedPod],
        watches: Watches,
        units: Units,
        book: Callable[[Key, Key | None], None],
    ) -> None:
        """`book(place, pod)` hears of each change."""
        self._pods = pods
        self._watches = watches
        self._units = units
        self._book = book
        self._by_owner: dict[str, set[Key]] = defaultdict(set)
        # By the uid of the job, and then the place.
        self._seated: dict[str, dict[Key, Key]] = {}
        self._listeners: list[Callable[[str], None]] = []
        pods.listen(self._pod_changed)
        watches.listen(self._job_changed)
        units.listen(self._seat)

    def listen(self, listener: Callable[[str], None]) -> None:
        """`listener` gets the id of the workload whose pod has changed."""
        self._listeners.append(listener)

    def seated(self, workload: Workload) -> dict[str, Key]:
        """The live pods, by the name of their place."""
        return {place.name: pod for place, pod in self._seated.get(job_uid(workload), {}).items()}

    def pods_of(self, uid: str) -> Iterator[tuple[Key, ObservedPod]]:
        """Also those that have ended, or have no place."""
        for member in self._watches.family(uid):
            for key in self._by_owner.get(member, ()):
                yield key, self._pods.items[key]

    def _pod_changed(self, key: Key, old: ObservedPod | None, new: ObservedPod | None) -> None:
        if old and old.job:
            self._by_owner[old.job].discard(key)
            if not self._by_owner[old.job]:
                del self._by_owner[old.job]
        if new and new.job:
            self._by_owner[new.job].add(key)
        for top in {self._watches.top_of(each.job) for each in (old, new) if each and each.job}:
            if _standing(old) != _standing(new):
                self._seat(top)
            for listener in self._listeners if top in self._units.unfinished else ():
                listener(self._units.unfinished[top].id)

    def _job_changed(self, job: ForeignJob) -> None:
        if job.parent:
            self._seat(self._watches.top_of(job.parent))

    def _seat(self, uid: str) -> None:
        before, workload = self._seated.pop(uid, {}), self._units.unfinished.get(uid)
        after = {}
        if workload and workload.open_attempt:
            namespace = workload.spec.namespace
            pods = {key: pod.footprint for key, pod in self.pods_of(uid)}
            live = {key: each for key, each in pods.items() if each and key.namespace == namespace}
            after = self._seated[uid] = seats(workload, live, before)
        for place in before.keys() - after.keys():
            self._book(place, None)
        for place, pod in after.items():
            if before.get(place) != pod:
                self._book(place, pod)


def _standing(pod: ObservedPod | None) -> object:
    return pod and pod.footprint and (pod.job, pod.uid, pod.footprint.is_terminating)


def seats(
    workload: Workload, pods: Mapping[Key, Footprint], before: Mapping[Key, Key]
) -> dict[Key, Key]:
    """A pod keeps its place, unless it is stopping and its replacement needs that."""
    spec, attempt = workload.spec, workload.open_attempt
    assert attempt
    sizes = {
        Key(spec.namespace, each.name): spec.pod_set(each.placement.pod_set).demand.requests
        for each in attempt.pods
        if each.holds_quota
    }
    staying = {key for key, pod in pods.items() if not pod.is_terminating}
    seated: dict[Key, Key] = {}
    for turn in (staying, pods.keys() - staying):
        free = sizes.keys() - seated.keys()
        seated |= {place: pod for place, pod in before.items() if pod in turn and place in free}
        for pod in sorted(turn.difference(seated.values())):
            requests, places = pods[pod].requests, [key for key in sizes if key not in seated]
            if places:
                # Its own size is best. Other webhooks may have changed that, as with a sidecar.
                seated[min(places, key=lambda key: _misfit(requests, sizes[key]))] = pod
    return seated


def _misfit(requests: Mapping[str, int], size: Mapping[str, int]) -> tuple[bool, bool, bool]:
    devices = ({k: v for k, v in each.items() if "/" in k and v} for each in (requests, size))
    return next(devices) != next(devices), requests != size, not fits_within(requests, size)
