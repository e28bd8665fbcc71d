"""A node's own check that a pod fits, which catches pods that went round the scheduler."""

from collections.abc import Iterable

from graphql_api.base.documents import Document, dig
from graphql_api.base.quantities import parse_resources, total
from graphql_api.devstack.simulator.faults import Fault, faults_of
from graphql_api.devstack.simulator.records import Problem


def rejection(pod: Document, node: Document, neighbours: Iterable[Document]) -> Problem | None:
    if Fault.REJECTED in faults_of(pod, node):
        return Problem(
            "UnexpectedAdmissionError",
            "Pod was rejected: Allocate failed due to a simulated fault, which is unexpected",
        )
    allocatable = parse_resources(node["status"]["allocatable"])
    used = total(_requests(neighbour) for neighbour in neighbours)
    for resource, requested in _requests(pod).items():
        taken, capacity = used.get(resource, 0), allocatable.get(resource, 0)
        if requested and taken + requested > capacity:
            return Problem(
                f"OutOf{resource}",
                f"Pod was rejected: Node didn't have enough resource: {resource}, "
                f"requested: {requested}, used: {taken}, capacity: {capacity}",
            )
    return None


def is_sidecar(init_container: Document) -> bool:
    return init_container.get("restartPolicy") == "Always"


def _requests(pod: Document) -> dict[str, int]:
    """The most that the pod asks for at any stage of its life."""
    spec = pod["spec"]
    sidecars: list[dict[str, int]] = []
    stages = []
    for container in spec.get("initContainers", []):
        stages.append(total([*sidecars, _own_requests(container)]))
        if is_sidecar(container):
            sidecars.append(_own_requests(container))
    stages.append(total([*sidecars, *map(_own_requests, spec["containers"])]))
    peak = {name: max(stage.get(name, 0) for stage in stages) for name in total(stages)}
    return total([{"pods": 1}, peak | _own_requests(spec), parse_resources(spec.get("overhead"))])


def _own_requests(holder: Document) -> dict[str, int]:
    return parse_resources(dig(holder, "resources", "requests"))
