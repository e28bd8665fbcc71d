"""Reads a Node, with the devices that it speaks of itself."""

import re
from collections.abc import Mapping, Sequence

from graphql_api.base.documents import Document, dig
from graphql_api.base.quantities import NVIDIA_GPU, parse_quantity
from graphql_api.devices.model import Node, Taint
from graphql_api.devices.sources.hami import INVENTORY, hami_devices
from graphql_api.devices.sources.label_table import BUILT_IN_RULES, LabelRule
from graphql_api.devices.sources.labels import labelled_devices


def decode_node(node: Document, table: Sequence[LabelRule] = BUILT_IN_RULES) -> Node:
    name, labels = node["metadata"]["name"], node["metadata"].get("labels") or {}
    annotations = node["metadata"].get("annotations") or {}
    allocatable = _amounts(dig(node, "status", "allocatable") or {})
    # HAMi offers each card many times over, so that number counts no cards.
    counted = {**allocatable, NVIDIA_GPU: 0} if INVENTORY in annotations else allocatable
    shared = hami_devices(name, annotations) if allocatable.get(NVIDIA_GPU) else []
    conditions = dig(node, "status", "conditions") or ()
    return Node(
        name=name,
        allocatable=counted,
        labels=labels,
        taints=tuple(
            Taint(taint["key"], taint.get("value", ""), taint["effect"])
            for taint in dig(node, "spec", "taints") or ()
        ),
        devices=(*shared, *labelled_devices(name, labels, counted, table)),
        ready=any(each["type"] == "Ready" and each["status"] == "True" for each in conditions),
        cordoned=bool(dig(node, "spec", "unschedulable")),
        release=_release(dig(node, "status", "nodeInfo", "kubeletVersion") or ""),
    )


def _release(version: str) -> tuple[int, int]:
    found = re.match(r"v?([0-9]{1,4})\.([0-9]{1,4})", version)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def _amounts(quantities: Mapping[str, str]) -> dict[str, int]:
    amounts = {}
    for resource, text in quantities.items():
        try:
            amounts[resource] = parse_quantity(resource, text)
        except ValueError:
            continue  # One odd resource must not hide the node.
    return amounts
