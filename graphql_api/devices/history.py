"""What has been asked for lately, which is all that packing knows of the future."""

import heapq
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from graphql_api.base.quantities import CPU, MEMORY
from graphql_api.base.records import replace
from graphql_api.devices.model import Demand, Gpus

# In requests, so that a quiet weekend forgets nothing.
HALF_LIFE = 5000

_MOST_SHAPES = 96
_MOST_WISHES = 128
# This many times as many are counted, so that a newcomer can rise among them.
_SPARE = 4
# Of one request's weight.
_FORGOTTEN = 0.001
_LONGEST_BETWEEN_DIGESTS = 100


class Shape(NamedTuple):
    cpu: int
    memory: int
    gpus: int
    # Bytes of each card, or 0 for whole cards.
    share: int


@dataclass(frozen=True, eq=False)
class Digest:
    """The commonest requests, each with its part of all requests."""

    shapes: Mapping[Shape, float]
    wishes: Mapping[Gpus, float]


@dataclass
class _Tally:
    """Sums over like requests."""

    weight: float = 0
    cpu: float = 0
    memory: float = 0

    def faded(self, factor: float) -> "_Tally":
        return _Tally(self.weight * factor, self.cpu * factor, self.memory * factor)

    def mean(self, like: Shape) -> Shape:
        cpu, memory = round(self.cpu / self.weight), round(self.memory / self.weight)
        return like._replace(cpu=cpu, memory=memory)


class History:
    def __init__(self) -> None:
        self._digest = Digest({}, {})
        self._shapes: dict[Shape, _Tally] = {}
        self._wishes: dict[Gpus, float] = {}
        self._seen = self._digested = 0

    def record(self, demand: Demand, share: int | None = None) -> None:
        """`share` is one that its class declares."""
        gpus = demand.gpus
        count, share = (gpus.count, gpus.memory or share or 0) if gpus else (0, 0)
        cpu, memory = demand.requests.get(CPU, 0), demand.requests.get(MEMORY, 0)
        like = Shape(_roughly(cpu), _roughly(memory), count, share)
        tally = self._shapes.setdefault(like, _Tally())
        tally.weight += 1
        tally.cpu += cpu
        tally.memory += memory
        if gpus:
            wish = replace(gpus, classes=tuple(sorted(gpus.classes)))
            self._wishes[wish] = self._wishes.get(wish, 0) + 1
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
        # By the GPUs asked for, or the rare large requests would be the first to be forgotten.
        shapes = heapq.nlargest(
            _SPARE * _MOST_SHAPES,
            (item for item in self._shapes.items() if item[1].weight > _FORGOTTEN),
            key=lambda item: item[1].weight * max(item[0].gpus, 1),
        )
        wishes = heapq.nlargest(
            _SPARE * _MOST_WISHES,
            (item for item in self._wishes.items() if item[1] > _FORGOTTEN),
            key=lambda item: item[1] * item[0].count,
        )
        requests = sum(tally.weight for _, tally in shapes)
        self._digest = Digest(
            {tally.mean(like): tally.weight / requests for like, tally in shapes[:_MOST_SHAPES]},
            {wish: weight / requests for wish, weight in wishes[:_MOST_WISHES]},
        )
        self._shapes = {like: tally.faded(fading) for like, tally in shapes}
        self._wishes = {wish: weight * fading for wish, weight in wishes}


def _roughly(amount: int) -> int:
    """The nearest power of the square root of two, so that like amounts count together."""
    return round(2 ** (round(2 * math.log2(amount)) / 2)) if amount > 0 else 0
