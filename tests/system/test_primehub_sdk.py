"""Every command of PrimeHub's SDK that is in scope, as a library and as `primehub`."""

import asyncio
import functools
import json
import re

import pytest

from graphql_api.backends.resources import CLAIMS
from graphql_api.devstack.simulator.script import SIMULATED_NOTICE
from tests.support.api import connect, refused
from tests.support.sdk import COMMANDS, CommandLine, Library, SdkError, SdkNotFound
from tests.support.sync_sets import role
from tests.support.waiting import until
from tests.support.world import unique

OUT_OF_SCOPE = {
    *("admin reports", "apps", "apptemplates", "datasets", "deployments", "files", "models"),
    "jobs download-artifacts",
}
IN_SCOPE = {name for name, (group, _) in COMMANDS.items() if not {name, group} & OUT_OF_SCOPE}
TOKEN_COUNT = "{ me { apiTokenCount } }"
REVOKE = "mutation { revokeApiToken { id } }"

_promised = set()


def covers(*groups):
    """The test fails unless it runs every command that the SDK declares in these groups."""
    commands = {name for name in IN_SCOPE if COMMANDS[name][0] in groups}
    _promised.update(commands)

    def decorate(test):
        @functools.wraps(test)
        async def checked(**fixtures):
            await test(**fixtures)
            assert commands - fixtures["sdks"].used == set()

        return checked

    return decorate


class Installations:
    def __init__(self, kind, folder, url):
        self.endpoint = f"{url}/api/graphql"
        self.used = set()
        self._kind = kind
        self._folder = folder

    def blank(self):
        return self._kind(self._folder / unique("home"), self.used)

    def of(self, api, team=None):
        sdk, group = self.blank(), {"group": {"name": team.name}} if team else {}
        config = {"endpoint": self.endpoint, "api-token": api.token, **group}
        sdk.config_file.write_text(json.dumps(config))
        return sdk


@pytest.fixture(params=[Library, CommandLine])
def sdks(request, world, tmp_path):
    return Installations(request.param, tmp_path, world.server.url)


@pytest.fixture
def root(world, sdks):
    return sdks.of(world.admin)


@pytest.fixture
async def group(world):
    return (await world.admin.create("Group", name=unique("group")))["id"]


def by(key, rows):
    return {row[key]: row for row in rows or ()}


def has(seen, **wanted):
    return {name: seen[name] for name in wanted} == wanted


def test_the_scenarios_cover_all_that_is_in_scope():
    assert _promised == IN_SCOPE


@covers("config", "me", "info", "version")
async def test_a_generated_token_works_until_it_is_revoked(world, sdks):
    team, sdk, second = await world.team(quotaGpu=2), sdks.blank(), sdks.blank()
    member, other = team.member, unique("workshop")
    await world.admin.create("Group", name=other, users=connect(member))
    reset = 'mutation($id: String) { resetPassword(id: $id, password: "tide") { id } }'
    await world.admin.execute(reset, id=member.id)
    assert await team.api.field(TOKEN_COUNT) == {"apiTokenCount": 0}

    saved = await sdk.generate_token(world.server.url, member.name, "tide")

    assert (saved["endpoint"], saved["group"]["name"]) == (sdks.endpoint, team.name)
    assert await team.api.field(TOKEN_COUNT) == {"apiTokenCount": 1}
    assert has(await sdk("me"), id=member.id, username=member.name, isAdmin=False)
    assert (await sdk("version")).strip() == "0.4.2"
    assert {team.id, team.image, member.name} <= set((await sdk("info")).split())

    await second("config set-endpoint", sdks.endpoint)
    await second("config set-token", saved["api-token"])
    await second("config set-group", other)
    assert has(await second("me"), id=member.id)
    assert team.image not in by("name", await second("images list"))

    offline = team.api.with_token(saved["api-token"])
    assert await offline.field(REVOKE) == {"id": member.id}
    with refused("UNAUTHENTICATED", "revoked"):
        await offline.field(TOKEN_COUNT)
    with pytest.raises(SdkError, match="revoked"):
        await second("me")
    assert await team.api.field(TOKEN_COUNT) == {"apiTokenCount": 0}


@covers("groups")
async def test_a_group_admin_manages_members_and_mlflow(world, sdks):
    team, newcomer = await world.team(projectQuotaCpu=2.5), await world.person()
    await world.admin.update("Group", team.id, admins=team.member.name)
    sdk = sdks.of(team.api)

    async def members():
        return {u["id"]: u["group_admin"] for u in await sdk("groups list-users", team.id)}

    [listed] = await sdk("groups list")
    assert has(listed, id=team.id, projectQuotaCpu=2.5, quotaGpu=None)
    assert await sdk("groups get", team.name) == listed

    await sdk("groups add-user", team.id, newcomer.id, is_admin=True)
    assert await members() == {team.member.id: True, newcomer.id: True}
    await sdk("groups remove-user", team.id, newcomer.id)
    assert await members() == {team.member.id: True}

    variables = [{"name": "OPTIONS", "value": "a=b=c"}]
    mlflow = {"tracking_uri": "http://mlflow.example.com", "tracking_envs": variables}
    await sdk("groups set-mlflow", team.id, config=mlflow)
    stored = await sdk("groups get-mlflow", team.id)
    assert has(stored, trackingUri=mlflow["tracking_uri"], trackingEnvs=variables, artifactEnvs=[])
    await sdk("groups unset-mlflow", team.id)
    assert has(await sdk("groups get-mlflow", team.id), trackingUri=None, trackingEnvs=[])


@covers("images", "instancetypes", "volumes", "secrets")
async def test_a_member_reads_the_catalogue_and_a_group_admin_adds_an_image(world, sdks):
    team, name = await world.team(size={"memoryLimit": 1.5}), unique("own")
    sdk, image = sdks.of(team.api, team), {"name": name, "url": "example.com/own:1"}
    await world.admin.create("Dataset", name=name, type="env", groups=connect(team))
    login = {"registryHost": "example.com", "username": "bot", "password": "tide"}
    secret = await world.admin.create("Secret", name=name, type="kubernetes", **login)

    assert has(by("name", await sdk("instancetypes list"))[team.size], gpuLimit=1)
    assert has(await sdk("instancetypes get", team.size), memoryLimit=1.5, tolerations=[])
    assert name in by("name", await sdk("volumes list"))
    assert has(await sdk("volumes get", name), id=name, type="env")
    assert secret["id"] in by("id", await sdk("secrets list"))
    assert has(await sdk("secrets get", secret["id"]), name=name, type="kubernetes")

    with pytest.raises(SdkError, match="NOT_AUTH"):
        await sdk("images create", config=image)
    await world.admin.update("Group", team.id, admins=team.member.name)
    assert await sdk("images create", config=image) == {"id": name}
    assert has((await sdk("images get", name))["spec"], url=image["url"], groupName=team.name)
    assert await sdk("images delete", name) == {"id": name}
    assert by("name", await sdk("images list")).keys() & {name, team.image} == {team.image}


@covers("jobs", "notebooks")
async def test_jobs_run_and_logs_are_read(world, sdks):
    _, team = await asyncio.gather(world.node("k80"), world.team(quotaGpu=3))
    sdk, notebook = sdks.of(team.api, team), await team.launch(kind="NOTEBOOK")
    job = {"displayName": "Count", "instanceType": team.size, "image": team.image}

    short = await sdk("jobs submit", config={**job, "command": "echo one; echo two"})
    endless = {**job, "command": "echo up; sleep infinity", "activeDeadlineSeconds": 600}
    long = await sdk("jobs submit", config=endless)

    assert has(short, displayName="Count", groupId=team.id, userName=team.member.name)
    assert has(short["instanceType"], name=team.size, gpuLimit=1)
    assert await sdk("jobs logs", short["id"], follow=True) == "one\ntwo\n"
    ended = await sdk("jobs wait", short["id"], timeout=40)
    assert has(ended, phase="Succeeded", reason="PodSucceeded", cancel=False)
    assert ended["createTime"] <= ended["finishTime"]
    assert await sdk("jobs logs", short["id"], tail=1) == "two\n"
    assert await sdk("jobs list-artifacts", short["id"]) is None

    await team.api.until(long, phase="RUNNING", activeDeadlineSeconds=600)
    assert has(await sdk("jobs get", long["id"]), phase="Running", finishTime=None)
    assert has(await sdk("jobs cancel", long["id"]), phase="Cancelled", cancel=True)
    again = await sdk("jobs rerun", short["id"])
    assert has(again, command=short["command"], displayName="Count")
    assert [*by("id", await sdk("jobs list"))] == [again["id"], long["id"], short["id"]]
    assert await sdk("jobs list", page=2) is None

    with pytest.raises(SdkNotFound):
        await sdk("jobs get", "job-absent")
    with pytest.raises(SdkError, match="EXCEED_QUOTA"):
        await sdk(
            "jobs submit", config={**endless, "instanceType": await world.size(team, gpuLimit=4)}
        )

    await team.api.until(notebook, phase="RUNNING")
    assert SIMULATED_NOTICE in await until(lambda: sdk("notebooks logs"))


@covers("recurring-jobs")
async def test_recurring_jobs_are_managed(world, sdks):
    team = await world.team(quotaGpu=1)
    sdk, job = sdks.of(team.api, team), {"displayName": "Count", **role(team)}

    def create(type_, **fields):
        config = job | {"recurrence": {"type": type_, "cron": ""}} | fields
        return sdk("recurring-jobs create", config=config)

    daily, idle = await create("daily"), await create("on-demand")
    assert re.fullmatch("recurrence-[a-z0-9]{6}", daily["id"])
    assert has(daily, invalid=False, message=None, groupName=team.name, userId=team.member.id)
    assert has(daily, displayName="Count", command="true", image=team.image)
    assert has(daily["instanceType"], name=team.size, gpuLimit=1)
    assert daily["nextRunTime"].endswith("T04:00:00Z")
    assert has(idle, recurrence={"type": "on-demand", "cron": ""}, nextRunTime=None, invalid=False)
    assert await sdk("recurring-jobs get", daily["id"]) == daily

    change = {"command": "echo two", "recurrence": {"type": "custom", "cron": "5 6 29 2 *"}}
    updated = await sdk("recurring-jobs update", daily["id"], config=change)
    assert has(updated, displayName="Count", **change)
    assert updated["nextRunTime"].endswith("-02-29T06:05:00Z")
    assert await sdk("recurring-jobs list") == [updated, idle]

    if isinstance(sdk, CommandLine):  # The library has a method of another name for it.
        submitted = await sdk("jobs submit", **{"from": daily["id"]})
        ran = await sdk("jobs get", submitted["job"]["id"])
        assert has(ran, displayName="Count", command="echo two", recurrence=None)
    assert await sdk("recurring-jobs delete", idle["id"]) == {"id": idle["id"]}
    with pytest.raises(SdkNotFound):
        await sdk("recurring-jobs get", idle["id"])
    with pytest.raises(SdkError, match="EXCEED_QUOTA"):
        await create("weekly", instanceType=await world.size(team, gpuLimit=2))


async def grant_and_withdraw(root, kind, name, group, **options):
    """The groups that were listed in between."""
    await root(f"admin {kind} add-group", name, group, **options)
    granted = await root(f"admin {kind} list-groups", name)
    assert [*by("id", granted)] == [group]
    await root(f"admin {kind} remove-group", name, group)
    assert await root(f"admin {kind} list-groups", name) is None
    return granted


@covers("admin instancetypes")
async def test_instance_types_are_administered(world, sdks, root, group):
    name = unique("gpu.v1")
    tolerations = [
        {"operator": "Exists", "key": "spot", "value": None, "effect": "NoSchedule"},
        {"operator": "Equal", "key": "pool", "value": "lab", "effect": "NoExecute"},
    ]
    config = {"name": name, "gpuLimit": 2, "tolerations": {"set": tolerations}}

    assert await root("admin instancetypes create", config=config) == {"id": name}
    change = {"cpuRequest": 0.5, "nodeSelector": {"disk": "ssd"}}
    assert has(await root("admin instancetypes update", name, config=change), **change)
    await grant_and_withdraw(root, "instancetypes", name, group)

    stored = await root("admin instancetypes get", name)
    assert has(stored, cpuLimit=1, gpuLimit=2, tolerations=tolerations, **change)
    assert has(by("id", await root("admin instancetypes list"))[name], memoryLimit=1)
    assert await root("admin instancetypes delete", name) == {"id": name}
    assert not await world.realm.has_role(f"it:{name}")
    with pytest.raises(SdkNotFound):
        await root("admin instancetypes update", name, config=change)


@covers("admin images")
async def test_images_are_administered(world, sdks, root, group):
    name = unique("image")
    urls = {"url": "example.com/cpu:1", "urlForGpu": "example.com/gpu:1"}
    config = {"name": name, "useImagePullSecret": "image-registry", **urls}

    assert await root("admin images create", config=config) == {"id": name}
    updated = await root("admin images update", name, config={"displayName": "Torch"})
    await grant_and_withdraw(root, "images", name, group)

    assert has(updated, displayName="Torch", type="both", isReady=True, imageSpec=None, **config)
    assert await root("admin images get", name) == updated
    assert has(by("id", await root("admin images list"))[name], displayName="Torch")
    assert await root("admin images delete", name) == {"id": name}
    with pytest.raises(SdkNotFound):
        await root("admin images update", name, config={"displayName": "Gone"})

    build = {"baseImage": urls["url"], "packages": {"pip": ["torch"]}}
    with pytest.raises(SdkError, match="does not offer image builds"):
        await root("admin images create", config={"name": name, "imageSpec": build})
    assert await world.resource("Image", name) is None


@covers("admin volumes")
async def test_volumes_are_administered(world, sdks, root, group):
    name = unique("volume")
    config = {"name": name, "type": "pv", "pvProvisioning": "auto", "volumeSize": 2}

    with pytest.raises(SdkError, match="does not offer upload servers"):
        await root("admin volumes create", config={**config, "enableUploadServer": True})
    assert await root("admin volumes create", config=config) == {"id": name}
    assert await root("admin volumes update", name, config={"description": "Scans"}) == {"id": name}
    [granted] = await grant_and_withdraw(root, "volumes", name, group, writable=True)
    with pytest.raises(SdkError, match="does not offer upload servers"):
        await root("admin volumes regen-upload-secret", name)

    assert granted["writable"] is True
    assert has(await root("admin volumes get", name), enableUploadServer=False, **config)
    assert has(by("id", await root("admin volumes list"))[name], description="Scans")
    assert await world.kube.get(CLAIMS, "hub", f"dataset-{name}")
    assert await root("admin volumes delete", name) == {"id": name}
    assert await world.resource("Dataset", name) is None


@covers("admin secrets")
async def test_secrets_are_administered(sdks, root):
    name = unique("registry")
    id_, login = f"image-{name}", {"registryHost": "example.com", "username": "bot"}
    config = {"name": name, "type": "kubernetes", "password": "tide", **login}

    assert await root("admin secrets create", config=config) == {"id": id_}
    change = {"type": "kubernetes", "displayName": "Registry", "password": "******", **login}
    assert await root("admin secrets update", id_, config=change) == {"id": id_}

    assert has(await root("admin secrets get", id_), **change)
    assert has(by("id", await root("admin secrets list"))[id_], name=name, **login)
    assert await root("admin secrets delete", id_) == {"id": id_}
    with pytest.raises(SdkError, match="RESOURCE_NOT_FOUND"):
        await root("admin secrets get", id_)


@covers("admin groups")
async def test_groups_are_administered(world, sdks, root):
    person, name = await world.person(), unique("Lab_A")

    created = await root("admin groups create", config={"name": name, "projectQuotaGpu": 4})
    assert has(created, name=name, quotaCpu=0.5, quotaGpu=0, quotaMemory=None, projectQuotaGpu=4)
    id_, leader = created["id"], {"id": person.id, "username": person.name}

    await root("admin groups connect-user", id_, person.id, enable_group_admin=True)
    assert await root("admin groups list-users", id_) == [{**leader, "group_admin": True}]
    updated = await root("admin groups update", id_, config={"quotaMemory": 1.5})
    assert has(updated, quotaMemory=1.5, quotaCpu=0.5, admins=[leader])
    await root("admin groups disconnect-user", id_, person.id)

    for noun, flags, fields in [
        ("image", (), {"url": "example.com/cpu:1"}),
        ("instancetype", (), {}),
        ("volume", (True,), {"type": "nfs", "nfsServer": "nas.example.com", "nfsPath": "/lab"}),
    ]:
        own = unique(noun)
        await root(f"admin groups create-{noun}", id_, *flags, config={"name": own, **fields})
        assert [*by("id", await root(f"admin groups list-{noun}s", id_))] == [own]
        await root(f"admin groups disconnect-{noun}", id_, own)
        held = await world.realm.call("GET", f"groups/{id_}/role-mappings/realm")
        assert not any(role["name"].endswith(own) for role in held)
        assert has(await root(f"admin groups connect-{noun}", id_, own), id=own)

    stored = await root("admin groups get", id_)
    assert has(stored, users=[], admins=[], deploymentsUsage=0)
    assert [len(stored[kind]) for kind in ("images", "instanceTypes", "volumes")] == [1, 1, 1]
    assert stored["volumes"][0]["writable"] is False
    assert has(by("id", await root("admin groups list"))[id_], name=name, admins="")
    assert await root("admin groups delete", id_) == {"id": id_}
    assert await root("admin groups get", id_) is None


@covers("admin users")
async def test_users_are_administered_with_an_api_token(world, sdks, stack, group):
    root, name = sdks.blank(), unique("a.b")
    saved = await root.generate_token(
        world.server.url, "admin", stack.env["MOORAGE_ADMIN_PASSWORD"]
    )
    config = {"username": name, "email": f"{name}@example.com", "volumeCapacity": 30}

    id_ = (await root("admin users create", config=config))["id"]
    change = {"firstName": "Ada", "isAdmin": True}
    assert await root("admin users update", id_, config=change) == {"id": id_, "username": name}
    assert await root("admin users reset-password", id_, "tide") == {"id": id_}
    await grant_and_withdraw(root, "users", id_, group)

    assert await world.realm.sign_in(name, "tide")
    assert has(await root("admin users get", id_), enabled=True, groups=[], **config, **change)
    assert has(by("id", await root("admin users list"))[id_], **change)
    assert has(await root("admin users delete", id_), username=name)
    assert await root("admin users get", id_) is None
    await world.admin.with_token(saved["api-token"]).field(REVOKE)
