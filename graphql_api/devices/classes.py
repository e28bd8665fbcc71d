"""Resource classes: names for kinds of device.

One that nobody has declared is defined by its name, so it means the same whichever nodes are up.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from graphql_api.backends.resources import moorage_resource
from graphql_api.base.documents import Document
from graphql_api.base.names import LABEL_KEY, LABEL_VALUE
from graphql_api.base.quantities import GIB, MEMORY, format_quantity, may_be_class
from graphql_api.definitions.kind import COMMON_PATHS, Definition, Kind, check_common
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import TEXTS, Leaf, texts
from graphql_api.devices.model import GPU, Card, Pairs
from graphql_api.devices.selectors import MODEL, Selector, read_selector

_MEMORY_CLASS = "gpu.min-memory.{}gi"
_MEMORY_PATTERN = re.compile(r"gpu\.min-memory\.([1-9][0-9]{0,5})gi")


@dataclass(frozen=True)
class ResourceClass:
    name: str
    # None for a class that its name defines.
    selector: Selector | None = None
    # What work in this class gets of each card, unless its instance type says.
    share: int | None = None
    # The labels that a pool's nodes will have, for an autoscaler to go by while it has none.
    pool_labels: Pairs = ()

    @property
    def least_memory(self) -> int | None:
        by_name = None if self.selector else _MEMORY_PATTERN.fullmatch(self.name)
        return int(by_name[1]) * GIB if by_name else None

    def matches(self, card: Card) -> bool:
        if card.is_uncertain:
            return False
        if self.selector:
            return self.selector.matches(card)
        if least := self.least_memory:
            return card.kind == GPU and (card.memory or 0) >= least
        return card.model_class == self.name

    @property
    def least_card(self) -> Card | None:
        """What is certain of any card in the class."""
        if self.selector:
            return None
        least = self.least_memory
        return Card(memory=least) if least else Card(model_class=self.name)

    @property
    def implied_selector(self) -> Document:
        """What its name stands for."""
        if (least := self.least_memory) is None:
            return {"matchLabels": {MODEL: self.name.partition(".")[2].replace(".", "-")}}
        below = format_quantity(MEMORY, least - 1)
        return {"matchExpressions": [{"key": MEMORY, "operator": "Gt", "values": [below]}]}


@dataclass(frozen=True)
class Classes:
    """A declared class takes the place of the one that its name would define."""

    declared: Mapping[str, ResourceClass] = field(default_factory=dict)

    @staticmethod
    def of(definitions: Iterable[Definition[ResourceClass]]) -> "Classes":
        """A malformed one matches nothing."""
        return Classes(
            {d.name: d.value or ResourceClass(d.name, Selector(())) for d in definitions}
        )

    def named(self, name: str) -> ResourceClass:
        return self.declared.get(name) or ResourceClass(name)

    def listed(self, cards: Iterable[Card]) -> list[ResourceClass]:
        """One for each model and each size of GPU memory among `cards`, and those declared."""
        certain = {card for card in cards if not card.is_uncertain}
        models = sorted({card.model_class for card in certain if card.model_class})
        sizes = sorted({(card.memory or 0) // GIB for card in certain if card.kind == GPU} - {0})
        names = (*models, *map(_MEMORY_CLASS.format, sizes), *sorted(self.declared))
        return [self.named(name) for name in dict.fromkeys(names)]


def _decode(manifest: Reader) -> ResourceClass:
    name, spec = manifest.at("metadata", "name"), manifest.at("spec")
    if not may_be_class(name.text()):
        raise name.error("is the name of a resource; choose another")
    check_common(spec)
    share, pool, selector = (
        spec.at("memoryShare").device_memory(),
        spec.at("nodeLabels"),
        spec.at("selector"),
    )
    if not share:
        selector.required("say which devices belong to the class")
    labels = ((key, value.name(LABEL_VALUE)) for key, value in pool.entries(LABEL_KEY).items())
    return ResourceClass(name.text(), read_selector(selector), share, tuple(sorted(labels)))


RESOURCE_CLASSES = Kind(
    resource=moorage_resource("ResourceClass", "resourceclasses"),
    noun="resource class",
    spec={
        **texts(*COMMON_PATHS),
        "selector": Leaf.ANY,
        "memoryShare": Leaf.QUANTITY,
        "nodeLabels": TEXTS,
    },
    decode=_decode,
    paths={
        **COMMON_PATHS,
        **{name: ("spec", name) for name in ("selector", "memoryShare", "nodeLabels")},
    },
)
