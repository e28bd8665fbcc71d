"""Classes, descriptions and the inventory, on nodes with device plugins or HAMi."""

import asyncio
import json

import pytest
import yaml

from graphql_api.backends.resources import CLAIMS, NODES, PODS, VOLUMES, Resource
from graphql_api.devices.sources import hami
from tests.support.api import connect, refused
from tests.support.commands import run
from tests.support.waiting import until
from tests.support.world import DESCRIPTIONS, GPU, UNFINISHED, unique
from tests.system.test_dra import K80, K80_CARD, P100, P100_CARD, cards_of, obstacles
from tests.system.test_placement import nodes_of

RUNTIME_CLASSES = Resource("node.k8s.io/v1", "RuntimeClass", "runtimeclasses")
LARGE = {"matchExpressions": [{"key": "memory", "operator": "Gt", "values": ["12GiB"]}]}
CLASSES = f"""
apiVersion: moorage.dev/v1alpha1
kind: ResourceClass
metadata: {{name: HOW-k80}}
spec: {{selector: {{matchLabels: {{model: NVIDIA Tesla K80}}}}}}
---
apiVersion: moorage.dev/v1alpha1
kind: ResourceClass
metadata: {{name: HOW-large}}
spec: {{selector: [{json.dumps(LARGE)}]}}
"""


def description(node, name=None, **spec):
    metadata = {"name": name or unique("said")}
    return {**DESCRIPTIONS.header, "metadata": metadata, "spec": {"nodeName": node, **spec}}


async def test_classes_in_both_shapes_by_kubectl_apply_and_graphql(world, stack):
    admin = world.admin
    k80, v100, a100, team = await asyncio.gather(
        world.node("k80", 2), world.node("v100", 1), world.node("a100", 1), world.team()
    )
    kubectl = (f"{stack.env['LOCAL_BIN']}/kubectl", f"--kubeconfig={stack.env['KUBECONFIG']}")
    await run(*kubectl, "create", "--filename=-", text=CLASSES.replace("HOW", "kubectl"))
    await admin.apply(CLASSES.replace("HOW", "apply"))
    for each in yaml.safe_load_all(CLASSES.replace("HOW", "graphql")):
        await admin.create("ResourceClass", name=each["metadata"]["name"], **each["spec"])
    counts = await team.api.classes()
    for how in ("kubectl", "apply", "graphql"):
        assert counts[f"{how}-k80"] == counts[f"{how}-large"] == (2, 2)
    exported = [m for m in yaml.safe_load_all(await admin.field("{ export }")) if m]
    exported = [each for each in exported if each["kind"] == "ResourceClass"]
    again = await admin.apply(yaml.safe_dump_all(exported))
    assert [each["outcome"] for each in again["objects"]] == ["UNCHANGED"] * 6

    # A new selector replaces the old one, and is not merged into it.
    changed = await admin.update("ResourceClass", "graphql-k80", "selector free", selector=LARGE)
    assert changed == {"selector": LARGE, "free": 2}
    with refused("BAD_USER_INPUT", "^selector.*matchLabel: is not known"):
        await admin.update("ResourceClass", "graphql-k80", selector={"matchLabel": {"a": "b"}})
    with refused("BAD_USER_INPUT", "name: is the name of a resource"):
        await admin.create("ResourceClass", name="memory", selector=LARGE)
    broken = CLASSES.replace("HOW", "broken").replace("12GiB", "lots")
    await run(*kubectl, "create", "--filename=-", text=broken)
    await until(admin.findings, lambda found: '"broken-large" is malformed' in found)
    with refused("BAD_USER_INPUT", "broken-large.* is malformed"):
        await team.launch(gpuClasses=["broken-large"])

    for name in ("a100", "v100"):
        await admin.create("ResourceClass", name=name, selector={"matchLabels": {"model": name}})
    order = ["a100", "v100", "kubectl-k80"]
    placed = [nodes_of(await team.running(gpuClasses=order)) for _ in range(3)]
    assert placed == [[a100], [v100], [k80]]
    await admin.delete("ResourceClass", "kubectl-k80")
    assert (await team.launch(gpuClasses=order))["phase"] == "QUEUED"


async def test_a_group_is_limited_by_class_however_it_asks(world):
    quotas = {K80: 1, "gpu.min-memory.15gi": 0}
    k80, _, team = await asyncio.gather(
        world.node("k80", 2), world.node("p100"), world.team(classQuotas=quotas)
    )
    first = await team.running()
    assert nodes_of(first) == [k80]
    waiting = await team.launch(gpuClasses=[K80])
    assert obstacles(waiting) == [("GROUP_QUOTA", team.name, K80, "1", "1", "1")]
    [obstacle] = (await team.api.preview(**team.job(gpuClasses=[P100])))["obstacles"]
    assert obstacle["resource"] == "gpu.min-memory.15gi"
    with refused("NEVER_FITS"):
        await team.launch(gpuClasses=[K80], replicas=2)
    with refused("NEVER_FITS", "no GPU in this cluster can be shared"):
        await team.launch(instanceType=await world.size(team, gpuMemory="4Gi"))

    await world.admin.update("Group", team.id, classQuotas=None)
    await team.api.until(waiting, phase="RUNNING")


async def test_hami_is_told_the_card_and_its_other_pods_are_counted(world):
    cards = [
        {"id": "GPU-a", "count": 10, "devmem": 11441, "type": "NVIDIA-Tesla K80", "health": True},
        {"id": "GPU-b", "count": 10, "devmem": 16384, "type": "Tesla P100", "health": True},
    ]
    node, team = await asyncio.gather(
        world.node(
            offers={GPU: "20", hami.SHARE_IN_MIB: "27825"},
            annotations={hami.INVENTORY: json.dumps(cards)},
        ),
        world.team({"gpuMemory": "6Gi"}),
    )
    await world.leaf(team, max={P100: 2})
    pod = await world.pod(await team.running(gpuClasses=[P100]))
    assert pod["metadata"]["annotations"][hami.USE_UUIDS] == "GPU-b"
    limits = pod["spec"]["containers"][0]["resources"]["limits"]
    assert (limits[GPU], limits[hami.SHARE_IN_MIB]) == ("1", "6144")

    other = await world.foreign_pod(team.namespace, {"limits": {GPU: 1}}, nodeName=node)
    note = {"metadata": {"annotations": {hami.ALLOCATED: "GPU-b,NVIDIA,8192,0:;"}}}
    await world.kube.patch(PODS, team.namespace, other["metadata"]["name"], note)
    await until(
        team.api.devices, lambda found: [d["memoryFree"] for d in found] == ["11441Mi", "2Gi"]
    )
    waiting = await team.launch(gpuClasses=[P100])
    assert obstacles(waiting) == [("CAPACITY", P100, "gpuMemory", "6Gi", "14Gi", "16Gi")]
    small = await world.size(team, gpuMemory="1Gi")
    assert obstacles(await team.launch(instanceType=small, gpuClasses=[P100])) == [
        ("TREE_QUOTA", "root-team", P100, "1", "2", "2")
    ]


async def test_describing_and_withdrawing(world):
    mixed, dra, team = await asyncio.gather(
        world.node("k80", 1, offers={GPU: "2"}),
        world.dra_node(P100_CARD, P100_CARD, offers={GPU: "3"}),
        world.team(),
    )
    assert f"{dra} offers {GPU} through DRA and a device plugin" in await world.admin.findings()
    assert [each["uncertain"] for each in await team.api.devices(node=mixed)] == [True, True]
    waiting = await team.launch(gpuClasses=[K80])
    assert "cannot be told apart" in waiting["decision"]["summary"]
    fault = description(dra, "fault", device="gpu-0", withdrawn=True)
    await world.admin.apply(json.dumps(fault))
    assert await cards_of(world, await team.running(gpuClasses=[P100])) == ["gpu-1"]
    assert nodes_of(await team.running()) == [mixed]

    said = description(mixed, properties={"model": "Tesla K80", "memory": "11441Mi"})
    await world.kube.create(DESCRIPTIONS, said)
    assert nodes_of(await team.api.until(waiting, phase="RUNNING", attempts=1)) == [mixed]
    assert '"fault"' in (await team.api.devices(node=dra))[0]["problem"]
    waiting = await team.launch()
    assert waiting["phase"] == "QUEUED"
    await world.admin.apply(json.dumps(description(dra, "fault", device="gpu-7")))
    await team.api.until(waiting, phase="RUNNING")
    assert '"fault" is about no device' in await world.admin.findings()


async def test_adapters_and_fpgas_are_listed_page_by_page_and_can_be_had(world):
    rdma, fpga, own = "rdma/hca_shared", "xilinx.com/fpga-u250", "example.com/tpu"
    node, k80, team = await asyncio.gather(
        world.node(offers={rdma: "2", fpga: "1", own: "1"}), world.node("k80", 2), world.team()
    )
    said = description(node, resourceName=own, properties={"model": "Edge", "kind": "tpu"})
    await world.admin.apply(json.dumps(said))
    selector = {"matchLabels": {"kind": "infiniband"}}
    await world.admin.create("ResourceClass", name="fabric", selector=selector)
    wishes = [(rdma, "fabric"), (rdma, "fabric"), (fpga, "xilinx.u250"), (own, "example.edge")]
    sizes = [await world.size(team, gpuResourceName=r, gpuClasses=[c]) for r, c in wishes]
    await asyncio.gather(*(team.running(instanceType=size) for size in sizes))
    assert (await team.launch(instanceType=sizes[0]))["phase"] == "QUEUED"

    query = """query($after: String) { extendedResources(first: 2, after: $after) {
      totalCount pageInfo { hasNextPage endCursor }
      edges { node { node properties free holders { pod } } } } }"""
    pages = [await team.api.field(query)]
    while pages[-1]["pageInfo"]["hasNextPage"]:
        pages.append(await team.api.field(query, after=pages[-1]["pageInfo"]["endCursor"]))
    assert [(page["totalCount"], len(page["edges"])) for page in pages] == [(5, 2), (5, 2), (5, 1)]
    rows = [edge["node"] for page in pages for edge in page["edges"]]
    assert sorted((r["properties"]["kind"], r["free"], len(r["holders"])) for r in rows) == [
        ("fpga", False, 1),
        ("gpu", True, 0),
        ("gpu", True, 0),
        ("infiniband", False, 2),
        ("tpu", False, 1),
    ]
    assert [each["node"] for each in await team.api.devices(resourceClass=K80)] == [k80] * 2
    assert await team.api.devices(resourceClass=K80, node=node) == []
    with refused("BAD_USER_INPUT", "^after"):
        await team.api.field(query, after="nonsense")


async def test_a_volumes_reach_and_other_pods_anti_affinity_are_honoured(world):
    zone = "topology.kubernetes.io/zone"
    _, repelling, right, team = await asyncio.gather(
        world.node("k80", 1, labels={zone: "a"}),
        world.node("k80", 1, labels={zone: "b"}),
        world.node("k80", 1, labels={zone: "b"}),
        world.team(namespace=None),
    )
    name = unique("zonal")
    claim = {"namespace": "hub", "name": f"dataset-{name}"}
    term = {"matchExpressions": [{"key": zone, "operator": "In", "values": ["b"]}]}
    both = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    volume = both | {
        "capacity": {"storage": "1Gi"},
        "hostPath": {"path": "/simulated"},
        "claimRef": claim,
        "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }
    await world.kube.create(VOLUMES, {**VOLUMES.header, "metadata": {"name": name}, "spec": volume})
    ours = {"matchLabels": {"moorage.dev/group": team.id}}
    apart = [{"labelSelector": ours, "topologyKey": "kubernetes.io/hostname"}]
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": apart}}
    other = await world.foreign_pod("hub", {}, nodeName=repelling, affinity=affinity)
    await until(
        lambda: world.kube.get(VOLUMES, None, name), lambda v: v["status"]["phase"] == "Available"
    )
    spec = both | {"volumeName": name, "resources": {"requests": volume["capacity"]}}
    await world.kube.create(CLAIMS, {**CLAIMS.header, "metadata": claim, "spec": spec})
    await world.admin.create(
        "Dataset", name=name, type="pv", pvProvisioning="manual", groups=connect(team)
    )

    first = await team.api.until(await team.launch(), phase="RUNNING", attempts=1)
    assert nodes_of(first) == [right]
    waiting = await team.launch()
    assert waiting["phase"] == "QUEUED"
    await world.delete_pod(other)
    assert nodes_of(await team.api.until(waiting, phase="RUNNING", attempts=1)) == [repelling]
    await asyncio.gather(*(team.api.cancel(each) for each in (first, waiting)))
    await until(lambda: team.api.workloads(phase_in=UNFINISHED), [])
    await world.admin.delete("Dataset", name)
    await world.kube.request("DELETE", CLAIMS.path(*claim.values()))
    await world.kube.request("DELETE", VOLUMES.path(None, name))


@pytest.mark.settings(
    gpu_tolerations='[{"key": "sku", "operator": "Exists"}]',
    gpu_runtime_class="nvidia",
    device_labels=json.dumps([{"resource": r"nvidia\.com/gpu", "model": "example.com/card"}]),
)
async def test_settings_give_tolerations_a_runtime_class_and_further_labels(world):
    node, team = await asyncio.gather(
        world.node(offers={GPU: "1"}, labels={"example.com/card": "k80"}), world.team()
    )
    runtime = {**RUNTIME_CLASSES.header, "metadata": {"name": "nvidia"}, "handler": "nvidia"}
    await world.kube.create(RUNTIME_CLASSES, runtime)
    taints = [{"key": key, "value": "x", "effect": "NoSchedule"} for key in ("sku", GPU)]
    await world.kube.patch(NODES, None, node, {"spec": {"taints": taints}})

    pod = await world.pod(await team.running(gpuClasses=[K80]))
    assert pod["spec"]["runtimeClassName"] == "nvidia"
    assert (await team.launch(instanceType=await world.size(team, gpuLimit=0)))["phase"] == "QUEUED"


@pytest.mark.settings(placement="type-only")
async def test_type_only_mode_with_an_empty_pool_dra_and_class_quotas(world):
    node, team = await asyncio.gather(
        world.dra_node(*[K80_CARD] * 3, *[P100_CARD] * 2, shareable=True), world.team()
    )
    await world.admin.create(
        "ResourceClass",
        name="pooled",
        selector={"matchLabels": {"model": "A100"}},
        nodeLabels={"pool": "large"},
    )
    pooled = await team.launch(gpuClasses=["pooled"])
    await team.api.until(pooled, phase="STARTING", reason="Unschedulable")
    added = await world.node(offers={GPU: "1"}, labels={"pool": "large"})
    assert nodes_of(await team.api.until(pooled, phase="RUNNING", attempts=1)) == [added]

    await world.admin.apply(json.dumps(description(node, device="gpu-0", withdrawn=True)))
    pair = await world.size(team, gpuLimit=2, gpuMemory="2Gi", gpuClasses=[K80])
    assert await cards_of(world, await team.running(instanceType=pair)) == ["gpu-1", "gpu-2"]

    await world.admin.update("Group", team.id, classQuotas={K80: 2, P100: 1})
    whole = await team.running(gpuClasses=[K80, P100])
    assert await cards_of(world, whole) in (["gpu-3"], ["gpu-4"])
    assert obstacles(await team.launch(gpuClasses=[P100])) == [
        ("GROUP_QUOTA", team.name, P100, "1", "1", "1")
    ]
