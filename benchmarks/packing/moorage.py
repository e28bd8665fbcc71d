"""Moorage's own placer, ledger and history, behind the interface of a policy."""

from collections.abc import Sequence

from benchmarks.packing.cluster import Cluster, Place
from benchmarks.packing.trace import WHOLE, Machine, Request
from graphql_api.base.quantities import CPU, MEMORY, MIB, NVIDIA_GPU
from graphql_api.devices.classes import Classes, ResourceClass
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import (
    PODS,
    Card,
    Demand,
    Device,
    DeviceType,
    Gpus,
    Node,
    Sharing,
    Spot,
    Via,
)
from graphql_api.devices.placement import Placer
from graphql_api.devices.selectors import MODEL, Requirement, Selector
from graphql_api.workloads.holding import Holding, Tariff
from graphql_api.workloads.ledger import Ledger

# A trace gives shares as fractions, and no card's memory.
_THOUSANDTH = 16 * MIB
# Nor does it limit a node's pods.
_MOST_PODS = 10**9


class Moorage:
    def __init__(self, machines: Sequence[Machine]) -> None:
        # Moorage would take a "V100 32GB" for a V100, but in a trace those are two models.
        models = sorted({each.model for each in machines})
        self._aliases = {model: f"model{number}" for number, model in enumerate(models)}
        self._classes: dict[str, ResourceClass] = {}
        self._demands: dict[Request, Demand] = {}
        nodes = [self._node(number, each) for number, each in enumerate(machines)]
        self._node_numbers = {node.name: number for number, node in enumerate(nodes)}
        self._card_numbers = {d.id: n for node in nodes for n, d in enumerate(node.devices)}
        self.fleet = Fleet(nodes, Classes(self._classes))
        # What runs, by its key.
        self.placed: dict[int, tuple[Demand, Spot]] = {}
        self._placer = Placer(self.fleet)
        self._ledger = Ledger()
        self._tariff = Tariff()

    def hear(self, request: Request) -> None:
        self._placer.history.record(self._demand(request))

    def place(self, key: int, request: Request, cluster: Cluster) -> Place | None:
        demand = self._demand(request)
        if (spot := next(self._placer.spots(demand, self._ledger), None)) is None:
            return None
        assert spot.node
        holding = Holding(
            requests=demand.requests,
            limits=demand.requests,
            node=spot.node,
            gpu_resource=NVIDIA_GPU if demand.gpus else None,
            spot=spot,
            cards=spot.cards(request.cards),
            holds=tuple((each, spot.share) for each in spot.device_ids),
        )
        self._ledger.put(key, holding.charges(self._tariff))
        self.placed[key] = (demand, spot)
        cards = tuple(self._card_numbers[each] for each in spot.device_ids)
        return Place(self._node_numbers[spot.node], cards)

    def release(self, key: int) -> None:
        self._ledger.put(key, {})
        del self.placed[key]

    def _node(self, number: int, machine: Machine) -> Node:
        name, model = f"node-{number:07}", self._aliases[machine.model]
        type_ = DeviceType(NVIDIA_GPU, Card(model, model, WHOLE * _THOUSANDTH), Via.DRA, Sharing())
        devices = tuple(
            Device(f"{name}/gpu-{card}", type_, most_holders=None) for card in range(machine.cards)
        )
        allocatable = {CPU: machine.cpu, MEMORY: machine.memory * MIB, PODS: _MOST_PODS}
        return Node(name, allocatable, devices=devices)

    def _demand(self, request: Request) -> Demand:
        if request not in self._demands:
            amounts, gpus = {CPU: request.cpu, MEMORY: request.memory * MIB}, None
            if request.cards:
                classes = (self._class_of(request.models),) if request.models else ()
                share = request.share * _THOUSANDTH if request.share < WHOLE else None
                gpus = Gpus(NVIDIA_GPU, request.cards, classes, share)
                amounts[NVIDIA_GPU] = request.cards
            self._demands[request] = Demand(amounts, gpus)
        return self._demands[request]

    def _class_of(self, models: frozenset[str]) -> str:
        """One class for them all, since a list of classes would be an order of preference."""
        aliases = tuple(alias for model, alias in self._aliases.items() if model in models)
        name = ".".join(("one-of", *aliases))
        self._classes[name] = ResourceClass(name, Selector(((Requirement(MODEL, "In", aliases),),)))
        return name
