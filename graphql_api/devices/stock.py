"""How many devices of each class there are, and how many are free."""

from dataclasses import dataclass

import numpy as np

from graphql_api.devices.classes import ResourceClass
from graphql_api.devices.occupancy import Occupancy


@dataclass(frozen=True)
class Stock:
    resource_class: ResourceClass
    total: int
    free: int


def stock(occupancy: Occupancy) -> list[Stock]:
    cards = (each.card for each in occupancy.fleet.types)
    return [stock_of(each, occupancy) for each in occupancy.fleet.classes.listed(cards)]


def stock_of(wanted: ResourceClass, occupancy: Occupancy) -> Stock:
    """Cards that are withdrawn, or on a node that takes no pods, count towards the total only."""
    fleet, free = occupancy.fleet, occupancy.is_free
    belongs = fleet.devices_of([wanted.matches(each.card) for each in fleet.types])
    if wanted.share:
        needs = np.array([each.share_for(wanted.share) or np.inf for each in fleet.types])
        free = occupancy.room >= needs[fleet.type_of]
    takes_pods = np.array([node.takes_pods for node in fleet.nodes], dtype=bool)[fleet.node_of]
    return Stock(wanted, int(belongs.sum()), int((belongs & free & takes_pods).sum()))
