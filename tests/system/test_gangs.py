"""A gang starts whole or not at all, its members can find each other, and it leaves nothing."""

import asyncio

import pytest

from graphql_api.backends.resources import NETWORK_POLICIES, PODS, SERVICES, Resource, owned_by
from graphql_api.devices.constraints import selects
from graphql_api.devstack.cluster_setup import apply, path_of
from graphql_api.devstack.simulator.faults import FAULT_ANNOTATION, Fault
from graphql_api.pods.ensure import ensure
from tests.builders import K80
from tests.pods.test_manifest import environment
from tests.support.generations import Pipeline
from tests.support.guard import minimal_definition
from tests.support.judge import Judge
from tests.support.sync_sets import role
from tests.support.waiting import until
from tests.support.world import GPU

VOLCANO = Resource("scheduling.volcano.sh/v1beta1", "PodGroup", "podgroups")
COSCHEDULING = Resource("scheduling.x-k8s.io/v1alpha1", "PodGroup", "podgroups")


async def services(world, team):
    return {each["metadata"]["name"] for each in await in_namespace(world, team, SERVICES)}


async def in_namespace(world, team, resource):
    return (await world.kube.list(resource, team.namespace))[0]


def published_hosts(service, pods):
    """By Kubernetes' rule. Its controller cannot tell, since endpoints may not be on loopback."""
    name, selector = service["metadata"]["name"], {"matchLabels": service["spec"]["selector"]}
    return [
        f"{pod['spec']['hostname']}.{name}"
        for pod in pods
        if selects(selector, pod["metadata"]["labels"]) and pod["spec"]["subdomain"] == name
    ]


async def test_of_two_gangs_that_need_all_four_nodes_one_runs_whole_and_the_other_has_no_pod(world):
    team, *nodes = await asyncio.gather(
        world.team({"gpuLimit": 4}), *(world.node("k80", 4) for _ in range(4))
    )
    async with Judge(world.kube, team.namespace) as judge:
        both = await asyncio.gather(team.launch(replicas=4), team.launch(replicas=4))
        first, second = sorted(both, key=lambda each: each["phase"] == "QUEUED")
        first = await team.api.until(first, phase="RUNNING")
        assert {pod["node"] for pod in first["pods"]} == set(nodes)
        assert await services(world, team) == {f"{first['id']}-1"}
        await assert_the_members_can_find_each_other(world, team, first)

        last = first["pods"][0]["name"]
        slow = {"metadata": {"annotations": {FAULT_ANNOTATION: Fault.SLOW_TERMINATION}}}
        await world.kube.patch(PODS, team.namespace, last, slow)
        await team.api.cancel(first)
        await until(team.api.classes, lambda free: free[K80] == (12, 16))
        assert (await team.api.workload(second))["phase"] == "QUEUED"
        assert not judge.uids[second["id"]]

        path = PODS.path(team.namespace, last)
        await world.kube.request("DELETE", path, body={"gracePeriodSeconds": 0})
        second = await team.api.until(second, phase="RUNNING", attempts=1)
        assert {pod["node"] for pod in second["pods"]} == set(nodes)
        assert judge.peaks["all"] == 16
    await until(lambda: services(world, team), {f"{second['id']}-1"})


async def assert_the_members_can_find_each_other(world, team, workload):
    pods = await world.pods(workload)
    told = [environment(pod["spec"]["containers"][0]) for pod in pods]
    [service] = await in_namespace(world, team, SERVICES)
    hosts = published_hosts(service, pods)
    assert {each["MOORAGE_HOSTS_MAIN"] for each in told} == {",".join(hosts)}
    assert len(set(hosts)) == 4
    assert [each["RANK"] for each in told] == [each["PET_NODE_RANK"] for each in told] == [*"0123"]
    shared = {"WORLD_SIZE": "4", "MASTER_ADDR": hosts[0], "PET_NPROC_PER_NODE": "4"}
    assert all(each.items() >= shared.items() for each in told)

    assert service["spec"]["clusterIP"] == "None"
    assert service["spec"]["publishNotReadyAddresses"] is True
    [policy] = await in_namespace(world, team, NETWORK_POLICIES)
    assert policy["spec"]["policyTypes"] == ["Ingress"]
    [rule] = policy["spec"]["ingress"]
    assert "ports" not in rule
    assert all(selects(rule["from"][0]["podSelector"], p["metadata"]["labels"]) for p in pods)


async def test_a_stage_of_unlike_roles_starts_whole_and_ends_with_its_workers(world):
    _, team = await asyncio.gather(world.node("k80", 2), world.team())
    without_gpu = await world.size(team, gpuLimit=0)
    roles = [
        role(team, name="ps", instanceType=without_gpu, command="sleep infinity", auxiliary=True),
        role(team, name="worker", replicas=2, command="echo $RANK of $WORLD_SIZE at $MASTER_ADDR"),
    ]
    in_the_way = await team.running()
    pipeline = await Pipeline.of(team, {"name": "train", "roles": roles})
    generation = await pipeline.start()
    seen = await until(lambda: pipeline.read(generation), lambda g: g["stages"][0]["workloads"])
    [workload] = seen["stages"][0]["workloads"]
    waiting = await until(lambda: team.api.workload(workload), lambda each: each["decision"])
    assert (waiting["phase"], await world.pods(workload)) == ("QUEUED", [])

    await team.api.cancel(in_the_way)
    await pipeline.until(generation, phase="SUCCEEDED")
    name = f"{workload['id']}-1"
    said = await team.api.workload(workload, f'{{ logs(pod: "{name}-worker-1") }}')
    assert said == {"logs": f"2 of 3 at {name}-ps-0.{name}\n"}
    await until(lambda: world.kube.get(PODS, team.namespace, f"{name}-ps-0"), None)
    await until(lambda: services(world, team), set())


async def test_a_service_goes_with_its_attempt_and_a_strangers_is_left_alone(world):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    workload = await team.running(replicas=2)
    name = f"{workload['id']}-{{}}".format
    labels = {"moorage.dev/workload": workload["id"], "moorage.dev/attempt": "2"}
    metadata = {"name": name(2), "namespace": team.namespace, "labels": labels}
    strangers = await world.kube.create(
        SERVICES, {**SERVICES.header, "metadata": metadata, "spec": {"clusterIP": "None"}}
    )

    async with Judge(world.kube, team.namespace) as judge:
        await world.delete_pod((await world.pods(workload))[1])
        await team.api.until(workload, phase="RUNNING", attempts=3)
        assert len(judge.uids[workload["id"]]) == 4, "the attempt without a Service had pods"
    await until(lambda: services(world, team), {name(2), name(3)})

    third = await world.kube.get(SERVICES, team.namespace, name(3))
    await team.api.cancel(workload)
    await team.api.until(workload, phase="CANCELLED")
    await world.server.kill()
    del third["metadata"]["resourceVersion"]
    await ensure(world.kube, SERVICES, third)  # In case the server was quicker than the kill.
    await world.server.start()
    await until(lambda: services(world, team), {name(2)})
    assert await world.kube.get(SERVICES, team.namespace, name(2)) == strangers


@pytest.fixture
async def serve(kube):
    """Installs the least that makes the cluster serve a kind."""
    installed = []

    async def install(resource):
        definition = minimal_definition(resource)
        installed.append(definition)
        await apply(kube, [definition])
        await until(lambda: kube.get(resource, None, None))

    yield install
    for definition in installed:
        await kube.request("DELETE", path_of(definition))


async def pod_group_and_pods(world, team, resource):
    """Of a new gang of two. The PodGroup is checked for what both kinds have."""
    workload = await team.launch(replicas=2)
    pods = await until(lambda: world.pods(workload), lambda pods: len(pods) == 2)
    name = pods[0]["spec"]["subdomain"]
    group = await world.kube.get(resource, team.namespace, name)
    service = await world.kube.get(SERVICES, team.namespace, name)
    assert group["metadata"]["ownerReferences"] == owned_by(SERVICES, service)
    assert (group["spec"]["minMember"], group["spec"]["minResources"][GPU]) == (2, "2")
    return group, pods


@pytest.mark.settings(pod_groups="volcano")
async def test_a_gang_is_handed_to_volcano_or_told_that_there_is_none(world, serve):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    early = await team.launch(replicas=2)
    refused = await team.api.until(early, reason="CreateRefused")
    assert "does not serve PodGroups of scheduling.volcano.sh/v1beta1" in refused["message"]
    await team.api.cancel(early)
    assert await world.pods(early) == []

    await serve(VOLCANO)
    group, pods = await pod_group_and_pods(world, team, VOLCANO)
    assert group["spec"]["queue"] == "default"
    for pod in pods:
        joined = pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"]
        assert (joined, pod["spec"]["schedulerName"]) == (group["metadata"]["name"], "volcano")
    alone = await world.pod(await team.launch())
    assert alone["spec"]["schedulerName"] == "default-scheduler"


@pytest.mark.settings(pod_groups="coscheduling")
async def test_a_gang_joins_the_coscheduling_plugins_group(world, serve):
    _, team, _ = await asyncio.gather(world.node("k80"), world.team(), serve(COSCHEDULING))
    group, pods = await pod_group_and_pods(world, team, COSCHEDULING)
    for pod in pods:
        joined = pod["metadata"]["labels"]["scheduling.x-k8s.io/pod-group"]
        assert joined == group["metadata"]["name"]
        assert pod["spec"]["schedulerName"] == "default-scheduler"
