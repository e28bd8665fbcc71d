"""One team with a namespace, a home and a leaf of its own, and a GPU for each of its pods."""

from benchmarks.harness import cluster
from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import PODS
from graphql_api.client.api import Client

NAMESPACE = "lab"
JOB = {"group": "lab", "instanceType": "one-gpu", "image": "base", "command": "sleep infinity"}


async def set_up(admin: Client, kube: Kube, pods: int) -> None:
    await cluster.add_gpus(kube, pods)
    me = await admin.field("{ me { id } }")
    group = await _create(admin, "Group", name=JOB["group"], namespace=NAMESPACE, users=_link(me))
    size = {"cpuLimit": 1, "memoryLimit": 1, "gpuLimit": 1}
    await _create(admin, "InstanceType", name=JOB["instanceType"], groups=_link(group), **size)
    await _create(admin, "Image", name=JOB["image"], url="example.com/base:1", groups=_link(group))
    await cluster.apply_tree(admin, [NAMESPACE], pods)


async def end_workloads(admin: Client, kube: Kube) -> None:
    await admin.execute(f"mutation {{ cancelWorkloads(where: {cluster.UNFINISHED}) {{ id }} }}")
    await delete_pods(kube)
    await cluster.until_all_work_has_ended(admin)


async def delete_pods(kube: Kube) -> None:
    await kube.request("DELETE", PODS.path(NAMESPACE), body={"gracePeriodSeconds": 0})


async def _create(admin: Client, kind: str, **data: object) -> dict[str, str]:
    mutation = f"mutation($data: {kind}CreateInput!) {{ create{kind}(data: $data) {{ id }} }}"
    return dict(await admin.field(mutation, data=data))


def _link(other: dict[str, str]) -> dict[str, object]:
    return {"connect": [{"id": other["id"]}]}
