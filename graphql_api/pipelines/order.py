"""Checks that stages can be put in an order, and that this order keeps their ponds consistent."""

from collections.abc import Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import permutations

from graphql_api.definitions.reader import Reader
from graphql_api.pipelines.generation import StageRun
from graphql_api.pipelines.model import Stage, SyncSet


def check_order(stages: Sequence[Stage], listed: Reader) -> None:
    """`listed` is what they were read from, for an error to point at."""
    written = {stage.name: item for stage, item in zip(stages, listed.items(), strict=True)}
    try:
        earlier = earlier_than(stages)
    except CycleError as error:
        path = error.args[1][::-1]
        problem = f"makes a cycle, in which each waits for the next: {' -> '.join(path)}"
        raise written[path[0]].at("after").error(problem) from None
    for other, stage in permutations(stages, 2):
        if other.name in earlier[stage.name] or stage.name in earlier[other.name]:
            continue
        for verb, ponds in (("writes", stage.writes), ("reads", stage.reads)):
            if pond := next((each for each in ponds if each in other.writes), None):
                raise (written[stage.name].at(verb)).error(
                    f'"{stage.name}" {verb} the pond "{pond}" while "{other.name}" may be '
                    "writing it; put one of them after the other"
                )


def oddities(sync_set: SyncSet) -> Iterator[str]:
    used = {name for stage in sync_set.stages for name in stage.reads + stage.writes}
    for pond in sync_set.ponds:
        if pond.name not in used:
            yield f'no stage reads or writes the pond "{pond.name}"'


def earlier_than(stages: Iterable[Stage | StageRun]) -> dict[str, set[str]]:
    """For each stage, all that it waits for, however indirectly."""
    after = {stage.name: stage.after for stage in stages}
    earlier: dict[str, set[str]] = {}
    for name in TopologicalSorter(after).static_order():
        earlier[name] = set(after[name]).union(*(earlier[each] for each in after[name]))
    return earlier
