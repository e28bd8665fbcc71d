"""Chooses a node and devices for one pod. It checks what the scheduler will check."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from graphql_api.base.documents import Document
from graphql_api.base.quantities import CPU, MEMORY, Resources
from graphql_api.devices.classes import ResourceClass, class_named
from graphql_api.devices.model import Card, Demand, Device, Node, Taint

PODS = "pods"

# What is taken on a node: its resources, and each held device under its id.
Usage = Callable[[str], Resources]


@dataclass(frozen=True)
class Spot:
    """Without a node, the scheduler picks one."""

    node: str | None = None
    gpu_class: str | None = None
    card: Card | None = None
    device_ids: tuple[str, ...] = ()


def node_requests(demand: Demand) -> Resources:
    return {**demand.requests, PODS: 1}


def acceptable_classes(demand: Demand) -> Sequence[ResourceClass | None]:
    """Best first. None stands for any card, or for no card at all."""
    return [class_named(name) for name in (demand.gpus.classes if demand.gpus else ())] or [None]


def spots(demand: Demand, nodes: Collection[Node], usage: Usage) -> Iterator[Spot]:
    """The best free spot for each kind of card, best first.

    Two spots with the same card are charged alike, so the worse one is of no use to a caller.
    """
    for wanted in acceptable_classes(demand):
        free = [
            node
            for node in nodes
            if suits(node, demand, wanted) and not short_resources(node, demand, usage(node.name))
        ]
        seen: set[Card | None] = set()
        for node in sorted(free, key=lambda node: _tightness(node, usage(node.name))):
            devices = _pick_devices(node, demand, wanted, usage(node.name))
            card = devices[0].card if devices else None
            if card not in seen:
                seen.add(card)
                ids = tuple(device.id for device in devices)
                yield Spot(node.name, wanted.name if wanted else None, card, ids)


def unpinned_spots(demand: Demand) -> Iterator[Spot]:
    """For a cluster that grows on demand, where the nodes of today say nothing."""
    for wanted in acceptable_classes(demand):
        yield Spot(gpu_class=wanted.name, card=wanted.least_card) if wanted else Spot()


def suits(node: Node, demand: Demand, wanted: ResourceClass | None) -> bool:
    """Whether the pod may run there at all, however large it is."""
    if not node.ready or node.cordoned:
        return False
    if any(node.labels.get(key) != value for key, value in demand.node_selector.items()):
        return False
    if not all(_is_tolerated(taint, demand.tolerations) for taint in node.taints):
        return False
    if demand.gpus is None or wanted is None:
        return demand.gpus is None or node.allocatable.get(demand.gpus.resource, 0) > 0
    card = node.card(demand.gpus.resource)
    return card is not None and wanted.matches(card)


def could_hold(node: Node, demand: Demand, wanted: ResourceClass | None) -> bool:
    return suits(node, demand, wanted) and not short_resources(node, demand, {})


def short_resources(node: Node, demand: Demand, used: Resources) -> list[str]:
    return [
        name
        for name, amount in node_requests(demand).items()
        if amount and used.get(name, 0) + amount > node.allocatable.get(name, 0)
    ]


def free_devices(node: Node, used: Resources) -> list[Device]:
    """Pods that others made hold GPUs by number only, so those are taken from the end."""
    free: list[Device] = []
    for resource in dict.fromkeys(device.resource for device in node.devices):
        unheld = [d for d in node.devices if d.resource == resource and not used.get(d.id)]
        free += unheld[: max(0, node.allocatable[resource] - used.get(resource, 0))]
    return free


def _pick_devices(
    node: Node, demand: Demand, wanted: ResourceClass | None, used: Resources
) -> list[Device]:
    if demand.gpus is None:
        return []
    usable = [
        device
        for device in free_devices(node, used)
        if device.resource == demand.gpus.resource and (not wanted or wanted.matches(device.card))
    ]
    return usable[: demand.gpus.count]


def _tightness(node: Node, used: Resources) -> tuple[int, int, int, int, str]:
    """Best fit. The fewest free GPUs come first, which keeps whole nodes for large jobs and work
    without GPUs off those that have them. Then the smallest cards, and the least CPU and memory.
    """

    def left(resource: str) -> int:
        return node.allocatable.get(resource, 0) - used.get(resource, 0)

    gpus = sum(map(left, {device.resource for device in node.devices}))
    card_memory = (node.devices[0].card.memory or 0) if node.devices else 0
    return (gpus, card_memory, left(CPU), left(MEMORY), node.name)


def _is_tolerated(taint: Taint, tolerations: Iterable[Document]) -> bool:
    return taint.effect == "PreferNoSchedule" or any(
        each.get("effect", taint.effect) == taint.effect
        and each.get("key", taint.key) == taint.key
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.value)
        for each in tolerations
    )
