"""Builds the ResourceClaim by which a pod gets its devices through DRA. No I/O."""

from itertools import zip_longest

from graphql_api.backends.resources import MANAGED
from graphql_api.base.documents import Document
from graphql_api.base.quantities import MEMORY, format_quantity
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import Card, DeviceType, Gpus, Spot
from graphql_api.devices.sources.dra import DEVICE_CLAIMS, DEVICE_CLASSES, OPEN_CLASS
from graphql_api.pods import labels
from graphql_api.pods.devices import lookalikes
from graphql_api.workloads.model import Attempt, PodRecord, Workload


def device_claim(
    workload: Workload, attempt: Attempt, pod: PodRecord, device_class: str, fleet: Fleet
) -> Document:
    """It has its pod's name."""
    spot, gpus = pod.placement.spot, workload.spec.pod_set(pod.placement.pod_set).demand.gpus
    assert gpus
    # One request for each: a single one for two shares could get both from one card.
    expressions, requests = spot.handles * (gpus.count // len(spot.handles)), []
    exclusions = [] if spot.node else _exclusions(gpus, spot, fleet)
    for index, (expression, card) in enumerate(zip_longest(expressions, spot.cards(gpus.count))):
        wanted: Document = {
            "deviceClassName": device_class,
            "selectors": [{"cel": {"expression": each}} for each in (expression, *exclusions)],
        }
        if spot.is_divisible and (amount := spot.share or _all_of(card, fleet)):
            wanted["capacity"] = {"requests": {MEMORY: format_quantity(MEMORY, amount)}}
        requests.append({"name": f"device-{index}", "exactly": wanted})
    devices: Document = {"requests": requests}
    if spot.share and spot.card and len(set(expressions)) < gpus.count:
        known = (each.identifier for each in _shareable_types(spot.card, fleet))
        identifier = next(filter(None, known), f"{spot.card.properties['driver']}/uuid")
        devices["constraints"] = [{"distinctAttribute": identifier}]
    marks = {**MANAGED, **labels.of_attempt(workload.id, attempt.number)}
    return {
        **DEVICE_CLAIMS.header,
        "metadata": {"name": pod.name, "namespace": workload.spec.namespace, "labels": marks},
        "spec": {"devices": devices},
    }


def open_device_class() -> Document:
    """For a driver that has installed none under its own name. Each claim narrows it."""
    return {
        **DEVICE_CLASSES.header,
        "metadata": {"name": OPEN_CLASS, "labels": MANAGED},
        "spec": {},
    }


def _shareable_types(card: Card, fleet: Fleet) -> list[DeviceType]:
    return [each for each in fleet.types if each.card == card and each.sharing]


def _all_of(card: Card, fleet: Fleet) -> int | None:
    """None where naming no amount gets all, which works behind a smaller `slice_head` too."""
    policies = [each.sharing for each in _shareable_types(card, fleet) if each.sharing]
    # A driver's steps may not add up to the card, and a request is rounded up to them.
    amounts = (each.largest(card.memory or 0) for each in policies if each.has_default)
    return next(amounts, None) if policies else card.memory


def _exclusions(gpus: Gpus, spot: Spot, fleet: Fleet) -> list[str]:
    """Several to a selector, since a request may have only 32, and each only 10 KiB."""
    _nodes, devices = lookalikes(gpus, spot, fleet)
    tests = [f"!({each.handle.removeprefix(f'{each.type.expression} && ')})" for each in devices]
    return [" && ".join(tests[start : start + 8]) for start in range(0, len(tests), 8)]
