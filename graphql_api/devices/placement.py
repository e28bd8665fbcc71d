"""Chooses a node and devices for one pod. It checks what the scheduler will check."""

from collections.abc import Collection, Iterator

import numpy as np

from graphql_api.base.quantities import Resources
from graphql_api.devices.classes import ResourceClass
from graphql_api.devices.fleet import Fleet, Integers, Mask, share_wanted
from graphql_api.devices.history import History
from graphql_api.devices.model import GPU, PODS, Demand, DeviceType, Gpus, Spot, Via
from graphql_api.devices.occupancy import NodeUse, Occupancy
from graphql_api.devices.packing import Packing
from graphql_api.devices.waste import Options

# Beyond one try for each type, for the ways to combine a mixed node's cards.
_MORE_TRIES = 32


def node_requests(demand: Demand) -> Resources:
    """All but its devices."""
    requests = {**demand.requests, PODS: 1}
    return {
        k: v for k, v in requests.items() if v and not (demand.gpus and k == demand.gpus.resource)
    }


class Placer:
    """Its answers depend only on the fleet, the history and the use. The rest is a cache."""

    def __init__(
        self, fleet: Fleet, history: History | None = None, *, earlier: "Placer | None" = None
    ) -> None:
        self.fleet = fleet
        self.history = history or History()
        self._occupancy: Occupancy = Occupancy(fleet, earlier._occupancy if earlier else None)
        self._packing = Packing(fleet, self.history.digest)
        # For each type.
        self._is_gpu = np.array([each.card.kind == GPU for each in fleet.types], dtype=float)
        self._memory = np.array([each.card.memory or 1 for each in fleet.types], dtype=float)

    def occupancy(self, use: NodeUse) -> Occupancy:
        self._occupancy.follow(use)
        return self._occupancy

    def spots(
        self, demand: Demand, use: NodeUse, avoid: Collection[str] = (), within: Mask | None = None
    ) -> Iterator[Spot]:
        """Best first. Each further one does without a type that was turned down, as by a quota."""
        occupancy, fleet, gpus = self.occupancy(use), self.fleet, demand.gpus
        if self._packing.digest is not self.history.digest:
            self._packing = Packing(fleet, self.history.digest)
        roomy = fleet.suitable(demand).copy()
        if within is not None:
            roomy &= within
        if avoided := [fleet.node_numbers[name] for name in avoid if name in fleet.node_numbers]:
            roomy[avoided] = False
        for resource, amount in node_requests(demand).items():
            roomy &= occupancy.left(resource) >= amount
        if not np.count_nonzero(roomy):
            return
        for wanted in fleet.acceptable_classes(gpus) if gpus else ():
            yield from self._with_devices(demand, wanted, roomy)
        if gpus and not (gpus.classes or gpus.memory):
            # A device plugin that Moorage knows nothing about.
            roomy &= fleet.without_devices(gpus.resource)
            roomy &= occupancy.left(gpus.resource) >= gpus.count
        elif gpus:
            return
        if len(nodes := np.flatnonzero(self._one_of_each_state(roomy))):
            options = Options(nodes, None, np.zeros(len(nodes)), np.zeros(len(nodes)))
            best = self._packing.best(occupancy, options, demand.requests, 0)
            yield Spot(fleet.nodes[nodes[best]].name)

    def _with_devices(
        self, demand: Demand, wanted: ResourceClass | None, roomy: Mask
    ) -> Iterator[Spot]:
        assert demand.gpus
        needs = self.fleet.needs(demand.gpus, wanted)
        ways: list[frozenset[int]] = [frozenset()]
        for left_out in ways:
            allowed = needs.copy()
            for type_ in left_out:
                allowed[type_] = -1
            if (chosen := self._choose(demand, wanted, allowed, roomy)) is None:
                continue
            yield self._spot(demand.gpus, wanted, chosen, needs)
            for type_ in sorted(set(self.fleet.type_of[chosen].tolist())):
                if left_out | {type_} not in ways and len(ways) < len(needs) + _MORE_TRIES:
                    ways.append(left_out | {type_})

    def _choose(
        self, demand: Demand, wanted: ResourceClass | None, needs: Integers, roomy: Mask
    ) -> list[int] | None:
        """The numbers of the best devices. They are of one type, if any node has enough such."""
        fleet, occupancy, gpus = self.fleet, self._occupancy, demand.gpus
        assert gpus
        need = needs[fleet.type_of]
        is_share = bool(share_wanted(gpus, wanted))
        fits = (occupancy.room >= need if is_share else occupancy.is_free) & (need >= 0)
        fits &= roomy[fleet.node_of]
        if not np.count_nonzero(fits):
            return None
        fits &= self._one_of_each_state(roomy)[fleet.node_of]
        if fleet.heads:
            fits &= ~self._heads_to_spare(fits, gpus.count)
        groups = None if gpus.count == 1 else self._groups(fits, gpus.count, may_mix=not is_share)
        (firsts,) = (occupancy.is_distinct & (fits if groups is None else groups >= 0)).nonzero()
        if not len(firsts):
            return None
        types = fleet.type_of[firsts]
        free = taken = self._is_gpu[types]
        if is_share:
            memory = self._memory[types]
            free, taken = free * occupancy.room[firsts] / memory, free * need[firsts] / memory
        options = Options(fleet.node_of[firsts], types, free, taken)
        first = int(firsts[self._packing.best(occupancy, options, demand.requests, gpus.count)])
        if groups is None:
            return [first]
        others = [
            each for each in np.flatnonzero(groups == groups[first]).tolist() if each != first
        ]
        others.sort(
            key=lambda each: (fleet.type_of[each] != fleet.type_of[first], occupancy.room[each])
        )
        # The scheduler takes a claim's requests in order.
        return sorted([first, *others[: gpus.count - 1]], key=lambda each: each in fleet.heads)

    def _heads_to_spare(self, fits: Mask, count: int) -> Mask:
        """The first card of a slice is filled last, since what it lacks the others cannot give."""
        fleet, spared = self.fleet, np.zeros(len(fits), dtype=bool)
        by_head_and_type = fleet.head_of * len(fleet.types) + fleet.type_of
        keys, sizes = np.unique(by_head_and_type[fits & fleet.has_head], return_counts=True)
        spared[keys[sizes >= count] // len(fleet.types)] = True
        return spared

    def _groups(self, fits: Mask, count: int, *, may_mix: bool) -> Integers:
        """A number that devices share if one pod can have them together; -1 for too few."""
        fleet, numbers = self.fleet, np.flatnonzero(fits)
        groups = np.full(len(fits), -1)
        ways = [_way_of_asking(each) for each in fleet.types]
        alike = [np.arange(len(ways)), np.array([ways.index(each) for each in ways])]
        for family in alike[: 1 + may_mix]:
            keys = fleet.node_of[numbers] * len(ways) + family[fleet.type_of[numbers]]
            _, key_of, sizes = np.unique(keys, return_inverse=True, return_counts=True)
            if (enough := sizes[key_of] >= count).any():
                groups[numbers[enough]] = keys[enough]
                break
        return groups

    def _one_of_each_state(self, nodes: Mask) -> Mask:
        """The first of each."""
        (numbers,), state, result = nodes.nonzero(), self._occupancy.state, nodes.copy()
        numbers = numbers[state[numbers].argsort(kind="stable")]
        states = state[numbers]
        result[numbers[1:][states[1:] == states[:-1]]] = False
        return result

    def _spot(
        self, gpus: Gpus, wanted: ResourceClass | None, chosen: list[int], needs: Integers
    ) -> Spot:
        devices = [self.fleet.device(number) for number in chosen]
        type_, cards = devices[0].type, tuple(each.type.card for each in devices)
        return Spot(
            node=self.fleet.nodes[self.fleet.node_of[chosen[0]]].name,
            gpu_class=wanted.name if wanted else None,
            card=type_.card,
            device_ids=tuple(each.id for each in devices),
            via=type_.via,
            resource=None if type_.resource == gpus.resource else type_.resource,
            share=int(needs[self.fleet.type_of[chosen[0]]]) or None,
            mixed_cards=() if cards.count(type_.card) == len(cards) else cards,
            handles=() if type_.via is Via.PLUGIN else tuple(each.handle for each in devices),
            device_class=type_.device_class,
            is_divisible=type_.sharing is not None,
        )


def _way_of_asking(type_: DeviceType) -> tuple[object, ...]:
    return (type_.resource, type_.via, type_.device_class, type_.sharing is None)
