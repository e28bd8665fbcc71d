"""The cluster's hardware at one moment, laid out so that all of it can be searched at once."""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
from itertools import count
from operator import attrgetter
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from graphql_api.base.quantities import NVIDIA_GPU
from graphql_api.devices.classes import Classes, ResourceClass
from graphql_api.devices.constraints import NodeTerms, meets_any, tolerates
from graphql_api.devices.model import Demand, Device, DeviceType, Gpus, Node, Via
from graphql_api.devices.model_names import is_mig_slice
from graphql_api.devices.overlap import Overlap

Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]

_REMEMBERED = 1024
_MOST_IN_A_CLAIM = 32


class Fleet:
    """It never changes. Its arrays run parallel to `nodes`, `devices` or `types`."""

    def __init__(
        self,
        nodes: Iterable[Node] = (),
        classes: Classes | None = None,
        tied_claims: Mapping[str, NodeTerms] | None = None,
        *,
        earlier: "Fleet | None" = None,
    ) -> None:
        """`earlier` only saves work: the nodes that both have are not read again."""
        self.nodes = sorted(nodes, key=attrgetter("name"))
        self.classes = classes or Classes()
        self.node_numbers = dict(zip(map(attrgetter("name"), self.nodes), count()))
        self._identities = _integers(map(id, self.nodes))
        self._overlaps: WeakKeyDictionary[Fleet, Overlap] = WeakKeyDictionary()
        unread = self.overlap(earlier).added if earlier else range(len(self.nodes))
        self._counts: Integers = np.zeros(len(self.nodes), dtype=np.int64)
        self._counts[unread] = [len(self.nodes[number].devices) for number in unread]
        if earlier:
            self.overlap(earlier).copy_by_node(earlier._counts, self._counts)
        self.node_of = np.repeat(np.arange(len(self.nodes)), self._counts)
        self.first_device: list[int] = [0, *np.cumsum(self._counts).tolist()]
        self.types: list[DeviceType] = []
        self.type_of: Integers = np.zeros(len(self.node_of), dtype=np.int64)
        self.in_service: Mask = np.zeros(len(self.node_of), dtype=bool)
        self._names_head: Mask = np.zeros(len(self.node_of), dtype=bool)
        if earlier:
            self._take_over(earlier)
        self._read_devices(unread)
        # The number of each device's `slice_head`, or -1. It can be on another node.
        self.head_of: Integers = np.full(len(self.node_of), -1)
        for number in np.flatnonzero(self._names_head).tolist():
            head = self.device(number).slice_head or ""
            self.head_of[number] = self.device_numbers.get(head, -1)
        self.has_head: Mask = self.head_of >= 0
        self.heads = frozenset(self.head_of[self.has_head].tolist())
        self._tied_claims = tied_claims or {}
        self._suitable: dict[str, Mask] = {}
        self._meeting: dict[str, Mask] = {}
        # With methods it would refer to itself, and stay in memory until a full collection.
        remembered = lru_cache(_REMEMBERED)
        self.needs = remembered(partial(_needs, self.types))
        self.total = remembered(partial(_total, self.nodes))
        self.allocatable = remembered(partial(_allocatable, self.nodes))
        self.without_devices = remembered(partial(_without_devices, self.nodes))

    def _take_over(self, earlier: "Fleet") -> None:
        self.types = earlier.types
        for old, new in self.shared_spans(earlier):
            self.type_of[new] = earlier.type_of[old]
            self.in_service[new] = earlier.in_service[old]
            self._names_head[new] = earlier._names_head[old]

    def _read_devices(self, node_numbers: Iterable[int]) -> None:
        types = {each: number for number, each in enumerate(self.types)}
        for node in node_numbers:
            devices, span = self.nodes[node].devices, self.span(node)
            self.type_of[span] = [types.setdefault(each.type, len(types)) for each in devices]
            self.in_service[span] = [not each.problem for each in devices]
            self._names_head[span] = [bool(each.slice_head) for each in devices]
        # In the order of their first devices, so that no answer depends on which came earlier.
        known, nowhere = [*types], len(self.type_of)
        firsts = np.full(len(known), nowhere)
        np.minimum.at(firsts, self.type_of, np.arange(nowhere))
        in_order = firsts.argsort()
        self.types = [known[number] for number in in_order if firsts[number] < nowhere]
        if self.types != known:
            self.type_of = in_order.argsort()[self.type_of]

    def overlap(self, earlier: "Fleet") -> Overlap:
        if earlier not in self._overlaps:
            self._overlaps[earlier] = Overlap(earlier._identities, self._identities)
        return self._overlaps[earlier]

    def shared_spans(self, earlier: "Fleet") -> list[tuple[slice, slice]]:
        """Where the devices of the nodes that both have lie there, and where here."""
        return self.overlap(earlier).device_spans(earlier.first_device, self.first_device)

    def differences(self, earlier: "Fleet") -> set[str]:
        """The names of the nodes that have come, gone or changed, and the ids of their devices."""
        overlap = self.overlap(earlier)
        nodes = [self.nodes[n] for n in overlap.added] + [earlier.nodes[n] for n in overlap.removed]
        return {node.name for node in nodes} | {each.id for node in nodes for each in node.devices}

    def device(self, number: int) -> Device:
        """Unlike `devices`, it needs no look at all the others."""
        node = self.node_of[number]
        device: Device = self.nodes[node].devices[number - self.first_device[node]]
        return device

    @cached_property
    def devices(self) -> list[Device]:
        return [device for node in self.nodes for device in node.devices]

    def span(self, node_number: int) -> slice:
        """Where that node's devices are."""
        return slice(*self.first_device[node_number : node_number + 2])

    @cached_property
    def device_numbers(self) -> dict[str, int]:
        return {device.id: number for number, device in enumerate(self.devices)}

    @property
    def can_share(self) -> bool:
        return any(each.sharing for each in self.types)

    def node(self, name: str | None) -> Node | None:
        return self.nodes[self.node_numbers[name]] if name in self.node_numbers else None

    def devices_of(self, types: Sequence[bool]) -> Mask:
        """From an answer for each type, one for each device."""
        return np.array(types, dtype=bool)[self.type_of]

    def acceptable_classes(self, gpus: Gpus | None) -> list[ResourceClass | None]:
        """Best first. None stands for any card, or for no card at all."""
        return [self.classes.named(name) for name in (gpus.classes if gpus else ())] or [None]

    def tied_claims(self, demand: Demand) -> list[str]:
        return [claim for claim in demand.claims if claim in self._tied_claims]

    def suitable(self, demand: Demand) -> Mask:
        """The nodes where the pod may run at all, however large it is."""
        tied = self.tied_claims(demand)
        key = json.dumps(
            [demand.node_selector, demand.tolerations, demand.node_terms, tied], default=dict
        )
        if key not in self._suitable:
            if len(self._suitable) >= _REMEMBERED:
                self._suitable.clear()
            suits = [
                node.takes_pods
                and demand.node_selector.items() <= node.labels.items()
                and all(tolerates(demand.tolerations, taint) for taint in node.taints)
                and (not demand.node_terms or meets_any(node, demand.node_terms))
                and all(meets_any(node, self._tied_claims[claim]) for claim in tied)
                for node in self.nodes
            ]
            self._suitable[key] = np.array(suits, dtype=bool)
        return self._suitable[key]

    def named(self, names: Iterable[str]) -> Mask:
        """Those of the nodes that are present."""
        mask = np.zeros(len(self.nodes), dtype=bool)
        mask[[self.node_numbers[name] for name in names if name in self.node_numbers]] = True
        return mask

    def meeting(self, terms: NodeTerms) -> Mask:
        """The nodes that meet one of the terms, whether or not they take pods."""
        if (key := json.dumps(terms)) not in self._meeting:
            if len(self._meeting) >= _REMEMBERED:
                self._meeting.clear()
            self._meeting[key] = np.array([meets_any(n, terms) for n in self.nodes], dtype=bool)
        return self._meeting[key]


def _needs(types: list[DeviceType], gpus: Gpus, wanted: ResourceClass | None) -> Integers:
    """For each type: -1 if it will not do; else the bytes of a share, or 0 for a whole card."""
    return _integers(_need(each, gpus, wanted) for each in types)


def _total(nodes: list[Node], resource: str) -> int:
    devices = sum(each.type.resource == resource for node in nodes for each in node.devices)
    return devices or sum(node.allocatable.get(resource, 0) for node in nodes)


def _allocatable(nodes: list[Node], resource: str) -> Integers:
    return _integers(node.allocatable.get(resource, 0) for node in nodes)


def _without_devices(nodes: list[Node], resource: str) -> Mask:
    """The nodes on which that resource is only a number."""
    lacking = [all(d.type.resource != resource for d in node.devices) for node in nodes]
    return np.array(lacking, dtype=bool)


def share_wanted(gpus: Gpus, wanted: ResourceClass | None) -> int | None:
    return gpus.memory or (wanted.share if wanted else None)


def _need(type_: DeviceType, gpus: Gpus, wanted: ResourceClass | None) -> int:
    # Whether slices go by a resource of their own is a node's set-up, which their class hides.
    is_slice = gpus.resource == NVIDIA_GPU and type_.resource.startswith("nvidia.com/mig-")
    if type_.resource != gpus.resource and not (is_slice and wanted and _names_slices(wanted)):
        return -1
    if gpus.is_written and (
        type_.resource != gpus.resource or (type_.via is Via.DRA) != gpus.by_claim
    ):
        return -1
    if (wanted and not wanted.matches(type_.card)) or (type_.is_slot and gpus.count > 1):
        return -1
    if type_.via is Via.DRA and gpus.count > _MOST_IN_A_CLAIM:
        return -1
    share = share_wanted(gpus, wanted)
    if share and gpus.count > 1 and type_.via is Via.DRA and not type_.identifier:
        return -1  # The scheduler might cut them all from one card.
    return (type_.share_for(share) or -1) if share else 0


def _names_slices(wanted: ResourceClass) -> bool:
    terms = wanted.selector.terms if wanted.selector else ()
    values = (v for term in terms for each in term if each.operator == "In" for v in each.values)
    return any(map(is_mig_slice, values if wanted.selector else [wanted.name]))


def _integers(values: Iterable[int]) -> Integers:
    return np.fromiter(values, dtype=np.int64)
