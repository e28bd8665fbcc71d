"""What a pod's containers add up to, counted as the scheduler counts it."""

from collections.abc import Iterable, Mapping
from typing import Literal

from graphql_api.base.documents import Document, dig
from graphql_api.base.quantities import Resources, parse_resources, total

Side = Literal["requests", "limits"]


def effective(pod: Document, side: Side) -> Resources:
    """The API server has already filled in requests from limits and from LimitRanges."""
    spec, status = pod["spec"], pod.get("status") or {}
    statuses = (
        *(status.get("containerStatuses") or ()),
        *(status.get("initContainerStatuses") or ()),
    )
    # While a pod is being resized, it may hold either size.
    actual = {each["name"]: _own(each, side) for each in statuses}

    def of(container: Document) -> Resources:
        asked, held = _own(container, side), actual.get(container.get("name"))
        return _largest([asked, held]) if held else asked

    sidecars: Resources = {}
    start_ups = []
    for container in spec.get("initContainers") or ():
        if container.get("restartPolicy") == "Always":
            sidecars = total([sidecars, of(container)])
        else:
            start_ups.append(total([sidecars, of(container)]))
    amounts: Resources = total([sidecars, *map(of, spec["containers"])])
    if start_ups:
        amounts = _largest([amounts, *start_ups])
    if "resources" in spec:
        # Pod-level amounts replace the containers'.
        amounts = {**amounts, **_own(spec, side)}
    if not spec.get("overhead"):
        return amounts
    overhead = parse_resources(spec["overhead"])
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
