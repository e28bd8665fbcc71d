"""What has been asked for lately, which is all that packing knows of the future."""

import heapq
from collections import defaultdict
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeVar

from graphql_api.base.quantities import CPU
from graphql_api.devices.model import Demand, Gpus

K = TypeVar("K", bound=Hashable)

# In requests, so that a quiet weekend forgets nothing.
HALF_LIFE = 5000

_MOST_SHAPES = 96
_MOST_WISHES = 128
_LONGEST_BETWEEN_DIGESTS = 100


class Shape(NamedTuple):
    cpu: int
    gpus: int
    # Bytes of each card, or 0 for whole cards.
    share: int


@dataclass(frozen=True, eq=False)
class Digest:
    """The commonest requests, each with its part of all requests."""

    shapes: Mapping[Shape, float]
    wishes: Mapping[Gpus, float]


class History:
    def __init__(self) -> None:
        self._digest = Digest({}, {})
        self._shapes: dict[Shape, float] = defaultdict(float)
        self._wishes: dict[Gpus, float] = defaultdict(float)
        self._seen = self._digested = 0

    def record(self, demand: Demand, share: int | None = None) -> None:
        """`share` is one that its class declares."""
        gpus = demand.gpus
        count, share = (gpus.count, gpus.memory or share or 0) if gpus else (0, 0)
        self._shapes[Shape(demand.requests.get(CPU, 0), count, share)] += 1
        if gpus:
            self._wishes[replace(gpus, classes=tuple(sorted(gpus.classes)))] += 1
        self._seen += 1
        # Often at first, when each request says much.
        if self._seen - self._digested > min(self._digested // 4, _LONGEST_BETWEEN_DIGESTS):
            self._digest_again()

    @property
    def digest(self) -> Digest:
        return self._digest

    def _digest_again(self) -> None:
        fading = 0.5 ** ((self._seen - self._digested) / HALF_LIFE)
        self._digested = self._seen
        self._shapes = _commonest(self._shapes, 4 * _MOST_SHAPES, fading)
        self._wishes = _commonest(self._wishes, 4 * _MOST_WISHES, fading)
        per_request = 1 / sum(self._shapes.values())
        self._digest = Digest(
            _commonest(self._shapes, _MOST_SHAPES, per_request),
            _commonest(self._wishes, _MOST_WISHES, per_request),
        )


def _commonest(weights: Mapping[K, float], most: int, factor: float) -> dict[K, float]:
    kept = heapq.nlargest(most, weights.items(), key=lambda item: item[1])
    return defaultdict(float, {key: weight * factor for key, weight in kept})
