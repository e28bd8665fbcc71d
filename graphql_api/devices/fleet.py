"""How many GPUs of each class there are, and how many are free."""

from collections.abc import Collection
from dataclasses import dataclass

from graphql_api.devices.classes import ResourceClass, classes_of
from graphql_api.devices.model import Node
from graphql_api.devices.placement import Usage, free_devices


@dataclass(frozen=True)
class Stock:
    resource_class: ResourceClass
    total: int
    free: int


def stock(nodes: Collection[Node], usage: Usage) -> list[Stock]:
    """Cards on a node that takes no pods count towards the total only."""
    cards = [device.card for node in nodes for device in node.devices]
    free = [
        device.card
        for node in nodes
        if node.ready and not node.cordoned
        for device in free_devices(node, usage(node.name))
    ]
    return [
        Stock(each, sum(map(each.matches, cards)), sum(map(each.matches, free)))
        for each in classes_of(cards)
    ]
