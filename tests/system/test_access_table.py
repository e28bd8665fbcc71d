"""Who may call each root field, what no path may show, and what a group's admins may not set."""

import asyncio
import json
import re
from collections.abc import Set
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pytest
from graphql import build_schema, get_named_type, is_leaf_type

from graphql_api.base.names import new_id
from graphql_api.identity.ssh.server_keys import new_key_pair
from graphql_api.pipelines.data_pond import DATA_PONDS, PondRun, data_pond_manifest
from graphql_api.pipelines.model import Pond
from graphql_api.workloads.spec import Party
from tests.support.api import connect, disconnect, refused
from tests.support.generations import Pipeline
from tests.support.streams import by_events
from tests.support.sync_sets import create_set, recurring_job, stage
from tests.support.waiting import until
from tests.support.world import unique

SHARED_SECRET = "known-to-the-hub-alone"
SCHEMA = build_schema((Path(__file__).parents[2] / "schema.graphql").read_text())

pytestmark = pytest.mark.settings(shared_secret=SHARED_SECRET)

# The rows are about one group. The first administrator is in it, and owns the read-only token.
ANONYMOUS, MEMBER, OUTSIDER = {"anonymous"}, {"member"}, {"member of another group"}
LEAD, READER, HUB = {"group admin"}, {"read-only token"}, {"shared secret"}
INSIDE_ADMIN, OUTSIDE_ADMIN = {"administrator"}, {"administrator outside the group"}
ADMINS = INSIDE_ADMIN | OUTSIDE_ADMIN
MEMBERS = MEMBER | LEAD | INSIDE_ADMIN
MANAGERS = LEAD | ADMINS
PEOPLE = MEMBERS | ADMINS | OUTSIDER
BROKER = {"an administrator's BROKER token"}
CALLERS = PEOPLE | READER | BROKER | HUB | ANONYMOUS


@dataclass(frozen=True)
class Row:
    """Those in `served` get an answer, and those in `unaware` an empty one. The rest are refused.

    A word after `$` stands for an object of the site's, and one after `$new_` for a fresh one.
    """

    call: str
    selection: str
    served: Set[str] = frozenset()
    unaware: Set[str] = frozenset()
    answer: str = "served"

    @property
    def field(self):
        return self.call.partition("(")[0]

    def expected(self, caller):
        if caller in self.served:
            return self.answer
        if caller in self.unaware:
            return "nothing"
        return "unauthenticated" if caller in ANONYMOUS else "refused"


ID, NAME, PAGE = "{ id }", "{ name }", "{ edges { node { id } } }"
WORK = "instanceType: $size, image: $image, command: $command"
LAUNCH, JOB = f"data: {{group: $group, {WORK}}}", f"data: {{groupId: $group, {WORK}}}"
ADMIN_READERS, USERS = ADMINS | READER, PEOPLE | READER
INSIDERS, STRANGERS = MEMBERS | READER, OUTSIDER | OUTSIDE_ADMIN

QUERIES = [
    Row("me", ID, USERS),
    Row("timezone", NAME, USERS | HUB),
    Row("license", "{ licenseStatus }", USERS),
    Row("system", "{ timezone { name } }", ADMIN_READERS | HUB),
    Row("health", "{ ok }", USERS),
    Row("audit(first: 1)", "{ nodes { id } }", ADMIN_READERS),
    Row("export", "", ADMIN_READERS),
    Row("quotaTree", "{ nodes { id } }", USERS),
    Row("resourceClasses", NAME, USERS),
    Row("extendedResources", PAGE, USERS),
    Row("apiTokens", ID, USERS),
    Row("sshKeys(user: $member)", ID, MEMBER | ADMIN_READERS),
    Row("brokerKnowsKey(login: $member_name, publicKey: $public_key)", "", BROKER),
    Row("user(where: {id: $member})", ID, USERS - OUTSIDER | HUB),
    Row("users(where: {id: $member})", ID, ADMIN_READERS),
    Row("usersConnection(where: {id: $member})", PAGE, ADMIN_READERS),
    Row("group(where: {id: $group})", ID, USERS - OUTSIDER | HUB),
    Row("groups(where: {id: $group})", ID, ADMIN_READERS | HUB),
    Row("groupsConnection(where: {id: $group})", PAGE, ADMIN_READERS),
    Row("groupResourcesToBeDeleted(where: {id: $group})", "{ jobs }", ADMIN_READERS),
    Row("serviceAccounts(group: $group)", ID, MANAGERS | READER),
    Row("groupSecrets(group: $group)", NAME, USERS - OUTSIDER),
    Row("instanceType(where: {id: $size})", ID, ADMIN_READERS | HUB),
    Row("instanceTypes(where: {id: $size})", ID, ADMIN_READERS),
    Row("instanceTypesConnection(where: {id: $size})", PAGE, ADMIN_READERS),
    Row("image(where: {id: $image})", ID, USERS - OUTSIDER | HUB, OUTSIDER),
    Row("images(where: {id: $image})", ID, USERS - OUTSIDER | HUB, OUTSIDER),
    Row("imagesConnection(where: {id: $image})", PAGE, USERS - OUTSIDER | HUB, OUTSIDER),
    Row("groupImagesConnection(where: {groupName_contains: $group_name})", PAGE, MANAGERS | READER),
    Row("dataset(where: {id: $dataset})", ID, ADMIN_READERS),
    Row("datasets(where: {id: $dataset})", ID, ADMIN_READERS | HUB),
    Row("datasetsConnection(where: {id: $dataset})", PAGE, ADMIN_READERS),
    Row("uaiClass(where: {id: $uai_class})", ID, USERS - OUTSIDER, OUTSIDER),
    Row("uaiClasses", ID, USERS - OUTSIDER, OUTSIDER),
    Row("uai(id: $uai)", ID, MEMBER | ADMIN_READERS, LEAD | OUTSIDER),
    Row("uais(where: {owner: $member_name})", ID, MEMBER | ADMIN_READERS, LEAD | OUTSIDER),
    Row("uaiVolume(where: {id: $uai_volume})", ID, ADMIN_READERS),
    Row("uaiVolumes", ID, ADMIN_READERS),
    Row("dataPonds", ID, INSIDERS | OUTSIDE_ADMIN, unaware=OUTSIDER),
    Row("secret(where: {id: $secret})", ID, USERS | HUB),
    Row("secrets(where: {id: $secret})", ID, USERS | HUB),
    Row("secretsConnection(where: {id: $secret})", PAGE, ADMIN_READERS),
    Row(f"previewLaunch({LAUNCH})", "{ verdict }", INSIDERS),
    Row("workload(id: $job)", ID, USERS - OUTSIDER, OUTSIDER),
    Row("workloads(where: {group: $group})", PAGE, USERS - OUTSIDER, OUTSIDER),
    Row("usage(where: {group: $group}, groupBy: [USER])", "{ user }", USERS - OUTSIDER, OUTSIDER),
    Row("phJob(where: {id: $job})", ID, INSIDERS),
    Row("phJobs(where: {groupId_in: [$group]})", ID, INSIDERS, STRANGERS),
    Row("phJobsConnection(where: {groupId_in: [$group]})", PAGE, INSIDERS, STRANGERS),
    Row("phSchedule(where: {id: $schedule})", ID, INSIDERS),
    Row("phSchedules(where: {groupId_in: [$group]})", ID, INSIDERS, STRANGERS),
    Row("phSchedulesConnection(where: {groupId_in: [$group]})", PAGE, INSIDERS, STRANGERS),
    Row("syncSet(name: $sync_set)", NAME, USERS - OUTSIDER, OUTSIDER),
    Row("generation(id: $generation)", ID, USERS - OUTSIDER, OUTSIDER),
    Row("generations(where: {group: $group})", PAGE, USERS - OUTSIDER, OUTSIDER),
    Row("syncSets(group: $group)", NAME, USERS - OUTSIDER, OUTSIDER),
]
SUBSCRIPTIONS = [Row("workload(id: $job)", "{ phase }", USERS - OUTSIDER, OUTSIDER)]

RENAME = 'data: {displayName: "Renamed"}'
STAGES = f'stages: [{{name: "only", roles: [{{{WORK}}}]}}]'
SIZE = "cpuLimit: 1, memoryLimit: 1"
GROUP_IMAGE = 'name: $new_name, url: "example.com/lab:1", groupName: $group_name'
SCRATCH = 'mountPath: "/scratch", source: {emptyDir: {}}'
VALUES = 'values: [{key: "k", value: "v"}]'
LOGIN = "login: $member_name, publicKey: $public_key, uaiClass: $private_class"
TREE, NODE = "{ tree { nodes { id } } }", 'id: "root-team", dryRun: true'
# It takes away what other rows need, so those whom it serves call it last.
DELETE_TREE = Row("deleteQuotaTree", "{ nodes { id } }", ADMINS)

MUTATIONS = [
    Row(f"launch({LAUNCH})", ID, MEMBERS),
    Row(f'launchMany({LAUNCH}, variants: [[{{name: "A", value: "1"}}]])', ID, MEMBERS),
    Row("cancelWorkload(id: $new_job)", ID, MEMBER | MANAGERS, OUTSIDER),
    Row("cancelWorkloads(where: {label: $new_label})", ID, MEMBER | MANAGERS, OUTSIDER),
    Row("extendWorkload(id: $job, activeDeadlineSeconds: 7200)", ID, MEMBER | MANAGERS, OUTSIDER),
    Row('setQuotaTree(tree: {name: "root"}, dryRun: true)', TREE, ADMINS),
    Row('createQuotaNode(data: {name: "new", parentId: "root"}, dryRun: true)', TREE, ADMINS),
    Row(f'updateQuotaNode({NODE}, data: {{name: "renamed"}})', TREE, ADMINS),
    Row(f"deleteQuotaNode({NODE})", TREE, ADMINS),
    DELETE_TREE,
    Row(f"createPhJob({JOB})", ID, MEMBERS),
    Row("rerunPhJob(where: {id: $job})", ID, MEMBERS),
    Row("cancelPhJob(where: {id: $new_job})", ID, MEMBERS),
    Row(f"createPhSchedule({JOB})", ID, MEMBERS),
    Row(f"updatePhSchedule(where: {{id: $schedule}}, {JOB})", ID, MEMBERS),
    Row("runPhSchedule(where: {id: $schedule})", "{ job { id } }", MEMBERS),
    Row("deletePhSchedule(where: {id: $new_schedule})", ID, MEMBERS),
    Row(f"createSyncSet(data: {{name: $new_name, group: $group, {STAGES}}})", NAME, MEMBERS),
    Row(f"updateSyncSet(name: $sync_set, {RENAME})", NAME, MEMBERS, OUTSIDER),
    Row("startGeneration(syncSet: $sync_set)", ID, MEMBERS, OUTSIDER),
    Row("resumeGeneration(id: $generation)", ID, MEMBERS, OUTSIDER),
    Row("cancelGeneration(id: $new_generation)", ID, MEMBERS | ADMINS, OUTSIDER),
    Row("deleteSyncSet(name: $new_sync_set)", NAME, MEMBERS | ADMINS, OUTSIDER),
    Row("apply(text: $new_manifest)", "{ objects { name } }", ADMINS),
    Row("createApiToken(data: {name: $new_name, scopes: [READ]})", "{ token }", PEOPLE),
    Row("deleteApiToken(id: $new_token)", ID, MEMBER | ADMINS, LEAD | OUTSIDER),
    Row("addSshKey(publicKey: $new_public_key)", ID, PEOPLE),
    Row("deleteSshKey(id: $new_ssh_key)", ID, MEMBER | ADMINS, LEAD | OUTSIDER),
    Row(f"openLogin(data: {{id: $new_login_id, {LOGIN}}})", ID, BROKER),
    Row("renewLogins(ids: [$login])", "{ uai }", BROKER),
    Row("signLoginKey(id: $login, publicKey: $new_public_key)", "", BROKER),
    Row("closeLogins(ids: [$new_login_id])", "", BROKER),
    Row("revokeApiToken", ID, PEOPLE),
    Row("createServiceAccount(group: $group, name: $new_name)", ID, MANAGERS),
    Row("deleteServiceAccount(id: $new_bot)", ID, MANAGERS, OUTSIDER),
    Row(f"setGroupSecret(group: $group, name: $new_name, {VALUES})", NAME, MANAGERS),
    Row("deleteGroupSecret(group: $group, name: $new_group_secret)", NAME, MANAGERS),
    Row(f"createInstanceType(data: {{name: $new_name, {SIZE}}})", ID, ADMINS),
    Row(f"updateInstanceType(where: {{id: $size}}, {RENAME})", ID, ADMINS),
    Row("deleteInstanceType(where: {id: $new_size})", ID, ADMINS),
    Row('createResourceClass(data: {name: $new_name, memoryShare: "1Gi"})', ID, ADMINS),
    Row(f"updateResourceClass(where: {{id: $new_class}}, {RENAME})", ID, ADMINS),
    Row("deleteResourceClass(where: {id: $new_class})", ID, ADMINS),
    Row(f"createImage(data: {{{GROUP_IMAGE}}})", ID, MANAGERS),
    Row(f"updateImage(where: {{id: $image}}, {RENAME})", ID, MANAGERS),
    Row("deleteImage(where: {id: $new_image})", ID, MANAGERS),
    Row('createDataset(data: {name: $new_name, type: "env", variables: {A: "1"}})', ID, ADMINS),
    Row(f"updateDataset(where: {{id: $dataset}}, {RENAME})", ID, ADMINS),
    Row("deleteDataset(where: {id: $new_dataset})", ID, ADMINS),
    Row("regenerateUploadServerSecret(where: {id: $dataset})", ID, ADMINS, answer="not offered"),
    Row("createUaiClass(data: {image: $login_image})", ID, ADMINS),
    Row("createUai(data: {group: $group, publicKey: $new_public_key})", ID, MEMBERS),
    Row("deleteUai(id: $new_uai)", ID, MEMBER | ADMINS, LEAD | OUTSIDER),
    Row('updateUaiClass(where: {id: $uai_class}, data: {comment: "New"})', ID, ADMINS),
    Row("deleteUaiClass(where: {id: $new_uai_class})", ID, ADMINS),
    Row(f"createUaiVolume(data: {{volumeName: $new_name, {SCRATCH}}})", ID, ADMINS),
    Row("updateUaiVolume(where: {id: $uai_volume}, data: {readOnly: true})", ID, ADMINS),
    Row("deleteUaiVolume(where: {id: $new_uai_volume})", ID, ADMINS),
    Row('createSecret(data: {name: $new_name, type: opaque, secret: "key"})', ID, ADMINS),
    Row(f"updateSecret(where: {{id: $secret}}, {RENAME})", ID, ADMINS),
    Row("deleteSecret(where: {id: $new_secret})", ID, ADMINS),
    Row("createGroup(data: {name: $new_name})", ID, ADMINS),
    Row(f"updateGroup(where: {{id: $group}}, {RENAME})", ID, MANAGERS),
    Row("deleteGroup(where: {id: $new_group})", ID, ADMINS),
    Row("createUser(data: {username: $new_name})", ID, ADMINS),
    Row('updateUser(where: {id: $member}, data: {predefinedEnvs: "{}"})', ID, ADMINS | HUB),
    Row("deleteUser(where: {id: $new_user})", ID, ADMINS),
    Row("resetPassword(id: $new_user, password: $new_name)", ID, ADMINS),
    Row('sendEmail(id: $new_user, resetActions: ["VERIFY_EMAIL"])', ID, ADMINS),
    Row('sendMultiEmail(in: [$new_user], resetActions: ["VERIFY_EMAIL"])', "{ status }", ADMINS),
    Row("updateSystem(data: {smtp: {fromDisplayName: $new_name}})", "{ smtp { host } }", ADMINS),
    Row('notifyNotebookEvent(data: {notebookStatus: "Success"})', "", HUB),
    Row('notifyPhJobEvent(data: {id: $job, type: "Succeeded"})', "", HUB),
]

# Each is a value that only some callers may read. `hidden` marks it wherever it is stored.
OF_THE_GROUP = {"dataset-variable", "tracking-variable", "artifact-variable"}
OF_ITS_WORK = {"command", "log", "stage-command", "recurring-command"}


def hidden(what):
    return f"hidden-{what}-here"


class Site:
    """One group with one of everything, another group, and every kind of caller."""

    def __init__(self, world, http):
        self.world, self.admin = world, world.admin
        self._http = http

    async def build(self):
        world, admin = self.world, self.admin
        self.team, self.other, _ = await asyncio.gather(
            world.team(size={"gpuLimit": 0}), world.team(), world.node("k80")
        )
        team = self.team
        self.lead, self.inside_admin = await asyncio.gather(world.person(team), world.person(team))
        await admin.update("User", self.inside_admin.id, isAdmin=True)
        await admin.update("Image", team.image, groupName=team.name)
        await admin.update(
            "Group",
            team.id,
            admins=self.lead.name,
            jobMaxActiveDeadlineSeconds=7200,
            trackingEnvs=[{"name": "TRACK", "value": hidden("tracking-variable")}],
            artifactEnvs=[{"name": "STORE", "value": hidden("artifact-variable")}],
        )
        self.callers = {
            "anonymous": admin.with_token(""),
            "member": team.api,
            "member of another group": self.other.api,
            "group admin": self.lead.api,
            "read-only token": await self.inside_admin.api.new_token("READ"),
            "an administrator's BROKER token": await self.inside_admin.api.new_token("BROKER"),
            "shared secret": admin.with_token(SHARED_SECRET),
            "administrator": self.inside_admin.api,
            "administrator outside the group": admin,
        }
        self.objects = {
            "group": team.id,
            "group_name": team.name,
            "member": team.member.id,
            "member_name": team.member.name,
            "login_image": self.other.image,
            "size": team.size,
            "image": team.image,
            "command": "true",
            "dataset": await self.new_dataset(groups=connect(team), launchGroupOnly=False),
            "secret": await self.new_secret(),
        }
        volume = self.objects["uai_volume"] = await self.new_uai_volume()
        self.objects["uai_class"] = await self.new_uai_class(
            volumes=[volume], groups=connect(team), default=True, publicIp=True
        )
        self.objects["uai"] = await self.new_uai()
        self.objects["sync_set"] = await self.new_sync_set()
        # One that had succeeded could not be resumed.
        endless = await Pipeline.of(team, stage(team, "only", command="sleep infinity"))
        self.objects["generation"] = (await endless.start())["id"]
        run = PondRun("loader", unique("run"), team.namespace, Party(team.id, team.name))
        await world.kube.create(
            DATA_PONDS, data_pond_manifest(run, Pond(name="raw", size=1), "hub")
        )
        self.objects["schedule"] = await self.new_schedule()
        await asyncio.gather(self.new_bot(), self.new_group_secret())
        self.objects["public_key"] = await self.new_public_key()
        await team.api.add_ssh_key(self.objects["public_key"])

    async def log_in(self):
        self.objects["private_class"] = await self.new_uai_class(groups=connect(self.team))
        self.objects["login"] = await self.new_login_id()
        opening = await self.filled(f"mutation {{ openLogin(data: {{id: $login, {LOGIN}}}) {ID} }}")
        await self.callers[min(BROKER)].field(opening)

    async def filled(self, text):
        for word in set(re.findall(r"\$(\w+)", text)):
            value = await getattr(self, word)() if word.startswith("new_") else self.objects[word]
            text = re.sub(rf"\${word}\b", lambda _, value=value: json.dumps(value), text)
        return text

    async def ask(self, api, document):
        """The whole answer, since an error could tell a secret too."""
        if document.startswith("subscription"):
            async with by_events(api, document) as answers:
                return await anext(answers)
        headers = {"Authorization": f"Bearer {api.token}"} if api.token else {}
        url = f"{api.url}/api/graphql"
        return (await self._http.post(url, json={"query": document}, headers=headers)).json()

    async def changes_since(self, moment):
        query = """query($since: DateTime) { audit(where: {since: $since}, first: 1000) {
          nodes { actor action subjects outcome } } }"""
        records = (await self.admin.field(query, since=moment.isoformat()))["nodes"]
        return [r for r in records if r["outcome"] != "UNDONE" and r["actor"] != "moorage"]

    async def new_name(self):
        return unique("new")

    async def new_job(self, **data):
        return (await self.team.launch(command="sleep 600", **data))["id"]

    async def new_label(self):
        label = unique("label")
        await self.new_job(labels=[label])
        return label

    async def new_sync_set(self):
        only = stage(self.team, "only", command=f"echo {hidden('stage-command')}")
        return (await create_set(self.team, only))["name"]

    async def new_generation(self):
        return (await Pipeline(self.objects["sync_set"], self.team.api).start())["id"]

    async def new_schedule(self):
        job = recurring_job(self.team, command=f"echo {hidden('recurring-command')}")
        return (await self.team.api.create("PhSchedule", **job))["id"]

    async def new_manifest(self):
        header = {"apiVersion": "primehub.io/v1alpha1", "kind": "Image"}
        metadata = {"name": unique("applied"), "namespace": "hub"}
        return json.dumps({**header, "metadata": metadata, "spec": {"url": "example.com/a:1"}})

    async def new_token(self):
        query = 'mutation { createApiToken(data: {name: "t", scopes: [READ]}) { apiToken { id } } }'
        return (await self.team.api.field(query))["apiToken"]["id"]

    async def new_public_key(self):
        return new_key_pair().public

    async def new_ssh_key(self):
        return (await self.team.api.add_ssh_key(await self.new_public_key()))["id"]

    async def new_login_id(self):
        return new_id(20)

    async def new_bot(self):
        query = """mutation($group: String!, $name: String!) {
          createServiceAccount(group: $group, name: $name) { id } }"""
        return (await self.admin.field(query, group=self.team.id, name=unique("bot")))["id"]

    async def new_group_secret(self):
        query = """mutation($group: String!, $name: String!, $values: [SecretValueInput!]!) {
          setGroupSecret(group: $group, name: $name, values: $values) { name } }"""
        values = [{"key": hidden("secret-key"), "value": hidden("group-secret")}]
        made = await self.admin.field(query, group=self.team.id, name=unique("own"), values=values)
        return made["name"]

    async def new_size(self):
        return await self.world.size(self.team)

    async def new_class(self):
        return await self._new("ResourceClass", memoryShare="1Gi")

    async def new_image(self, **data):
        return await self._new("Image", url="example.com/a:1", groupName=self.team.name, **data)

    async def new_dataset(self, **data):
        return await self._new(
            "Dataset", type="env", variables={"KEY": hidden("dataset-variable")}, **data
        )

    async def new_uai_class(self, **data):
        return await self._new("UaiClass", image=self.other.image, **data)

    async def new_uai(self):
        return (await self.team.api.create("Uai", publicKey=await self.new_public_key()))["id"]

    async def new_uai_volume(self):
        source = {"hostPath": {"path": f"/{hidden('volume-source')}"}}
        return await self._new("UaiVolume", volumeName=unique("v"), mountPath="/v", source=source)

    async def new_secret(self):
        login = {"username": "robot", "password": hidden("registry-password")}
        return await self._new("Secret", type="kubernetes", registryHost="example.com", **login)

    async def new_group(self):
        return await self._new("Group")

    async def new_user(self):
        name = unique("new")
        return (await self.admin.create("User", username=name, email=f"{name}@example.com"))["id"]

    async def _new(self, kind, **data):
        return (await self.admin.create(kind, name=unique("new"), **data))["id"]


@pytest.fixture
async def site(world, http):
    site = Site(world, http)
    await site.build()
    return site


@pytest.fixture
async def mail_server(world):
    """Takes any mail, and drops it."""

    async def converse(reader, writer):
        writer.write(b"220 ready\r\n")
        while line := await reader.readline():
            if line.upper().startswith(b"DATA"):
                writer.write(b"354 go on\r\n")
                await reader.readuntil(b"\r\n.\r\n")
            writer.write(b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n")
        writer.close()

    before = (await world.realm.call("GET"))["smtpServer"]
    async with await asyncio.start_server(converse, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        smtp = {"host": "127.0.0.1", "port": str(port), "from": "site@example.com"}
        await world.realm.call("PUT", body={"smtpServer": smtp})
        read = partial(world.admin.field, "{ system { smtp { port } } }")
        await until(read, {"smtp": {"port": port}})
        yield
        await world.realm.call("PUT", body={"smtpServer": before})


def has_a_value(data):
    if isinstance(data, dict):
        data = list(data.values())
    return any(map(has_a_value, data)) if isinstance(data, list) else data is not None


def outcome(answer):
    if "errors" not in answer:
        return "served" if has_a_value(answer["data"]) else "nothing"
    error = answer["errors"][0]
    if has_a_value(answer.get("data")):
        return f"served in part: {error}"
    if "does not offer" in error["message"]:
        return "not offered"
    return {
        "UNAUTHENTICATED": "unauthenticated",
        "FORBIDDEN": "refused",
        "NOT_AUTH": "refused",
        "NOT_FOUND": "nothing",
        "RESOURCE_NOT_FOUND": "nothing",
    }.get(error["extensions"]["code"], str(error))


async def a_few_at_a_time(calls):
    turn = asyncio.Semaphore(6)

    async def in_turn(call):
        async with turn:
            return await call

    return await asyncio.gather(*map(in_turn, calls))


def test_the_table_has_every_root_field():
    assert sorted(row.field for row in QUERIES) == sorted(SCHEMA.query_type.fields)
    assert sorted(row.field for row in MUTATIONS) == sorted(SCHEMA.mutation_type.fields)
    assert sorted(row.field for row in SUBSCRIPTIONS) == sorted(SCHEMA.subscription_type.fields)


async def test_every_root_field_as_every_caller(world, site, mail_server):
    await world.leaf(site.team)
    site.objects["job"] = await site.new_job()
    await site.log_in()
    for caller in PEOPLE:
        await site.callers[caller].new_token("READ")
    rows, wrong = [*QUERIES, *SUBSCRIPTIONS, *MUTATIONS], []

    def write(row):
        operation = (
            "query" if row in QUERIES else "mutation" if row in MUTATIONS else "subscription"
        )
        return site.filled(f"{operation} {{ {row.call} {row.selection} }}")

    async def check(row, caller, document=None):
        seen = outcome(await site.ask(site.callers[caller], document or await write(row)))
        if seen != row.expected(caller):
            wrong.append(f"{row.field} as {caller}: {seen}, not {row.expected(caller)}")

    documents = await a_few_at_a_time(map(write, rows))
    started = datetime.now(UTC)
    await a_few_at_a_time(
        check(row, caller, document)
        for row, document in zip(rows, documents, strict=True)
        for caller in CALLERS - row.served
    )
    made_anyway = await site.changes_since(started)
    rows.remove(DELETE_TREE)
    await a_few_at_a_time(check(row, caller) for row in rows for caller in row.served)
    for caller in DELETE_TREE.served:
        await world.leaf(site.team)
        await check(DELETE_TREE, caller)
    assert not wrong, "\n".join(sorted(wrong))
    assert not made_anyway


def every_path(row, depth):
    """The row's call, with all that can be selected beneath it down to `depth` objects."""
    fragments = {}

    def selection(field, depth):
        kind = get_named_type(field.type)
        if is_leaf_type(kind):
            return ""
        name = f"{kind.name}{depth}"
        if name not in fragments:
            parts = [
                f"{key} {selection(each, depth - 1)}"
                for key, each in kind.fields.items()
                # That number costs a call to Keycloak for each user.
                if key != "apiTokenCount" and (depth or is_leaf_type(get_named_type(each.type)))
            ]
            fragments[name] = f"fragment {name} on {kind.name} {{ __typename {' '.join(parts)} }}"
        return f"{{ ...{name} }}"

    root = selection(SCHEMA.query_type.fields[row.field], depth)
    return f"{{ {row.call} {root} }} {' '.join(fragments.values())}"


async def test_what_each_caller_can_reach_by_any_path(world, site):
    team, other, admin, inside_admin = site.team, site.other, site.admin, site.inside_admin.api
    # People who are in both groups are the bridge that a path from the other one could take.
    bridge = connect(team.member, site.inside_admin)
    await admin.update("Group", other.id, users=bridge, admins=other.member.name)
    await admin.update("Image", team.image, groups=connect(other))
    variables = json.dumps({"KEY": hidden("own-variable")})
    await admin.update("User", team.member.id, predefinedEnvs=variables)
    # The log has words that the command lacks.
    job, notebook = await asyncio.gather(
        team.running(
            command=f"echo $WORDS; sleep 600; echo {hidden('command')}",
            env=[{"name": "WORDS", "value": hidden("log")}],
        ),
        team.launch(kind="NOTEBOOK"),
    )
    site.objects["job"] = job["id"]
    await until(lambda: team.api.workload(job, "{ logs }"), lambda seen: seen["logs"])
    token = (await team.api.workload(notebook, "{ url }"))["url"].partition("token=")[2]

    of_members = OF_THE_GROUP | OF_ITS_WORK | {"secret-key"}
    near, far = 2, 3
    probes = {
        "the owner": (team.api, far, of_members | {"own-variable", "notebook-token"}),
        "the owner's read-only token": (
            await team.api.new_token("READ"),
            near,
            of_members | {"own-variable"},
        ),
        "the group's admin": (site.lead.api, far, of_members),
        "another group's admin": (other.api, far, set()),
        "an administrator": (admin, near, of_members | {"own-variable", "volume-source"}),
        "the shared secret": (site.callers["shared secret"], near, OF_THE_GROUP | {"own-variable"}),
        "an administrator's LAUNCH token": (await admin.new_token("LAUNCH"), far, set()),
        "the LAUNCH token of an administrator in the group": (
            await inside_admin.new_token("LAUNCH"),
            far,
            OF_THE_GROUP | {"secret-key"},
        ),
        "an administrator's token that is tied to the other group": (
            await inside_admin.new_token("ADMIN", groups=[other.id]),
            far,
            set(),
        ),
    }
    wrong = []

    async def probe(who, api, depth, allowed):
        found = {}
        for row in QUERIES:
            # Most paths start at `me`. Whoever sees the whole site would get all of it from there.
            document = every_path(row, depth + (row.field == "me" and depth == far))
            answer = await site.ask(api, await site.filled(document))
            if outcome(answer) not in ("served", "nothing", "refused"):
                wrong.append(f"{who}, under {row.field}: {outcome(answer)}")
            text = json.dumps(answer).replace(token, hidden("notebook-token"))
            found |= dict.fromkeys(re.findall(hidden("([a-z-]+?)"), text), row.field)
        wrong.extend(f"{who} reads the {x} under {found[x]}" for x in found.keys() - allowed)
        wrong.extend(f"{who} cannot read the {x}" for x in allowed - found.keys())

    await asyncio.gather(*(probe(who, *rest) for who, rest in probes.items()))
    # A group's admin may look up any user, in order to add them.
    await admin.update("Group", other.id, users=disconnect(team.member))
    await probe("an admin who shares no group with the owner", other.api, near, set())
    assert not wrong, "\n".join(sorted(wrong))


PRIVILEGED_IN_A_GROUP = {
    "quotaCpu": 64,
    "quotaMemory": 64,
    "quotaGpu": 8,
    "projectQuotaCpu": 64,
    "projectQuotaMemory": 64,
    "projectQuotaGpu": 8,
    "namespace": "hub",
    "queue": "root-team",
    "classQuotas": {"nvidia.tesla.k80": 9},
    "enabledSharedVolume": False,
    "sharedVolumeCapacity": 100,
    "homeSymlink": False,
    "launchGroupOnly": False,
    "userVolumeCapacity": 100,
    "enabledDeployment": True,
    "maxDeploy": 9,
    "jobMaxActiveDeadlineSeconds": 9999,
}
OPEN_IN_A_GROUP = {"displayName", "admins", "users", "jobDefaultActiveDeadlineSeconds"}
MLFLOW = {"trackingUri", "uiUrl", "trackingEnvs", "artifactEnvs"}
WITHOUT_EFFECT = {"name", "writable", "datasets", "images", "instanceTypes"}


def test_every_field_of_a_group_is_privileged_or_not():
    known = PRIVILEGED_IN_A_GROUP.keys() | OPEN_IN_A_GROUP | MLFLOW | WITHOUT_EFFECT
    assert known == SCHEMA.type_map["GroupUpdateInput"].fields.keys()


async def test_what_only_an_administrator_may_set(world, site):
    team, other, admin, lead = site.team, site.other, site.admin, site.lead.api
    await world.leaf(team)
    limits = {name: 4 for name in PRIVILEGED_IN_A_GROUP if re.search("[qQ]uota[A-Z]", name)}
    await admin.update("Group", team.id, enabledSharedVolume=True, sharedVolumeCapacity=1, **limits)
    secret, everyone = (
        site.objects["secret"],
        await world.realm.call("GET", "group-by-path/everyone"),
    )
    private = await site.new_image(useImagePullSecret=secret, groups=connect(other))
    # A role that outlived its image, and that every group holds.
    orphan = unique("orphan")
    await world.realm.call("POST", "roles", {"name": f"img:{orphan}"})
    await world.realm.grant(f"img:{orphan}", everyone["id"])
    await site.new_group()  # Any change has the server read the realm's news.

    def attempts(api):
        def create_image(**data):
            image = {"name": unique("own"), "url": "example.com/a:1", "groupName": team.name}
            return api.create("Image", **image | data)

        group, image = partial(api.update, "Group", team.id), partial(api.update, "Image")
        for field, value in PRIVILEGED_IN_A_GROUP.items():
            yield field, group(**{field: value})
        for field in (*limits, "namespace", "sharedVolumeCapacity", "jobMaxActiveDeadlineSeconds"):
            yield f"clearing {field}", group(**{field: None})
        for what, data in {
            "global": {"global": True},
            "a grant to another group": {"groups": connect(other)},
            "a grant to everyone": {"groups": {"connect": [{"id": everyone["id"]}]}},
            "a pull secret": {"useImagePullSecret": secret},
            "another groupName": {"groupName": other.name},
            "loginDefault": {"loginDefault": True},
            "no groupName": {"groupName": None},
        }.items():
            yield f"{what}, in a new image", create_image(**data)
            yield f"{what}, in its image", image(team.image, **data)
        yield "global, under an old role's name", create_image(name=orphan, **{"global": True})
        yield "taking the site's image", image(other.image, groupName=team.name)
        yield "a grant of the site's image", image(other.image, groups=connect(team))
        yield "another group's grant", image(private, groups={"disconnect": [{"id": other.id}]})
        for field in ("url", "urlForGpu"):
            yield f"{field} under a pull secret", image(private, **{field: "example.org/b:1"})
        yield "isAdmin", api.update("User", site.lead.id, isAdmin=True)
        yield "isAdmin of a new user", api.create("User", username=unique("new"), isAdmin=True)
        yield "joining another group", api.update("Group", other.id, users=connect(site.lead))
        yield "a BROKER token", api.new_token("BROKER")
        yield "a token for another group", api.new_token("READ", groups=[other.id])

    # An administrator's token that is tied to the group is no more than its admin's.
    await admin.update("Group", team.id, admins=f"{site.lead.name},{site.inside_admin.name}")
    tied = await site.inside_admin.api.new_token("ADMIN", groups=[team.id])
    started, wrong = datetime.now(UTC), []
    for who, api in {"the group's admin": lead, "a tied token": tied}.items():
        for what, attempt in attempts(api):
            [result] = await asyncio.gather(attempt, return_exceptions=True)
            if getattr(result, "code", None) not in ("NOT_AUTH", "FORBIDDEN"):
                wrong.append(f"{what}, as {who}: {result!r}")
    assert not wrong, "\n".join(wrong)
    for data in ({"isAdmin": True}, {"enabled": False}, {"groups": connect(other)}):
        with refused("NOT_AUTH"):
            await site.callers["shared secret"].update(
                "User", site.lead.id, predefinedEnvs="{}", **data
            )
    assert not await site.changes_since(started)
    await world.realm.call("DELETE", f"roles/img:{orphan}")
