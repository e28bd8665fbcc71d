"""Spots without a node, for a cluster that grows on demand: the nodes of today say little."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from graphql_api.devices.classes import Classes, ResourceClass
from graphql_api.devices.fleet import Fleet, Integers, share_wanted
from graphql_api.devices.model import Demand, DeviceType, Gpus, Spot, Via

# Kubernetes takes no longer CEL expression.
_LONGEST_EXPRESSION = 10_000


def ideal_spots(demand: Demand, classes: Classes) -> Iterator[Spot]:
    """The least that each acceptable class could be charged, if every kind of node existed."""
    for name in demand.gpus.classes if demand.gpus else ():
        yield Spot(gpu_class=name, card=classes.named(name).least_card)
    if not (demand.gpus and demand.gpus.classes):
        yield Spot()


def unpinned_spots(demand: Demand, fleet: Fleet, *, by_type: bool) -> Iterator[Spot]:
    """With `by_type`, each names one type of card, so that class quotas can be checked exactly."""
    if (gpus := demand.gpus) is None:
        yield Spot()
        return
    for wanted in fleet.acceptable_classes(gpus):
        needs = fleet.needs(gpus, wanted)
        numbers = _likely_types(demand, fleet, needs, gpus.count)
        types = {fleet.types[each]: int(needs[each]) for each in numbers}
        any_card = Spot(gpu_class=wanted.name, card=wanted.least_card) if wanted else Spot()
        is_share = bool(share_wanted(gpus, wanted))
        if types and (by_type or is_share):
            yield from (_of_type(any_card, gpus, each, need) for each, need in types.items())
        elif not is_share:
            yield from _of_any_type(any_card, gpus, wanted, list(types), fleet)


def _likely_types(demand: Demand, fleet: Fleet, needs: Integers, count: int) -> list[int]:
    """Those on nodes where the pod may run, if any is. First come those of which one has enough."""
    usable = fleet.in_service & (needs[fleet.type_of] >= 0)
    if (suitable := usable & fleet.suitable(demand)[fleet.node_of]).any():
        usable = suitable
    width = len(fleet.types)
    on_nodes, cards = np.unique((fleet.node_of * width + fleet.type_of)[usable], return_counts=True)
    enough = set((on_nodes[cards >= count] % width).tolist())
    return sorted(np.unique(fleet.type_of[usable]).tolist(), key=lambda each: each not in enough)


def _of_any_type(
    spot: Spot, gpus: Gpus, wanted: ResourceClass | None, types: list[DeviceType], fleet: Fleet
) -> Iterator[Spot]:
    by_number = [
        each for each in types if each.via is not Via.DRA and each.resource == gpus.resource
    ]
    pool = dict(wanted.pool_labels if wanted else ()).items()
    # A pool that has nodes shows how its cards are asked for.
    if by_number or (pool and not any(pool <= node.labels.items() for node in fleet.nodes)):
        yield spot
    elif types:
        first = _of_type(spot, gpus, types[0], 0)
        alike = [
            f"({each.expression})"
            for each in types
            if each.device_class == first.device_class and not each.sharing
        ]
        either = " || ".join(dict.fromkeys(alike))
        if first.via is Via.DRA and len(alike) > 1 and len(either) <= _LONGEST_EXPRESSION:
            first = replace(first, card=spot.card, handles=(either,), is_divisible=False)
        yield first
    elif pool or not (wanted and wanted.selector):
        yield spot  # The class says which labels a new node will have.


def _of_type(spot: Spot, gpus: Gpus, type_: DeviceType, share: int) -> Spot:
    return replace(
        spot,
        card=type_.card,
        via=type_.via,
        resource=None if type_.resource == gpus.resource else type_.resource,
        share=share or None,
        handles=(type_.expression,) if type_.via is Via.DRA else (),
        device_class=type_.device_class,
        is_divisible=type_.sharing is not None,
    )
