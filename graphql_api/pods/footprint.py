"""What a pod's containers add up to, counted as the scheduler counts it."""

from collections.abc import Iterable, Mapping
from typing import Literal

from graphql_api.base.documents import Document, dig
from graphql_api.base.quantities import Resources, parse_resources, total

Side = Literal["requests", "limits"]


def effective(pod: Document, side: Side) -> Resources:
    """The API server has already filled in requests from limits and from LimitRanges."""
    spec = pod["spec"]
    statuses = [
        *(dig(pod, "status", "containerStatuses") or ()),
        *(dig(pod, "status", "initContainerStatuses") or ()),
    ]
    # While a pod is being resized, it may hold either size.
    actual = {status["name"]: _own(status, side) for status in statuses}

    def of(container: Document) -> Resources:
        return _largest([_own(container, side), actual.get(container["name"], {})])

    sidecars: Resources = {}
    start_ups = []
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            sidecars = total([sidecars, of(container)])
        else:
            start_ups.append(total([sidecars, of(container)]))
    steady = total([sidecars, *map(of, spec["containers"])])
    # Pod-level amounts replace the containers'.
    amounts = {**_largest([steady, *start_ups]), **_own(spec, side)}
    overhead = parse_resources(spec.get("overhead"))
    if side == "limits":
        overhead = {name: amount for name, amount in overhead.items() if name in amounts}
    return total([amounts, overhead])


def _own(holder: Mapping[str, object], side: Side) -> Resources:
    return parse_resources(dig(holder, "resources", side))


def _largest(parts: Iterable[Resources]) -> Resources:
    largest: dict[str, int] = {}
    for part in parts:
        for name, amount in part.items():
            largest[name] = max(amount, largest.get(name, 0))
    return largest
