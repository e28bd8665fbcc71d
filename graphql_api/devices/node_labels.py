"""Reads a Node, and makes up a device for each GPU that its labels and resources speak of."""

from collections.abc import Mapping

from graphql_api.base.documents import Document, dig
from graphql_api.base.quantities import MIB, NVIDIA_GPU, is_gpu, parse_quantity
from graphql_api.devices.classes import model_class
from graphql_api.devices.model import Card, Device, Node, Taint

_GKE_MODEL = "cloud.google.com/gke-accelerator"
_GKE_PARTITION = "cloud.google.com/gke-gpu-partition-size"
# The resources that the labels describe.
_LABELLED = (NVIDIA_GPU, f"{NVIDIA_GPU}.shared")

# The first that a node has names its model.
MODEL_LABELS = ("nvidia.com/gpu.product", _GKE_MODEL, "accelerator")
MEMORY_LABEL = "nvidia.com/gpu.memory"

# A node that claims more gets no devices, rather than any number of them.
_MOST_DEVICES = 1024


def decode_node(node: Document) -> Node:
    name, labels = node["metadata"]["name"], node["metadata"].get("labels") or {}
    allocatable = _amounts(dig(node, "status", "allocatable") or {})
    conditions = dig(node, "status", "conditions") or ()
    return Node(
        name=name,
        allocatable=allocatable,
        labels=labels,
        taints=tuple(
            Taint(taint["key"], taint.get("value", ""), taint["effect"])
            for taint in dig(node, "spec", "taints") or ()
        ),
        devices=tuple(
            Device(f"{name}/{resource}/{index}", resource, card)
            for resource, count in allocatable.items()
            if is_gpu(resource) and count <= _MOST_DEVICES
            for card in [_card(labels, count) if resource in _LABELLED else Card()]
            for index in range(count)
        ),
        ready=any(each["type"] == "Ready" and each["status"] == "True" for each in conditions),
        cordoned=bool(dig(node, "spec", "unschedulable")),
    )


def _amounts(quantities: Mapping[str, str]) -> dict[str, int]:
    amounts = {}
    for resource, text in quantities.items():
        try:
            amounts[resource] = parse_quantity(resource, text)
        except ValueError:
            continue  # One odd resource must not hide the node.
    return amounts


def _card(labels: Mapping[str, str], allocatable: int) -> Card:
    described = _number(labels, "nvidia.com/gpu.count")
    replicas = _number(labels, "nvidia.com/gpu.replicas") or 1
    if described and allocatable > described * replicas:
        return Card()  # A mixed node: its labels describe only some of its cards.
    mib = _number(labels, MEMORY_LABEL)
    memory = mib * MIB if mib else None
    for label in MODEL_LABELS:
        if name := model_class(_model(labels, label)):
            return Card(labels[label], name, memory, label)
    return Card(memory=memory)


def _model(labels: Mapping[str, str], label: str) -> str:
    """GKE names the whole card even where the node offers slices of it."""
    model, partition = labels.get(label, ""), labels.get(_GKE_PARTITION)
    return f"{model}-MIG-{partition}" if partition and label == _GKE_MODEL else model


def _number(labels: Mapping[str, str], key: str) -> int | None:
    text = labels.get(key, "")
    return int(text) if text.isdecimal() else None
