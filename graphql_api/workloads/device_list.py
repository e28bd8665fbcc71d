"""Each device, with who holds it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from graphql_api.backends.mirror import Key
from graphql_api.base.errors import BadInput
from graphql_api.base.names import is_numeral
from graphql_api.devices.fleet import Fleet, Integers
from graphql_api.devices.model import Device, Node
from graphql_api.devices.occupancy import Occupancy
from graphql_api.workloads.bookkeeper import Held
from graphql_api.workloads.model import Workload


@dataclass(frozen=True)
class Holder:
    pod: Key
    workload_id: str | None
    user_id: str | None
    group_id: str | None
    # None for the whole device.
    memory: int | None


@dataclass(frozen=True)
class DeviceUse:
    node: Node
    device: Device
    is_free: bool
    memory_free: int | None
    holders: list[Holder]


@dataclass(frozen=True)
class DevicePage:
    # Each with its cursor.
    rows: list[tuple[str, DeviceUse]]
    total: int
    has_more: bool


def matching_devices(fleet: Fleet, class_name: str | None, node: str | None) -> Integers:
    wanted = fleet.classes.named(class_name) if class_name else None
    matches = fleet.devices_of([not wanted or wanted.matches(each.card) for each in fleet.types])
    if node:
        matches &= fleet.node_of == fleet.node_numbers.get(node, -1)
    return np.flatnonzero(matches)


def device_cursor(fleet: Fleet, number: int) -> str:
    """A place among a node's devices, so that it still works when that node has gone."""
    node = int(fleet.node_of[number])
    return f"{fleet.nodes[node].name}:{number - fleet.first_device[node]}"


def device_after(fleet: Fleet, cursor: str) -> int:
    name, _, index = cursor.rpartition(":")
    if not is_numeral(index, 9):
        raise BadInput("after", "is not a cursor of this list; use pageInfo.endCursor")
    node = bisect_left(fleet.nodes, name, key=lambda each: each.name)
    if name not in fleet.node_numbers:
        return fleet.first_device[node]
    return min(fleet.first_device[node] + int(index) + 1, fleet.first_device[node + 1])


def device_uses(
    numbers: Iterable[int], occupancy: Occupancy, holdings: Iterable[Held]
) -> Iterator[DeviceUse]:
    fleet = occupancy.fleet
    holders = _holders(occupancy, sorted(holdings, key=lambda each: not each[1].holds))
    for number in numbers:
        node, device = fleet.nodes[fleet.node_of[number]], fleet.device(number)
        is_free = bool(occupancy.is_free[number]) and node.takes_pods
        room = int(occupancy.room[number]) * node.takes_pods
        if not device.type.sharing:
            room = (device.type.card.memory or 0) * is_free
        memory_free = room if device.type.card.memory else None
        yield DeviceUse(node, device, is_free, memory_free, holders.get(device.id, []))


def _holders(occupancy: Occupancy, holdings: Iterable[Held]) -> dict[str, list[Holder]]:
    """Those who name their devices must come first. The others get what is taken and left."""
    fleet, found = occupancy.fleet, defaultdict[str, list[Holder]](list)
    for key, holding, source in holdings:
        holds, node = holding.holds, fleet.node(holding.node)
        if not holds and node and holding.gpu_resource:
            is_free = occupancy.is_free[fleet.span(fleet.node_numbers[node.name])]
            taken = (
                (device.id, None)
                for device, free in zip(node.devices[::-1], is_free[::-1], strict=True)
                if device.type.resource == holding.gpu_resource and not device.problem
                if ((device.most_holders or 1) > 1 and not device.type.sharing)
                or not (found[device.id] or free)
            )
            holds = tuple(islice(taken, holding.device_count))
        workload_id = source.id if isinstance(source, Workload) else None
        for device_id, share in holds:
            found[device_id].append(
                Holder(key, workload_id, holding.user_id, holding.group_id, share)
            )
    return found
