"""The user's quota, the group's and the tree's apply together."""

import asyncio
import json

from graphql_api.backends.resources import NAMESPACES
from tests.support.api import obstacles, refused
from tests.support.waiting import until
from tests.support.world import GPU, TREES, tree_text, unique


async def test_people_are_charged_limits_and_the_tree_requests(world):
    await world.node()
    size = {"cpuLimit": 2, "cpuRequest": 0.5, "gpuLimit": 0}
    team = await world.team(size, quotaCpu=2, projectQuotaCpu=4)
    second, third = await world.person(team), await world.person(team)
    await world.leaf(team, max={"cpu": 1})

    await team.running()
    again = await team.launch()
    assert obstacles(again) == [("USER_QUOTA", team.member.name, "cpu", "2", "2", "2")]

    await second.api.until(await second.api.launch(**team.job()), phase="RUNNING")
    late = await third.api.launch(**team.job())
    assert obstacles(late) == [
        ("GROUP_QUOTA", team.name, "cpu", "2", "4", "4"),
        ("TREE_QUOTA", "root-team", "cpu", "500m", "1", "1"),
    ]

    await world.admin.update("Group", team.id, projectQuotaCpu=None)
    await world.leaf(team, max={"cpu": 8})
    await third.api.until(late, phase="RUNNING")
    assert (await team.api.workload(again))["phase"] == "QUEUED"


async def test_g_is_gib_in_a_groups_quota_and_an_instance_type(world):
    _, team = await asyncio.gather(
        world.node(), world.team({"memoryLimit": 1.5, "gpuLimit": 0}, projectQuotaMemory=3)
    )
    await team.running(replicas=2)
    assert obstacles(await team.launch()) == [
        ("GROUP_QUOTA", team.name, "memory", "1536Mi", "3Gi", "3Gi")
    ]


async def test_a_parents_max_binds_its_children_together(world):
    await world.node("k80")
    one, two = await world.teams(2)
    leaves = [{"name": t.name, "max": {GPU: 2}, "namespaces": [t.namespace]} for t in (one, two)]
    await world.admin.apply(tree_text({"name": "root", "max": {GPU: 3}, "children": leaves}))

    await one.running(replicas=2)
    await two.running()
    assert obstacles(await two.launch()) == [("TREE_QUOTA", "root", GPU, "1", "3", "3")]


async def test_a_group_is_charged_to_its_queue_or_told_why_it_has_none(world):
    await world.node("k80")
    inside, outside = await world.team(), await world.team(namespace=None)
    await world.leaf(inside, max={GPU: 1})

    with refused("NEVER_FITS", 'no leaf of the quota tree holds its namespace "hub"'):
        await outside.launch()
    with refused("BAD_USER_INPUT", "^queue: .*use one of root-team"):
        await world.admin.update("Group", outside.id, queue="root")

    await world.admin.update("Group", outside.id, queue="root-team")
    running = await outside.running()
    assert (running["namespace"], running["queue"]) == ("hub", "root-team")
    assert (await inside.launch())["phase"] == "QUEUED"


async def test_without_a_tree_only_people_are_limited(world):
    _, team = await asyncio.gather(world.node("k80"), world.team(quotaGpu=1))
    assert await team.api.tree() == {}
    assert (await team.running())["queue"] is None
    with refused("NEVER_FITS", f"the quota of the user {team.member.name}"):
        await team.launch(replicas=2)


async def test_running_work_is_counted_by_a_tree_that_arrives_later_and_is_not_killed(world):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    running = await team.running(replicas=2)
    await world.leaf(team, max={GPU: 1})

    assert obstacles(await team.launch()) == [("TREE_QUOTA", "root-team", GPU, "1", "2", "1")]
    assert (await team.api.workload(running))["phase"] == "RUNNING"


async def test_waiting_work_fails_once_a_lowered_limit_can_never_hold_it(world):
    team = await world.team()
    waiting = await team.launch(replicas=2)
    await world.admin.update("Group", team.id, projectQuotaGpu=1)

    failed = await team.api.until(waiting, phase="FAILED", reason="NeverFits")
    assert obstacles(failed) == [("GROUP_QUOTA", team.name, GPU, "2", "0", "1")]


async def test_a_pod_that_others_made_counts_once_until_it_ends(world):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    await world.leaf(team, max={GPU: 3})
    await team.running()
    other = await world.foreign_pod(team.namespace, {"limits": {GPU: 2}})
    await until(team.api.tree, lambda tree: tree["root-team"]["used"][GPU] == "3")

    waiting = await team.launch()
    assert obstacles(waiting) == [("TREE_QUOTA", "root-team", GPU, "1", "3", "3")]
    await world.delete_pod(other)
    await team.api.until(waiting, phase="RUNNING")


async def test_a_notebook_of_primehubs_hub_counts_against_its_user_and_group(world):
    _, team = await asyncio.gather(world.node("k80"), world.team(quotaGpu=2))
    names = {"user": team.member.name, "group": team.name}
    labels = {f"primehub.io/{k}": f"escaped-{v.replace('-', '-2d')}" for k, v in names.items()}
    await world.foreign_pod("hub", {"limits": {GPU: 2}}, labels)

    decision = await until(lambda: team.api.preview(**team.job()), lambda d: d["verdict"] == "WAIT")
    assert [(each["kind"], each["used"]) for each in decision["obstacles"]] == [("USER_QUOTA", "2")]


async def test_work_that_is_not_preemptible_stays_within_the_guarantee(world):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    await world.leaf(team, min={GPU: 1}, max={GPU: 4})

    await team.running(preemptible=False)
    assert obstacles(await team.launch(preemptible=False)) == [
        ("TREE_QUOTA", "root-team", GPU, "1", "1", "1")
    ]
    await team.running()
    with refused("NEVER_FITS", "the guarantee of root-team"):
        await team.launch(preemptible=False, replicas=2)


async def test_a_tree_that_was_never_good_does_not_mean_no_limits(world):
    team = await world.team()
    await world.kube.create(TREES, json.loads(tree_text({"name": "root", "max": "none"})))

    await until(world.admin.findings, lambda text: "nothing can start" in text)
    with refused("UNAVAILABLE", "quota tree"):
        await team.launch()


async def test_a_groups_namespace_is_created_and_cannot_be_the_systems(world):
    name = unique("fresh")
    team = await world.team(namespace=name)
    assert await world.kube.get(NAMESPACES, None, name)

    for reserved in ("kube-system", "moorage-system"):
        with refused("BAD_USER_INPUT", "^namespace: .* reserved"):
            await world.admin.update("Group", team.id, namespace=reserved)

    attributes = {"moorage-namespace": ["kube-system"]}
    await world.realm.call(
        "PUT", f"groups/{team.id}", {"name": team.name, "attributes": attributes}
    )
    await until(
        lambda: world.admin.read("Group", team.id, "namespace"), {"namespace": "kube-system"}
    )
    with refused("BAD_USER_INPUT", "reserved"):
        await team.launch()
