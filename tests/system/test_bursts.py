"""Launches that come close together share look-ups."""

from graphql_api.backends.resources import NETWORK_POLICIES


async def test_a_policy_deleted_a_moment_ago_is_back_before_the_next_pod(world):
    team = await world.team()
    await world.node("k80")
    await team.running(command="sleep 600")
    for _ in range(2):
        [policy], _version = await world.kube.list(NETWORK_POLICIES, team.namespace)
        name, uid = policy["metadata"]["name"], policy["metadata"]["uid"]
        await world.kube.delete(NETWORK_POLICIES, team.namespace, name, uid)
        assert (await team.launch(command="sleep 600"))["pods"]
        assert await world.kube.get(NETWORK_POLICIES, team.namespace, name)
