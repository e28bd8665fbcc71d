"""Saving a sync set, who vouches for it, and what goes when it or its people are deleted."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest
import yaml

from graphql_api.pipelines.editor import MOST_OF_A_GROUP
from graphql_api.pipelines.kind import SYNC_SETS
from tests.support.api import connect, disconnect, past_limit, refused
from tests.support.commands import forked_moorage
from tests.support.server import sqlite_bytes
from tests.support.sync_sets import create_set, recurring_job, role, set_manifest, stage
from tests.support.waiting import until
from tests.support.world import unique

RESOURCE = SYNC_SETS.resource
STANDING = "problem owner { id }"
WHOLE = """name displayName description keptGenerations warnings problem expiresAt nextRunAt
  group { id } owner { id } schedule { cron timezone paused catchUp }
  ponds { name size dataset nodes longestWaitSeconds }
  stages { name after reads writes retries activeDeadlineSeconds preemptible
    roles { name instanceType image command env { name value } replicas auxiliary } }"""


def owned_by(person):
    return {"problem": None, "owner": {"id": person.id}}


async def has_problem(api, name, words):
    await until(lambda: api.sync_set(name), lambda seen: seen and words in (seen["problem"] or ""))


def start(api, name):
    query = "mutation($name: String!) { startGeneration(syncSet: $name) { id } }"
    return api.field(query, name=name)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_a_group_saves_changes_and_deletes_its_sync_set(world):
    team, other = await world.teams(2, quotaGpu=3)
    mate, name = await world.person(team), unique("set")
    env = [{"name": "RATE", "value": "$(X) 0.1"}]
    gang = [role(team, name="ps", auxiliary=True), role(team, name="worker", replicas=2, env=env)]
    fit = {"name": "fit", "after": ["load"], "reads": ["raw"], "retries": None, "roles": gang}

    created = await create_set(
        team,
        stage(team, "load", writes=["raw"], retries=2),
        fit,
        name=name,
        group=team.id,
        ponds=[{"name": "raw", "size": "2048Mi"}],
        schedule={"cron": "0 0 29 2 *", "timezone": "Asia/Tokyo"},
        fields=WHOLE,
    )

    assert created.items() >= {**owned_by(team.member), "group": {"id": team.id}}.items()
    assert (created["ponds"][0]["size"], created["keptGenerations"]) == ("2Gi", 3)
    assert [each["retries"] for each in created["stages"]] == [2, 0]
    assert [each["env"] for each in created["stages"][1]["roles"]] == [[], env]
    assert created["nextRunAt"].endswith("-02-28T15:00:00+00:00")
    assert await mate.api.sync_set(name, WHOLE) == created
    assert await other.api.sync_set(name) is None
    assert (await world.kube.get(RESOURCE, "hub", name))["spec"]["group"] == team.name
    with refused("CONFLICT", "already exists"):
        await create_set(other, stage(other, "only"), name=name)

    await world.kube.patch(RESOURCE, "hub", name, {"spec": {"ticket": "kept"}})
    await asyncio.gather(
        team.api.update_sync_set(name, displayName="Nightly"),
        team.api.update_sync_set(name, keptGenerations=1),
    )
    paused = await mate.api.update_sync_set(name, WHOLE, schedule={"paused": True})
    assert paused == created | owned_by(mate) | {
        "displayName": "Nightly",
        "keptGenerations": 1,
        "schedule": created["schedule"] | {"paused": True},
        "nextRunAt": None,
    }
    assert (await world.kube.get(RESOURCE, "hub", name))["spec"]["ticket"] == "kept"
    assert await mate.api.update_sync_set(name, "schedule { cron }", schedule=None) == {
        "schedule": None
    }

    await team.api.delete_sync_set(name)
    assert await world.kube.get(RESOURCE, "hub", name) is None
    await create_set(other, stage(other, "only"), name=name)


async def test_what_could_not_run_is_refused_and_a_lost_grant_still_lets_it_pause(world, databases):
    team, other = await world.teams(2, quotaGpu=3, jobMaxActiveDeadlineSeconds=60)
    first, words = stage(team, "a"), unique("private")
    secret = [{"name": "A", "secret": "absent", "key": "k"}]
    pair = {"name": "b", "roles": [role(team, name=each, replicas=2) for each in "xy"]}
    for code, message, second in [
        ("BAD_USER_INPUT", r"^stages\[1\].after: .* b -> b", stage(team, "b", after=["b"])),
        ("NEVER_FITS", r'^stages\[1\]: the stage "b" could never start', pair),
        ("FORBIDDEN", r"^stages\[1\].roles\[0\].image: ", stage(team, "b", image=other.image)),
        ("BAD_USER_INPUT", r"^stages\[1\].roles\[0\].image: ", stage(team, "b", image="absent")),
        ("BAD_USER_INPUT", r"roles\[0\].secretEnv.secret: ", stage(team, "b", secretEnv=secret)),
        ("BAD_USER_INPUT", r"^stages\[1\].activeDead", stage(team, "b", activeDeadlineSeconds=61)),
    ]:
        with refused(code, message):
            await create_set(team, first, second)
    # Another group of the owner's lends it to a job, but not to what the whole group can start.
    lent, share = unique("lent"), {"type": "nfs", "nfsServer": "nas.example.com", "nfsPath": "/a"}
    await world.admin.create(
        "Dataset", name=lent, launchGroupOnly=False, groups=connect(other), **share
    )
    await world.admin.update("Group", other.id, users=connect(team.member))
    with refused("FORBIDDEN", f'may not read the dataset "{lent}"'):
        pond = {"name": "p", "size": "1Gi", "dataset": lent}
        await create_set(team, stage(team, "a", reads=["p"]), ponds=[pond])
    await world.admin.delete("Dataset", lent)
    with refused("BAD_USER_INPUT", "^name: "):
        await create_set(team, first, name="Not a name")
    assert await team.api.field("{ syncSets { name } }") == []

    yearly = {"cron": "0 0 29 2 *"}
    name = (await create_set(team, stage(team, "a", command=words), schedule=yearly))["name"]
    assert words.encode() not in sqlite_bytes(databases)
    await world.admin.update("Image", team.image, groups=disconnect(team))
    paused = await team.api.update_sync_set(name, schedule={"paused": True})
    assert paused == {"problem": f'Its group is not granted the image "{team.image}".'}
    with refused("FORBIDDEN", "is not granted"):
        await team.api.update_sync_set(name, schedule={"paused": False})

    many = (set_manifest(other, stage(other, "a")) for _ in range(MOST_OF_A_GROUP))
    await asyncio.gather(*(world.kube.create(RESOURCE, each) for each in many))
    listed = partial(other.api.field, "{ syncSets { name } }")
    try:
        await until(listed, lambda found: len(found) == MOST_OF_A_GROUP)
        with past_limit("sync sets"):
            await create_set(other, stage(other, "a"))
    finally:
        selector = {"fieldSelector": f"metadata.name!={name}"}
        await world.kube.request("DELETE", RESOURCE.path("hub"), query=selector)
        await until(listed, [])


async def test_kubectl_cannot_borrow_an_owners_grants(world, stack, settings):
    team, other = await world.teams(2)
    api, kube, made = team.api, world.kube, set_manifest(team, stage(team, "a"))
    edited, moved, broken, lost = [
        (await create_set(team, stage(team, "a")))["name"] for _ in range(4)
    ]
    unsaved, read_earlier = made["metadata"]["name"], await api.sync_set(edited, "digest")
    job = (await api.create("PhSchedule", **recurring_job(team)))["id"]

    foreign = {"spec": {"stages": [stage(team, "a", command="echo theirs")]}}
    await kube.patch(RESOURCE, "hub", edited, foreign)
    await kube.patch(RESOURCE, "hub", job, foreign)
    await kube.patch(RESOURCE, "hub", moved, {"spec": {"group": other.name}})
    await kube.patch(RESOURCE, "hub", broken, {"spec": {"stages": 7}})
    backup = await kube.get(RESOURCE, "hub", lost)
    await kube.request("DELETE", RESOURCE.path("hub", lost))
    await kube.create(RESOURCE, made)

    await has_problem(api, unsaved, "No member has saved it")
    for name, why in [(edited, "changed since"), (broken, "malformed"), (unsaved, "no owner")]:
        await has_problem(api, name, why)
        for attempt in (start(api, name), api.update_sync_set(name, displayName="Unawares")):
            with refused("CONFLICT", why):
                await attempt
    with refused("CONFLICT", "changed since"):
        await api.field(
            "mutation($id: ID!) { runPhSchedule(where: {id: $id}) { __typename } }", id=job
        )
    assert [await each.api.sync_set(moved) for each in (team, other)] == [None, None]
    assert await api.workloads() == []
    with refused("CONFLICT", "already exists"):
        await create_set(other, stage(other, "a"), name=lost)

    env = stack.env | {"MOORAGE_DATABASE_URL": settings["database_url"]}
    report = await forked_moorage("doctor", env=env, status=1)
    assert f'"{edited}" does not run. It has been changed since its owner saved it' in report
    assert f'"{unsaved}" does not run. No member has saved it' in report
    assert f'"{broken}" is malformed: spec.stages' in report
    assert f'the sync set "{lost}", which the cluster lacks' in report

    with refused("CONFLICT", "read it again"):
        await api.update_sync_set(edited, **read_earlier)
    for name in (edited, unsaved):
        read = await api.sync_set(name, "digest")
        assert await api.update_sync_set(name, STANDING, **read) == owned_by(team.member)
    await kube.create(RESOURCE, backup | {"metadata": {"name": lost, "namespace": "hub"}})
    await until(lambda: api.sync_set(lost, STANDING), owned_by(team.member))

    await kube.request("DELETE", RESOURCE.path("hub", lost))
    await world.admin.delete_sync_set(lost)
    await create_set(other, stage(other, "a"), name=lost)


async def test_it_stops_with_its_token_or_its_owner_and_goes_with_its_group(world):
    team, other = await world.teams(2)
    mate, only = await world.person(team, other), stage(team, "a")
    soon = datetime.now(UTC) + timedelta(seconds=2)
    brief = await mate.api.new_token("LAUNCH", expiresAt=soon.isoformat())
    expiring = await create_set(team, only, api=brief, fields="name problem expiresAt")
    assert (expiring["problem"], datetime.fromisoformat(expiring["expiresAt"])) == (None, soon)

    script, tied = (
        await team.api.new_token("LAUNCH"),
        await mate.api.new_token("READ", "LAUNCH", groups=[other.id]),
    )
    revoked = (await create_set(team, only, api=script))["name"]
    assert await script.field("{ syncSets { name } }") == [{"name": revoked}]
    assert await tied.field("{ syncSets { name } }") == []
    with refused("FORBIDDEN", "not a member"):
        await create_set(team, only, api=tied)
    for api in (script, tied):
        for attempt in (api.update_sync_set, api.delete_sync_set):
            with refused("NOT_FOUND"):
                await attempt(expiring["name"])

    [token] = await team.api.field("{ apiTokens { id } }")
    await team.api.field("mutation($id: ID!) { deleteApiToken(id: $id) { id } }", **token)
    for name in (revoked, expiring["name"]):
        await has_problem(team.api, name, "The token that saved it")
        with refused("CONFLICT", "The token that saved it"):
            await start(team.api, name)
    assert await mate.api.update_sync_set(revoked, STANDING) == owned_by(mate)

    await world.admin.update("Group", team.id, users=disconnect(mate))
    await has_problem(team.api, revoked, f"{mate.name}, has left its group")
    await world.admin.delete("User", mate.id)
    await has_problem(team.api, revoked, "disabled or deleted")
    assert await team.api.update_sync_set(revoked, STANDING) == owned_by(team.member)

    await start(team.api, revoked)
    [waiting] = await until(team.api.workloads)
    doomed = await world.admin.read("GroupResourcesToBeDeleted", team.id, "schedules data")
    assert doomed["schedules"] == 2
    assert f'the sync set "{revoked}", with its local ponds' in doomed["data"]
    await world.admin.delete("Group", team.id)
    assert (await world.kube.list(RESOURCE, "hub"))[0] == []
    await until(lambda: world.admin.workload(waiting), lambda seen: seen["finishedAt"])
    await create_set(other, stage(other, "a"), name=revoked)


async def test_apply_makes_a_member_the_owner_and_export_restores_the_spec(world):
    team, admin = await world.team(quotaGpu=1), world.admin
    deputy = await world.person(team)
    await admin.update("User", deputy.id, isAdmin=True)
    manifest = set_manifest(team, stage(team, "a"), keptGenerations=5)
    name, text = manifest["metadata"]["name"], yaml.safe_dump(manifest)

    async def applied(api, *manifests):
        result = await api.apply(yaml.safe_dump_all(manifests))
        return [each["outcome"] for each in result["objects"]], " ".join(result["warnings"])

    def changed(**spec):
        return manifest | {"spec": {"group": team.name, "stages": [stage(team, "a")], **spec}}

    for code, words, bad in [
        (
            "BAD_USER_INPUT",
            r'afer: line \d+: .*"after"',
            text.replace("roles:", "afer: []\n    roles:"),
        ),
        ("BAD_USER_INPUT", "spec.group: .*there is no group", json.dumps(changed(group="absent"))),
        ("NEVER_FITS", name, json.dumps(changed(stages=[stage(team, "a", replicas=2)]))),
    ]:
        with refused(code, words):
            await deputy.api.apply(bad, dry_run=True)

    outcomes, warnings = await applied(admin, manifest)
    assert outcomes == ["CREATED"]
    assert "will not run until a member saves it: you are not a member" in warnings
    assert "leaves spec.keptGenerations" in (await applied(deputy.api, changed(displayName="A")))[1]
    assert await admin.sync_set(name, "owner { id }") == {"owner": None}

    old, new = [await deputy.api.new_token("ADMIN") for _ in range(2)]
    whole = changed(displayName="B", keptGenerations=5)
    assert await applied(old, whole) == (["UPDATED"], "")
    assert await applied(old, whole) == (["UNCHANGED"], "")
    assert await applied(new, whole) == (["UPDATED"], "")
    assert await applied(admin, changed(description="Its owner stays.")) == (["UPDATED"], "")
    assert await admin.sync_set(name, STANDING) == owned_by(deputy)

    *_, exported = filter(None, yaml.safe_load_all(await admin.field("{ export }")))
    assert exported["spec"] == whole["spec"] | {"description": "Its owner stays."}
    assert await applied(admin, exported) == (["UNCHANGED"], "")

    # With its group, as after a restore.
    await admin.delete("Group", team.id)
    spec = {"members": [deputy.name], "instanceTypes": [team.size], "images": [team.image]}
    group = exported | {"kind": "Group", "metadata": {"name": team.name}, "spec": spec}
    assert await applied(deputy.api, exported, group) == (["CREATED", "CREATED"], "")
    restored = await admin.sync_set(name, f"{STANDING} group {{ id }}")
    assert restored.items() >= owned_by(deputy).items()
    await admin.delete("Group", restored["group"]["id"])
    await admin.delete("User", deputy.id)


async def test_a_save_that_is_under_way_is_not_taken_for_an_edit(world):
    team = await world.team()
    id_ = (await team.api.create("PhSchedule", **recurring_job(team)))["id"]
    run = "mutation($id: ID!) { runPhSchedule(where: {id: $id}) { job { id } } }"

    async def save_again_and_again():
        for number in range(8):
            await team.api.update(
                "PhSchedule", id_, **recurring_job(team, command=f"echo {number}")
            )

    saving, jobs = asyncio.create_task(save_again_and_again()), []
    while not saving.done():
        jobs.append((await team.api.field(run, id=id_))["job"]["id"])
    await saving
    assert {each["id"] for each in await team.api.workloads(group=team.name)} == set(jobs)
