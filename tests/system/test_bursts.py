"""Launches that come close together share look-ups."""

import asyncio

import pytest

from graphql_api.backends.resources import NETWORK_POLICIES, PODS
from tests.support.waiting import until

CREATES_AT_ONCE = 64


async def test_a_policy_deleted_a_moment_ago_is_back_before_the_next_pod(world):
    team = await world.team()
    await world.node("k80")
    first = await team.running(command="sleep 600")

    async def launch():
        assert (await team.launch(command="sleep 600"))["pods"]

    async def retry():
        await world.delete_pod(await world.pod(first))
        await team.api.until(first, phase="RUNNING", attempts=2)

    for make_pod in (launch, launch, retry):
        [policy], _version = await world.kube.list(NETWORK_POLICIES, team.namespace)
        name, uid = policy["metadata"]["name"], policy["metadata"]["uid"]
        await world.kube.delete(NETWORK_POLICIES, team.namespace, name, uid)
        await make_pod()
        assert await world.kube.get(NETWORK_POLICIES, team.namespace, name)


@pytest.mark.settings(through_proxies=True)
async def test_a_slow_burst_does_not_stop_to_look_at_its_namespace_again(world, kube_proxy):
    team = await world.team({"cpuLimit": 0.1, "memoryLimit": 0.1, "gpuLimit": 0})
    await world.node()
    held, go_on = [], asyncio.Event()

    async def hold(write):
        held.append(write)
        await go_on.wait()
        return await write.send()

    async def count_pods():
        return len((await world.kube.list(PODS, team.namespace))[0])

    with kube_proxy.divert([f"{team.namespace}/pods"], hold):
        launching = asyncio.create_task(team.sweep(CREATES_AT_ONCE + 1, command="sleep 600"))
        await until(lambda: len(held), CREATES_AT_ONCE)
        await asyncio.sleep(1)  # The look is now too old for a new launch.
        with kube_proxy.trap("GET", "/networkpolicies/", "before") as second_look:
            go_on.set()
            await until(count_pods, CREATES_AT_ONCE + 1)
    assert not second_look.sprung.is_set()
    await launching
