"""What work waits for, and in what kind of tree."""

import random
from dataclasses import dataclass, replace

from graphql_api.base.documents import Document
from graphql_api.base.quantities import CPU, GIB, MEMORY, NVIDIA_GPU
from graphql_api.devices.model import Demand, Gpus
from graphql_api.workloads.spec import Party, PodSet, WorkloadKind, WorkloadSpec

GPUS_A_LEAF = 4
GPUS_A_NODE = 8

_LEAVES_A_BRANCH = 10


@dataclass(frozen=True, kw_only=True)
class Case:
    """Amounts are GPUs for each leaf. Where there are several, each job or leaf draws one."""

    on_nodes: int = GPUS_A_LEAF
    root_max: int | None = None
    leaf_max: int | None = None
    leaf_min: tuple[int, ...] = (2,)
    sizes: tuple[int, ...] = (1,)
    hours: tuple[int, ...] = (24,)
    users: int = 1
    has_branches: bool = False
    # If set, only this many leaves bring GPUs and guarantees, so the cluster stays the same.
    most_funded: int | None = None

    def funded(self, leaves: int) -> int:
        return min(leaves, self.most_funded or leaves)

    def root(self, leaves: int, dice: random.Random) -> Document:
        funded = self.funded(leaves)
        least = [dice.choice(self.leaf_min) if n < funded else 0 for n in range(leaves)]
        nodes = [
            _node(team(n), least[n], self.leaf_max, namespaces=[team(n)]) for n in range(leaves)
        ]
        if self.has_branches:
            parts = (nodes[n : n + _LEAVES_A_BRANCH] for n in range(0, leaves, _LEAVES_A_BRANCH))
            nodes = [
                _node(f"branch{n}", sum(each["min"][NVIDIA_GPU] for each in part), children=part)
                for n, part in enumerate(parts)
            ]
        most = self.root_max and self.root_max * funded
        return _node("root", GPUS_A_LEAF * funded, most, children=nodes)

    def job(self, leaf: int, dice: random.Random, gpus: int | None = None) -> WorkloadSpec:
        gpus = dice.choice(self.sizes) if gpus is None else gpus
        requests = {CPU: 1000, MEMORY: GIB} | ({NVIDIA_GPU: gpus} if gpus else {})
        demand = Demand(requests, Gpus(NVIDIA_GPU, gpus, (), None) if gpus else None)
        owner = member(leaf, dice.randrange(self.users))
        return WorkloadSpec(
            kind=WorkloadKind.JOB,
            owner=Party(owner, owner),
            group=Party(team(leaf), team(leaf)),
            namespace=team(leaf),
            pod_sets=(PodSet("main", 1, demand, requests, {}),),
            deadline_seconds=dice.choice(self.hours) * 3600,
        )


def team(leaf: int) -> str:
    return f"team{leaf}"


def member(leaf: int, number: int) -> str:
    return f"{team(leaf)}-user{number}"


def _node(name: str, least: int, most: int | None = None, **below: object) -> Document:
    limit = {"max": {NVIDIA_GPU: most}} if most else {}
    return {"name": name, "min": {NVIDIA_GPU: least}, **limit, **below}


_MIXED = Case(leaf_min=(0, 2, 4, 8), sizes=(1, 1, 1, 2, 2, 4, 8), hours=(1, 8, 24), users=3)
_FLAT = {
    "own-max": Case(on_nodes=6, leaf_max=GPUS_A_LEAF),
    "root-max": Case(on_nodes=6, root_max=GPUS_A_LEAF),
    "nodes": Case(),
    "mixed": replace(_MIXED, most_funded=100),
    "mixed-growing": _MIXED,
}
CASES = {
    f"{name}/{shape}": replace(case, has_branches=shape == "deep")
    for name, case in _FLAT.items()
    for shape in ("flat", "deep")
}
# The others take over a minute each.
USUAL_CASES = [name for name in CASES if "growing" not in name]
