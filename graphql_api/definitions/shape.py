"""How a kind declares the fields that a manifest may have.

A shape is a leaf, a list that holds the shape of its items, or a mapping from each known key to
the shape of its value.
"""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import TypeAlias


class Leaf(Enum):
    TEXT = auto()
    QUANTITY = auto()
    # In which G means GiB.
    PRIMEHUB_QUANTITY = auto()
    # Taken as it is. Only the kind's `decode` checks it.
    ANY = auto()


Shape: TypeAlias = Leaf | Sequence["Shape"] | Mapping[str, "Shape"]

# The one key of a mapping whose keys are the writer's own.
EVERY_KEY = "*"
TEXTS: Shape = {EVERY_KEY: Leaf.TEXT}
QUANTITIES: Shape = {EVERY_KEY: Leaf.QUANTITY}


def texts(*keys: str) -> dict[str, Shape]:
    return dict.fromkeys(keys, Leaf.TEXT)
