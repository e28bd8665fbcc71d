"""Nodes and their devices, what a pod needs of them, and what it is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from graphql_api.base.documents import Document
from graphql_api.base.quantities import MEMORY, Resources, format_quantity

GPU = "gpu"
PODS = "pods"

Pairs = tuple[tuple[str, str], ...]


class Via(StrEnum):
    """How a pod gets a device. A device plugin alone cannot be told which one to give."""

    PLUGIN = "PLUGIN"
    DRA = "DRA"
    HAMI = "HAMI"


@dataclass(frozen=True)
class Card:
    """What like devices have in common. `model` is spelt as its source spells it."""

    model: str | None = None
    model_class: str | None = None
    memory: int | None = None
    # Such as gpu, infiniband or fpga.
    kind: str = GPU
    extras: Pairs = ()
    # The node labels that say so, by which a pod can insist on it.
    labels: Pairs = ()
    # A pod that asks for it may get another of its node's cards, which differ.
    is_uncertain: bool = False

    def part(self, share: int | None) -> float:
        return share / self.memory if share and self.memory else 1

    @property
    def properties(self) -> dict[str, str]:
        memory = format_quantity(MEMORY, self.memory) if self.memory else None
        known = {"kind": self.kind, "model": self.model, MEMORY: memory}
        return {**dict(self.extras), **{name: value for name, value in known.items() if value}}


@dataclass(frozen=True)
class Sharing:
    """The sizes in which a card's memory is given out."""

    least: int = 0
    step: int = 1
    most: int | None = None
    choices: tuple[int, ...] = ()
    # A claim that names no amount gets the driver's default, and not the whole card.
    has_default: bool = False

    def rounded_up(self, wanted: int) -> int | None:
        if self.choices:
            return min((each for each in self.choices if each >= wanted), default=None)
        size = self.least - (self.least - max(wanted, self.least)) // self.step * self.step
        return size if self.most is None or size <= self.most else None

    def largest(self, memory: int) -> int:
        most = min(memory, self.most or memory)
        if self.choices:
            return max((each for each in self.choices if each <= most), default=most)
        return most - (most - self.least) % self.step


@dataclass(frozen=True)
class DeviceType:
    """Devices of one type are asked for, and charged, alike."""

    resource: str
    card: Card
    via: Via = Via.PLUGIN
    sharing: Sharing | None = None
    # Two of them may be the same hardware, so a pod can have only one.
    is_slot: bool = False
    # For DRA: the DeviceClass that its driver installs, and CEL that selects any of this type.
    device_class: str = ""
    expression: str = ""
    # For DRA: an attribute that no two of a node's devices have in common.
    identifier: str = ""

    def share_for(self, wanted: int) -> int | None:
        size = self.sharing.rounded_up(wanted) if self.sharing else None
        return size if size and size <= (self.card.memory or 0) else None


@dataclass(frozen=True)
class Device:
    id: str
    type: DeviceType
    # What singles it out on its node: CEL for DRA, and a uuid for HAMi.
    handle: str = ""
    # How many pods can hold it at once. None is as many shares as its memory holds.
    most_holders: int | None = 1
    # Properties that are its own, such as its uuid. No class selects by them.
    details: Pairs = ()
    # Why nothing is placed on it.
    problem: str | None = None
    # The first device of its ResourceSlice, if the scheduler wants room on that one too.
    slice_head: str | None = None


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
    # Its kubelet's major and minor version. The scheduler's is no lower.
    release: tuple[int, int] = (0, 0)

    @property
    def takes_pods(self) -> bool:
        return self.ready and not self.cordoned

    def card(self, resource: str) -> Card | None:
        """What a pod that holds `resource` by number alone is known to have."""
        cards = {each.type.card for each in self.devices if each.type.resource == resource}
        return cards.pop() if len(cards) == 1 else None


@dataclass(frozen=True)
class Gpus:
    """`classes` are the acceptable ones, best first. With none, any card will do."""

    resource: str
    count: int
    classes: tuple[str, ...] = ()
    # A share of each card, in bytes, in place of the whole.
    memory: int | None = None
    # Somebody else has written the pods, so they all ask alike: by this very name, or by a claim.
    is_written: bool = False
    by_claim: bool = False


@dataclass(frozen=True)
class Demand:
    """What one pod needs of a node. `requests` include its GPUs."""

    requests: Resources
    gpus: Gpus | None = None
    node_selector: Mapping[str, str] = field(default_factory=dict)
    tolerations: tuple[Document, ...] = ()
    # The catalogue's claims that it mounts, whose volumes may be tied to some nodes.
    claims: tuple[str, ...] = ()
    # Of a required node affinity. A node must meet one of them, if there are any.
    node_terms: tuple[Document, ...] = ()


@dataclass(frozen=True)
class Spot:
    """Without a node, the scheduler picks one, and `card` is what is certain of its pick."""

    node: str | None = None
    gpu_class: str | None = None
    card: Card | None = None
    device_ids: tuple[str, ...] = ()
    via: Via = Via.PLUGIN
    # What its devices are called on the node, if that is not what was asked for.
    resource: str | None = None
    # The bytes that it has of each card, if it does not have them whole.
    share: int | None = None
    # One for each device, if they are not all like `card`.
    mixed_cards: tuple[Card, ...] = ()
    handles: tuple[str, ...] = ()
    device_class: str = ""
    # Whether its cards could be shared.
    is_divisible: bool = False

    def cards(self, count: int) -> tuple[Card, ...]:
        return self.mixed_cards or ((self.card,) * count if self.card else ())


def shared_memory_key(device_id: str) -> str:
    """A node's use counts those who hold a device whole under its id, and shares under these."""
    return f"{device_id} memory"


def sharers_key(device_id: str) -> str:
    return f"{device_id} sharers"
