"""Asks Kubernetes for the devices of a spot: by number, by a DRA claim, or through HAMi."""

from itertools import compress

import numpy as np

from graphql_api.base.quantities import MEMORY, MIB, Resources, format_quantity
from graphql_api.devices.fleet import Fleet, Mask
from graphql_api.devices.model import Device, Gpus, Spot, Via
from graphql_api.devices.sources.hami import SHARE_IN_MIB, USE_UUIDS

# What a pod calls its claim.
CLAIM = "devices"


def with_devices(amounts: Resources, gpus: Gpus | None, spot: Spot) -> Resources:
    if gpus is None:
        return amounts
    result = {name: amount for name, amount in amounts.items() if name != gpus.resource}
    if spot.via is not Via.DRA:
        result[spot.resource or gpus.resource] = gpus.count
    if spot.via is Via.HAMI and spot.share:
        result[SHARE_IN_MIB] = spot.share // MIB
    return result


def device_notes(gpus: Gpus | None, spot: Spot, fleet: Fleet) -> dict[str, str]:
    """The choice, for people to read; and for HAMi, which goes by it."""
    if gpus is None:
        return {}
    models = dict.fromkeys(card.model for card in spot.cards(gpus.count) if card.model)
    uuids = spot.handles if spot.via is Via.HAMI else ()
    if spot.node is None and spot.via is not Via.DRA and (spot.gpu_class or spot.card):
        will_do = compress(fleet.devices, acceptable_devices(gpus, spot, fleet).tolist())
        uuids = tuple(each.handle for each in will_do if each.type.via is Via.HAMI)
    notes = {
        "moorage.dev/gpu-model": ", ".join(models),
        "moorage.dev/gpu-class": spot.gpu_class,
        "moorage.dev/gpu-memory": spot.share and format_quantity(MEMORY, spot.share),
        "moorage.dev/devices": ",".join(spot.device_ids),
        USE_UUIDS: ",".join(uuids),
    }
    return {name: text for name, text in notes.items() if text}


def acceptable_devices(gpus: Gpus, spot: Spot, fleet: Fleet) -> Mask:
    """For a spot without a node: those that it was charged for, and can have in its way."""
    wanted = fleet.classes.named(spot.gpu_class) if spot.gpu_class else None
    is_exact = any(each.card == spot.card for each in fleet.types)
    will_do = [
        (each.via is Via.DRA) == (spot.via is Via.DRA)
        and each.resource == (spot.resource or gpus.resource)
        and (each.card == spot.card if is_exact else wanted is None or wanted.matches(each.card))
        for each in fleet.types
    ]
    acceptable: Mask = fleet.devices_of(will_do) & fleet.in_service
    return acceptable


def lookalikes(gpus: Gpus, spot: Spot, fleet: Fleet) -> tuple[list[str], list[Device]]:
    """For a DRA spot without a node: what its claim selects, but is withdrawn or described apart.

    These are the nodes that have only such devices, and such devices on the other nodes.
    """
    selected = [t.via is Via.DRA and t.expression in spot.handles[0] for t in fleet.types]
    alike = fleet.devices_of(selected)
    unfit = alike & ~acceptable_devices(gpus, spot, fleet)
    nodes, devices = [], []
    for number in np.unique(fleet.node_of[unfit]):
        here = fleet.node_of == number
        wrong = [fleet.devices[each] for each in np.flatnonzero(unfit & here)]
        # A device that has nothing of its own cannot be left out of a claim.
        if len(wrong) == alike[here].sum() or any(d.handle == d.type.expression for d in wrong):
            nodes.append(fleet.nodes[number].name)
        else:
            devices += wrong
    return nodes, devices
