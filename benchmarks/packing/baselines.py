"""Two of the policies that Weng et al. compare, in "Beware of Fragmentation" (USENIX ATC'23)."""

import random
from collections.abc import Sequence

import numpy as np

from benchmarks.packing.cluster import Cluster, Place
from benchmarks.packing.trace import WHOLE, Machine, Request

_TOP_SCORE = 100


class _Forgetful:
    def hear(self, request: Request) -> None:
        pass

    def release(self, key: int) -> None:
        pass


class RandomFit(_Forgetful):
    def __init__(self, seed: int) -> None:
        self._random = random.Random(f"placements {seed}")

    def place(self, key: int, request: Request, cluster: Cluster) -> Place | None:
        if not len(nodes := cluster.fitting_nodes(request)):
            return None
        node = int(nodes[self._random.randrange(len(nodes))])
        cards = self._random.sample(cluster.fitting_cards(request, node), request.cards)
        return Place(node, tuple(cards))


class BestFit(_Forgetful):
    """The node with the least CPU and GPU left, then its fullest cards that fit."""

    def __init__(self, machines: Sequence[Machine]) -> None:
        self._most_cpu = max(1, *(each.cpu for each in machines))
        self._most_gpu = WHOLE * max(each.cards for each in machines)

    def place(self, key: int, request: Request, cluster: Cluster) -> Place | None:
        if not len(nodes := cluster.fitting_nodes(request)):
            return None
        cpu = (cluster.cpu[nodes] - request.cpu) / self._most_cpu
        gpu = (cluster.gpu[nodes] - request.demand) / self._most_gpu
        # A scheduler's scores are whole numbers, and the first of the best nodes wins.
        node = int(nodes[np.floor(_TOP_SCORE * (1 - (cpu + gpu) / 2)).argmax()])
        cards = sorted(cluster.fitting_cards(request, node), key=cluster.cards[node].__getitem__)
        return Place(node, tuple(cards[: request.cards]))
