"""What one node lacks for a number of like pods. Quick, for weighing many nodes one by one."""

from graphql_api.base.quantities import Resources
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import Card, Demand, Gpus, Node
from graphql_api.devices.placement import node_requests
from graphql_api.devices.vacancy import vacancies


def shortage(
    fleet: Fleet, node: Node, used: Resources, demand: Demand, pods: int
) -> dict[str, int]:
    short = {
        name: amount * pods + used.get(name, 0) - node.allocatable.get(name, 0)
        for name, amount in node_requests(demand).items()
    }
    if gpus := demand.gpus:
        short[gpus.resource] = gpus.count * pods - _places(fleet, node, used, gpus)
    return {name: amount for name, amount in short.items() if amount > 0}


def room_for(fleet: Fleet, node: Node, used: Resources, demand: Demand, most: int) -> int:
    """How many such pods fit, up to `most`."""
    return next((n for n in range(most) if shortage(fleet, node, used, demand, n + 1)), most)


def acceptable_cards(fleet: Fleet, node: Node, gpus: Gpus) -> set[Card]:
    needs = _needs(fleet, node, gpus)
    return {
        d.type.card for each in needs for d, n in zip(node.devices, each, strict=True) if n >= 0
    }


def _places(fleet: Fleet, node: Node, used: Resources, gpus: Gpus) -> int:
    is_only_a_number = all(device.type.resource != gpus.resource for device in node.devices)
    if is_only_a_number and not (gpus.classes or gpus.memory):
        return node.allocatable.get(gpus.resource, 0) - used.get(gpus.resource, 0)
    free = vacancies(node, used)
    return max(
        sum(
            each.room // need if need else each.is_free
            for each, need in zip(free, needs, strict=True)
            if need >= 0
        )
        for needs in _needs(fleet, node, gpus)
    )


def _needs(fleet: Fleet, node: Node, gpus: Gpus) -> list[list[int]]:
    """For each acceptable class, and each of the node's devices."""
    number = fleet.node_numbers[node.name]
    types = fleet.type_of[slice(*fleet.first_device[number : number + 2])]
    return [fleet.needs(gpus, each)[types].tolist() for each in fleet.acceptable_classes(gpus)]
