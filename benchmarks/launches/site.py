"""One team with a namespace, a home and a leaf of its own, and a GPU for each of its pods."""

from benchmarks.harness import cluster
from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import PODS
from graphql_api.client.api import Client
from graphql_api.devstack.admin import create

NAMESPACE = "lab"
JOB = {"group": "lab", "instanceType": "one-gpu", "image": "base", "command": "sleep infinity"}


async def set_up(admin: Client, kube: Kube, pods: int) -> None:
    await cluster.add_gpus(kube, pods)
    me = await admin.field("{ me { id } }")
    team = {"name": JOB["group"], "namespace": NAMESPACE, "users": {"connect": [me]}}
    granted = {"groups": {"connect": [await create(admin, "Group", team)]}}
    size = {"cpuLimit": 1, "memoryLimit": 1, "gpuLimit": 1}
    await create(admin, "InstanceType", {"name": JOB["instanceType"], **size, **granted})
    await create(admin, "Image", {"name": JOB["image"], "url": "example.com/base:1", **granted})
    await cluster.apply_tree(admin, [NAMESPACE], pods)


async def end_workloads(admin: Client, kube: Kube) -> None:
    await admin.execute(f"mutation {{ cancelWorkloads(where: {cluster.UNFINISHED}) {{ id }} }}")
    await delete_pods(kube)
    await cluster.until_all_work_has_ended(admin)


async def delete_pods(kube: Kube) -> None:
    await kube.request("DELETE", PODS.path(NAMESPACE), body={"gracePeriodSeconds": 0})
