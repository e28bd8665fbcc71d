"""Instance types, images and datasets: each a custom resource and a role."""

import asyncio

import pytest

from graphql_api.backends.resources import CLAIMS
from graphql_api.catalog.primehub import primehub_resource
from tests.support.api import connect, disconnect, refused
from tests.support.waiting import until
from tests.support.world import unique

SIZE = {"cpuLimit": 1, "memoryLimit": 1}
MINIMAL = {
    "InstanceType": ("it", SIZE),
    "Image": ("img", {"url": "example.com/a"}),
    "Dataset": ("ds", {"type": "pv", "volumeSize": 1}),
}


async def by_kubectl(world, kind, name, spec, **metadata):
    resource = primehub_resource(kind)
    metadata = {"name": name, "namespace": "hub", **metadata}
    await world.kube.create(resource, {**resource.header, "metadata": metadata, "spec": spec})


@pytest.mark.parametrize("kind", MINIMAL)
async def test_the_life_of_a_definition(world, kind):
    admin, (prefix, fields), name = world.admin, MINIMAL[kind], unique("a.b")
    one, two, role = await world.team(), await world.team(), f"{prefix}:{name}"

    await admin.create(kind, name=name, description="first", groups=connect(one), **fields)
    assert await world.realm.holders(role) == {one.name}
    with refused("RESOURCE_CONFLICT", "^name: "):
        await admin.create(kind, name=name, **fields)

    await admin.update(kind, name, displayName="Nice", groups=connect(two) | disconnect(one))
    assert await world.realm.holders(role) == {two.name}
    assert await admin.read(kind, name, "displayName description global groups { name }") == {
        "displayName": "Nice",
        "description": "first",
        "global": False,
        "groups": [{"name": two.name}],
    }

    await admin.update(kind, name, displayName=None)
    assert await admin.read(kind, name, "displayName") == {"displayName": name}

    await admin.delete(kind, name)
    assert await admin.read(kind, name) is None
    assert not await world.realm.has_role(role)
    for change in (admin.delete(kind, name), admin.update(kind, name, description="late")):
        with refused("RESOURCE_NOT_FOUND", f'^{kind.lower()}s.primehub.io "{name}" not found$'):
            await change


BAD_INPUT = [
    ("InstanceType", {**SIZE, "name": "Upper_Case"}, "name"),
    ("InstanceType", {**SIZE, "name": "a/b"}, "name"),
    ("InstanceType", {**SIZE, "name": "x" * 300}, "name"),
    ("InstanceType", {**SIZE, "name": ""}, "name"),
    ("InstanceType", {"cpuLimit": 1}, "memoryLimit"),
    ("InstanceType", {**SIZE, "cpuLimit": -1}, "cpuLimit"),
    ("InstanceType", {**SIZE, "memoryLimit": 0}, "memoryLimit"),
    ("InstanceType", {**SIZE, "memoryLimit": 1e40}, "memoryLimit"),
    ("InstanceType", {**SIZE, "cpuRequest": 2}, "cpuRequest"),
    ("InstanceType", {**SIZE, "gpuLimit": -1}, "gpuLimit"),
    ("InstanceType", {**SIZE, "gpuLimit": 1, "gpuResourceName": "gpu"}, "gpuResourceName"),
    ("InstanceType", {**SIZE, "nodeSelector": ["a"]}, "nodeSelector"),
    ("InstanceType", {**SIZE, "description": "a\0b"}, "description"),
    ("InstanceType", {**SIZE, "groups": {"connect": [{"id": "nobody"}]}}, "groups.connect"),
    ("Image", {}, "url"),
    ("Image", {"url": "two words"}, "url"),
    ("Image", {"url": "a", "type": "tpu"}, "type"),
    ("Dataset", {}, "type"),
    ("Dataset", {"type": "pv", "volumeSize": 0}, "volumeSize"),
    ("Dataset", {"type": "nfs", "nfsServer": "files"}, "nfsPath"),
    ("Dataset", {"type": "hostPath", "hostPath": "/a/../etc"}, "hostPath"),
    ("Dataset", {"type": "env", "variables": {"A B": "c"}}, "variables"),
    ("Dataset", {"type": "env", "enableUploadServer": True}, "enableUploadServer"),
]


async def test_bad_input_names_its_field_and_leaves_nothing_behind(world):
    roles, name = await world.realm.roles(), unique("bad")
    for kind, data, field in BAD_INPUT:
        with refused("BAD_USER_INPUT", f"^{field}: ") as refusal:
            await world.admin.create(kind, **{"name": name, **data})
        assert refusal.value.extensions["field"] == field
        assert await world.resource(kind, name) is None
    with refused("REQUEST_BODY_INVALID", r"^tolerations\[0\].value"):
        tolerations = {"set": [{"operator": "Exists", "value": "x"}]}
        await world.admin.create("InstanceType", name=name, tolerations=tolerations, **SIZE)
    assert await world.realm.roles() == roles


async def test_an_update_keeps_what_moorage_does_not_know_and_what_others_changed(world):
    name = unique("kept")
    spec = {"limits.cpu": 1, "limits.memory": "1G", "vendor": {"x": 1}, "nodeSelector": {"a": "b"}}
    await by_kubectl(world, "InstanceType", name, spec, labels={"l": "1"}, annotations={"n": "2"})

    await asyncio.gather(
        world.admin.update("InstanceType", name, cpuLimit=2),
        world.admin.update("InstanceType", name, description="also"),
        world.admin.update("InstanceType", name, nodeSelector={"c": "d"}),
    )

    stored = await world.resource("InstanceType", name)
    changed = {"limits.cpu": 2, "description": "also", "nodeSelector": {"c": "d"}}
    assert stored["spec"] == spec | changed
    assert (stored["metadata"]["labels"], stored["metadata"]["annotations"]["n"]) == (
        {"l": "1"},
        "2",
    )


async def test_a_definition_made_with_kubectl_shows_and_gets_its_role(world):
    name = unique("gitops")
    await by_kubectl(world, "Image", name, {"url": "example.com/a"})
    await until(lambda: world.admin.read("Image", name, "url"), {"url": "example.com/a"})
    await until(lambda: world.realm.has_role(f"img:{name}"))


async def test_a_malformed_definition_is_listed_with_its_problem_until_it_is_mended(world):
    team, name = await world.team(), unique("broken")
    await by_kubectl(world, "InstanceType", name, {"limits.cpu": "many", "limits.memory": "1G"})
    await world.admin.update("InstanceType", name, groups=connect(team))

    listed = await world.admin.field(
        "{ instanceTypes { name problem cpuLimit tolerations { key } } }"
    )
    problems = {each["name"]: each["problem"] for each in listed}
    assert problems[team.size] is None
    assert problems[name].startswith("spec.limits.cpu: 'many' is not a quantity")
    assert name in await world.admin.findings()
    with refused("BAD_USER_INPUT", "^instanceType: .* malformed"):
        await team.launch(instanceType=name)

    await world.admin.update("InstanceType", name, cpuLimit=1)
    assert (await team.launch(instanceType=name))["phase"] == "QUEUED"


async def test_a_role_outlives_its_definition_and_only_apply_adopts_its_grants(world):
    team = await world.team()
    role, images = f"img:{team.image}", primehub_resource("Image")

    async def lose_the_definition():
        await world.kube.request("DELETE", images.path("hub", team.image))
        await until(world.admin.findings, lambda text: f'The role "{role}" has no image' in text)
        assert await world.realm.holders(role) == {team.name}

    await lose_the_definition()
    await world.admin.apply(
        f"{{apiVersion: primehub.io/v1alpha1, kind: Image, metadata: {{name: {team.image}}},"
        " spec: {url: example.com/restored}}"
    )
    assert await world.realm.holders(role) == {team.name}

    await lose_the_definition()
    await world.admin.create("Image", name=team.image, url="example.com/unrelated")
    assert await world.realm.holders(role) == set()
    assert await world.realm.has_role(role)


async def test_a_deleted_role_comes_back_and_does_not_take_the_definition_with_it(world):
    team = await world.team()
    await world.realm.call("DELETE", f"roles/it:{team.size}")
    await until(lambda: world.realm.has_role(f"it:{team.size}"))
    assert await world.admin.read("InstanceType", team.size, "groups { id }") == {"groups": []}


async def test_a_dataset_is_granted_for_reading_or_for_writing(world):
    team, name = await world.team(), unique("data")
    writable = {"connect": [{"id": team.id, "writable": True}]}
    await world.admin.create("Dataset", name=name, type="pv", volumeSize=2.5, groups=writable)

    async def holders():
        return [await world.realm.holders(f"{prefix}:{name}") for prefix in ("ds", "ds:rw")]

    assert await holders() == [set(), {team.name}]
    assert await world.admin.read("Dataset", name, "volumeSize groups { writable }") == {
        "volumeSize": 2.5,
        "groups": [{"writable": True}],
    }
    await world.admin.update("Dataset", name, type="pv", volumeSize=2.5, groups=connect(team))
    assert await holders() == [{team.name}, set()]
    for field, value in (("type", "env"), ("volumeSize", 3), ("volumeName", "elsewhere")):
        with refused("BAD_USER_INPUT", f"^{field}: .*cannot change"):
            await world.admin.update("Dataset", name, **{field: value})

    await world.admin.delete("Dataset", name)
    assert not await world.realm.has_role(f"ds:rw:{name}")
    await until(lambda: world.kube.get(CLAIMS, "hub", f"dataset-{name}"), None)


async def test_a_claim_that_moorage_did_not_make_is_neither_overwritten_nor_deleted(world):
    name = unique("theirs")
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "7Gi"}}}
    metadata = {"name": f"dataset-{name}", "namespace": "hub"}
    await world.kube.create(CLAIMS, {**CLAIMS.header, "metadata": metadata, "spec": spec})

    with refused("PVC_CONFLICT"):
        await world.admin.create("Dataset", name=name, type="pv", volumeSize=1)
    assert not await world.realm.has_role(f"ds:{name}")

    await by_kubectl(world, "Dataset", name, {"type": "pv"})
    await until(lambda: world.admin.read("Dataset", name, "volumeSize"), {"volumeSize": 7})
    await world.admin.delete("Dataset", name)
    claim = await world.kube.get(CLAIMS, "hub", f"dataset-{name}")
    assert "deletionTimestamp" not in claim["metadata"]


async def test_a_list_is_filtered_ordered_and_paged(world):
    prefix = unique("page")
    for number in range(11):
        name = f"{prefix}-{number:02}"
        await world.admin.create("InstanceType", name=name, cpuLimit=20 - number, memoryLimit=1)

    page = await world.admin.field(
        """query($text: String) {
          instanceTypesConnection(where: {search: $text}, orderBy: {cpuLimit: "asc"}, page: 2) {
            edges { cursor node { cpuLimit } }
            pageInfo { currentPage totalPage hasNextPage } } }""",
        text=prefix.upper(),
    )
    assert page == {
        "edges": [{"cursor": f"{prefix}-00", "node": {"cpuLimit": 20}}],
        "pageInfo": {"currentPage": 2, "totalPage": 2, "hasNextPage": False},
    }


@pytest.mark.settings(role_prefix="east")
async def test_clusters_that_share_a_realm_keep_their_roles_apart(world):
    team = await world.team()
    assert await world.realm.holders(f"east:it:{team.size}") == {team.name}
    assert not await world.realm.has_role(f"it:{team.size}")
    assert (await team.launch())["phase"] == "QUEUED"
