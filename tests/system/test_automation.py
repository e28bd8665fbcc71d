"""A lab's bot: its account, tokens, images, secrets and sweeps, and the record that they leave."""

import asyncio

import pytest

from graphql_api.backends.resources import SECRETS
from tests.support.api import refused
from tests.support.waiting import until

SWEEP = """mutation($data: LaunchInput!, $variants: [[EnvVarInput!]!]!) {
  launchMany(data: $data, variants: $variants) { id sweep phase } }"""
SET_SECRET = """mutation($group: String!, $value: String!) {
  setGroupSecret(group: $group, name: "hub", values: [{key: "token", value: $value}]) { keys } }"""
AUDIT = """query($where: ChangeWhereInput, $after: String) {
  audit(where: $where, first: 2, after: $after) {
    nodes { actor tokenId action subjects outcome error startedAt }
    pageInfo { hasNextPage startCursor endCursor } } }"""


@pytest.fixture
async def lab(world):
    team = await world.team()
    team.lead = await world.person(team)
    await world.admin.update("Group", team.id, admins=team.lead.name)
    team.account = await team.lead.api.field(
        'mutation($g: String!) { createServiceAccount(group: $g, name: "ci") { id username } }',
        g=team.name,
    )
    team.bot = await team.lead.api.new_token("LAUNCH", serviceAccount=team.account["id"])
    return team


def variants(count):
    return [[{"name": "RATE", "value": str(number)}] for number in range(count)]


async def test_a_bot_outlives_who_made_it_and_goes_with_its_group(world, lab):
    other, successor = await world.team(), await world.person(lab)
    with refused("FORBIDDEN"):
        await lab.api.new_token("LAUNCH", serviceAccount=lab.account["id"])
    with refused("NOT_FOUND"):
        await other.api.new_token("LAUNCH", serviceAccount=lab.account["id"])
    with refused("BAD_USER_INPUT", "^scopes: "):
        await lab.lead.api.new_token("ADMIN", serviceAccount=lab.account["id"])

    await world.admin.delete("User", lab.lead.id)
    await world.admin.update("Group", lab.id, admins=successor.name)
    assert (await lab.bot.launch(**lab.job()))["phase"] == "QUEUED"

    listing = "query($g: String!) { serviceAccounts(group: $g) { name tokens { id lastUsedAt } } }"
    [account] = await successor.api.field(listing, g=lab.name)
    [token] = account["tokens"]
    assert (account["name"], bool(token["lastUsedAt"])) == ("ci", True)
    second = await successor.api.new_token("READ", serviceAccount=lab.account["id"])
    await successor.api.field(
        "mutation($id: ID!) { deleteApiToken(id: $id) { id } }", id=token["id"]
    )
    with refused("UNAUTHENTICATED"):
        await lab.bot.workloads()

    assert len(await second.workloads()) == 1
    await world.admin.delete("Group", lab.id)
    assert await world.realm.call("GET", f"users/{lab.account['id']}") is None
    with refused("UNAUTHENTICATED"):
        await second.workloads()


async def test_a_bot_runs_its_fresh_image_with_the_groups_secret(world, lab):
    _, other = await asyncio.gather(world.node("k80"), world.team())
    await world.admin.update(
        "Image", lab.image, url="example.com:5000/lab/train:old", allowOtherTags=True
    )
    await lab.lead.api.field(SET_SECRET, group=lab.name, value="first $(HOME)")
    use = {"secretEnv": [{"name": "TOKEN", "secret": "hub", "key": "token"}]}

    job = await lab.bot.launch(
        **lab.job(imageTag="build-7", command='echo "$TOKEN"; exit 4', **use)
    )
    await lab.bot.until(job, phase="FAILED")
    pod = await world.pod(job)
    assert pod["spec"]["containers"][0]["image"] == "example.com:5000/lab/train:build-7"
    assert "first" not in str(pod)
    await world.delete_pod(pod)
    await until(lambda: world.pods(job), [])
    assert await lab.bot.workload(job, "{ exitCode reason logs }") == {
        "exitCode": 4,
        "reason": "Error",
        "logs": "first $(HOME)\n",
    }

    with refused("BAD_USER_INPUT", "^imageTag: "):
        await lab.bot.launch(**lab.job(imageTag="x/../../other:latest"))
    with refused("BAD_USER_INPUT", "^secretEnv.secret: "):
        await other.launch(**use)
    with refused("FORBIDDEN"):
        await lab.api.field(SET_SECRET, group=lab.name, value="a member's")

    async def copies():
        return [each["data"] for each in (await world.kube.list(SECRETS, lab.namespace))[0]]

    await world.admin.update("Group", lab.id, namespace=None)
    await lab.lead.api.field(SET_SECRET, group=lab.name, value="new")
    assert await copies() == [{"token": "bmV3"}]
    await lab.lead.api.field(
        'mutation($g: String!) { deleteGroupSecret(group: $g, name: "hub") { name } }', g=lab.name
    )
    assert await copies() == []


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_a_sweep_is_launched_and_cancelled_in_one_call_each_and_is_on_record(world, lab):
    await world.node("k80", 2)
    data = lab.job(command='echo "$RATE"; sleep 600', idempotencyKey="night", env=variants(100)[99])
    with refused("BAD_USER_INPUT", r"^variants\[2\]\[0\].name: "):
        await lab.bot.field(
            SWEEP, data=data, variants=[*variants(2), [{"name": "NVIDIA_X", "value": ""}]]
        )
    assert await lab.api.workloads() == []

    sweep = await lab.bot.field(SWEEP, data=data, variants=variants(5))
    ids = [each["id"] for each in sweep]
    assert [
        each["id"] for each in await lab.bot.field(SWEEP, data=data, variants=variants(5))
    ] == ids
    await until(lambda: lab.bot.workload(sweep[1], "{ logs }"), {"logs": "1\n"})
    apart = await lab.launch(gpuClasses=["nvidia.a100"])

    cancel = "mutation($s: ID) { cancelWorkloads(where: {sweep: $s}) { id } }"
    assert [each["id"] for each in await lab.bot.field(cancel, s=sweep[0]["sweep"])] == ids
    ended = [await lab.bot.until(each, phase="CANCELLED") for each in sweep]
    assert [each["attempts"] for each in ended] == [1, 1, 0, 0, 0]
    assert (await lab.api.workload(apart))["phase"] == "QUEUED"
    with refused("BAD_USER_INPUT", "^where: "):
        await lab.bot.field(cancel, s=None)
    for field in ("group", "queue", "label", "sweep"):
        where = f'{{mine: true, {field}: ""}}'
        with refused("BAD_USER_INPUT", f"^where.{field}: is empty"):
            await lab.bot.field(f"mutation {{ cancelWorkloads(where: {where}) {{ id }} }}")

    record = await world.admin.field(AUDIT, where={"actor": lab.account["username"]})
    assert [(each["action"], each["outcome"]) for each in record["nodes"]] == [
        ("cancel", "DONE"),
        ("launch", "DONE"),
    ]
    assert record["nodes"][0]["subjects"] == [f"Workload/{id_}" for id_ in ids]
    assert (
        await world.admin.field(AUDIT, where={"tokenId": record["nodes"][0]["tokenId"]}) == record
    )


async def test_the_audit_log_has_what_failed_too_and_is_paged(world):
    team = await world.team()
    await world.admin.update("Image", team.image, description="second")
    with refused("RESOURCE_CONFLICT"):
        await world.admin.create("Image", name=team.image, url="example.com/third")

    where = {"subject": f"Image/{team.image}"}
    first = await world.admin.field(AUDIT, where=where)
    second = await world.admin.field(AUDIT, where=where, after=first["pageInfo"]["endCursor"])
    assert [
        (each["actor"], each["action"], each["outcome"])
        for each in first["nodes"] + second["nodes"]
    ] == [
        ("admin", "create", "UNDONE"),
        ("admin", "update", "DONE"),
        ("admin", "create", "DONE"),
    ]
    assert "already exists" in first["nodes"][0]["error"]
    assert not second["pageInfo"]["hasNextPage"]
    rest = await world.admin.field(AUDIT, where=where, after=first["pageInfo"]["startCursor"])
    assert rest["nodes"] == first["nodes"][1:] + second["nodes"]
