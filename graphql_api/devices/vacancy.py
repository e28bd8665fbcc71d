"""What is left of each of one node's devices."""

from collections import Counter
from dataclasses import replace
from typing import NamedTuple

from graphql_api.base.quantities import Resources
from graphql_api.devices.model import Device, Node, Via, shared_memory_key, sharers_key


class Vacancy(NamedTuple):
    # Whether a pod can have it without asking for a share.
    is_free: bool
    # The bytes that a further share may take.
    room: int


_TAKEN = Vacancy(is_free=False, room=0)
_FREE = Vacancy(is_free=True, room=0)


def vacancies(node: Node, used: Resources) -> list[Vacancy]:
    """One for each device. Pods that hold theirs by number alone get those at the end."""
    unnamed = {each.type.resource: used.get(each.type.resource, 0) for each in node.devices}
    for device in node.devices:
        if device.id in used and device.type.via is Via.PLUGIN:
            unnamed[device.type.resource] -= used[device.id]
    found = [_vacancy(device, used, unnamed) for device in reversed(node.devices)]
    found.reverse()
    if Via.DRA in [device.type.via for device in node.devices]:
        _take_doubly_held(node, used, found)
        _limit_to_slice_heads(node, used, found)
    return found


def _take_doubly_held(node: Node, used: Resources, found: list[Vacancy]) -> None:
    """A claim that cannot name its card may get one meant for another, which then needs a third."""
    displaced: Counter[str] = Counter()
    for device in node.devices:
        if (holders := used.get(device.id, 0)) > 1 and device.type.via is Via.DRA:
            displaced[device.handle] += holders - 1
    for index, device in enumerate(node.devices if displaced else ()):
        if found[index].is_free and displaced[device.handle]:
            displaced[device.handle] -= 1
            found[index] = _TAKEN


def _limit_to_slice_heads(node: Node, used: Resources, found: list[Vacancy]) -> None:
    named = {device.slice_head for device in node.devices}
    heads = {each.id: _as_slice_head(each, used) for each in node.devices if each.id in named}
    for index, device in enumerate(node.devices if heads else ()):
        if head := heads.get(device.slice_head or ""):
            own, sharing = found[index], device.type.sharing
            passes = head.is_free
            if sharing and sharing.has_default:
                passes = sharing.largest(device.type.card.memory or 0) <= head.room
            found[index] = Vacancy(own.is_free and passes, min(own.room, head.room))


def _as_slice_head(device: Device, used: Resources) -> Vacancy:
    """The scheduler knows of no withdrawal, and counts what is taken only of a shareable card."""
    if device.type.sharing is None:
        return Vacancy(is_free=True, room=device.type.card.memory or 0)
    return _vacancy(replace(device, problem=None), used, {device.type.resource: 0})


def _vacancy(device: Device, used: Resources, unnamed: dict[str, int]) -> Vacancy:
    if device.problem:
        return _TAKEN
    holders, resource = used.get(device.id, 0), device.type.resource
    if device.type.sharing is None:
        places = (
            max(0, (device.most_holders or 1) - holders) if device.type.is_slot else not holders
        )
        taken = min(places, unnamed[resource]) if unnamed[resource] > 0 else 0
        unnamed[resource] -= taken
        return _FREE if places > taken else _TAKEN
    sharers = used.get(sharers_key(device.id), 0)
    if holders or sharers >= (device.most_holders or sharers + 1):
        return _TAKEN
    if not sharers and unnamed[resource] > 0:
        unnamed[resource] -= 1
        return _TAKEN
    room = (device.type.card.memory or 0) - used.get(shared_memory_key(device.id), 0)
    return Vacancy(not sharers, max(0, room))
