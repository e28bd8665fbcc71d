"""What is left of each of one node's devices."""

from collections import Counter
from typing import NamedTuple

from graphql_api.base.quantities import Resources
from graphql_api.devices.model import Device, Node, Via, shared_memory_key, sharers_key


class Vacancy(NamedTuple):
    # Whether a pod can have it without asking for a share.
    is_free: bool
    # The bytes that a further share may take.
    room: int


_TAKEN = Vacancy(is_free=False, room=0)


def vacancies(node: Node, used: Resources) -> list[Vacancy]:
    """One for each device. Pods that hold theirs by number alone get those at the end."""
    unnamed: Counter[str] = Counter()
    for device in node.devices:
        resource = device.type.resource
        unnamed.setdefault(resource, used.get(resource, 0))
        if device.type.via is Via.PLUGIN:
            unnamed[resource] -= used.get(device.id, 0)
    found = [_vacancy(device, used, unnamed) for device in reversed(node.devices)]
    return found[::-1]


def _vacancy(device: Device, used: Resources, unnamed: Counter[str]) -> Vacancy:
    if device.problem:
        return _TAKEN
    holders, resource = used.get(device.id, 0), device.type.resource
    if device.type.sharing is None:
        places = (
            max(0, (device.most_holders or 1) - holders) if device.type.is_slot else not holders
        )
        taken = min(places, max(0, unnamed[resource]))
        unnamed[resource] -= taken
        return Vacancy(places > taken, 0)
    sharers = used.get(sharers_key(device.id), 0)
    if holders or sharers >= (device.most_holders or sharers + 1):
        return _TAKEN
    if not sharers and unnamed[resource] > 0:
        unnamed[resource] -= 1
        return _TAKEN
    room = (device.type.card.memory or 0) - used.get(shared_memory_key(device.id), 0)
    return Vacancy(not sharers, max(0, room))
