"""Turns a chosen spot into constraints that the stock scheduler enforces."""

from collections.abc import Iterable, Iterator

import numpy as np

from graphql_api.base.documents import Document, nest
from graphql_api.base.quantities import MIB
from graphql_api.devices.classes import ResourceClass
from graphql_api.devices.constraints import REQUIRED_TERMS, meets_any
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import Gpus, Pairs, Spot, Via
from graphql_api.devices.model_names import model_class
from graphql_api.pods.devices import acceptable_devices, lookalikes

_NAME = "metadata.name"
_MEMORY_LABEL = "nvidia.com/gpu.memory"
# Clouds spell a model in these the same way before a pool has any node.
_PREDICTABLE_LABELS = ("cloud.google.com/gke-accelerator", "accelerator")
# A requirement must list a value, even when no node is to meet it.
_NO_NODE = "no-such-node.moorage.dev"


def node_affinity(gpus: Gpus | None, spot: Spot, fleet: Fleet) -> Document | None:
    """The card's type is required too, so the pod never runs on a node that was rebuilt."""
    if spot.node:
        terms = [_named(spot.node) | _labelled(spot.card.labels if spot.card else ())]
    elif gpus and spot.via is Via.DRA:
        unfit = [_test(_NAME, "NotIn", [name]) for name in lookalikes(gpus, spot, fleet)[0]]
        terms = [{"matchFields": unfit}] if unfit else []
    else:
        terms = _of_type(gpus, spot, fleet) if gpus else []
    return nest(REQUIRED_TERMS, terms) if terms else None


def _of_type(gpus: Gpus, spot: Spot, fleet: Fleet) -> list[Document]:
    """Nodes like those that will do today, and those that a pool which is empty would add."""
    numbers = np.flatnonzero(acceptable_devices(gpus, spot, fleet))
    on_nodes = dict(zip(fleet.node_of[numbers].tolist(), numbers.tolist(), strict=True))
    will_do = {fleet.nodes[n].name: fleet.devices[d].type.card for n, d in on_nodes.items()}
    wanted = fleet.classes.named(spot.gpu_class) if spot.gpu_class else None
    terms: list[Document] = [{}]
    if wanted or spot.card:
        alike = dict.fromkeys(card.labels for card in will_do.values() if card.labels)
        terms = [*map(_labelled, alike), *(_named(n) for n, c in will_do.items() if not c.labels)]
        if wanted and spot.card == wanted.least_card:
            terms += _foreseen(wanted)
    # Their labels promise too much: the cards are mixed, or one is withdrawn.
    resource = spot.resource or gpus.resource
    doubtful = [
        node
        for node in fleet.nodes
        if node.name not in will_do and node.allocatable.get(resource)
        if any(device.type.resource == resource for device in node.devices)
    ]
    for term in terms:
        for node in [node for node in doubtful if not term or meets_any(node, (term,))]:
            term.setdefault("matchFields", []).append(_test(_NAME, "NotIn", [node.name]))
    return [term for term in terms if term] if terms else [_named(_NO_NODE)]


def _foreseen(wanted: ResourceClass) -> Iterator[Document]:
    if wanted.pool_labels:
        yield _labelled(wanted.pool_labels)
    if least := wanted.least_memory:
        yield {"matchExpressions": [_test(_MEMORY_LABEL, "Gt", [str(least // MIB - 1)])]}
    elif not wanted.selector:
        dashed = wanted.name.replace(".", "-")[:56].rstrip("-")
        branded = dashed.replace("nvidia-", "nvidia-tesla-", 1).replace("tesla-tesla", "tesla")
        # A guess that names another class would get its cards without being charged for them.
        guesses = {each for each in (dashed, branded) if model_class(each) == wanted.name}
        for label in _PREDICTABLE_LABELS if guesses else ():
            yield {"matchExpressions": [_test(label, "In", guesses)]}


def _named(node: str) -> Document:
    return {"matchFields": [_test(_NAME, "In", [node])]}


def _labelled(labels: Pairs) -> Document:
    tests = [_test(key, "In", [value]) for key, value in labels]
    return {"matchExpressions": tests} if tests else {}


def _test(key: str, operator: str, values: Iterable[str]) -> Document:
    return {"key": key, "operator": operator, "values": sorted(values)}
