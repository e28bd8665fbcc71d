"""Asks Kubernetes for the devices of a spot: by number, by a DRA claim, or through HAMi."""

from collections.abc import Iterator
from itertools import zip_longest

from graphql_api.backends.resources import MANAGED
from graphql_api.base.documents import Document
from graphql_api.base.quantities import MEMORY, MIB, Resources, format_quantity
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import Device, Gpus, Node, Spot, Via
from graphql_api.devices.sources.dra import DEVICE_CLAIMS, DEVICE_CLASSES
from graphql_api.devices.sources.hami import SHARE_IN_MIB, USE_UUIDS
from graphql_api.pods import labels
from graphql_api.workloads.model import Attempt, PodRecord, Workload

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
        will_do = (device for _, device in acceptable_devices(gpus, spot, fleet))
        uuids = tuple(each.handle for each in will_do if each.type.via is Via.HAMI)
    notes = {
        "moorage.dev/gpu-model": ", ".join(models),
        "moorage.dev/gpu-class": spot.gpu_class,
        "moorage.dev/gpu-memory": spot.share and format_quantity(MEMORY, spot.share),
        "moorage.dev/devices": ",".join(spot.device_ids),
        USE_UUIDS: ",".join(uuids),
    }
    return {name: text for name, text in notes.items() if text}


def acceptable_devices(gpus: Gpus, spot: Spot, fleet: Fleet) -> Iterator[tuple[Node, Device]]:
    """For a spot without a node: those that it was charged for, and can have without a claim."""
    wanted = fleet.classes.named(spot.gpu_class) if spot.gpu_class else None
    is_exact = any(each.card == spot.card for each in fleet.types)
    will_do = {
        each
        for each in fleet.types
        if each.via is not Via.DRA and each.resource == (spot.resource or gpus.resource)
        if (each.card == spot.card if is_exact else wanted is None or wanted.matches(each.card))
    }
    for node in fleet.nodes:
        yield from ((node, d) for d in node.devices if d.type in will_do and not d.problem)


def device_claim(
    workload: Workload, attempt: Attempt, pod: PodRecord, device_class: str
) -> Document:
    """It has its pod's name."""
    spot, gpus = pod.placement.spot, workload.spec.pod_set(pod.placement.pod_set).demand.gpus
    assert gpus
    # One request for each: a single one for two shares could get both from one card.
    expressions = spot.handles * (gpus.count // len(spot.handles))
    requests = []
    for index, (expression, card) in enumerate(zip_longest(expressions, spot.cards(gpus.count))):
        wanted: Document = {
            "deviceClassName": device_class,
            "selectors": [{"cel": {"expression": expression}}],
        }
        if spot.is_divisible:
            amount = format_quantity(MEMORY, spot.share or card.memory or 0)
            wanted["capacity"] = {"requests": {MEMORY: amount}}
        requests.append({"name": f"device-{index}", "exactly": wanted})
    marks = {**MANAGED, labels.WORKLOAD: workload.id, labels.ATTEMPT: str(attempt.number)}
    return {
        **DEVICE_CLAIMS.header,
        "metadata": {"name": pod.name, "namespace": workload.spec.namespace, "labels": marks},
        "spec": {"devices": {"requests": requests}},
    }


def open_device_class() -> Document:
    """For a driver that has installed none under its own name. Each claim narrows it."""
    return {**DEVICE_CLASSES.header, "metadata": {"name": "moorage", "labels": MANAGED}, "spec": {}}
