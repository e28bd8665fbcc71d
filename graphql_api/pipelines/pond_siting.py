"""From where a stage's ponds are to where it must run. No I/O."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from graphql_api.base.errors import BadInput, Conflict
from graphql_api.pipelines.model import Pond, Stage, SyncSet
from graphql_api.pipelines.order import earlier_than
from graphql_api.workloads.locality import LocalClaim, Locality, Whereabouts


@dataclass(frozen=True)
class Lying:
    """A pond, and where its data is now."""

    pond: Pond
    nodes: tuple[str, ...]
    # Whether no other node has the data, as with a host path.
    is_fixed: bool = False

    @property
    def is_required(self) -> bool:
        return self.is_fixed or self.pond.longest_wait_seconds is None


def ponds_used_by(sync_set: SyncSet, stages: Iterable[Stage]) -> list[Pond]:
    names = {name for stage in stages for name in (*stage.reads, *stage.writes)}
    return [pond for pond in sync_set.ponds if pond.name in names]


def written_before(sync_set: SyncSet, stage: Stage) -> set[str]:
    """The ponds that the stages which it waits for write, however indirectly."""
    earlier = earlier_than(sync_set.stages)[stage.name]
    return {pond for each in sync_set.stages if each.name in earlier for pond in each.writes}


def neighbours(sync_set: SyncSet, stage: Stage) -> list[Stage]:
    """The stages that local ponds tie to its node, itself among them. Empty if it has none.

    A stage can mount two local volumes only if they were made on one node.
    """
    local = {pond.name for pond in sync_set.ponds if not pond.dataset}
    tied: list[Stage] = []
    shared = local.intersection((*stage.reads, *stage.writes))
    while more := [s for s in sync_set.stages if s not in tied and shared & {*s.reads, *s.writes}]:
        tied += more
        shared |= local.intersection(pond.name for pond in ponds_used_by(sync_set, more))
    return tied


def declared_home(sync_set: SyncSet, stage: Stage) -> list[Lying]:
    """The ponds whose given nodes bind it, if only through a later stage on the same node."""
    ponds = ponds_used_by(sync_set, neighbours(sync_set, stage) or [stage])
    return [
        Lying(pond, pond.nodes, is_fixed=True)
        for pond in ponds
        if pond.nodes and pond.longest_wait_seconds is None
    ]


def check_siting(sync_set: SyncSet) -> None:
    for index, stage in enumerate(sync_set.stages):
        try:
            locality_of(declared_home(sync_set, stage))
        except Conflict as clash:
            raise BadInput(f"stages[{index}]", str(clash)) from None


def locality_of(ponds: Iterable[Lying], claims: Sequence[LocalClaim] = ()) -> Locality | None:
    """Where ponds lie apart, it goes to the most bytes, and reads the others from there."""
    placed = [each for each in ponds if each.nodes]
    fixed = [each for each in placed if each.is_fixed]
    nodes = set(fixed[0].nodes).intersection(*(each.nodes for each in fixed)) if fixed else None
    if fixed and not nodes:
        where = "; ".join(f'"{each.pond.name}" on {", ".join(each.nodes)}' for each in fixed)
        raise Conflict(f"No node holds all the ponds that must be on the stage's node: {where}.")
    nodes, met = _fullest([e for e in placed if e.is_required and not e.is_fixed], nodes)
    required = _whereabouts([*fixed, *met], nodes)
    nearest, met = _fullest([each for each in placed if not each.is_required], nodes)
    preferred = _whereabouts(met, nearest) if nearest != nodes else None
    waits = (each.pond.longest_wait_seconds or 0 for each in met if preferred)
    locality = Locality(
        required=required,
        preferred=preferred,
        longest_wait_seconds=max(waits, default=0),
        claims=tuple(claims),
    )
    return None if locality == Locality() else locality


def described(names: Collection[str]) -> str:
    quoted = " and ".join(f'"{name}"' for name in names)
    return f"the pond {quoted}" if len(names) == 1 else f"the ponds {quoted}"


def _fullest(ponds: list[Lying], among: set[str] | None) -> tuple[set[str] | None, list[Lying]]:
    """The nodes that hold the most bytes of them, with the ponds that are there."""
    held: dict[str, list[Lying]] = {}
    for each in ponds:
        for node in dict.fromkeys(each.nodes):
            if among is None or node in among:
                held.setdefault(node, []).append(each)
    if not held:
        return among, []
    most = max(held.values(), key=lambda there: sum(each.pond.size for each in there))
    return {node for node, there in held.items() if there == most}, most


def _whereabouts(ponds: list[Lying], nodes: set[str] | None) -> Whereabouts | None:
    names = dict.fromkeys(each.pond.name for each in ponds)
    return Whereabouts(described(names), tuple(sorted(nodes))) if names and nodes else None
