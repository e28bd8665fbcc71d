"""One team with a namespace, a home and a leaf of its own, and a GPU for each of its pods."""

import asyncio
import json
import math
from collections.abc import Awaitable, Callable

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import NODES, PODS
from graphql_api.base.quantities import NVIDIA_GPU
from graphql_api.client.api import Client
from graphql_api.devstack.simulator.manifests import simulated_node
from graphql_api.quota.trees import QUOTA_TREES

NAMESPACE = "lab"
JOB = {"group": "lab", "instanceType": "one-gpu", "image": "base", "command": "sleep infinity"}

_GPUS_A_NODE = 8
_PATIENCE_SECONDS = 120
_UNFINISHED = "{phase_in: [QUEUED, STARTING, RUNNING, STOPPING]}"


async def set_up(admin: Client, kube: Kube, pods: int) -> None:
    for number in range(math.ceil(pods / _GPUS_A_NODE)):
        node = simulated_node(
            f"node-{number}", gpu_product="Tesla-T4", gpus=_GPUS_A_NODE, gpu_memory_mib=15360
        )
        await kube.create(NODES, node)
    me = await admin.field("{ me { id } }")
    group = await _create(admin, "Group", name=JOB["group"], namespace=NAMESPACE, users=_link(me))
    size = {"cpuLimit": 1, "memoryLimit": 1, "gpuLimit": 1}
    await _create(admin, "InstanceType", name=JOB["instanceType"], groups=_link(group), **size)
    await _create(admin, "Image", name=JOB["image"], url="example.com/base:1", groups=_link(group))
    limits = {"min": {NVIDIA_GPU: pods}, "max": {NVIDIA_GPU: pods}}
    leaf = {"name": "lab", "namespaces": [NAMESPACE], **limits}
    tree = {
        **QUOTA_TREES.resource.header,
        "metadata": {"name": "elasticquotatree", "namespace": "kube-system"},
        "spec": {"root": {"name": "root", "children": [leaf], **limits}},
    }
    apply = "mutation($text: String!) { apply(text: $text) { warnings } }"
    await admin.execute(apply, text=json.dumps(tree))

    async def is_ready() -> bool:
        nodes, _version = await kube.list(NODES)
        return not any(node["spec"].get("taints") for node in nodes)

    await _until(is_ready)


async def end_workloads(admin: Client, kube: Kube) -> None:
    async def has_ended() -> bool:
        left = await admin.field(f"{{ workloads(where: {_UNFINISHED}) {{ totalCount }} }}")
        return not left["totalCount"]

    await admin.execute(f"mutation {{ cancelWorkloads(where: {_UNFINISHED}) {{ id }} }}")
    await delete_pods(kube)
    await _until(has_ended)


async def delete_pods(kube: Kube) -> None:
    await kube.request("DELETE", PODS.path(NAMESPACE), body={"gracePeriodSeconds": 0})


async def _create(admin: Client, kind: str, **data: object) -> dict[str, str]:
    mutation = f"mutation($data: {kind}CreateInput!) {{ create{kind}(data: $data) {{ id }} }}"
    return dict(await admin.field(mutation, data=data))


def _link(other: dict[str, str]) -> dict[str, object]:
    return {"connect": [{"id": other["id"]}]}


async def _until(condition: Callable[[], Awaitable[bool]]) -> None:
    async with asyncio.timeout(_PATIENCE_SECONDS):
        while True:
            if await condition():
                return
            await asyncio.sleep(0.2)
