"""Matches the pods that operators create to the places that their job was admitted with.

That is how a pod counts once, and on the node that the scheduler gave it.
"""

from collections import defaultdict
from collections.abc import Callable

from graphql_api.backends.mirror import Key, Mirror
from graphql_api.foreign.job import ForeignJob
from graphql_api.foreign.seats import Seats
from graphql_api.foreign.units import Units, job_uid
from graphql_api.foreign.watches import Watches
from graphql_api.pods.observed import ObservedPod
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
        # The live pods by the uid of their controller, and by that of the job that is charged.
        self._by_owner: dict[str, set[Key]] = defaultdict(set)
        self._by_top: dict[str, set[Key]] = defaultdict(set)
        # It outlasts a job in between. KubeRay deletes its cluster well before the pods have gone.
        self._top_of: dict[Key, str] = {}
        self._seats: dict[str, Seats] = {}
        self._listeners: list[Callable[[str], None]] = []
        pods.listen(self._pod_changed)
        watches.listen_to_owners(self._owner_changed)
        units.listen(self._unit_changed)

    def listen(self, listener: Callable[[str], None]) -> None:
        """`listener` gets the id of the workload whose pod has changed."""
        self._listeners.append(listener)

    def seated(self, workload: Workload) -> dict[str, Key]:
        """The live pods, by the name of their place."""
        seats = self._seats.get(job_uid(workload))
        return {place.name: pod for place, pod in seats.pods.items()} if seats else {}

    def ended(self, workload: Workload) -> dict[str, Key]:
        """The last pod that has ended in each place. It may have been deleted since."""
        seats = self._seats.get(job_uid(workload))
        return {place.name: pod for place, pod in seats.ended.items()} if seats else {}

    def pod_in(self, workload: Workload, place_name: str) -> Key | None:
        seats, place = self._seats.get(job_uid(workload)), Key(workload.spec.namespace, place_name)
        return (seats.pods.get(place) or seats.ended.get(place)) if seats else None

    def _pod_changed(self, key: Key, old: ObservedPod | None, new: ObservedPod | None) -> None:
        is_same = bool(old and new and (old.uid, old.job) == (new.uid, new.job))
        has_ended = is_same and not (new and new.footprint)
        if old and old.job and key in self._top_of and (has_ended or not is_same):
            _discard(self._by_owner, old.job, key)
            self._leave(key, has_ended=has_ended)
        if new and new.job and new.footprint:
            self._by_owner[new.job].add(key)
            self._join(key, self._top_of.get(key) or self._watches.top_of(new.job))

    def _owner_changed(self, job: ForeignJob) -> None:
        top = self._watches.top_of(job.uid)
        for member in self._watches.family(job.uid):
            for key in self._by_owner.get(member, ()):
                if self._top_of[key] != top:
                    self._leave(key)
                    self._join(key, top)

    def _unit_changed(self, uid: str) -> None:
        workload, seats = self._units.unfinished.get(uid), self._seats.get(uid)
        attempt = workload.open_attempt if workload else None
        if seats and workload and attempt and seats.attempt == (workload.id, attempt.number):
            for key in seats.keep(workload):
                self._offer_seat(key, uid)
            return
        if seats:
            self._seats.pop(uid).keep(None)
        if workload and attempt:
            self._seats[uid] = Seats(workload, self._book)
            for key in sorted(self._by_top.get(uid, ())):
                self._offer_seat(key, uid)

    def _join(self, key: Key, top: str) -> None:
        self._top_of[key] = top
        self._by_top[top].add(key)
        self._offer_seat(key, top)
        self._tell(top)

    def _offer_seat(self, key: Key, top: str) -> None:
        seats, pod = self._seats.get(top), self._pods.items[key].footprint
        # Anybody can name a job of another namespace as the owner.
        if seats and pod and key.namespace == seats.namespace:
            seats.put(key, pod)

    def _leave(self, key: Key, *, has_ended: bool = False) -> None:
        top = self._top_of.pop(key)
        _discard(self._by_top, top, key)
        if seats := self._seats.get(top):
            seats.remove(key, has_ended=has_ended)
        self._tell(top)

    def _tell(self, top: str) -> None:
        if seats := self._seats.get(top):
            for listener in self._listeners:
                listener(seats.attempt[0])


def _discard(index: dict[str, set[Key]], uid: str, key: Key) -> None:
    index[uid].discard(key)
    if not index[uid]:
        del index[uid]
