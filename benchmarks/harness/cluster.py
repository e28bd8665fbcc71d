"""Nodes, a tree, and ways to wait for the cluster."""

import asyncio
import gc
import json
import math
import time
from collections.abc import Awaitable, Callable, Sequence

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import NAMESPACES, NODES, Resource
from graphql_api.base.documents import Document
from graphql_api.base.quantities import NVIDIA_GPU
from graphql_api.client.api import Client
from graphql_api.devstack.simulator.manifests import simulated_node
from graphql_api.foreign.marks import GUARDED
from graphql_api.quota.trees import QUOTA_TREES

PATIENCE_SECONDS = 120
UNFINISHED = "{phase_in: [QUEUED, STARTING, RUNNING, STOPPING]}"
APPLY = "mutation($text: String!) { apply(text: $text) { warnings } }"

_GPUS_A_NODE = 8


async def add_gpus(kube: Kube, count: int) -> None:
    for number in range(math.ceil(count / _GPUS_A_NODE)):
        node = simulated_node(
            f"node-{number}", gpu_product="Tesla-T4", gpus=_GPUS_A_NODE, gpu_memory_mib=15360
        )
        await kube.create(NODES, node)

    async def is_ready() -> bool:
        nodes, _version = await kube.list(NODES)
        return not any(node["spec"].get("taints") for node in nodes)

    await until(is_ready)


async def apply_tree(admin: Client, namespaces: Sequence[str], gpus_each: int) -> None:
    await admin.execute(APPLY, text=json.dumps(flat_tree(namespaces, gpus_each)))


def flat_tree(namespaces: Sequence[str], gpus_each: int) -> Document:
    """With a leaf for each namespace."""

    def limits(gpus: int) -> Document:
        return {"min": {NVIDIA_GPU: gpus}, "max": {NVIDIA_GPU: gpus}}

    leaves = [{"name": name, "namespaces": [name], **limits(gpus_each)} for name in namespaces]
    return tree_of({"name": "root", "children": leaves, **limits(gpus_each * len(leaves))})


def tree_of(root: Document) -> Document:
    metadata = {"name": "elasticquotatree", "namespace": "kube-system"}
    return {**QUOTA_TREES.resource.header, "metadata": metadata, "spec": {"root": root}}


async def until_guarded(kube: Kube, namespaces: Sequence[str]) -> None:
    async def is_guarded() -> bool:
        labelled, _ = await kube.list(NAMESPACES, labelSelector=GUARDED)
        return {each["metadata"]["name"] for each in labelled} == set(namespaces)

    await until(is_guarded)


async def until_all_work_has_ended(admin: Client) -> None:
    async def has_ended() -> bool:
        left = await admin.field(f"{{ workloads(where: {UNFINISHED}) {{ totalCount }} }}")
        return not left["totalCount"]

    await until(has_ended)


async def timed(
    work: Awaitable[None],
    kube: Kube,
    resource: Resource,
    namespace: str | None,
    *,
    count: int,
    counts: Callable[[Document], object] = lambda _each: True,
) -> tuple[float, list[Document]]:
    """The seconds until a watch has seen that many objects that count, and each as it first did."""
    left, version = await kube.list(resource, namespace)
    assert not left, f"{len(left)} {resource.plural} are left from the last trial"
    seen: dict[str, Document] = {}
    gc.collect()
    gc.freeze()  # A full collection in this process would add a tenth of a second to either side.
    began = time.perf_counter()
    async with asyncio.timeout(PATIENCE_SECONDS), asyncio.TaskGroup() as tasks:
        tasks.create_task(asyncio.wait_for(work, None))
        while len(seen) < count:
            async for _event, each in kube.watch(resource, namespace, version):
                version = int(each["metadata"]["resourceVersion"])
                if "uid" in each["metadata"] and counts(each):
                    seen.setdefault(each["metadata"]["uid"], each)
                if len(seen) == count:
                    break
        return time.perf_counter() - began, [*seen.values()]


async def until(condition: Callable[[], Awaitable[bool]], pause: float = 0.2) -> None:
    async with asyncio.timeout(PATIENCE_SECONDS):
        while True:
            if await condition():
                return
            await asyncio.sleep(pause)
