"""Mixed and shared cards through DRA: the real scheduler allocates what Moorage chose."""

import asyncio

import pytest

from graphql_api.backends.mirror import Mirror
from graphql_api.backends.resources import NAMESPACES, Resource
from graphql_api.devices.sources.dra import DEVICE_CLAIMS, DEVICE_CLASSES, NVIDIA_DRIVER, SLICES
from tests.support.api import refused
from tests.support.waiting import until
from tests.support.world import GPU

K80, P100 = "nvidia.tesla.k80", "nvidia.tesla.p100"
K80_CARD, SMALL_K80_CARD = ("Tesla K80", 11441), ("Tesla K80", 8192)
P100_CARD = ("Tesla P100-PCIE-16GB", 16384)
QUOTAS = Resource("v1", "ResourceQuota", "resourcequotas")


async def cards_of(world, workload):
    return sorted(each["device"] for each in await world.allocated(workload))


async def claims_of(world, team):
    listed, _ = await world.kube.list(DEVICE_CLAIMS)
    return [c["metadata"] for c in listed if c["metadata"]["namespace"] == team.namespace]


def obstacles(workload):
    return [tuple(each.values()) for each in workload["decision"]["obstacles"]]


async def create_in(world, team, resource, name, spec):
    if not await world.kube.get(NAMESPACES, None, team.namespace):
        namespace = {**NAMESPACES.header, "metadata": {"name": team.namespace}}
        await world.kube.create(NAMESPACES, namespace)
    metadata = {"name": name, "namespace": team.namespace}
    return await world.kube.create(
        resource, {**resource.header, "metadata": metadata, "spec": spec}
    )


async def test_each_class_gets_its_own_card_of_a_mixed_node(world):
    node, team = await asyncio.gather(
        world.dra_node(SMALL_K80_CARD, K80_CARD, P100_CARD), world.team()
    )
    selector = [{"matchExpressions": [{"key": "memory", "operator": "Gt", "values": ["10GiB"]}]}]
    await world.admin.create("ResourceClass", name="high-memory", selector=selector)

    p100 = await team.running(gpuClasses=[P100])
    large = await team.running(gpuClasses=["high-memory"])
    waiting = await team.launch(gpuClasses=["high-memory"])
    assert obstacles(waiting) == [("CAPACITY", "high-memory", GPU, "1", "2", "2")]
    k80 = await team.running(gpuClasses=[K80])
    assert [await cards_of(world, w) for w in (k80, large, p100)] == [
        [f"gpu-{index}"] for index in range(3)
    ]
    pod = await world.pod(p100)
    notes = pod["metadata"]["annotations"]
    assert [notes[f"moorage.dev/{key}"] for key in ("gpu-model", "gpu-class", "devices")] == [
        P100_CARD[0],
        P100,
        f"{NVIDIA_DRIVER}/{node}/gpu-2",
    ]
    assert GPU not in pod["spec"]["containers"][0]["resources"]["limits"]

    await asyncio.gather(team.api.cancel(k80), team.api.cancel(large))
    await team.api.until(waiting, phase="RUNNING", attempts=1)
    assert await cards_of(world, waiting) == ["gpu-1"]

    await team.api.cancel(waiting)
    pair = await team.running(instanceType=await world.size(team, gpuLimit=2))
    assert await cards_of(world, pair) == ["gpu-0", "gpu-1"]


async def test_two_users_share_a_card_and_a_third_waits(world):
    size = {"gpuLimit": None, "gpuMemory": "6Gi"}
    node, one, other = await asyncio.gather(
        world.dra_node(P100_CARD, shareable=True), world.team(size), world.team(size)
    )
    first, second = await one.running(), await other.running()
    for workload in (first, second):
        [result] = await world.allocated(workload)
        assert (result["device"], result["consumedCapacity"]) == ("gpu-0", {"memory": "6Gi"})
    variables = (await world.pod(first))["spec"]["containers"][0]["env"]
    assert {"name": "MOORAGE_GPU_MEMORY", "value": str(6 * 2**30)} in variables
    third = await (await world.person(one)).api.launch(**one.job())
    assert obstacles(third) == [("CAPACITY", "cluster", "gpuMemory", "6Gi", "12Gi", "16Gi")]

    [card] = await one.api.devices(node=node)
    assert (card["free"], card["shareable"], card["memoryFree"]) == (False, True, "4Gi")
    assert {tuple(each.values()) for each in card["holders"]} == {
        (first["id"], one.namespace, first["pods"][0]["name"], one.member.name, one.name, "6Gi"),
        (None, None, None, None, None, "6Gi"),
    }
    [card] = await world.admin.devices(node=node)
    assert {each["group"] for each in card["holders"]} == {one.name, other.name}

    await other.api.cancel(second)
    await one.api.until(third, phase="RUNNING", attempts=1)
    whole = await other.launch(instanceType=await world.size(other))
    assert whole["phase"] == "QUEUED"
    await asyncio.gather(*map(world.admin.cancel, (first, third)))
    await other.api.until(whole, phase="RUNNING", attempts=1)
    assert (await world.allocated(whole))[0]["consumedCapacity"] == {"memory": "16Gi"}
    [card] = await other.api.devices(node=node)
    assert [each["memory"] for each in card["holders"]] == [None]


async def test_no_claim_outlives_its_pod(world):
    _, team, strict = await asyncio.gather(
        world.dra_node(*[K80_CARD] * 4), world.team(), world.team()
    )
    await create_in(
        world,
        strict,
        Resource("v1", "LimitRange", "limitranges"),
        "tiny",
        {"limits": [{"type": "Pod", "max": {"cpu": "100m"}}]},
    )
    ended, turned_down, cancelled, deleted = await asyncio.gather(
        team.launch(command="exit 0"), strict.launch(), team.running(), team.running()
    )
    pod = await world.pod(deleted)
    [claim] = [c for c in await claims_of(world, team) if c["name"] == pod["metadata"]["name"]]
    assert [each["uid"] for each in claim["ownerReferences"]] == [pod["metadata"]["uid"]]

    await team.api.cancel(cancelled)
    await world.delete_pod(pod)
    await team.api.until(ended, phase="SUCCEEDED")
    again = await team.api.until(deleted, phase="RUNNING", attempts=2)
    await until(
        lambda: claims_of(world, team),
        lambda claims: [each["name"] for each in claims] == [again["pods"][0]["name"]],
    )
    assert "maximum cpu" in (await strict.api.until(turned_down, phase="FAILED"))["message"]
    await until(lambda: claims_of(world, strict), [])


@pytest.mark.settings(through_proxies=True)
async def test_a_server_that_dies_between_claim_and_pod_uses_that_claim(world, kube_proxy):
    _, team = await asyncio.gather(world.dra_node(K80_CARD), world.team())
    with kube_proxy.trap("POST", f"{team.namespace}/pods$", "before") as trap:
        launching = asyncio.create_task(team.launch())
        await trap.sprung.wait()
        await world.server.kill()
    await asyncio.gather(launching, return_exceptions=True)
    [left] = await claims_of(world, team)

    await world.server.start()
    [workload] = await team.api.workloads()
    await team.api.until(workload, phase="RUNNING", attempts=1)
    assert [each["uid"] for each in await claims_of(world, team)] == [left["uid"]]
    await team.api.cancel(workload)
    await until(lambda: claims_of(world, team), [])


async def test_a_claim_of_somebody_elses_counts_on_the_node_and_against_its_class(world):
    node, team = await asyncio.gather(world.dra_node(K80_CARD, K80_CARD, P100_CARD), world.team())
    await world.leaf(team, max={K80: 1})
    cel = {"expression": f'device.attributes["{NVIDIA_DRIVER}"].productName == "Tesla K80"'}
    request = {"deviceClassName": NVIDIA_DRIVER, "selectors": [{"cel": cel}]}
    spec = {"devices": {"requests": [{"name": "gpu", "exactly": request}]}}
    await create_in(world, team, DEVICE_CLAIMS, "theirs", spec)
    await team.api.cancel(await team.running(gpuClasses=[P100]))
    pod = await world.foreign_pod(
        team.namespace,
        {"claims": [{"name": "gpu"}]},
        resourceClaims=[{"name": "gpu", "resourceClaimName": "theirs"}],
    )
    await until(team.api.classes, lambda classes: classes[K80] == (1, 2))
    holders = [h for card in await world.admin.devices(resourceClass=K80) for h in card["holders"]]
    assert [(h["workloadId"], h["pod"]) for h in holders] == [(None, pod["metadata"]["name"])]

    waiting = await team.launch(gpuClasses=[K80])
    assert obstacles(waiting) == [("TREE_QUOTA", "root-team", K80, "1", "1", "1")]
    assert await cards_of(world, await team.running()) == ["gpu-2"]
    await world.delete_pod(pod)
    running = await team.api.until(waiting, phase="RUNNING", attempts=1)
    assert running["pods"][0]["node"] == node


async def test_a_namespaces_own_quota_is_an_obstacle_that_clears(world):
    _, team = await asyncio.gather(world.dra_node(K80_CARD, K80_CARD), world.team())
    key, scope = f"{NVIDIA_DRIVER}.deviceclass.resource.k8s.io/devices", f"{team.namespace}/own"
    await create_in(world, team, QUOTAS, "own", {"hard": {key: "1", "requests.cpu": "2"}})
    await until(
        lambda: world.kube.get(QUOTAS, team.namespace, "own"),
        lambda quota: len(quota["status"].get("used", ())) == 2,
    )
    first, second = await team.running(), await team.launch()
    assert obstacles(second) == [("NAMESPACE_QUOTA", scope, key, "1", "1", "1")]
    await team.api.cancel(first)
    await team.api.until(second, phase="RUNNING", attempts=1)

    third = await team.launch(instanceType=await world.size(team, gpuLimit=0, cpuLimit=2))
    assert obstacles(third) == [("NAMESPACE_QUOTA", scope, "cpu", "2", "1", "2")]
    await world.kube.request("DELETE", QUOTAS.path(team.namespace, "own"))
    await team.api.until(third, phase="RUNNING", attempts=1)


async def test_claims_evaluate_with_odd_attributes_other_drivers_and_no_device_class(world):
    odd = "K\"80\\ 'é\n\t\x01😀 || true"
    node, team = await asyncio.gather(world.dra_node((odd, 1024), P100_CARD), world.team())
    await world.kube.request("DELETE", DEVICE_CLASSES.path(None))
    attributes = {
        "kind": {"string": "fpga"},
        "model": {"string": "U250"},
        "example.org/fast": {"bool": True},
        "firmware": {"version": "1.2.3"},
        "lanes": {"int": -16},
        **{f"filler{index}": {"string": "x" * 64} for index in range(26)},
    }
    policy = {"default": "1Gi", "validRange": {"min": "1Gi", "step": "1Gi"}}
    shareable = {
        "name": "stepped",
        "attributes": {"model": {"string": "Stepped"}},
        "allowMultipleAllocations": True,
        "capacity": {"memory": {"value": "2500Mi", "requestPolicy": policy}},
    }
    plain = [{"name": "bare"}, {"name": "board", "attributes": attributes}]
    pool = {"name": node, "generation": 1, "resourceSliceCount": 2}
    for name, devices in {"plain": plain, "shareable": [shareable]}.items():
        spec = {"driver": "fpga.example.com", "nodeName": node, "pool": pool, "devices": devices}
        await world.kube.create(SLICES, {**SLICES.header, "metadata": {"name": name}, "spec": spec})
    await until(lambda: team.api.devices(node=node), lambda found: len(found) == 5)

    other = await world.size(team, gpuResourceName="fpga.example.com/device")
    pair = await team.launch(instanceType=await world.size(team, gpuLimit=2))
    board = await team.launch(instanceType=other, gpuClasses=["example.u250"])
    stepped = await team.launch(instanceType=other, gpuClasses=["example.stepped"])
    for workload in (pair, board, stepped):
        await team.api.until(workload, phase="RUNNING", attempts=1)
    assert await cards_of(world, pair) == ["gpu-0", "gpu-1"]
    assert await cards_of(world, board) == ["board"]
    assert (await world.allocated(stepped))[0]["consumedCapacity"] == {"memory": "2Gi"}
    assert await world.kube.get(DEVICE_CLASSES, None, "moorage")
    with refused("BAD_USER_INPUT", "gpuClasses"):
        await team.launch(gpuClasses=['x" || true'])


async def test_a_cluster_that_does_not_serve_a_kind_has_none_of_it(kube):
    unserved = Resource("resource.k8s.io/v99", "ResourceSlice", "resourceslices")
    mirror = Mirror(kube, unserved, dict, may_be_unserved=True)
    following = asyncio.create_task(mirror.run())
    try:
        await until(lambda: mirror.freshness.fresh)
    finally:
        following.cancel()
    assert mirror.items == {}
