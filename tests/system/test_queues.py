"""Who goes next in one queue, who may pass, and for how long work runs."""

import asyncio
from datetime import datetime

from graphql_api.quota.written import POLICY
from tests.support.api import obstacles, refused
from tests.support.world import GPU


async def positions(api, *workloads):
    return [(await api.workload(each))["decision"]["position"] for each in workloads]


async def test_fair_priority_and_block(world):
    _, team = await asyncio.gather(world.node("k80", 2), world.team())
    colleague, _ = await asyncio.gather(world.person(team), world.leaf(team))
    first, second, third, fourth = await team.sweep(4)
    urgent = await team.launch(priority=9)
    late = await colleague.api.launch(**team.job())
    assert await positions(team.api, late, urgent, third, fourth) == [1, 2, 3, 4]
    await team.api.cancel(first)
    await team.api.until(late, phase="RUNNING")

    await world.admin.update_node("root-team", attributes={POLICY: "Priority"})
    assert (await team.api.tree("policy"))["root-team"]["policy"] == "PRIORITY"
    pressing = await colleague.api.launch(**team.job(priority=10))
    assert await positions(team.api, pressing, urgent, third, fourth) == [1, 2, 3, 4]
    await team.api.cancel(second)
    await team.api.until(pressing, phase="RUNNING")

    await world.admin.update_node("root-team", attributes={POLICY: "Block"})
    small = await team.launch(instanceType=await world.size(team, gpuLimit=0))
    assert obstacles(small) == [("QUEUE_ORDER", "root-team", GPU, "1", "2", "2")]
    await world.admin.update_node("root-team", attributes=None)
    await team.api.until(small, phase="RUNNING")


async def test_short_work_passes_a_large_job_and_nothing_delays_it(world):
    _, team = await asyncio.gather(
        world.node("k80", 2), world.team(jobMaxActiveDeadlineSeconds=7200)
    )
    running = await team.running(activeDeadlineSeconds=3600)
    large = await team.launch(replicas=2)
    long = await team.launch()
    assert long["activeDeadlineSeconds"] == 7200
    assert [kind for kind, *_ in obstacles(long)] == ["QUEUE_ORDER"]
    short = await team.running(activeDeadlineSeconds=600)

    await team.api.extend(short, 1200)
    with refused("CONFLICT", f"It passed {large['id']}"):
        await team.api.extend(short, 7200)
    await asyncio.gather(team.api.cancel(short), team.api.cancel(running))
    await team.api.until(large, phase="RUNNING")
    assert (await team.api.workload(long))["phase"] == "QUEUED"


async def test_a_deadline_is_extended_up_to_the_groups_maximum_and_then_enforced(world):
    _, team = await asyncio.gather(world.node("k80", 2), world.team())
    unbounded = await team.launch(activeDeadlineSeconds=60)
    await world.admin.update("Group", team.id, jobMaxActiveDeadlineSeconds=600)
    with refused("BAD_USER_INPUT", "jobMaxActiveDeadlineSeconds since before its launch"):
        await team.api.extend(unbounded, 120)
    for seconds in (0, 601):
        with refused("BAD_USER_INPUT", "the group's maximum of 600"):
            await team.launch(activeDeadlineSeconds=seconds)

    job = await team.running(activeDeadlineSeconds=3)
    assert (await team.api.extend(job, 5))["activeDeadlineSeconds"] == 5
    for seconds, words in {601: "the group's maximum of 600", 4: "give 5 or more"}.items():
        with refused("BAD_USER_INPUT", words):
            await team.api.extend(job, seconds)
    ended = await team.api.until(job, phase="FAILED", reason="DeadlineExceeded", attempts=1)
    start, end = (datetime.fromisoformat(ended[key]) for key in ("startedAt", "finishedAt"))
    assert (end - start).total_seconds() >= 5
    with refused("CONFLICT", "FAILED"):
        await team.api.extend(job, 600)
