"""The places of one attempt, and the pod in each. No I/O.

A change of one pod costs the same however large the job is.
"""

from collections.abc import Callable

from graphql_api.backends.mirror import Key
from graphql_api.base.quantities import Resources
from graphql_api.foreign.sizing import fits_within
from graphql_api.workloads.census import Footprint
from graphql_api.workloads.model import Workload


class Seats:
    """A pod keeps its place, unless it is stopping and its replacement needs that."""

    def __init__(self, workload: Workload, book: Callable[[Key, Key | None], None]) -> None:
        """`book(place, pod)` hears of each change."""
        assert workload.attempt
        self.attempt = (workload.id, workload.attempt.number)
        self.pods: dict[Key, Key] = {}
        # The last pod that came to its end in each place.
        self.ended: dict[Key, Key] = {}
        self._book = book
        self.namespace = workload.spec.namespace
        self._sizes = {each.name: each.demand.requests for each in workload.spec.pod_sets}
        self._roles = self._held_by(workload)
        self._places: dict[Key, Key] = {}
        # By role, as ordered sets: the places that are empty, and those whose pod is stopping.
        self._empty: dict[str, dict[Key, None]] = {role: {} for role in self._sizes}
        self._yielding: dict[str, dict[Key, None]] = {role: {} for role in self._sizes}
        # The pods that have no place yet.
        self._standing: dict[Key, Footprint] = {}
        for place, role in reversed(self._roles.items()):
            self._empty[role][place] = None

    def put(self, key: Key, pod: Footprint) -> None:
        place = self._places.get(key)
        if place and pod.is_terminating:
            self._yielding[self._roles[place]][place] = None
        elif pod.is_terminating:
            self._standing.pop(key, None)
            self._seat(key, pod, self._empty)
        elif not place:
            self._standing[key] = pod
        self._fill()

    def remove(self, key: Key, *, has_ended: bool = False) -> None:
        self._standing.pop(key, None)
        if place := self._places.get(key):
            if has_ended:
                self.ended[place] = key
            self._vacate(place)
            self._empty[self._roles[place]][place] = None
            self._fill()

    def keep(self, workload: Workload | None) -> list[Key]:
        """Only the places that still hold quota. Returns the pods that were in the others."""
        given_back = self._roles.keys() - (self._held_by(workload) if workload else {}).keys()
        unseated = [self.pods[place] for place in given_back if place in self.pods]
        for place in given_back:
            self._vacate(place)
            self._empty[self._roles.pop(place)].pop(place, None)
        return unseated

    def _held_by(self, workload: Workload) -> dict[Key, str]:
        assert workload.attempt
        held = (each for each in workload.attempt.pods if each.holds_quota)
        return {Key(self.namespace, each.name): each.placement.pod_set for each in held}

    def _fill(self) -> None:
        while self._standing:
            key, pod = self._standing.popitem()
            if not self._seat(key, pod, self._empty, self._yielding):
                self._standing[key] = pod
                return

    def _seat(self, key: Key, pod: Footprint, *offers: dict[str, dict[Key, None]]) -> bool:
        """Its own size is best. Other webhooks may have changed that, as with a sidecar."""
        choices = [(role, places) for offer in offers for role, places in offer.items() if places]
        if not choices:
            return False
        role, places = min(choices, key=lambda each: _misfit(pod.requests, self._sizes[each[0]]))
        place, _ = places.popitem()
        self._vacate(place)
        self.pods[place], self._places[key] = key, place
        if pod.is_terminating:
            self._yielding[role][place] = None
        self._book(place, key)
        return True

    def _vacate(self, place: Key) -> None:
        if pod := self.pods.pop(place, None):
            del self._places[pod]
            self._yielding[self._roles[place]].pop(place, None)
            self._book(place, None)


def _misfit(requests: Resources, size: Resources) -> tuple[bool, bool, bool]:
    """Least for a place with the same devices, then of the same size, then large enough."""
    return _devices(requests) != _devices(size), requests != size, not fits_within(requests, size)


def _devices(amounts: Resources) -> Resources:
    return {name: amount for name, amount in amounts.items() if "/" in name and amount}
