"""Nodes whose devices come from DRA, HAMi and descriptions."""

import json
from dataclasses import replace

from graphql_api.definitions.reader import Reader
from graphql_api.devices.classes import RESOURCE_CLASSES, Classes
from graphql_api.devices.inventory import joined
from graphql_api.devices.nodes import decode_node
from graphql_api.devices.sources.described import EXTENDED_RESOURCES
from graphql_api.devices.sources.dra import current_devices, decode_slice
from graphql_api.devices.sources.hami import INVENTORY
from graphql_api.devstack.simulator.manifests import gpu_slices
from tests.builders import GPU, node, stored

K80_CARD, P100_CARD = ("Tesla K80", 11441), ("Tesla P100-PCIE-16GB", 16384)
STEPS = {"default": "1Gi", "validRange": {"min": "1Gi", "step": "3Gi"}}


def dra_node(name, *cards, shareable=False, **options):
    published = gpu_slices({"metadata": {"name": name, "uid": "u"}}, cards, shareable=shareable)
    return joined(node(name, **options), current_devices(map(decode_slice, published))[name], ())


def card(index, gib=16, *, own="uuid", shareable=True, policy=None):
    """As a ResourceSlice lists it."""
    attributes = {"productName": f"M{gib}"} | ({own: f"id-{index}"} if own else {})
    return {
        "name": f"gpu-{index}",
        "attributes": {name: {"string": text} for name, text in attributes.items()},
        "capacity": {"memory": {"value": f"{gib}Gi", "requestPolicy": policy}},
        "allowMultipleAllocations": shareable,
    }


def one_slice(*cards, release=(1, 34)):
    spec = {"driver": "gpu.nvidia.com", "nodeName": "n", "pool": {"name": "n"}, "devices": cards}
    devices = current_devices([decode_slice({"spec": spec})])["n"]
    return joined(replace(node("n"), release=release), devices, ())


def hami_node(name, *cards, inventory=None, holders=10):
    listed = [
        {"id": f"GPU-{name}{i}", "count": holders, "devmem": mib, "type": model, "health": True}
        for i, (model, mib) in enumerate(cards)
    ]
    annotations = {INVENTORY: json.dumps(listed) if inventory is None else inventory}
    status = {
        "allocatable": {"cpu": "32", "memory": "128Gi", "pods": "110", GPU: "20"},
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    return decode_node({"metadata": {"name": name, "annotations": annotations}, "status": status})


def described(host, *specs):
    manifests = (stored({"nodeName": host.name, **spec}) for spec in specs)
    return joined(host, (), [EXTENDED_RESOURCES.decode(Reader(each)) for each in manifests])


def declared(**specs):
    return Classes.of(RESOURCE_CLASSES.read(stored(spec, name=n)) for n, spec in specs.items())
