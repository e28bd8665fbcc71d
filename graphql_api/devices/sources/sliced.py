"""Keeps each node's devices in step with the ResourceSlices, one pool at a time."""

from collections.abc import Iterable

from graphql_api.backends.mirror import Mirror
from graphql_api.devices.model import Device
from graphql_api.devices.sources.dra import Slice, current_devices

_Pool = tuple[str, str]


class SlicedDevices:
    def __init__(self, slices: Mirror[Slice]) -> None:
        self._memo = slices.memo
        # What `current_devices` gives for all slices, as of the last `catch_up`.
        self.by_node: dict[str, list[Device]] = {}
        self._changed_pools: set[_Pool] = set()
        self._changed_nodes: set[str] = set()
        slices.listen(self._note)

    def catch_up(self) -> set[str]:
        """Returns the nodes whose devices may have changed."""
        # A slice of a new generation puts the rest of its pool out of use, on any node.
        nodes = self._changed_nodes.union(*map(_nodes, self._in_pools(self._changed_pools)))
        pools = {each.pool for node in nodes for each in self._memo.indexed("node", _nodes, node)}
        found = current_devices(self._in_pools(pools))
        for node in nodes:
            if node in found:
                self.by_node[node] = found[node]
            else:
                self.by_node.pop(node, None)
        self._changed_pools, self._changed_nodes = set(), set()
        return nodes

    def _in_pools(self, pools: Iterable[_Pool]) -> list[Slice]:
        return [each for pool in pools for each in self._memo.indexed("pool", _pools, pool)]

    def _note(self, _key: object, old: Slice | None, new: Slice | None) -> None:
        for each in filter(None, (old, new)):
            self._changed_pools.add(each.pool)
            self._changed_nodes |= _nodes(each)


def _nodes(slice_: Slice) -> set[str]:
    return {node for node, _ in slice_.devices}


def _pools(slice_: Slice) -> set[_Pool]:
    return {slice_.pool}
