"""What PrimeHub's web UI sends: its own documents, its whole forms, and its preflight."""

import asyncio
import base64
import email
import json
import re
from datetime import timedelta
from types import SimpleNamespace

import graphql
import jwt
import pytest
from aiosmtpd.smtp import SMTP, AuthResult

from graphql_api.api.schema import build_schema
from graphql_api.backends.resources import SECRETS
from graphql_api.backends.sql import Database
from graphql_api.base.clock import utc_now
from graphql_api.pipelines.generation_tables import timelines
from tests.support.api import connect, disconnect, refused
from tests.support.primehub_schema import expected_signatures
from tests.support.sync_sets import recurring_job
from tests.support.waiting import until
from tests.support.world import unique

MASK = "******"
NO_CHANGE = {"connect": [], "disconnect": []}
LOGIN = {"registryHost": "example.com", "username": "bot", "password": "tide"}
UPDATE_SYSTEM = "mutation($data: SystemUpdateInput!) { updateSystem(data: $data) { __typename } }"
PAGES = set()


class AddTypename(graphql.Visitor):
    def leave_selection_set(self, node, _key, parent, *_):
        if isinstance(parent, graphql.OperationDefinitionNode):
            return None
        typename = graphql.FieldNode(name=graphql.NameNode(value="__typename"))
        return graphql.SelectionSetNode(selections=(*node.selections, typename))


class Page:
    """The documents of one page of the UI."""

    def __init__(self, folder, admin):
        self.unsent = {file.stem for file in folder.iterdir()}
        self._folder = folder
        self._admin = admin

    async def __call__(self, name, id_=None, *, api=None, **variables):
        """The first root field. `id_` is short for a `where` that names one thing."""
        self.unsent.discard(name)
        document = graphql.parse((self._folder / f"{name}.graphql").read_text())
        query = graphql.print_ast(graphql.visit(document, AddTypename()))
        where = {"where": {"id": id_}} if id_ else {}
        data = await (api or self._admin).execute(query, **where, **variables)
        return without_typenames(next(iter(data.values())))

    async def rows(self, name, search):
        found = await self(name, page=1, where={"search": search}, orderBy={})
        assert found["pageInfo"] == {"currentPage": 1, "totalPage": 1}
        return [edge["node"] for edge in found["edges"]]


def page(folder):
    """The test gets that page as `ui`, and fails unless it sends every document of it."""
    PAGES.add(folder)
    return pytest.mark.parametrize("ui", [folder], indirect=True)


@pytest.fixture
def ui(request, real_data, world):
    page = Page(real_data / "primehub-ui" / request.param, world.admin)
    yield page
    assert page.unsent == set()


def without_typenames(value):
    if isinstance(value, dict):
        return {k: without_typenames(v) for k, v in value.items() if k != "__typename"}
    return [*map(without_typenames, value)] if isinstance(value, list) else value


def form(read, *without, **edits):
    """All that was read goes back, changed or not."""
    return {k: v for k, v in read.items() if k not in ("id", *without)} | edits


def has(seen, **wanted):
    return {name: seen[name] for name in wanted} == wanted


def ids(rows):
    return [row["id"] for row in rows]


@pytest.fixture
async def group(world):
    name = unique("group")
    return SimpleNamespace(id=(await world.admin.create("Group", name=name))["id"], name=name)


@pytest.fixture
async def site(world):
    """The group `everyone`. Afterwards the site's settings are as they were."""
    [everyone] = await world.realm.call("GET", "groups", search="everyone", exact=True)
    realm = await world.realm.call("GET")
    yield everyone["id"]
    cleared = {"timezone": None, "defaultUserVolumeCapacity": None, "smtp": {"host": None}}
    await world.admin.execute(UPDATE_SYSTEM, data={"org": {"name": None, "logo": None}, **cleared})
    await world.realm.call("PUT", body={"displayName": realm["displayName"]})


async def test_system_settings_leave_the_realms_other_settings_alone(world, site):
    await world.realm.call("PUT", body={"oauth2DeviceCodeLifespan": 777})
    await world.admin.execute(UPDATE_SYSTEM, data={"org": {"name": "Harbour"}})
    realm = await world.realm.call("GET")
    assert (realm["displayName"], realm["oauth2DeviceCodeLifespan"]) == ("Harbour", 777)


class Mailbox:
    def __init__(self):
        self.mails, self.passwords = [], []

    async def handle_DATA(self, _server, _session, envelope):  # noqa: N802
        self.mails.append(email.message_from_bytes(envelope.content))
        return "250 OK"

    def authenticate(self, _server, _session, _envelope, _mechanism, login):
        self.passwords.append(login.password.decode())
        return AuthResult(success=True)

    def take(self):
        """By address: the actions that the mail's link asks for, and the seconds that it lasts."""
        taken, self.mails = self.mails, []
        return {mail["To"]: self._link(mail) for mail in taken}

    def _link(self, mail):
        text = mail.get_payload(0).get_payload(decode=True).decode()
        claims = jwt.decode(re.search(r"key=([-\w.]+)", text)[1], options={"verify_signature": 0})
        return set(claims["rqac"]), round(claims["exp"] - claims["iat"], -1)


@pytest.fixture
async def mailbox(world, site):
    box = Mailbox()
    options = {"hostname": "localhost", "authenticator": box.authenticate}
    async with await asyncio.get_running_loop().create_server(
        lambda: SMTP(box, auth_require_tls=False, **options), "127.0.0.1", 0
    ) as server:
        box.smtp = {
            "host": "127.0.0.1",
            "port": server.sockets[0].getsockname()[1],
            "from": "cluster@example.com",
            "enableAuth": True,
            "username": "mailer",
        }
        await world.admin.execute(UPDATE_SYSTEM, data={"smtp": {**box.smtp, "password": "tide"}})
        yield box


def test_every_page_has_a_test(real_data):
    root = real_data / "primehub-ui"
    assert {str(file.parent.relative_to(root)) for file in root.rglob("*.graphql")} == PAGES


def test_the_schema_has_all_of_primehubs_types_fields_and_arguments():
    offered = {}
    for name, type_ in graphql.build_schema(str(build_schema())).type_map.items():
        offered |= {f"{name}.{value}": "enum" for value in getattr(type_, "values", ())}
        for field_name, field in getattr(type_, "fields", {}).items():
            offered[f"{name}.{field_name}"] = str(field.type)
            for argument, declared in getattr(field, "args", {}).items():
                offered[f"{name}.{field_name}({argument})"] = str(declared.type)

    wrong = {
        k: (v, offered.get(k)) for k, v in expected_signatures().items() if offered.get(k) != v
    }
    assert wrong == {}


@page("me")
async def test_the_portal_reads_its_user(world, ui):
    team = await world.team(quotaGpu=2)

    me = await ui("CurrentUser", api=team.api)

    assert has(me, username=team.member.name, isAdmin=False, enableInviteUsers=False)
    everyone, own = me["groups"]
    assert (everyone["name"], own["name"], own["quotaGpu"]) == ("everyone", team.name, 2)
    [size], [image] = own["instanceTypes"], own["images"]
    assert has(size, id=team.size, gpuLimit=1, **{"global": False})
    assert has(size["spec"], **{"limits.cpu": 1, "limits.memory": "1G"})
    assert has(image, id=team.image, isReady=True, urlForGpu="example.com/cpu:1")
    assert await ui("GetApiTokenCount", api=team.api) == {"apiTokenCount": 0}


@page("instance-types")
async def test_the_instance_types_page(world, ui, group):
    name, spot = unique("size"), {"operator": "Exists", "key": "spot", "effect": "None"}
    sizes = {"cpuLimit": 2, "memoryLimit": 0.5, "gpuLimit": 0, "gpuResourceName": ""}
    placing = {"nodeSelector": {"disk": "ssd"}, "tolerations": {"set": [spot]}}
    payload = {"name": name, "displayName": "", "global": False, "cpuRequest": 1}

    created = await ui("CreateInstanceTypeMutation", payload=payload | sizes | placing)
    [row] = await ui.rows("InstanceTypesQuery", name.upper())
    assert has(row, id=created["id"], displayName=name, **sizes)

    edited = form(row, cpuRequest=None, nodeSelector={}, groups=NO_CHANGE | connect(group))
    updated = await ui("UpdateInstanceTypeMutation", name, payload=edited)
    assert has(updated, cpuRequest=None, nodeSelector=None)
    assert ids(updated["groups"]) == [group.id]
    assert await ui.rows("InstanceTypesQuery", name) == [row]
    kept = await world.admin.read("InstanceType", name, "tolerations { operator key effect }")
    assert kept == {"tolerations": [spot]}

    assert await ui("DeleteInstanceTypeMutation", name) == {"id": name}
    assert await ui.rows("InstanceTypesQuery", name) == []


@page("images")
async def test_the_images_page(world, ui, group):
    name = unique("image")
    data = {"name": name, "type": "both", "url": "example.com/cpu:1", "urlForGpu": None}
    await ui("CreateImageMutation", data={**data, "useImagePullSecret": "", "global": True})

    read = await ui("ImageQuery", name)
    assert has(read, urlForGpu=data["url"], groups=[], jobStatus=None, **{"global": True})
    edits = {"urlForGpu": "example.com/gpu:1", "global": False}
    edited = form(read, "logEndpoint", "isReady", "spec", "jobStatus", "imageSpec", **edits)
    updated = await ui("UpdateImageMutation", name, data=edited | {"groups": connect(group)})

    assert has(updated, url=data["url"], groupName=None, **edits)
    assert ids(updated["groups"]) == [group.id]
    assert ids(await ui.rows("ImagesQuery", name)) == [name]
    assert name in ids(await ui("BaseImagesQuery"))


@page("group-images")
async def test_the_group_images_page(world, ui):
    team, name = await world.team(), unique("own")
    await world.admin.update("Group", team.id, admins=team.member.name)
    secret = await world.admin.create("Secret", name=name, type="kubernetes", **LOGIN)
    data = {"name": name, "url": "example.com/own:1", "groupName": team.name, "type": "cpu"}

    assert secret["id"] in ids(await ui("PullSecrets", api=team.api))
    blanks = {"useImagePullSecret": "", "urlForGpu": None, "description": ""}
    await ui("createImage", api=team.api, data={**data, **blanks, "groups": connect(team)})
    read = await ui("image", name, api=team.api)
    assert has(read, isReady=True, **data)
    assert await ui("deleteImage", name, api=team.api) == read
    assert await ui("image", name, api=team.api) is None


@page("volumes")
async def test_the_volumes_page(world, ui, group):
    prefix = unique("volume")
    key = await world.admin.create("Secret", name=prefix, secret="key")
    assert key["id"] in ids(await ui("GetSecrets"))
    types = {
        "env": {"variables": {"URL": "db.example.com"}},
        "git": {"url": "git@example.com:lab/data.git", "secret": key},
        "hostPath": {"hostPath": "/srv/lab"},
        "nfs": {"nfsServer": "nas.example.com", "nfsPath": "/lab"},
        "pv": {"pvProvisioning": "auto", "volumeSize": 1},
    }

    for type_, fields in types.items():
        name = f"{prefix}-{type_.lower()}"
        linked = {"secret": {"connect": key}} if "secret" in fields else {}
        groups = {"connect": [{"id": group.id, "writable": type_ == "pv"}]}
        payload = {"name": name, "type": type_, "groups": groups, "enableUploadServer": False}
        assert await ui("CreateVolumeMutation", payload=payload | fields | linked) == {"id": name}
        read = await ui("VolumeQuery", name)
        assert has(read, type=type_, volumeName=name, **fields)
        assert has(read["groups"][0], **groups["connect"][0])

        edited = form(read, "pvProvisioning", description="Edited", groups=NO_CHANGE) | linked
        updated = await ui("UpdateVolumeMutation", name, payload=edited)
        assert updated == {"id": name, "uploadServerSecret": None}
        assert await ui("VolumeQuery", name) == read | {"description": "Edited"}
        assert (await world.admin.read("Dataset", name, "launchGroupOnly"))["launchGroupOnly"]

    rows = await ui.rows("GetVolumes", prefix)
    assert [row["type"] for row in rows] == [*types]
    for name in ids(rows):
        assert await ui("DeleteVolumeMutation", name) == {"id": name}
    assert await ui.rows("GetVolumes", prefix) == []


@page("secrets")
async def test_the_secrets_page(world, ui):
    name = unique("registry")
    created = await ui("CreateSecretMutation", payload={"name": name, "type": "kubernetes"} | LOGIN)
    id_ = created["id"]

    read = await ui("SecretQuery", id_)
    assert has(read, name=name, displayName=name, **LOGIN | {"password": MASK})
    await ui("UpdateSecretMutation", id_, payload=form(read, "name", displayName="Registry"))
    assert await ui("SecretQuery", id_) == read | {"displayName": "Registry"}
    assert await ui("DeleteSecretMutation", id_) == created
    assert await world.kube.get(SECRETS, "hub", id_) is None


@page("groups")
async def test_the_groups_page(world, ui, site):
    await world.node("k80")
    team, name = await world.team(size={"memoryLimit": 1.5}), unique("Lab_B")
    job, member = await team.launch(command="sleep infinity"), team.member
    quotas = {"quotaCpu": 0.5, "quotaGpu": 0, "quotaMemory": None, "projectQuotaGpu": 4}
    data = {"name": name, "displayName": "", "enabledSharedVolume": True, "sharedVolumeCapacity": 2}
    data |= {"admins": member.name, "users": connect(member), "enabledDeployment": False}

    created = await ui("CreateGroup", data=data | quotas)
    id_ = created["id"]
    assert has(created, name=name, admins=member.name, sharedVolumeCapacity=2, **quotas)
    assert await ui.rows("GroupsConnection", name.lower()) == [created]
    members = (await ui("GetGroupUsers", id_, api=member.api))["users"]
    assert members == [{"id": member.id, "username": member.name}]

    read = await ui("Group", id_, everyoneGroupWhere={"id": site})
    assert has(read, launchGroupOnly=True, deploymentsUsage=0, datasets=[])
    shown = ("resourceStatus", "deploymentsUsage", "datasets", "images", "instanceTypes")
    await world.admin.update("Group", id_, **form(read, *shown, users=NO_CHANGE, quotaGpu=1))
    assert await ui("Group", id_, everyoneGroupWhere={"id": site}) == read | {"quotaGpu": 1}

    mlflow = {"trackingUri": "http://mlflow.example.com", "uiUrl": "https://example.com/mlflow"}
    mlflow |= {"trackingEnvs": [{"name": "OPTIONS", "value": "a=b"}], "artifactEnvs": []}
    sent = mlflow | {"trackingEnvs": [mlflow["trackingEnvs"][0] | {"__typename": "EnvVar"}]}
    assert (await ui("UpdateGroupMLflowConfig", id_, api=member.api, data=sent))["mlflow"] == mlflow
    assert await ui("DeleteGroup", id_) == {"id": id_}

    await team.api.until(job, phase="RUNNING")
    usage = await ui("GroupUsages", team.id, api=team.api)
    assert usage["resourceStatus"] == {"cpuUsage": "1", "memUsage": "1.5", "gpuUsage": "1"}
    [pod] = usage["resourceDetails"]["details"]
    assert has(pod, user=member.name, instanceType=team.size, cpu=1, mem=1.5, gpu=1)


@page("users")
async def test_the_users_page(world, ui, group, mailbox):
    ada, bob = unique("ada"), unique("bob")
    assert ids(await ui.rows("UserGroups", group.name)) == [group.id]

    payload = {"username": ada, "email": f"{ada}@example.com", "groups": connect(group)}
    id_ = (await ui("CreateUser", payload={**payload, "sendEmail": True}))["id"]
    assert mailbox.take() == {payload["email"]: ({"VERIFY_EMAIL", "UPDATE_PASSWORD"}, 86400)}
    other = await ui("CreateUser", payload={"username": bob, "email": "", "sendEmail": False})

    read = await ui("User", id_)
    assert [each["name"] for each in read["groups"]] == ["everyone", group.name]
    await world.admin.update("User", id_, **form(read, groups=NO_CHANGE, volumeCapacity=5))
    assert await ui("User", id_) == read | {"volumeCapacity": 5}

    link = {"resetActions": ["CONFIGURE_TOTP"], "expiresIn": 600}
    assert await ui("SendEmail", id=id_, **link) == {"id": id_}
    assert mailbox.take() == {payload["email"]: ({"CONFIGURE_TOTP"}, 600)}
    both = {"in": [id_, other["id"]], **link}
    with refused("USER_EMAIL_NOT_EXIST"):
        await ui("SendMultiEmail", **both)
    assert mailbox.take() == {}
    await world.admin.update("User", other["id"], email=f"{bob}@example.com")
    assert await ui("SendMultiEmail", **both) == {"status": True}
    assert mailbox.take().keys() == {payload["email"], f"{bob}@example.com"}

    assert await ui("DeleteUser", id_) == {"id": id_, "username": ada}
    assert await ui("User", id_) is None


@page("system")
async def test_the_system_page(world, ui, site):
    read = await ui("GetSystemSetting")
    assert has(read["license"], licenseStatus="unexpired", maxUser=-1)
    assert read["license"]["usage"]["maxUser"] >= 1
    assert has(read, defaultUserVolumeCapacity=20, timezone={"name": "UTC", "offset": 0})

    await ui("UpdateSystemSetting", payload=form(read, "license"))
    assert await ui("GetSystemSetting") == read

    edits = {
        "org": {"name": "Lab", "logo": {"url": "https://example.com/logo.png"}},
        "timezone": {"name": "Asia/Kolkata", "offset": 5.5},
        "smtp": read["smtp"] | {"host": "127.0.0.1", "from": "lab@example.com", "enableSSL": True},
    }
    assert await ui("UpdateSystemSetting", payload=form(read, "license", **edits)) == edits


@page("jobs")
async def test_the_jobs_page(world, ui):
    _, team = await asyncio.gather(world.node("k80"), world.team(quotaGpu=1))
    mate = await world.person(team)
    data = {"groupId": team.id, "instanceType": team.size, "image": team.image}
    job = await team.api.create("PhJob", displayName="Fit", command="sleep infinity", **data)
    await team.api.until(job, phase="RUNNING")

    read = await ui("phJob", job["id"], api=mate.api)
    assert has(read, phase="Running", reason="PodRunning", userId=team.member.id, schedule=None)
    assert read["logEndpoint"].startswith(f"{world.server.url}/api/logs/")
    with refused("NOT_AUTH"):
        await ui("phJob", job["id"])

    again = await ui("rerunPhJob", job["id"], api=team.api)
    assert has(again, displayName="Fit", command=read["command"], startTime=None)
    await until(lambda: ui("phJob", again["id"], api=team.api), lambda j: j["reason"], seconds=10)
    assert has(await ui("phJob", again["id"], api=team.api), phase="Pending", reason="OverQuota")

    assert await ui("cancelPhJob", job["id"], api=mate.api) == job
    await world.admin.delete("InstanceType", team.size)
    ended = await ui("phJob", job["id"], api=team.api)
    assert has(ended, phase="Cancelled", cancel=True)
    assert has(ended["instanceType"], id=f"{team.size}-not-found", name=team.size)


async def tick(settings, wake_the_leader):
    """Has the only schedule miss its ticks of two years, and waits until they are dealt with."""
    database, past = Database(settings["database_url"]), utc_now() - timedelta(days=730)
    is_yearly = timelines.c.schedule.startswith("0 0 1 1 *")
    await until(lambda: database.write(timelines.update().where(is_yearly).values(through=past)))
    await wake_the_leader()
    await until(lambda: database.rows(timelines.select().where(timelines.c.through > past)))
    await database.close()


@page("recurring-jobs")
async def test_the_recurring_jobs_page(world, ui, settings):
    _, team = await asyncio.gather(world.node("k80"), world.team(quotaGpu=2))
    mate, api = await world.person(team), team.api
    data = recurring_job(team, displayName="Nightly", command="echo", activeDeadlineSeconds=600)
    id_ = (await api.create("PhSchedule", **data, recurrence={"type": "inactive"}))["id"]

    def standing():
        return api.read("PhSchedule", id_, "invalid message nextRunTime userName")

    read = await ui("PhSchedule", id_, api=mate.api)
    assert has(read, **data | {"instanceType": read["instanceType"]})
    wrong = {"type": "custom", "cron": "every night"}
    edited = form(read, "groupName", instanceType=team.size, recurrence=wrong)
    await ui("UpdatePhSchedule", id_, api=mate.api, data=edited)
    assert await ui("PhSchedule", id_, api=api) == read | {"recurrence": wrong}
    assert has(seen := await standing(), invalid=True, nextRunTime=None, userName=mate.name)
    assert seen["message"].startswith("recurrence.cron: does not have five fields")
    for field, value in [("image", None), ("groupId", "other"), ("recurrence", {"type": "soon"})]:
        with refused("BAD_USER_INPUT", f"^{field}"):
            await ui("UpdatePhSchedule", id_, api=api, data={field: value})

    by_hand = (await ui("RunPhSchedule", id_, api=api))["job"]
    assert by_hand["displayName"] == "Nightly"
    await api.until(by_hand, phase="SUCCEEDED", activeDeadlineSeconds=600)

    yearly = {"command": "sleep infinity", "recurrence": {"type": "custom", "cron": "0 0 1 1 *"}}
    await ui("UpdatePhSchedule", id_, api=mate.api, data=yearly)
    for _ in ("a tick starts a job", "the next is skipped, since that is unfinished"):
        await tick(settings, lambda: ui("UpdatePhSchedule", id_, api=mate.api, data={}))
    listing = '{ phJobs(orderBy: {schedule: "asc"}) { id schedule userName } }'
    timed, _ = await until(lambda: api.field(listing), lambda jobs: len(jobs) == 2)
    assert has(timed, schedule=id_, userName=mate.name)
    assert await api.sync_set(id_, "generations { totalCount }") == {
        "generations": {"totalCount": 1}
    }
    rerun = "mutation($id: ID!) { rerunPhJob(where: {id: $id}) { schedule } }"
    assert await api.field(rerun, id=timed["id"]) == {"schedule": None}
    assert (await api.field(listing))[0] == timed

    await world.admin.update("Image", team.image, groups=disconnect(team))
    await ui("UpdatePhSchedule", id_, api=api, data={"recurrence": {"type": "weekly"}})
    lost = f'Its group is not granted the image "{team.image}".'
    assert has(await standing(), invalid=True, message=lost, nextRunTime=None)

    assert await ui("DeletePhSchedule", id_, api=mate.api) == {"id": id_}
    with refused("RESOURCE_NOT_FOUND", f'phschedules.primehub.io "{id_}" not found'):
        await ui("PhSchedule", id_, api=api)


async def test_a_browser_may_call_from_another_origin(world, http):
    url, origin = f"{world.server.url}/api/graphql", {"Origin": "https://console.example.com"}
    headers = {"authorization", "content-type", "x-primehub-use-cache", "x-primehub-job"}
    asked = {"Method": "POST", "Headers": ",".join(headers)}

    preflight = await http.options(
        url, headers=origin | {f"Access-Control-Request-{k}": v for k, v in asked.items()}
    )
    refusal = await http.post(url, json={"query": "{ me { id } }"}, headers=origin)

    assert (preflight.status_code, refusal.status_code) == (200, 401)
    assert headers <= set(preflight.headers["access-control-allow-headers"].lower().split(", "))
    for response in (preflight, refusal):
        assert response.headers["access-control-allow-origin"] == "*"
        assert "access-control-allow-credentials" not in response.headers


async def stored_secret(world, id_):
    secret = await world.kube.get(SECRETS, "hub", id_)
    return secret["type"], {k: base64.b64decode(v).decode() for k, v in secret["data"].items()}


async def test_a_secret_keeps_its_value_and_its_type(world):
    admin, name = world.admin, unique("secret")
    key = await admin.create("Secret", "id type secret", name=name, secret="private")
    pull = await admin.create("Secret", "id password", name=name, type="kubernetes", **LOGIN)
    assert key == {"id": f"gitsync-secret-{name}", "type": "opaque", "secret": MASK}
    assert pull == {"id": f"image-{name}", "password": MASK}

    await admin.update("Secret", key["id"], secret=MASK, displayName="Key")
    await admin.update("Secret", pull["id"], username="robot", password=MASK)

    assert await stored_secret(world, key["id"]) == ("Opaque", {"ssh": "private"})
    type_, data = await stored_secret(world, pull["id"])
    auths = {"example.com": {"auth": base64.b64encode(b"robot:tide").decode()}}
    assert type_ == "kubernetes.io/dockerconfigjson"
    assert json.loads(data[".dockerconfigjson"]) == {"auths": auths}
    with refused("BAD_USER_INPUT", "type: cannot change"):
        await admin.update("Secret", key["id"], type="kubernetes", **LOGIN)
    with refused("RESOURCE_CONFLICT"):
        await admin.create("Secret", name=name, secret="other")
    with refused("BAD_USER_INPUT", "secret: is missing"):
        await admin.create("Secret", name=unique("masked"), secret=MASK)


async def test_other_secrets_of_the_namespace_are_out_of_reach(world):
    admin, name = world.admin, unique("database")
    manifest = {"metadata": {"name": name, "namespace": "hub"}, "stringData": {"ssh": "theirs"}}
    await world.kube.create(SECRETS, SECRETS.header | manifest)
    own = await admin.create("Secret", name=name, secret="ours")

    listed = await admin.field("query($s: String) { secrets(where: {search: $s}) { id } }", s=name)
    assert listed == [own]
    for attempt in (admin.read, admin.update, admin.delete):
        with refused("RESOURCE_NOT_FOUND"):
            await attempt("Secret", name)
    git = {"type": "git", "url": "https://example.com/a.git", "secret": {"connect": {"id": name}}}
    with refused("RESOURCE_NOT_FOUND"):
        await admin.create("Dataset", name=name, **git)
    assert await stored_secret(world, name) == ("Opaque", {"ssh": "theirs"})


async def test_system_settings_are_kept_where_primehub_keeps_them(world, site, mailbox):
    admin, name = world.admin, unique("user")
    data = {"org": {"name": "Lab"}, "timezone": {"name": "Asia/Tokyo"}}
    smtp = {**mailbox.smtp, "fromDisplayName": "Cluster", "password": MASK}

    await admin.execute(UPDATE_SYSTEM, data={**data, "smtp": smtp})
    await admin.execute(UPDATE_SYSTEM, data={"defaultUserVolumeCapacity": 30})

    attributes = (await world.realm.call("GET", f"groups/{site}"))["attributes"]
    kept = {"org.name": ["Lab"], "timezone": ["Asia/Tokyo"], "defaultUserVolumeCapacity": ["30G"]}
    assert has(attributes, **kept)
    realm = await world.realm.call("GET")
    assert realm["displayName"] == "Lab"
    assert has(realm["smtpServer"], auth="true", user="mailer", fromDisplayName="Cluster")
    assert await admin.field("{ timezone { offset } }") == {"offset": 9}
    assert await admin.field("{ system { smtp { password } } }") == {"smtp": {"password": MASK}}

    await admin.create("User", username=name, email=f"{name}@example.com", sendEmail=True)
    assert mailbox.passwords == ["tide"]
    for field, bad in [
        ("timezone.name", {"timezone": {"name": "Mars/Olympus"}}),
        ("defaultUserVolumeCapacity", {"defaultUserVolumeCapacity": 0}),
        ("smtp.from", {"smtp": {"from": ""}}),
    ]:
        with refused("BAD_USER_INPUT", f"{field}: "):
            await admin.execute(UPDATE_SYSTEM, data=bad)


async def test_only_a_keycloak_token_makes_or_unmakes_an_administrator(world):
    admin, person, name = world.admin, await world.person(), unique("deputy")
    script = await admin.new_token("READ", "ADMIN")

    with refused("NOT_AUTH", "isAdmin: "):
        await script.update("User", person.id, isAdmin=True, firstName="Ada")
    with refused("NOT_AUTH", "isAdmin: "):
        await script.create("User", username=name, isAdmin=True)
    unchanged = await script.update("User", person.id, "isAdmin firstName", isAdmin=False)
    assert unchanged == {"isAdmin": False, "firstName": None}

    deputy = await admin.create("User", "id isAdmin", username=name, isAdmin=True)
    assert deputy["isAdmin"]
    with refused("NOT_AUTH", "isAdmin: "):
        await script.update("User", deputy["id"], isAdmin=False)
    await admin.delete("User", deputy["id"])

    assert await admin.update("User", person.id, "isAdmin", isAdmin=True) == {"isAdmin": True}
    mapped = await world.realm.call("GET", f"users/{person.id}/role-mappings")
    assert mapped["clientMappings"]["realm-management"]["mappings"][0]["name"] == "realm-admin"
    assert await admin.update("User", person.id, "isAdmin", isAdmin=False) == {"isAdmin": False}
    with refused("NOT_AUTH"):
        await person.api.field("{ users { id } }")


async def test_one_time_passwords_can_be_removed_and_not_set_up(world):
    admin, name = world.admin, unique("user")
    settings = {"subType": "totp", "digits": 6, "period": 30, "algorithm": "HmacSHA1"}
    otp = {"type": "otp", "secretData": '{"value": "seed"}', "credentialData": json.dumps(settings)}
    user = {"username": name, "enabled": True, "credentials": [otp]}
    await world.realm.call("POST", "users", user)
    [id_] = ids(await world.realm.call("GET", "users", username=name))
    await until(lambda: admin.read("User", id_, "totp"), {"totp": True}, seconds=15)

    assert await admin.update("User", id_, "totp", totp=True) == {"totp": True}
    assert await admin.update("User", id_, "totp", totp=False) == {"totp": False}

    assert await world.realm.call("GET", f"users/{id_}/credentials") == []
    with refused("BAD_USER_INPUT", "CONFIGURE_TOTP"):
        await admin.update("User", id_, totp=True)


async def test_a_cursor_in_the_list_of_users_is_the_number_of_a_page(world):
    prefix = unique("paged")
    names = [f"{prefix}-{number}" for number in range(5)]
    await asyncio.gather(*(world.admin.create("User", username=name) for name in names))

    async def listed(arguments):
        found = await world.admin.field(
            f"""{{ usersConnection(where: {{username_contains: "{prefix.upper()}"}}, {arguments}) {{
              edges {{ node {{ username }} }}
              pageInfo {{ startCursor endCursor hasNextPage totalPage }} }} }}"""
        )
        return [edge["node"]["username"] for edge in found["edges"]], *found["pageInfo"].values()

    assert await listed('last: 2, before: "0"') == (names[:2], None, "1", True, 3)
    assert await listed('first: 2, after: "1"') == (names[2:4], "0", "2", True, 3)
    assert await listed('first: 2, after: "2"') == (names[4:], "1", None, False, 3)
    assert await listed('first: 2, after: "3"') == ([], "2", None, False, 3)
    assert await listed("userOrderBy: {}") == (names, None, None, False, 1)
    with refused("BAD_USER_INPUT", "after: "):
        await listed('after: "last"')


async def test_a_group_admin_manages_the_groups_own_images_and_no_others(world, group):
    team, name = await world.team(), unique("own")
    own = {"name": name, "url": "example.com/own:1", "groupName": team.name}
    listing = """query($group: String) {
      groupImagesConnection(where: {groupName_contains: $group}, page: 1) { edges { cursor } } }"""
    with refused("NOT_AUTH"):
        await team.api.field(listing, group=team.name)
    await world.admin.update("Group", team.id, admins=team.member.name)

    await team.api.create("Image", **own, groups=connect(team))
    edited = await team.api.update("Image", name, "url", **own | {"url": "example.com/own:2"})

    assert edited == {"url": "example.com/own:2"}
    assert await team.api.field(listing, group=team.name) == {"edges": [{"cursor": name}]}
    assert name not in ids(await world.admin.field("{ images(mode: SYSTEM_ONLY) { id } }"))
    for image, change in [
        (name, {"global": True}),
        (name, {"groups": connect(group)}),
        (name, {"groupName": group.name}),
        (team.image, {"groupName": team.name}),
    ]:
        with refused("NOT_AUTH"):
            await team.api.update("Image", image, **change)
    with refused("NOT_AUTH"):
        await team.api.delete("Image", team.image)
    assert await team.api.delete("Image", name) == {"id": name}


async def test_a_group_admin_learns_only_the_username_of_a_stranger(world, group):
    leader, name = await world.person(group), unique("stranger")
    user = await world.admin.create(
        "User", username=name, email=f"{name}@example.com", firstName="Ada", volumeCapacity=5
    )
    hidden = ("email", "firstName", "enabled", "totp", "isAdmin", "volumeCapacity")
    with refused("NOT_AUTH"):
        await leader.api.read("User", user["id"])
    await world.admin.update("Group", group.id, admins=leader.name)

    seen = await leader.api.read("User", user["id"], " ".join(("username", *hidden)))

    assert seen == {"username": name, **dict.fromkeys(hidden)}
