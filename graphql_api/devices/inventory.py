"""Joins every source of nodes, devices and classes into the current fleet."""

import asyncio
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Key, Mirror
from graphql_api.backends.resources import NODES, VOLUMES
from graphql_api.base.signals import Signal
from graphql_api.definitions.kind import Definition
from graphql_api.definitions.store import Store
from graphql_api.devices.classes import RESOURCE_CLASSES, Classes
from graphql_api.devices.constraints import NodeTerms, TiedVolume, decode_volume
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import Device, Node
from graphql_api.devices.nodes import decode_node
from graphql_api.devices.sources.described import EXTENDED_RESOURCES, Description, described
from graphql_api.devices.sources.dra import SLICE_HEADS_MENDED, SLICES, decode_slice
from graphql_api.devices.sources.label_table import BUILT_IN_RULES, LabelRule
from graphql_api.devices.sources.sliced import SlicedDevices


class Inventory:
    def __init__(self, kube: Kube, catalog_namespace: str, rules: Sequence[LabelRule]) -> None:
        """`rules` come before the built-in ones."""
        self.changed = Signal()
        # By its claim's namespace and name: the nodes that can reach a volume, unless all can.
        self.reach: dict[tuple[str, str], NodeTerms] = {}
        self.nodes = Mirror(kube, NODES, partial(decode_node, table=(*rules, *BUILT_IN_RULES)))
        self.classes = Store(RESOURCE_CLASSES, kube, None)
        self.descriptions = Store(EXTENDED_RESOURCES, kube, None)
        self._slices = Mirror(kube, SLICES, decode_slice, may_be_unserved=True)
        self._sliced = SlicedDevices(self._slices)
        self._volumes = Mirror(kube, VOLUMES, decode_volume)
        self._catalog_namespace = catalog_namespace
        self._fleet, self._is_outdated = Fleet(), True
        self._outdated_nodes: set[str] = set()
        self.nodes.listen(self._node_changed)
        self.descriptions.mirror.listen(self._description_changed)
        for mirror in self.mirrors:
            mirror.listen(self._volume_changed if mirror is self._volumes else self._source_changed)

    @property
    def stores(self) -> tuple[Store[Any], ...]:
        return (self.classes, self.descriptions)

    @property
    def mirrors(self) -> tuple[Mirror[Any], ...]:
        return (self.nodes, self._slices, self._volumes, *(each.mirror for each in self.stores))

    @property
    def fleet(self) -> Fleet:
        if self._is_outdated:
            self._fleet = Fleet(
                self._joined_nodes(),
                Classes.of(self.classes.all()),
                {c: terms for (n, c), terms in self.reach.items() if n == self._catalog_namespace},
                earlier=self._fleet,
            )
            self._is_outdated, self._outdated_nodes = False, set()
        return self._fleet

    async def reread(self, subjects: Collection[str]) -> None:
        await asyncio.gather(*(store.reread(subjects) for store in self.stores))

    def findings(self) -> Iterator[str]:
        fleet = self.fleet  # It brings the slices' devices up to date too.
        for store in self.stores:
            for each in store.all():
                if each.problem:
                    yield f'The {store.kind.noun} "{each.name}" is malformed: {each.problem}.'
        for name, descriptions in self._descriptions_by_node().items():
            node = fleet.node(name)
            for said in descriptions:
                if not (node and any(map(said.is_about, node.devices))):
                    yield (
                        f'The extended resource "{said.name}" is about no device: the node {name} '
                        f"offers no {said.resource} {said.device}".rstrip()
                        + "."
                    )
        for name, devices in sorted(self._sliced.by_node.items()):
            node, resources = self.nodes.get(None, name), {d.type.resource for d in devices}
            for resource in sorted(resources):
                if node and node.allocatable.get(resource):
                    yield (
                        f"The node {name} offers {resource} through DRA and a device plugin, so "
                        "a card can be given out twice. Moorage uses DRA; switch the other off."
                    )
        if held_up := [n.name for n in fleet.nodes if any(d.slice_head for d in n.devices)]:
            more = f" and {len(held_up) - 1} more" if held_up[1:] else ""
            yield (
                f"On the node {held_up[0]}{more}, a ResourceSlice has several devices, and some "
                "can be shared. Before Kubernetes 1.35, each is given out only while the slice's "
                "first has as much room, so cards may stand idle. Publish each in a slice of its "
                "own, or upgrade the cluster and its kubelets."
            )

    def _joined_nodes(self) -> list[Node]:
        """Those that have not changed stay the very same, by which the next fleet knows them."""
        self._outdated_nodes |= self._sliced.catch_up()
        nodes, said = self._fleet.nodes.copy(), self._descriptions_by_node()
        for name in sorted(self._outdated_nodes):
            place = bisect_left(nodes, name, key=attrgetter("name"))
            if name in self._fleet.node_numbers:
                del nodes[place]
            if node := self.nodes.get(None, name):
                sliced = self._sliced.by_node.get(name, ())
                nodes.insert(place, joined(node, sliced, said.get(name, ())))
        return nodes

    def _descriptions_by_node(self) -> dict[str, list[Description]]:
        def gather() -> dict[str, list[Description]]:
            by_node = defaultdict(list)
            for each in self.descriptions.all():
                if each.value:
                    by_node[each.value.node].append(each.value)
            return by_node

        return self.descriptions.mirror.memo.get("by node", gather)

    def _node_changed(self, key: Key, *_nodes: object) -> None:
        self._outdated_nodes.add(key.name)

    def _description_changed(self, _key: Key, *both: Definition[Description] | None) -> None:
        self._outdated_nodes.update(each.value.node for each in both if each and each.value)

    def _volume_changed(self, _key: object, old: TiedVolume | None, new: TiedVolume | None) -> None:
        """Only the catalogue's are part of the fleet."""
        if old and self.reach.get((old.namespace, old.claim)) == old.terms:
            del self.reach[old.namespace, old.claim]
        if new:
            self.reach[new.namespace, new.claim] = new.terms
        if any(each and each.namespace == self._catalog_namespace for each in (old, new)):
            self._source_changed()

    def _source_changed(self, *_change: object) -> None:
        self._is_outdated = True
        self.changed.fire()


def joined(node: Node, sliced: Sequence[Device], descriptions: Sequence[Description]) -> Node:
    """One resource goes one way on each node, or its cards would be booked twice."""
    if not (sliced or descriptions):
        return node
    if node.release >= SLICE_HEADS_MENDED:
        sliced = [replace(each, slice_head=None) if each.slice_head else each for each in sliced]
    by_dra = {device.type.resource for device in sliced}
    others = (device for device in node.devices if device.type.resource not in by_dra)
    node = replace(node, devices=(*sliced, *others))
    return replace(node, devices=described(node, descriptions))
