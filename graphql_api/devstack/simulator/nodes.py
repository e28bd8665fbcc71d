"""Keeps simulated nodes Ready, and fills in what a kubelet reports of its machine."""

import time

from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Key, Mirror
from graphql_api.backends.resources import NODES, Resource, owned_by
from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import Rejected
from graphql_api.base.names import LABEL_VALUE, as_label
from graphql_api.base.quantities import CPU, MEMORY, NVIDIA_GPU
from graphql_api.devstack.simulator.addresses import NODE_ADDRESS
from graphql_api.devstack.simulator.conditions import status_patch, timestamp, with_conditions
from graphql_api.devstack.simulator.faults import is_silent
from graphql_api.devstack.simulator.manifests import (
    DEFAULT_CPU,
    DEFAULT_MEMORY_GIB,
    GPU_COUNT_LABEL,
)
from graphql_api.devstack.simulator.work_queue import NEVER, WorkQueue

LEASES = Resource("coordination.k8s.io/v1", "Lease", "leases")
LEASE_NAMESPACE = "kube-node-lease"

_RENEW_SECONDS = 5
_RUNTIME = "simulated://1"
_DEFAULT_CAPACITY = {
    CPU: str(DEFAULT_CPU),
    MEMORY: f"{DEFAULT_MEMORY_GIB}Gi",
    "ephemeral-storage": "1Ti",
    "pods": "110",
}
_HEALTHY = (
    ("MemoryPressure", "False", "KubeletHasSufficientMemory"),
    ("DiskPressure", "False", "KubeletHasNoDiskPressure"),
    ("PIDPressure", "False", "KubeletHasSufficientPID"),
    ("Ready", "True", "KubeletReady"),
)


def is_registered(node: Document) -> bool:
    """Whether the node's status has been filled in, so that pods can be checked against it."""
    return bool(dig(node, "status", "nodeInfo", "containerRuntimeVersion") == _RUNTIME)


class NodeReporter:
    def __init__(self, kube: Kube, nodes: Mirror[Document], kubelet_port: int) -> None:
        self._kube = kube
        self._nodes = nodes
        self._kubelet_port = kubelet_port
        self._queue = WorkQueue(self._reconcile)
        nodes.listen(self._queue.add)

    async def run(self) -> None:
        await self._queue.run()

    async def _reconcile(self, key: Key) -> float:
        node = self._nodes.items.get(key)
        if node is None or is_silent(node):
            return NEVER
        await self._renew_lease(node)
        if labels := _missing_labels(node):
            node = await self._kube.patch(NODES, *key, {"metadata": {"labels": labels}})
        if patch := status_patch(node, _status(node, self._kubelet_port, time.time())):
            self._nodes.absorb(await self._kube.patch(NODES, *key, patch, subresource="status"))
        return time.time() + _RENEW_SECONDS

    async def _renew_lease(self, node: Document) -> None:
        name = node["metadata"]["name"]
        owners = owned_by(NODES, node)
        lease = {
            **LEASES.header,
            "metadata": {"namespace": LEASE_NAMESPACE, "name": name, "ownerReferences": owners},
            "spec": {
                "holderIdentity": name,
                "leaseDurationSeconds": 4 * _RENEW_SECONDS,
                "renewTime": timestamp(time.time(), "microseconds"),
            },
        }
        try:
            await self._kube.patch(LEASES, LEASE_NAMESPACE, name, lease)
        except Rejected as refusal:
            if refusal.status != 404:
                raise
            await self._kube.create(LEASES, lease)


def machine_labels(name: str) -> dict[str, str]:
    return {
        "kubernetes.io/hostname": name if LABEL_VALUE.allows(name) else as_label(name),
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
    }


def _missing_labels(node: Document) -> dict[str, str]:
    usual = machine_labels(node["metadata"]["name"])
    return {key: value for key, value in usual.items() if key not in node["metadata"]["labels"]}


def _status(node: Document, kubelet_port: int, now: float) -> Document:
    given, labels = node["status"], node["metadata"]["labels"]
    defaults = dict(_DEFAULT_CAPACITY)
    if labels.get(GPU_COUNT_LABEL, "").isdecimal():
        defaults[NVIDIA_GPU] = labels[GPU_COUNT_LABEL]
    capacity = defaults | given.get("allocatable", {}) | given.get("capacity", {})
    conditions = [
        {"type": kind, "status": status, "reason": reason, "lastHeartbeatTime": timestamp(now)}
        for kind, status, reason in _HEALTHY
    ]
    return {
        "capacity": capacity,
        "allocatable": capacity | given.get("allocatable", {}),
        "conditions": with_conditions(given.get("conditions", []), conditions, now),
        # No Hostname address: the API server would prefer it, and look it up in DNS.
        "addresses": [{"type": "InternalIP", "address": NODE_ADDRESS}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": kubelet_port}},
        "nodeInfo": {
            **given.get("nodeInfo", {}),
            "operatingSystem": labels["kubernetes.io/os"],
            "architecture": labels["kubernetes.io/arch"],
            "kubeletVersion": dig(given, "nodeInfo", "kubeletVersion") or "v1.34.0-simulated",
            "containerRuntimeVersion": _RUNTIME,
        },
    }
