"""A UAI's life, from its class to the removal of all that it had."""

import asyncio
import base64
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.hazmat.primitives import serialization

from graphql_api.backends.resources import NETWORK_POLICIES, NODES, PODS, SECRETS, SERVICES
from graphql_api.devices.constraints import selects
from graphql_api.devstack.simulator.faults import FAULT_ANNOTATION, Fault
from graphql_api.devstack.simulator.login_image import LOGIN_IMAGE
from graphql_api.identity.ssh.server_keys import new_key_pair
from tests.support.api import connect, disconnect, refused
from tests.support.uais import (
    BRISK,
    create_uai,
    delete_uai,
    list_uais,
    new_class,
    object_of,
    objects_of,
    read_uai,
    uai_until,
    until_swept,
    variables_of,
)
from tests.support.waiting import until
from tests.support.world import GPU, root_of, tree_text, unique

pytestmark = BRISK

KEY = new_key_pair().public


@pytest.fixture(autouse=True)
async def default_size(world):
    await world.admin.create("InstanceType", name="login-size", cpuLimit=0.25, memoryLimit=1)
    yield
    await world.admin.delete("InstanceType", "login-size")


@pytest.fixture
async def team(world):
    team, _ = await asyncio.gather(world.team(), world.node("k80"))
    await world.leaf(team, max={GPU: 2})
    return team


async def gpus_used(team):
    return (await team.api.tree())["root-team"]["used"][GPU]


async def new_volume(world, name, path, source):
    data = {"name": name, "volumeName": name, "mountPath": path, "source": source}
    return (await world.admin.create("UaiVolume", **data))["id"]


async def admitted_by(world, pod):
    """The ingress rules of every policy that covers the pod."""
    policies, _ = await world.kube.list(NETWORK_POLICIES, pod["metadata"]["namespace"])
    covering = (p for p in policies if selects(p["spec"]["podSelector"], pod["metadata"]["labels"]))
    return [rule for policy in covering for rule in policy["spec"]["ingress"]]


def moment(text):
    return datetime.fromisoformat(text)


async def test_a_private_uai_from_its_class_to_its_deletion(world, team):
    admin, owner = world.admin, team.member.name
    lustre = await new_volume(world, "lustre", "/lus", {"hostPath": {"path": "/lus"}})
    dataset = unique("words")
    await admin.create(
        "Dataset", name=dataset, type="env", variables={"WORD": "$a"}, groups=connect(team)
    )
    uai_class = await new_class(
        world,
        team,
        instanceType=team.size,
        volumes=[lustre],
        serviceAccount="default",
        tolerations=[{"key": "login", "operator": "Exists"}],
        timeout={"soft": 1800, "hard": 86400, "warning": 60},
        mountHome=True,
        mountDatasets=True,
    )
    created = await create_uai(admin, uaiClass=uai_class, owner=owner, name="desk")
    uai = await uai_until(admin, created, status="READY", port=22)

    pod, service = await object_of(world, uai), await object_of(world, uai, SERVICES)
    spec, variables = pod["spec"], variables_of(pod)
    assert (uai["group"], uai["namespace"], uai["warnings"]) == (team.name, "user", [])
    assert (service["metadata"]["name"], service["spec"]["type"]) == ("desk-ssh", "ClusterIP")
    assert uai["connectString"] == f"ssh {owner}@{service['spec']['clusterIP']}"
    assert uai["podAddress"] == pod["status"]["podIP"]
    assert moment(uai["hardDeadline"]) - moment(uai["warningAt"]) == timedelta(seconds=60)
    assert await gpus_used(team) == "1"
    assert (spec["priority"], spec["automountServiceAccountToken"]) == (-100, True)
    assert {"uai_only", "login"} <= {each["key"] for each in spec["tolerations"]}
    assert "k8s.v1.cni.cncf.io/networks" in pod["metadata"]["annotations"]
    mounted = {each["mountPath"] for each in spec["containers"][0]["volumeMounts"]}
    assert {"/lus", "/home/jovyan", "/etc/moorage/ssh"} <= mounted
    assert any("persistentVolumeClaim" in each for each in spec["volumes"])
    assert spec["securityContext"]["supplementalGroups"] == [100]
    assert variables["UAS_PASSWD"] == f"{owner}::1000:100::/home/jovyan:/bin/bash"
    assert variables["UAS_PUBKEY"].startswith(f'cert-authority,principals="{uai["id"]}" ssh-')
    assert (variables["UAI_SOFT_TIMEOUT"], variables["WORD"]) == ("1800", "$$a")
    [rule] = await admitted_by(world, pod)
    assert [
        (*p["namespaceSelector"]["matchLabels"].values(), p["podSelector"]) for p in rule["from"]
    ] == [
        (namespace, {"matchLabels": {"moorage.dev/broker": "true"}})
        for namespace in ("uas", "moorage-system")
    ]
    [stored] = (await object_of(world, uai, SECRETS))["data"].values()
    public = serialization.load_ssh_private_key(base64.b64decode(stored), None).public_key()
    assert public == serialization.load_ssh_public_key(uai["hostKey"].encode())

    # Neither an edit of its class nor the loss of its pod and its Service changes it.
    await admin.update("UaiClass", uai_class, volumes=[], timeout={"hard": 1}, instanceType=None)
    await world.kube.delete(SERVICES, "user", "desk-ssh", service["metadata"]["uid"])
    await world.delete_pod(pod)
    await admin.until(uai, phase="RUNNING", attempts=2)
    again = await object_of(world, uai)
    assert variables_of(again) == variables
    assert again["spec"]["containers"][0]["resources"] == spec["containers"][0]["resources"]
    assert "/lus" in {each["mountPath"] for each in again["spec"]["containers"][0]["volumeMounts"]}
    assert await admitted_by(world, again) == [rule]
    assert list((await object_of(world, uai, SECRETS))["data"].values()) == [stored]

    await admin.update("UaiClass", uai_class, timeout=None)
    with refused("CONFLICT", "is used by desk"):
        await admin.delete("UaiClass", uai_class)
    with refused("CONFLICT", "desk"):
        await create_uai(admin, uaiClass=uai_class, owner=owner, name="desk")
    deleted = await delete_uai(admin, "desk", "maintenance")
    assert (deleted["reason"], deleted["message"]) == ("Deleted", "admin deleted it: maintenance")
    rivals = (create_uai(admin, uaiClass=uai_class, owner=owner, name="desk") for _ in range(3))
    answers = await asyncio.gather(*rivals, return_exceptions=True)
    [heir] = (each for each in answers if getattr(each, "code", None) != "CONFLICT")
    await uai_until(team.api, uai, status="TERMINATED", reason="Deleted", host=None)
    await until_swept(world, uai)
    await uai_until(team.api, heir, status="READY", podAddress=None)
    assert [each["id"] for each in await list_uais(team.api)] == [heir["id"]]
    assert await gpus_used(team) == "0"


async def test_a_uai_cannot_be_evicted_and_so_does_not_borrow(world, team):
    await world.admin.set_tree(root_of(2, team.leaf("team"), {"name": "lender", "min": {GPU: 2}}))
    uai_class = await new_class(world, team, instanceType=team.size)
    await team.running()
    with refused("NEVER_FITS", "guarantee"):
        await create_uai(world.admin, uaiClass=uai_class, owner=team.member.name)


async def test_legacy_mode_with_and_without_a_default_class(world, team):
    admin, api = world.admin, team.api
    await new_volume(world, "first", "/data", {"emptyDir": {}})
    await new_volume(world, "second", "/data/", {"emptyDir": {}})
    default, other = unique("default"), unique("other")
    for name in (default, other):
        await admin.create("Image", name=name, url=f"example.com/{name}:1")
    with refused("BAD_USER_INPUT", "no default class and no default image"):
        await create_uai(api, publicKey=KEY, image=team.image)
    await admin.update("Image", other, loginDefault=True)
    await admin.update("Image", default, loginDefault=True)
    assert await admin.read("Image", other, "loginDefault") == {"loginDefault": False}
    for code, words, data in (
        ("BAD_USER_INPUT", "registered no key", {}),
        ("BAD_USER_INPUT", "publicKey", {"publicKey": new_key_pair().private}),
        ("BAD_USER_INPUT", "publicKey: is empty", {"publicKey": ""}),
        ("BAD_USER_INPUT", "8080 is not allowed", {"publicKey": KEY, "ports": [8080]}),
        ("BAD_USER_INPUT", "there is no image", {"publicKey": KEY, "image": "unknown"}),
        ("FORBIDDEN", "granted the image", {"publicKey": KEY, "image": other}),
        ("FORBIDDEN", "set owner", {"publicKey": KEY, "owner": "admin"}),
        ("FORBIDDEN", "set passwd", {"publicKey": KEY, "passwd": "a::1:1::/a:/bin/sh"}),
    ):
        with refused(code, words):
            await create_uai(api, **data)

    plain = await create_uai(api, publicKey=f"{KEY} laptop\n", ports=[8888])
    assert (plain["image"], plain["uaiClass"]) == (f"example.com/{default}:1", None)
    assert plain["warnings"] == ['The volume "second" is left out: "first" is mounted at /data.']
    pod = await object_of(world, await uai_until(api, plain, status="READY", connectString=None))
    assert "first" in {each["name"] for each in pod["spec"]["volumes"]}
    assert variables_of(pod)["UAS_PUBKEY"] == KEY
    assert pod["spec"]["containers"][0]["resources"]["limits"] == {"cpu": "250m", "memory": "1Gi"}
    open_ports = [{"port": port, "protocol": "TCP"} for port in (30123, 8888)]
    assert await admitted_by(world, pod) == [{"ports": open_ports}]
    address = {"status": {"loadBalancer": {"ingress": [{"hostname": "lb.example.com"}]}}}
    await world.kube.patch(SERVICES, "user", f"{plain['name']}-ssh", address, subresource="status")
    ssh = f"ssh {team.member.name}@lb.example.com"
    await uai_until(api, plain, connectString=ssh, ports=[{"port": 8888, "exposedAs": 8888}])

    uai_class = await new_class(world, team, default=True, publicIp=True, groups=None)
    await api.add_ssh_key(KEY)
    with refused("FORBIDDEN", "granted the UAI class"):
        await create_uai(api)
    await admin.update("UaiClass", uai_class, groups=connect(team))
    classy = await create_uai(api, image=default, ports=[80])
    assert (classy["image"], classy["uaiClass"]) == ("example.com/cpu:1", uai_class)
    assert len(classy["warnings"]) == 2
    assert variables_of(await object_of(world, classy))["UAS_PUBKEY"] == KEY
    assert [each["id"] for each in await list_uais(api)] == [plain["id"], classy["id"]]
    assert await list_uais(admin, uaiClass=uai_class, owner="admin") == []
    await delete_uai(api, plain["name"])
    await until(lambda: list_uais(api), lambda found: len(found) == 1)

    # No UAI runs an image that a group's admins can change.
    with refused("BAD_USER_INPUT", "cannot be set in the image of the UAI class"):
        await admin.update("Image", team.image, groupName=team.name)
    with refused("BAD_USER_INPUT", "cannot be set in a group's image"):
        await admin.update("Image", default, groupName=team.name)
    await admin.update("Image", other, groupName=team.name)
    with refused("BAD_USER_INPUT", "belongs to a group"):
        await admin.update("UaiClass", uai_class, image=other)
    await admin.delete("Image", default)


async def test_timeouts_fire_across_a_crash_of_the_server_and_quota_returns(world, team):
    admin, owner = world.admin, team.member.name
    timeouts = {"SoftTimeout": {"soft": 6}, "HardTimeout": {"hard": 6}}
    sized = {
        k: await new_class(world, team, instanceType=team.size, timeout=t)
        for k, t in timeouts.items()
    }
    brief = await new_class(world, team, timeout={"hard": 1})
    uais = {why: await create_uai(admin, uaiClass=c, owner=owner) for why, c in sized.items()}
    waiting = await create_uai(admin, uaiClass=sized["HardTimeout"], owner=owner)
    assert (waiting["status"], waiting["hardDeadline"]) == ("PENDING", None)
    assert "It is waiting" in waiting["message"]
    await delete_uai(admin, waiting["id"])
    image = await admin.create("Image", name=unique("login"), url=LOGIN_IMAGE)
    public = await new_class(world, team, image=image["id"], publicIp=True, timeout={"soft": 2})
    exiting = await create_uai(admin, uaiClass=public, owner=owner, publicKey=KEY)
    unattended = await create_uai(admin, uaiClass=brief, owner=owner)
    await world.server.kill()

    await until(lambda: object_of(world, unattended), lambda p: p["status"]["phase"] == "Failed")
    await until(lambda: object_of(world, exiting), lambda p: p["status"]["phase"] == "Succeeded")
    await world.server.start()
    back_at = datetime.now(UTC)
    await uai_until(admin, unattended, status="TERMINATED", reason="HardTimeout")
    await uai_until(admin, exiting, status="TERMINATED", reason="SoftTimeout")
    for why, uai in uais.items():
        ended = await uai_until(admin, uai, status="TERMINATED", reason=why)
        deadline = moment(uai["softDeadline"] or uai["hardDeadline"])
        finished_at = moment(ended["workloads"][0]["finishedAt"])
        assert deadline <= finished_at < max(deadline, back_at) + timedelta(seconds=5)
    await until(lambda: gpus_used(team), "0")
    await asyncio.gather(
        *(until_swept(world, uai) for uai in (unattended, exiting, *uais.values()))
    )


async def test_brokers_cost_nobody_and_lost_or_crashed_pods_come_back(world):
    admin, team = world.admin, await world.team({"nodeSelector": {"pool": "login"}})
    doomed = await world.node("k80", 1, labels={"pool": "login"})
    await world.node("k80", labels={"pool": "login", "uas": "False"})
    leaves = [team.leaf("team", most=1), {"name": "site", "namespaces": ["uas"], "max": {"cpu": 0}}]
    await admin.apply(tree_text({"name": "root", "children": leaves}))
    users = await new_class(world, team, instanceType=team.size, timeout={"hard": 3600})
    uai = await create_uai(admin, uaiClass=users, owner=team.member.name)
    await uai_until(admin, uai, status="READY")
    await world.fault(doomed, Fault.SILENT)
    # As the control plane would, after a wait that this test can spare.
    unheard = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
    await world.kube.patch(NODES, None, doomed, unheard, subresource="status")
    spare = await world.node("k80", labels={"pool": "login"})

    # Nothing but its end can shut out a public UAI's user.
    public = await new_class(world, team, publicIp=True)
    direct = await create_uai(admin, uaiClass=public, owner=team.member.name, publicKey=KEY)
    await admin.update("UaiClass", public, groups=disconnect(team))

    brokers = await new_class(
        world, team, creationClass=users, namespace="uas", publicIp=True, replicas=3, groups=None
    )
    broker = await create_uai(admin, uaiClass=brokers, owner="broker")
    broker = await uai_until(admin, broker, readyReplicas=3, group=None, hardDeadline=None)
    assert [each["queue"] for each in broker["workloads"]] == [None] * 3
    assert (await admin.tree())["root-site"]["used"]["cpu"] == "0"
    assert [each["id"] for each in await list_uais(admin, owner="broker")] == [broker["id"]]
    assert (await create_uai(admin, uaiClass=brokers))["hostKey"] == broker["hostKey"]
    deleted, crashing, untouched = await objects_of(world, broker, PODS)
    assert variables_of(untouched)["MOORAGE_BROKER_CLASS"] == users
    await world.delete_pod(deleted)
    crash = {"metadata": {"annotations": {FAULT_ANNOTATION: Fault.OOM_KILLED}}}
    await world.kube.patch(PODS, "uas", crashing["metadata"]["name"], crash)
    await until(
        lambda: world.kube.get(PODS, "uas", crashing["metadata"]["name"]),
        lambda pod: pod["status"]["containerStatuses"][0]["restartCount"],
    )
    await until(
        lambda: read_uai(admin, broker),
        lambda seen: (
            sorted((each["attempts"], each["phase"]) for each in seen["workloads"])
            == [(1, "RUNNING"), (1, "RUNNING"), (2, "RUNNING")]
        ),
    )
    await delete_uai(admin, broker["id"])
    await until_swept(world, broker)

    await admin.until(uai, phase="RUNNING", attempts=2)
    moved = await uai_until(admin, uai, status="READY", hardDeadline=uai["hardDeadline"])
    assert moved["workloads"][0]["pods"][0]["node"] == spare
    await uai_until(admin, direct, status="TERMINATED", reason="Forbidden")
    assert await gpus_used(team) == "1"
