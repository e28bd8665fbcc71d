"""Idle guarantees are lent, and taken back."""

import asyncio
from collections import Counter

from graphql_api.backends.resources import PODS
from graphql_api.quota.written import INTERACTIVE_BORROWS, LEND_LIMIT, MAX_JOBS, PREEMPTIBLE
from tests.support.api import obstacles, refused
from tests.support.judge import Judge
from tests.support.waiting import until
from tests.support.world import GPU, root_of


async def settles_at(world, teams, counts):
    """So many pods run for each team, and nothing is starting, stopping or reclaiming."""

    async def look():
        waiting = await world.admin.workloads(phase_in=["QUEUED", "STARTING", "STOPPING"])
        kinds = {kind for each in waiting if each["decision"] for kind, *_ in obstacles(each)}
        if "RECLAIMING" in kinds or any(each["phase"] != "QUEUED" for each in waiting):
            return waiting
        pods, _ = await world.kube.list(PODS, fieldSelector="status.phase=Running")
        running = Counter(pod["metadata"]["namespace"] for pod in pods)
        return [running[team.namespace] for team in teams]

    await until(look, counts)


async def evictions(world, teams):
    by_team = [await world.admin.workloads(group=team.name) for team in teams]
    return [sum(each["preemptions"] for each in workloads) for workloads in by_team]


async def test_acks_example_of_four_namespaces(world, published):
    await world.admin.set_tree(published["borrow-reclaim-tree"])
    leaves = [f"root-root.{half}-root.{half}.{n}" for half in "ab" for n in (1, 2)]
    size = {"cpuLimit": 5, "gpuLimit": 0}
    _, *teams = await asyncio.gather(
        world.node(cpu=56), *(world.team(size, queue=leaf) for leaf in leaves)
    )
    steps = ([4, 0, 0, 0], [4, 4, 0, 0], [3, 3, 2, 0], [2, 2, 2, 2])
    for team, counts in zip(teams, steps, strict=True):
        await team.sweep(5)
        await settles_at(world, teams, counts)
    assert await evictions(world, teams) == [2, 2, 0, 0]


async def test_acks_example_of_eight_gpus(world):
    _, (a, b) = await asyncio.gather(world.node("p100", 8), world.teams(2))
    await world.admin.set_tree(root_of(8, a.leaf("a", 2, 2), b.leaf("b", 6, 8)))
    await b.sweep(8)
    await settles_at(world, (a, b), [0, 8])
    assert (await b.api.tree("borrowed"))["root-b"]["borrowed"] == {GPU: "2"}

    claimants = await a.sweep(2)
    await settles_at(world, (a, b), [2, 6])
    await asyncio.gather(*map(a.api.cancel, claimants))
    await settles_at(world, (a, b), [0, 8])
    assert await evictions(world, (a, b)) == [0, 2]


async def test_what_follows_from_acks_example_tree(world, published):
    await world.admin.set_tree(published["example-tree"])
    leaves = ("root-algorithm-text", "root-algorithm-video", "root-devops")
    _, *teams = await asyncio.gather(
        world.node("p100", 24), *(world.team(queue=leaf) for leaf in leaves)
    )
    text, video, devops = teams
    with refused("NEVER_FITS", "root-algorithm-video"):
        await video.launch(replicas=5)
    await asyncio.gather(text.sweep(10), video.sweep(4))
    await settles_at(world, teams, [10, 4, 0])
    full = {"decision": await text.api.preview(**text.job())}
    assert ("TREE_QUOTA", "root-algorithm", GPU, "1", "14", "14") in obstacles(full)

    foreseen = await devops.api.preview(**devops.job(replicas=4))
    assert obstacles({"decision": foreseen})[0] == ("RECLAIMING", leaves[2], GPU, "4", "14", "16")
    assert len(foreseen["preempts"]) == 2
    assert await evictions(world, teams) == [0, 0, 0]
    await devops.running(replicas=4)
    evicted = await world.admin.workloads(phase_in=["QUEUED"])
    assert {(each["id"], each["queue"]) for each in evicted} == {
        tuple(each.values()) for each in foreseen["preempts"]
    }
    tree = await devops.api.tree()
    assert [tree[id_]["used"][GPU] for id_ in ("root", "root-algorithm")] == ["16", "12"]


async def test_a_victim_stops_in_its_own_time_and_the_room_is_held_across_a_restart(world):
    machine, (owner, borrower) = await asyncio.gather(world.node("k80", 3), world.teams(2))
    await world.admin.set_tree(root_of(3, owner.leaf("owner", 2), borrower.leaf("borrower", 1)))
    async with Judge(world.kube, owner.namespace, borrower.namespace) as judge:
        spared, victim = await borrower.running(), await borrower.running()
        await world.fault(machine, "SlowTermination")
        claimant = await owner.launch(instanceType=await world.size(owner, gpuLimit=2))
        assert claimant["decision"]["preempts"] == [
            {"workloadId": victim["id"], "queue": "root-borrower"}
        ]
        by = {"workloadId": claimant["id"], "queue": "root-owner", "group": owner.name}
        await borrower.api.until(victim, phase="STOPPING", reason="Reclaimed", reclaimedBy=by)
        pod = await until(lambda: world.pod(victim), lambda p: "deletionTimestamp" in p["metadata"])
        grace = pod["spec"]["terminationGracePeriodSeconds"]
        assert pod["metadata"]["deletionGracePeriodSeconds"] == grace > 0

        await world.server.kill()
        await world.server.start()
        younger = await borrower.launch()
        assert [kind for kind, *_ in obstacles(younger)] == ["RECLAIMING"]
        assert (await owner.api.workload(claimant))["decision"]["preempts"] == (
            claimant["decision"]["preempts"]
        )
        await world.fault(machine, None)
        await owner.api.until(claimant, phase="RUNNING", attempts=1)
        back = await borrower.api.until(victim, phase="QUEUED", preemptions=1, reclaimedBy=by)
        assert (back["createdAt"], back["decision"]["position"]) == (victim["createdAt"], 1)

        await borrower.api.cancel(spared)
        await borrower.api.until(victim, phase="RUNNING", attempts=2)
        assert (await borrower.api.workload(younger))["phase"] == "QUEUED"
    assert (judge.peaks["all"], judge.run_twice) == (3, set())
    assert await evictions(world, (owner, borrower)) == [0, 1]


async def test_a_card_offered_through_dra_is_taken_back_with_one_eviction(world):
    card = ("Tesla K80", 11441)
    _, (owner, borrower) = await asyncio.gather(world.dra_node(card, card, card), world.teams(2))
    # The tree has room to spare, so it is the node that is short.
    await world.admin.set_tree(root_of(8, owner.leaf("owner", 2), borrower.leaf("borrower")))
    await borrower.sweep(3)
    await settles_at(world, (owner, borrower), [0, 3])

    claimant = await owner.running()
    await settles_at(world, (owner, borrower), [1, 2])
    assert claimant["attempts"] == 1
    assert await evictions(world, (owner, borrower)) == [0, 1]


async def test_what_is_never_evicted_stays_within_the_guarantee_unless_allowed(world):
    _, (team, owner) = await asyncio.gather(world.node("k80", 3), world.teams(2))
    await world.admin.set_tree(root_of(3, team.leaf("team", 1), owner.leaf("owner", 2)))
    beyond = [("TREE_QUOTA", "root-team", GPU, "1", "1", "1")]

    # No leaf is guaranteed any CPU or memory, so those are open to it.
    await team.running(kind="NOTEBOOK")
    second = await team.launch(kind="NOTEBOOK")
    assert obstacles(second) == beyond
    assert (await team.api.preview(**team.job()))["verdict"] == "ADMIT"
    await world.admin.update_node("root-team", attributes={PREEMPTIBLE: "false"})
    assert obstacles({"decision": await team.api.preview(**team.job())})[:1] == beyond

    await world.admin.update_node("root-team", attributes={INTERACTIVE_BORROWS: "true"})
    await team.api.until(second, phase="RUNNING")
    waiting = await owner.launch(replicas=2)
    assert obstacles(waiting) == [("TREE_QUOTA", "root", GPU, "2", "2", "3")]
    assert waiting["decision"]["preempts"] == []


async def test_a_lend_limit_and_a_limit_on_jobs(world):
    _, (team, lender) = await asyncio.gather(world.node("k80", 8), world.teams(2))
    lending = {LEND_LIMIT: f'{{"{GPU}": 1}}', "resourceflavors": "a"}
    edit = await world.admin.set_tree(
        root_of(
            4,
            team.leaf("team", 1),
            lender.leaf("lender", 3, max={MAX_JOBS: 1}, attributes=lending),
        )
    )
    assert edit["warnings"] == ['the attribute "resourceflavors" of root-lender has no effect']

    await team.running(replicas=2)
    assert obstacles(await team.launch()) == [("TREE_QUOTA", "root", GPU, "1", "4", "4")]
    await lender.running()
    assert obstacles(await lender.launch()) == [
        ("TREE_QUOTA", "root-lender", MAX_JOBS, "1", "1", "1")
    ]
    assert await evictions(world, (team, lender)) == [0, 0]
