"""Nodes and their devices, as placement sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from graphql_api.base.documents import Document
from graphql_api.base.quantities import Resources


@dataclass(frozen=True)
class Card:
    """What is known of a device. `model` is spelt as its source spells it."""

    model: str | None = None
    model_class: str | None = None
    memory: int | None = None
    # The node label that names the model, by which a pod can insist on it.
    model_label: str | None = None


@dataclass(frozen=True)
class Device:
    id: str
    resource: str
    card: Card


@dataclass(frozen=True)
class Taint:
    key: str
    value: str
    effect: str


@dataclass(frozen=True)
class Node:
    name: str
    allocatable: Resources
    labels: Mapping[str, str] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    devices: tuple[Device, ...] = ()
    ready: bool = True
    cordoned: bool = False

    def card(self, resource: str) -> Card | None:
        return next((each.card for each in self.devices if each.resource == resource), None)


@dataclass(frozen=True)
class Gpus:
    """`classes` are the acceptable ones, best first. With none, any card will do."""

    resource: str
    count: int
    classes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Demand:
    """What one pod needs of a node. `requests` include its GPUs."""

    requests: Resources
    gpus: Gpus | None = None
    node_selector: Mapping[str, str] = field(default_factory=dict)
    tolerations: tuple[Document, ...] = ()
