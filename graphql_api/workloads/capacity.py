"""Why no node has room for a pod, in numbers and in words."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from graphql_api.base.quantities import GPU_MEMORY, format_quantity, scaled, total
from graphql_api.devices.classes import ResourceClass
from graphql_api.devices.fleet import Fleet, Integers, Mask, share_wanted
from graphql_api.devices.model import Demand, Gpus, Via
from graphql_api.devices.occupancy import Occupancy
from graphql_api.devices.placement import node_requests
from graphql_api.workloads.decision import Obstacle, ObstacleKind
from graphql_api.workloads.spec import PodSet

# What a capacity obstacle is short of, where the work names no class.
ANY_NODE = "cluster"

_SLICE_HEADS = (
    "; before Kubernetes 1.35, what the first card of a ResourceSlice lacks counts as in use on "
    "its other cards too"
)


class _Supply(NamedTuple):
    """Of one resource: what a pod needs, and what each node has in all and has left."""

    resource: str
    needed: int
    most: Integers
    left: Integers


def no_sharing(share: int) -> Obstacle:
    message = (
        f"it needs a share of {format_quantity(GPU_MEMORY, share)} of a GPU, and no GPU in this "
        "cluster can be shared. That takes HAMi, or a DRA driver with consumable capacity"
    )
    return Obstacle(ObstacleKind.CAPACITY, ANY_NODE, message, GPU_MEMORY, share, 0, 0)


def capacity_obstacles(
    pods: PodSet, occupancy: Occupancy, within: Mask | None = None
) -> Iterator[Obstacle]:
    """One for each acceptable class."""
    demand, fleet = pods.demand, occupancy.fleet
    for wanted in fleet.acceptable_classes(demand.gpus):
        supplies = [
            _Supply(name, amount, fleet.allocatable(name), occupancy.left(name))
            for name, amount in node_requests(demand).items()
        ]
        suitable = fleet.suitable(demand) if within is None else fleet.suitable(demand) & within
        if demand.gpus:
            supplies.insert(0, _devices(demand.gpus, wanted, occupancy))
            suitable = suitable & (supplies[0].most > 0)
        large_enough = suitable & np.all([each.most >= each.needed for each in supplies], axis=0)
        if not large_enough.any():
            yield _none_present(demand, wanted, supplies, suitable, occupancy)
            continue
        scarcest = _scarcest(supplies, large_enough, pods.count)
        if demand.gpus and scarcest is supplies[0] and share_wanted(demand.gpus, wanted):
            found = _no_room_on_cards(demand.gpus, wanted, large_enough, occupancy)
        else:
            found = _all_busy(scarcest, pods.count, wanted, large_enough)
        has_heads = large_enough[fleet.node_of[fleet.has_head]].any()
        if demand.gpus and scarcest is supplies[0] and has_heads:
            found = replace(found, message=found.message + _SLICE_HEADS)
        yield found


def may_hold_all(pod_sets: Sequence[PodSet], occupancy: Occupancy) -> Mask:
    """The nodes that are worth trying for all those pods together."""
    fleet = occupancy.fleet
    roomy: Mask = np.logical_and.reduce([fleet.suitable(each.demand) for each in pod_sets])
    for name, amount in total(scaled(node_requests(p.demand), p.count) for p in pod_sets).items():
        roomy &= occupancy.left(name) >= amount
    for pods in pod_sets:
        if gpus := pods.demand.gpus:
            classes = fleet.acceptable_classes(gpus)
            are_shares = any(share_wanted(gpus, each) for each in classes)
            left = sum(_devices(gpus, each, occupancy).left for each in classes)
            roomy &= left >= gpus.count * (1 if are_shares else pods.count)
    return roomy


def _devices(gpus: Gpus, wanted: ResourceClass | None, occupancy: Occupancy) -> _Supply:
    fleet, is_share = occupancy.fleet, share_wanted(gpus, wanted)
    need = fleet.needs(gpus, wanted)[fleet.type_of]
    usable = (need >= 0) & fleet.in_service
    free = usable & (occupancy.room >= need if is_share else occupancy.is_free)
    most, left = (
        np.bincount(fleet.node_of[each], minlength=len(fleet.nodes)) for each in (usable, free)
    )
    if not (wanted or is_share):
        by_number = fleet.without_devices(gpus.resource)
        most = most + by_number * fleet.allocatable(gpus.resource)
        left = left + by_number * occupancy.left(gpus.resource)
    return _Supply(gpus.resource, gpus.count, most, left)


def _scarcest(supplies: list[_Supply], nodes: Mask, count: int) -> _Supply:
    """The resource that the most nodes would run out of first. GPUs win a tie."""
    copies = np.array([each.left[nodes] // each.needed for each in supplies])
    runs_out = copies == (copies.min(axis=0) if count > 1 else 0)
    return supplies[int(runs_out.sum(axis=1).argmax())]


def _none_present(
    demand: Demand,
    wanted: ResourceClass | None,
    supplies: list[_Supply],
    suitable: Mask,
    occupancy: Occupancy,
) -> Obstacle:
    short = max(supplies, key=lambda each: (each.most[suitable] < each.needed).sum())
    largest = int(short.most[suitable].max(initial=0))
    message = (
        f"a pod needs {_amount(short.resource, short.needed)}, and the largest suitable "
        f"{_nodes(wanted, 'node')} has {format_quantity(short.resource, largest)}"
    )
    if not suitable.any():
        message = _nothing_suits(demand, wanted, occupancy)
    elif largest >= short.needed:
        message = f"no suitable {_nodes(wanted, 'node')} has all that one pod needs"
    return _obstacle(wanted, message, short.resource, short.needed, 0, largest)


def _nothing_suits(demand: Demand, wanted: ResourceClass | None, occupancy: Occupancy) -> str:
    fleet, having = occupancy.fleet, ""
    if gpus := demand.gpus:
        having = f" with {wanted.name if wanted else gpus.resource}"
        if share := share_wanted(gpus, wanted):
            having += f" that can give a share of {format_quantity(GPU_MEMORY, share)}"
    tied = fleet.tied_claims(demand)
    reach = f", and can reach the volume of {' and '.join(tied)}" if tied else ""
    message = f"no node{having} is ready that fits its node selector and tolerations{reach}"
    if wanted and any(each.card.is_uncertain for each in fleet.types):
        message += "; cards that cannot be told apart are promised to nobody who names a type"
    return "; ".join([message, *(_limits_of_cards(gpus, wanted, fleet) if gpus else ())])


def _limits_of_cards(gpus: Gpus, wanted: ResourceClass | None, fleet: Fleet) -> Iterator[str]:
    types = [each for each in fleet.types if each.resource == gpus.resource]
    if gpus.count > 1 and any(each.is_slot for each in types):
        yield "a pod can have only one time slice or slot, since two may be the same device"
    if not (share := share_wanted(gpus, wanted)):
        return
    types = [each for each in types if wanted is None or wanted.matches(each.card)]
    sizes = [each.sharing.largest(each.card.memory or 0) for each in types if each.sharing]
    if types and not sizes:
        yield "none of the present cards can be shared"
    elif sizes and max(sizes) < share:
        yield f"the largest share of a present card is {format_quantity(GPU_MEMORY, max(sizes))}"
    elif gpus.count > 1 and any(each.via is Via.DRA and not each.identifier for each in types):
        yield "a pod can have only one share of cards for which their driver gives no uuid or index"


def _all_busy(supply: _Supply, count: int, wanted: ResourceClass | None, nodes: Mask) -> Obstacle:
    resource, needed = supply.resource, supply.needed * count
    limit = sum(supply.most[nodes].tolist())
    used = limit - sum(supply.left[nodes].tolist())
    message = (
        f"it needs {_amount(resource, needed)}, and the suitable {_nodes(wanted, 'nodes')} "
        f"have {format_quantity(resource, limit)}, with {format_quantity(resource, used)} in use"
    )
    if used + needed <= limit:
        message += ", but what is free is scattered, or on a node that it has to avoid"
    return _obstacle(wanted, message, resource, needed, used, limit)


def _no_room_on_cards(
    gpus: Gpus, wanted: ResourceClass | None, nodes: Mask, occupancy: Occupancy
) -> Obstacle:
    fleet = occupancy.fleet
    need = fleet.needs(gpus, wanted)[fleet.type_of]
    usable = np.flatnonzero((need >= 0) & fleet.in_service & nodes[fleet.node_of])
    best = int(usable[occupancy.room[usable].argmax()])
    share, limit = int(need[best]), fleet.devices[best].type.card.memory or 0
    used = limit - int(occupancy.room[best])
    asked, has, taken = (format_quantity(GPU_MEMORY, each) for each in (share, limit, used))
    message = (
        f"it needs a share of {asked} of a GPU, and the emptiest suitable "
        f"{_nodes(wanted, 'card')} has {has}, with {taken} in use"
    )
    if used + share <= limit:
        message += ", but too few cards have that much room, on nodes that it can use"
    return _obstacle(wanted, message, GPU_MEMORY, share, used, limit)


def _obstacle(
    wanted: ResourceClass | None, message: str, resource: str, requested: int, used: int, limit: int
) -> Obstacle:
    scope = wanted.name if wanted else ANY_NODE
    return Obstacle(ObstacleKind.CAPACITY, scope, message, resource, requested, used, limit)


def _amount(resource: str, amount: int) -> str:
    return f"{format_quantity(resource, amount)} {resource}"


def _nodes(wanted: ResourceClass | None, noun: str) -> str:
    return f"{wanted.name} {noun}" if wanted else noun
