"""Resource classes: names for kinds of GPU.

A class's name is its whole definition, so it means the same whichever nodes are up.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from graphql_api.base.documents import Document
from graphql_api.base.quantities import GIB, MEMORY, format_quantity
from graphql_api.devices.model import Card

_VENDOR = "nvidia"
_MEMORY_CLASS = "gpu.min-memory.{}gi"
_MEMORY_PATTERN = re.compile(r"gpu\.min-memory\.([1-9][0-9]{0,5})gi")
# Sources disagree on whether these are part of a model's name.
_NOISE = re.compile(rf"{_VENDOR}|tesla|shared|pcie|sxm[0-9]*|hbm[0-9]*e?|[0-9]+gb")
_TESLA_MODELS = re.compile(r"[km][0-9]{1,2}[a-z]?|p(4|6|40|100)|v100s?|t4")


@dataclass(frozen=True)
class ResourceClass:
    """The cards of one model or, with `least_memory`, all that have at least that much."""

    name: str
    least_memory: int | None = None

    def matches(self, card: Card) -> bool:
        if self.least_memory is None:
            return card.model_class == self.name
        return card.memory is not None and card.memory >= self.least_memory

    @property
    def least_card(self) -> Card:
        """What is certain of any card in the class."""
        return Card(memory=self.least_memory) if self.least_memory else Card(model_class=self.name)

    @property
    def selector(self) -> Document:
        if self.least_memory is None:
            return {
                "matchLabels": {"model": self.name.removeprefix(f"{_VENDOR}.").replace(".", "-")}
            }
        below = format_quantity(MEMORY, self.least_memory - 1)
        return {"matchExpressions": [{"key": "memory", "operator": "Gt", "values": [below]}]}


@lru_cache(maxsize=4096)
def class_named(name: str) -> ResourceClass:
    by_memory = _MEMORY_PATTERN.fullmatch(name)
    return ResourceClass(name, int(by_memory[1]) * GIB if by_memory else None)


def model_class(model: str) -> str | None:
    """`nvidia.tesla.k80` for both "Tesla-K80" and "nvidia-tesla-k80"."""
    tokens = re.findall("[a-z0-9]+", model.lower())
    # What follows "MIG" is a slice's size, which is not noise.
    end = tokens.index("mig") if "mig" in tokens else len(tokens)
    kept = [token for token in tokens[:end] if not _NOISE.fullmatch(token)]
    if not kept:
        return None
    brand = ["tesla"] if _TESLA_MODELS.fullmatch(kept[0]) else []
    return ".".join([_VENDOR, *brand, *kept, *(t for t in tokens[end:] if t != "shared")])


def classes_of(cards: Iterable[Card]) -> list[ResourceClass]:
    """One for each model, and one for each size of memory."""
    distinct = set(cards)
    models = sorted({card.model_class for card in distinct if card.model_class})
    sizes = sorted({card.memory // GIB for card in distinct if card.memory} - {0})
    return [class_named(name) for name in (*models, *map(_MEMORY_CLASS.format, sizes))]
