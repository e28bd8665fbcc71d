"""HAMi's cards, from the annotation on a node, and a pod's hold on them, from the one on it."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from graphql_api.base.names import is_numeral
from graphql_api.base.quantities import MIB, NVIDIA_GPU
from graphql_api.devices.model import Card, Device, DeviceType, Sharing, Via
from graphql_api.devices.model_names import NVIDIA, model_class

INVENTORY = "hami.io/node-nvidia-register"
ALLOCATED = "hami.io/vgpu-devices-allocated"
USE_UUIDS = "nvidia.com/use-gpuuuid"
SHARE_IN_MIB = "nvidia.com/gpumem"

_ALL_CORES = "100"
_OLDER_FIELDS = ("id", "count", "devmem", "devcore", "type", "numa", "health")
_EXTRAS = (("resourceName", NVIDIA_GPU), ("vendor", NVIDIA))


def hami_devices(node: str, annotations: Mapping[str, str]) -> list[Device]:
    """Empty if the inventory is absent or unreadable."""
    try:
        text = annotations.get(INVENTORY, "").strip()
        cards = json.loads(text) if text.startswith("[") else _older_records(text)
        return [_device(node, card) for card in cards]
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError):
        return []


def _older_records(text: str) -> Iterator[Mapping[str, Any]]:
    for index, record in enumerate(filter(None, text.split(":"))):
        card = dict(zip(_OLDER_FIELDS, record.split(","), strict=False))
        yield {**card, "index": index, "health": card["health"] == "true"}


def _device(node: str, listed: Mapping[str, Any]) -> Device:
    """HAMi leaves out what is zero or false."""
    uuid, model = str(listed["id"]), str(listed.get("type", "")).removeprefix("NVIDIA-")
    memory = max(0, min(int(listed.get("devmem", 0)), 2**40)) * MIB
    card = Card(model or None, model_class(model), memory or None, extras=_EXTRAS)
    return Device(
        id=f"{node}/{uuid}",
        type=DeviceType(NVIDIA_GPU, card, Via.HAMI, Sharing(step=MIB) if memory else None),
        handle=uuid,
        most_holders=max(1, int(listed.get("count", 1))),
        details=(("index", str(listed.get("index", 0))), ("uuid", uuid)),
        problem=None if listed.get("health") else "HAMi reports it as unhealthy",
    )


def hami_holds(node: str, annotations: Mapping[str, str]) -> Iterator[tuple[str, int | None]]:
    """Each device's id, with the bytes that the pod has of it, or None for all of it."""
    for record in annotations.get(ALLOCATED, "").replace(";", ":").split(":"):
        match record.split(","):
            case [uuid, _vendor, mib, cores, *_] if uuid and is_numeral(mib, 9):
                yield f"{node}/{uuid}", None if cores == _ALL_CORES else int(mib) * MIB or None
