"""Turns a chosen spot into constraints that the stock scheduler enforces."""

from collections import defaultdict
from collections.abc import Iterable

from graphql_api.base.documents import Document
from graphql_api.base.quantities import MIB
from graphql_api.devices.classes import ResourceClass, class_named, model_class
from graphql_api.devices.model import Card
from graphql_api.devices.node_labels import MEMORY_LABEL, MODEL_LABELS
from graphql_api.devices.placement import Spot

# A requirement must list a value, even when no node is to meet it.
_NO_MODEL = "no-such-model"


def node_affinity(spot: Spot, fleet: Iterable[Card]) -> Document | None:
    """The card's type is required too, so the pod never runs on a node that was rebuilt."""
    wanted = class_named(spot.gpu_class) if spot.gpu_class else None
    memory = _memory_expressions(wanted)
    terms: list[Document] = []
    if spot.node:
        card = spot.card
        model = [_one_of(card.model_label, [card.model])] if card and card.model_label else []
        terms.append({"matchFields": [_one_of("metadata.name", [spot.node])]})
        if model or memory:
            terms[0]["matchExpressions"] = model + memory
    elif memory:
        terms.append({"matchExpressions": memory})
    elif wanted:
        spellings = _spellings(wanted, fleet)
        terms += ({"matchExpressions": [_one_of(key, spellings[key])]} for key in spellings)
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    return {"nodeAffinity": required} if terms else None


def _memory_expressions(wanted: ResourceClass | None) -> list[Document]:
    if wanted is None or not wanted.least_memory:
        return []
    below = str(wanted.least_memory // MIB - 1)
    return [{"key": MEMORY_LABEL, "operator": "Gt", "values": [below]}]


def _spellings(wanted: ResourceClass, fleet: Iterable[Card]) -> dict[str, set[str]]:
    """How nodes name the model: as those present do, or as clouds do for a pool that is empty."""
    spellings: dict[str, set[str]] = defaultdict(set)
    for card in filter(wanted.matches, fleet):
        if card.model_label and card.model:
            spellings[card.model_label].add(card.model)
    dashed = wanted.name.replace(".", "-")[:56].rstrip("-")
    with_brand = dashed.replace("nvidia-", "nvidia-tesla-", 1).replace("tesla-tesla", "tesla")
    # A guess that names another class would get its cards without being charged for them.
    guesses = {each for each in (dashed, with_brand) if model_class(each) == wanted.name}
    for label in MODEL_LABELS[1:]:
        spellings[label] |= guesses or {_NO_MODEL}
    return spellings


def _one_of(key: str, values: Iterable[str | None]) -> Document:
    return {"key": key, "operator": "In", "values": sorted(filter(None, values))}
