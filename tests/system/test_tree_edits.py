"""The quota tree, edited through the API, `apply` and Kubernetes."""

import asyncio
from datetime import UTC, datetime, timedelta

from graphql_api.base.documents import dig
from tests.support.api import obstacles, refused
from tests.support.waiting import until
from tests.support.world import GPU, TREES, root_of, tree_text

PLACE = (TREES, "kube-system", "elasticquotatree")


def outcome(edit):
    return [[each["workload"]["id"] for each in edit[key]] for key in ("starts", "waits", "fails")]


async def stored_root(world):
    return (await world.kube.get(*PLACE))["spec"]["root"]


async def test_nodes_are_edited_at_once_and_an_invalid_edit_names_its_cause(world):
    admin = world.admin
    with refused("NOT_FOUND"):
        await admin.create_node(name="a", parentId="root")
    assert (await admin.set_tree(root_of(8), dry_run=True))["tree"] is None
    await admin.set_tree(root_of(8))
    await asyncio.gather(*(admin.create_node(name=name, parentId="root") for name in "abc"))
    await asyncio.gather(
        admin.update_node("root-a", min={GPU: 2}, namespaces=["one"]),
        admin.update_node("root-a", max={GPU: 4}),
        admin.update_node("root-b", max={"memory": "1Gi"}),
        admin.delete_node("root-c"),
    )
    before = await stored_root(world)
    assert sorted(before["children"], key=lambda child: child["name"]) == [
        {"name": "a", "min": {GPU: 2}, "max": {GPU: 4}, "namespaces": ["one"]},
        {"name": "b", "max": {"memory": "1Gi"}},
    ]

    for words, attempt in {
        f'node "a".*{GPU}.*above the node\'s max of 4': admin.update_node("root-a", min={GPU: 5}),
        'node "b".*cpu': admin.update_node("root-b", max={"cpu": "lots"}),
        'node "b".*cpu.*negative': admin.update_node("root-b", min={"cpu": -1}),
        '"one" is already in root-': admin.update_node("root-b", namespaces=["one"]),
        'node "a".*only a leaf': admin.create_node(name="d", parentId="root-a"),
        'node "a".*used twice': admin.create_node(name="a", parentId="root-b"),
        "below it": admin.update_node("root", parentId="root-b"),
        "is the root": admin.delete_node("root"),
        'node "root".*maks': admin.set_tree({"name": "root", "maks": {}}),
        "root": admin.set_tree([]),
    }.items():
        with refused("BAD_USER_INPUT", words):
            await attempt
    assert await stored_root(world) == before

    [warning] = (await admin.update_node("root-a", min={GPU: 9}, max=None))["warnings"]
    assert f"the children of root are guaranteed 9 {GPU}" in warning
    assert (await admin.tree())["root-a"]["effectiveMin"] == {GPU: "8"}
    delete = "mutation { deleteQuotaTree { nodes { id } } }"
    assert len((await admin.field(delete))["nodes"]) == 3
    assert await admin.tree() == {}
    with refused("NOT_FOUND"):
        await admin.field(delete)


async def test_a_dry_run_says_what_the_edit_then_does(world):
    admin = world.admin
    _, (one, two) = await asyncio.gather(world.node("k80", 8), world.teams(2))
    await admin.set_tree(root_of(8, one.leaf("one", most=1), two.leaf("two", most=2)))
    _, running = await asyncio.gather(one.running(), two.running(replicas=2))
    starts, waits, fails = await one.launch(), await two.launch(), await two.launch(replicas=2)
    before, reshaped = await stored_root(world), (one.leaf("one", most=2), two.leaf("two", most=1))

    for dry_run in (True, False):
        assert await stored_root(world) == before
        assert (await admin.workload(starts))["phase"] == "QUEUED"
        edit = await admin.set_tree(root_of(8, *reshaped), dry_run=dry_run)
        assert outcome(edit) == [[each["id"]] for each in (starts, waits, fails)]
        assert edit["overdrawn"] == [
            {"nodeId": "root-two", "resource": GPU, "used": "2", "limit": "1"}
        ]
    await admin.until(starts, phase="RUNNING")
    await admin.until(fails, phase="FAILED", reason="NeverFits")
    assert obstacles(await admin.workload(waits)) == [
        ("TREE_QUOTA", "root-two", GPU, "1", "2", "1")
    ]

    async def shown():
        root = dig(await world.kube.get(*PLACE), "status", "root") or {"children": []}
        return [(n["name"], n["used"].get(GPU), n["request"].get(GPU)) for n in root["children"]]

    await until(shown, [("one", "2", "2"), ("two", "2", "3")])

    edit = await admin.delete_node("root-two")
    assert two.name in edit["groupsWithoutLeaf"]
    assert outcome(edit) == [[], [waits["id"]], []]
    assert (await admin.tree())["root"]["used"][GPU] == "4"
    assert (await admin.workload(running))["phase"] == "RUNNING"


async def test_groups_and_their_work_follow_a_leaf(world):
    admin = world.admin
    await admin.set_tree(root_of(8, {"name": "lab", "max": {GPU: 1}}, {"name": "school"}))
    _, team = await asyncio.gather(world.node("k80"), world.team(queue="root-lab"))
    running, waiting = await team.running(), await team.launch()

    async def all_are_in(leaf):
        assert await admin.read("Group", team.id, "queue") == {"queue": leaf}
        assert (await admin.tree())[leaf]["used"][GPU] == "1"
        await until(lambda: admin.workloads(queue=leaf), lambda found: len(found) == 2)
        await admin.until(running, phase="RUNNING", queue=leaf, attempts=1)
        assert obstacles(await admin.workload(waiting)) == [
            ("TREE_QUOTA", leaf, GPU, "1", "1", "1")
        ]

    edit = await admin.update_node("root-lab", name="vision", dry_run=True)
    assert outcome(edit) == [[], [waiting["id"]], []]
    assert team.name not in edit["groupsWithoutLeaf"]
    await all_are_in("root-lab")
    await admin.update_node("root-lab", name="vision", parentId="root-school")
    await all_are_in("root-school-vision")
    await admin.update_node("root-school", name="faculty")
    await all_are_in("root-faculty-vision")
    await admin.apply(tree_text(root_of(8, {"name": "vision", "max": {GPU: 1}})))
    await all_are_in("root-vision")


async def test_a_tree_that_turns_malformed_leaves_the_last_good_one_in_force(world, sqlite_file):
    team = await world.team()
    await world.leaf(team, max={GPU: 1})
    await until(lambda: world.kube.get(*PLACE), lambda tree: "status" in tree)
    saved = "SELECT manifest FROM last_good_tree"
    await until(lambda: team.namespace in str(sqlite_file.execute(saved).fetchall()))
    await world.kube.patch(*PLACE, {"spec": {"root": {"max": {"cpu": "lots"}}}})
    await until(world.admin.findings, lambda text: "its last good version applies" in text)
    await world.server.kill()
    await world.server.start()

    with refused("NEVER_FITS"):
        await team.launch(replicas=2)
    [warning] = (await team.api.field("{ quotaTree { warnings } }"))["warnings"]
    assert 'its last good version applies: node "root"' in warning
    await until(lambda: world.kube.get(*PLACE), lambda t: t["status"].get("warnings") == [warning])
    with refused("CONFLICT", "set it whole"):
        await world.admin.update_node("root-team", max={GPU: 2})
    assert (await world.admin.set_tree(root_of(2, team.leaf("team"))))["warnings"] == []
    assert (await team.launch(replicas=2))["phase"] == "QUEUED"


async def test_an_override_starts_and_expires_by_itself(world):
    _, team = await asyncio.gather(world.node("k80", 8), world.team())
    await world.leaf(team, max={GPU: 1})

    async def override(start, end):
        times = {"from": start.isoformat(), "until": end.isoformat()}
        await world.admin.update_node("root-team", overrides=[{**times, "max": {GPU: 3}}])

    async def limits():
        leaf = (await team.api.tree("max overrides { inForce }"))["root-team"]
        return leaf["max"][GPU], leaf["overrides"][0]["inForce"]

    tomorrow = datetime.now(UTC) + timedelta(days=1)
    await override(tomorrow, tomorrow + timedelta(days=7))
    large = await team.launch(replicas=3)
    assert obstacles(large) == [("TREE_QUOTA", "root-team", GPU, "3", "0", "1")]
    assert await limits() == ("1", False)

    start = datetime.now(UTC) + timedelta(seconds=1)
    await override(start, start + timedelta(seconds=4))
    started = (await team.api.until(large, phase="RUNNING"))["startedAt"]
    assert datetime.fromisoformat(started) >= start
    await until(limits, ("1", False))
    with refused("NEVER_FITS"):
        await team.launch(replicas=2)
    assert (await team.api.workload(large))["phase"] == "RUNNING"
