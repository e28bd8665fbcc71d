"""What a launch accepts, and the pod that it makes."""

import asyncio
import base64

import pytest

from graphql_api.backends.resources import CLAIMS, NAMESPACES, NETWORK_POLICIES, SECRETS, VOLUMES
from tests.support.api import connect, disconnect, refused
from tests.support.waiting import until
from tests.support.world import unique


def variables(pod):
    return {each["name"]: each.get("value") for each in pod["spec"]["containers"][0]["env"]}


def mounts(pod):
    """Each dataset's path, with its source and whether it is read-only."""
    sources = {volume.pop("name"): volume for volume in pod["spec"]["volumes"]}
    return {
        each["mountPath"]: (sources[each["name"]], each.get("readOnly", False))
        for each in pod["spec"]["containers"][0]["volumeMounts"]
        if each["mountPath"] not in ("/dev/shm", "/home/jovyan")
    }


BAD_INPUT = [
    ({"replicas": 0}, "replicas"),
    ({"activeDeadlineSeconds": -1}, "activeDeadlineSeconds"),
    ({"command": "a\0b"}, "command"),
    ({"env": [{"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}]}, "env[0].name"),
    ({"env": [{"name": "MOORAGE_WORKLOAD", "value": "x"}]}, "env[0].name"),
    ({"env": [{"name": "A", "value": ""}, {"name": "A=B", "value": ""}]}, "env[1].name"),
    ({"labels": [""]}, "labels"),
    ({"gpuClasses": ["Tesla K80"]}, "gpuClasses"),
    ({"idempotencyKey": ""}, "idempotencyKey"),
    ({"kind": "NOTEBOOK", "replicas": 2}, "replicas"),
    ({"imageTag": "v2"}, "imageTag"),
    ({"group": "everyone"}, "group"),
]


async def test_bad_input_names_its_field_and_nothing_is_stored(world):
    team = await world.team()
    for data, field in BAD_INPUT:
        with refused("BAD_USER_INPUT") as refusal:
            await team.launch(**data)
        assert str(refusal.value).startswith(f"{field}: ")
    with refused("NOT_FOUND", 'instance type "nope"'):
        await team.launch(instanceType="nope")
    with refused("LIMIT_EXCEEDED", "^command: "):
        await team.launch(command="é" * 70_000)
    assert await team.api.workloads() == []


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_a_repeated_key_gives_the_first_workload_to_its_owner_alone(world):
    team = await world.team()
    colleague = await world.person(team)
    repeats = await asyncio.gather(*(team.launch(idempotencyKey="k") for _ in range(8)))
    assert len({each["id"] for each in repeats}) == 1

    with refused("CONFLICT", "^idempotencyKey: "):
        await team.launch(idempotencyKey="k", command="other")
    assert (await colleague.api.launch(**team.job(idempotencyKey="k")))["id"] != repeats[0]["id"]
    await world.admin.delete("Image", team.image)
    assert (await team.launch(idempotencyKey="k"))["id"] == repeats[0]["id"]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
async def test_workloads_are_filtered_and_paged_newest_first(world):
    team = await world.team()
    colleague = await world.person(team)
    ids = [(await team.launch(labels=[f"n={n}", "50% 'done'"]))["id"] for n in range(3)]
    ids.append((await colleague.api.launch(**team.job()))["id"])
    await team.api.cancel({"id": ids[0]})

    async def found(**where):
        return [each["id"] for each in await team.api.workloads(**where)]

    assert await found(group=team.id) == ids[::-1]
    assert await found(mine=True, phase_in=["QUEUED"]) == [ids[2], ids[1]]
    assert await found(label="n=1") == [ids[1]]
    assert await found(label="50% 'done'", queue="nowhere") == []

    query = """query($after: String, $oldest: Boolean! = false) {
      workloads(first: 3, after: $after, oldestFirst: $oldest) {
        totalCount edges { node { id } } pageInfo { hasNextPage endCursor } } }"""
    for oldest, expected in ((False, ids[::-1]), (True, ids)):
        first = await team.api.field(query, oldest=oldest)
        second = await team.api.field(query, oldest=oldest, after=first["pageInfo"]["endCursor"])
        assert [page["pageInfo"]["hasNextPage"] for page in (first, second)] == [True, False]
        assert [edge["node"]["id"] for edge in first["edges"] + second["edges"]] == expected
        assert second["totalCount"] == 4
    with refused("BAD_USER_INPUT", "^after: "):
        await team.api.field(query, after="junk")
    assert await team.api.workload({"id": "a\0b"}) is None


async def test_the_pod_passes_the_baseline_level_and_keeps_the_users_text_as_it_is(world):
    _, team = await asyncio.gather(
        world.node(), world.team({"gpuLimit": 0}, jobDefaultActiveDeadlineSeconds=7200)
    )
    enforce = {"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "baseline"}}}
    await world.kube.patch(NAMESPACES, None, team.namespace, enforce)
    env = [{"name": "FIRST", "value": "1"}, {"name": "PRICE", "value": "$(FIRST) and $$5"}]

    workload = await team.launch(command="""echo "$PRICE" '$(FIRST)'""", env=env)
    await team.api.until(workload, phase="SUCCEEDED", activeDeadlineSeconds=7200)
    assert await team.api.workload(workload, "{ logs }") == {"logs": "$(FIRST) and $$5 $(FIRST)\n"}

    pod = await world.pod(workload)
    assert variables(pod)["NVIDIA_VISIBLE_DEVICES"] == "none"
    assert not any("projected" in volume for volume in pod["spec"]["volumes"])
    [policy], _ = await world.kube.list(NETWORK_POLICIES, team.namespace)
    assert policy["spec"]["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
    assert policy["spec"]["ingress"] == [{"from": [{"podSelector": policy["spec"]["podSelector"]}]}]


async def test_waiting_work_keeps_the_definitions_that_it_was_launched_with(world):
    team = await world.team()
    await world.admin.update("Image", team.image, urlForGpu="example.com/gpu:1")
    workload = await team.launch()
    await world.admin.update("Image", team.image, urlForGpu="example.com/gpu:2")
    await world.admin.update("InstanceType", team.size, cpuLimit=9)

    await world.node("k80")
    [container] = (await world.pod(await team.api.until(workload, phase="RUNNING")))["spec"][
        "containers"
    ]
    assert (container["image"], container["resources"]["limits"]["cpu"]) == (
        "example.com/gpu:1",
        "1",
    )


@pytest.mark.parametrize("namespace", [None, "own"])
async def test_granted_datasets_reach_the_pod(world, namespace):
    await world.node("k80")
    team, name = await world.team(**({} if namespace else {"namespace": None})), unique("set.v1")
    writable = {"connect": [{"id": team.id, "writable": True}]}
    for suffix, groups, fields in [
        ("pv", writable, {"type": "pv"}),
        (
            "nfs",
            connect(team),
            {"type": "nfs", "nfsServer": "files", "nfsPath": "/x", "mountRoot": "/m"},
        ),
        ("env", connect(team), {"type": "env", "variables": {"db_url": "v"}}),
        ("manual", connect(team), {"type": "pv", "pvProvisioning": "manual"}),
        ("other", None, {"type": "hostPath", "hostPath": "/private"}),
    ]:
        await world.admin.create("Dataset", name=f"{name}-{suffix}", groups=groups, **fields)

    workload = await team.running()
    pod = await world.pod(workload)
    found = mounts(pod)
    assert found.pop(f"/m/{name}-nfs") == ({"nfs": {"server": "files", "path": "/x"}}, True)
    [(path, (source, read_only))] = found.items()
    assert (path, read_only) == (f"/datasets/{name}-pv", False)
    assert variables(pod)["db_url"] == "v"
    assert workload["warnings"] == [
        f'The dataset "{name}-manual" is left out: its claim dataset-{name}-manual does not exist.'
    ]

    async def storage(namespace, claim):
        bound = (await world.kube.get(CLAIMS, namespace, claim))["spec"]["volumeName"]
        return (await world.kube.get(VOLUMES, None, bound))["spec"]

    used = await storage(team.namespace, source["persistentVolumeClaim"]["claimName"])
    assert used["csi"] == (await storage("hub", f"dataset-{name}-pv"))["csi"]
    assert used["persistentVolumeReclaimPolicy"] == ("Retain" if namespace else "Delete")


async def test_a_dataset_that_is_revoked_while_work_waits_is_left_out(world):
    team = await world.team()
    await world.admin.create(
        "Dataset", name=team.name, type="hostPath", hostPath="/data", groups=connect(team)
    )
    workload = await team.launch()
    await world.admin.update("Dataset", team.name, groups=disconnect(team))

    await world.node("k80")
    assert mounts(await world.pod(await team.api.until(workload, phase="RUNNING"))) == {}


async def test_a_pull_secret_is_copied_to_the_groups_namespace_and_kept_current(world):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    await world.admin.update("Image", team.image, useImagePullSecret=team.name)
    metadata = {"name": team.name, "namespace": "hub"}
    await world.kube.create(SECRETS, {**SECRETS.header, "metadata": metadata})

    for password in (b"first", b"second"):
        data = {"password": base64.b64encode(password).decode()}
        await world.kube.patch(SECRETS, "hub", team.name, {"data": data})
        [used] = (await world.pod(await team.running()))["spec"]["imagePullSecrets"]
        assert (await world.kube.get(SECRETS, team.namespace, used["name"]))["data"] == data


async def test_a_namespace_that_was_deleted_is_created_again(world):
    _, team = await asyncio.gather(world.node("k80"), world.team())
    await world.kube.request("DELETE", NAMESPACES.path(None, team.namespace))
    await until(lambda: world.kube.get(NAMESPACES, None, team.namespace), None)
    assert (await team.running())["attempts"] == 1
