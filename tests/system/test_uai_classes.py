"""UAI classes and volumes, through the API and as manifests."""

import asyncio
import json
import uuid
from functools import partial

import pytest
import yaml
from aiohttp import web

from graphql_api.backends.resources import Resource
from graphql_api.catalog.uai_classes import UAI_CLASSES
from graphql_api.client.api import ApiError
from graphql_api.install.cluster import custom_resource_definitions
from tests.support.api import connect, persistently, refused
from tests.support.waiting import until
from tests.support.world import unique
from tests.system.test_doctor import doctor

CLASSES = UAI_CLASSES.resource
ROLES = Resource("rbac.authorization.k8s.io/v1", "Role", "roles")
CRDS = Resource("apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions")
DEFAULT = {"default": True, "publicIp": True}
SCRATCH = {"emptyDir": {}}
FIELDS = """comment instanceType volumes namespace priorityClassName publicIp optPorts replicas
  serviceAccount computeNetwork mountHome mountDatasets timeout { soft hard warning }
  tolerations { operator key effect tolerationSeconds }"""


@pytest.fixture
async def image(world):
    return await new(world, "Image", name=unique("login"), url="example.com/ssh:1")


async def new(world, kind, **data):
    return (await world.admin.create(kind, **data))["id"]


async def new_volume(world, path):
    return await new(world, "UaiVolume", volumeName=unique("v"), mountPath=path, source=SCRATCH)


async def defaults(world):
    """Those that are stored as the default, and those that the API shows as it."""
    shown = await world.admin.field("{ uaiClasses { id default } }")
    stored, _version = await world.kube.list(CLASSES, "hub")
    return (
        [each["metadata"]["name"] for each in stored if each["spec"].get("default")],
        [each["id"] for each in shown if each["default"]],
    )


def manifest(kind, name, **spec):
    header = {"apiVersion": "moorage.dev/v1alpha1", "kind": kind}
    return {**header, "metadata": {"name": name}, "spec": spec}


async def apply(world, *manifests, **options):
    applied = await world.admin.apply(json.dumps(manifests), **options)
    return {each["outcome"] for each in applied["objects"]}


async def test_the_life_of_a_class(world):
    admin, team = world.admin, await world.team()
    first, second = await new_volume(world, "/a"), await new_volume(world, "/b")
    given = {
        "comment": "For the lab",
        "instanceType": team.size,
        "volumes": [second, first],
        "namespace": "lab",
        "priorityClassName": "low",
        "publicIp": True,
        "optPorts": [8888, 80],
        "replicas": 2,
        "serviceAccount": "runner",
        "computeNetwork": False,
        "mountHome": True,
        "mountDatasets": True,
        "timeout": {"soft": 0, "hard": 600, "warning": 60},
        "tolerations": [
            {"operator": "Exists", "key": "k", "effect": "NoExecute", "tolerationSeconds": 0}
        ],
    }
    name = await new(world, "UaiClass", image=team.image, groups=connect(team), **given)
    private = await new(world, "UaiClass", image=team.image, name=unique("private"))

    assert str(uuid.UUID(name)) == name
    assert await world.realm.holders(f"uai:{name}") == {team.name}
    assert await team.api.field(f"{{ uaiClasses {{ {FIELDS} }} }}") == [given]
    for kind, used in (("Image", team.image), ("InstanceType", team.size), ("UaiVolume", first)):
        with refused("CONFLICT", name):
            await admin.delete(kind, used)
    with refused("BAD_USER_INPUT", f"^mountPath: .*{name}"):
        await admin.update("UaiVolume", first, mountPath="/b/")
    for field, data in {
        "timeout": {"creationClass": private},
        "volumes": {"volumes": ["absent"]},
        "namespace": {"namespace": "kube-system"},
    }.items():
        with refused("BAD_USER_INPUT", f"^{field}"):
            await admin.update("UaiClass", name, **data)
    assert await admin.read("UaiClass", name, FIELDS) == given

    reset = await admin.update("UaiClass", name, FIELDS, **dict.fromkeys(given))
    assert reset == await admin.read("UaiClass", private, FIELDS)
    source = {"hostPath": {"path": "/lus"}}
    assert await admin.update("UaiVolume", first, "source", source=source) == {"source": source}
    await admin.delete("UaiVolume", first)
    await admin.delete("UaiClass", name)
    assert not await world.realm.has_role(f"uai:{name}")


async def test_changes_at_the_same_moment_keep_the_rules(world, image):
    admin, create = world.admin, partial(new, world, "UaiClass", image=image)

    async def only_one(*calls):
        results = await asyncio.gather(*calls, return_exceptions=True)
        [loser] = [each for each in results if isinstance(each, Exception)]
        assert isinstance(loser, ApiError)
        assert loser.code in ("CONFLICT", "BAD_USER_INPUT")

    names = await asyncio.gather(*(create(**DEFAULT) for _ in range(3)))
    stored, shown = await defaults(world)
    assert stored == shown
    assert len(shown) == 1

    doomed = await new(world, "Image", name=unique("doomed"), url="example.com/ssh:1")
    await only_one(admin.update("UaiClass", names[0], image=doomed), admin.delete("Image", doomed))
    one, other = await new_volume(world, "/a"), await new_volume(world, "/b")
    await only_one(create(volumes=[one, other]), admin.update("UaiVolume", one, mountPath="/b"))
    twin = partial(new, world, "UaiVolume", volumeName="twin", mountPath="/t", source=SCRATCH)
    await only_one(twin(), twin())
    one, other = set(names) - set(shown)
    await only_one(
        admin.update("UaiClass", one, creationClass=other),
        admin.update("UaiClass", other, creationClass=one),
    )


@pytest.mark.settings(through_proxies=True)
async def test_recovery_clears_the_previous_default(world, image, kube_proxy):
    async def turn_away(_write):
        return web.json_response({"message": "too many requests"}, status=429)

    await new(world, "UaiClass", name="earlier", image=image, **DEFAULT)
    with kube_proxy.divert(["uaiclasses/earlier"], turn_away):
        with refused("UNAVAILABLE"):
            await new(world, "UaiClass", name="later", image=image, **DEFAULT)
        assert await defaults(world) == (["earlier", "later"], ["earlier"])
    await until(lambda: defaults(world), (["later"], ["later"]))
    await world.admin.delete("UaiClass", "later")


async def test_a_text_is_judged_as_a_whole_and_its_export_changes_nothing(world):
    image, group = unique("login"), unique("group")
    volume = partial(manifest, "UAIVolume", source=SCRATCH)
    login = partial(manifest, "UAIClass", image=image)
    text = [
        manifest("Group", group, uaiClasses=["users"]),
        login("broker", creationClass="users", timeout={}),
        login("users", volumes=["a", "b"], timeout={"hard": 60}, optPorts=[80]),
        login("direct", **DEFAULT),
        volume("a", volumeName="a", mountPath="/a"),
        volume("b", volumeName="b", mountPath="/b"),
        manifest("Image", image, url="example.com/ssh:1") | {"apiVersion": "primehub.io/v1alpha1"},
    ]
    for words, fault in {
        "spec.default: .*also set": login("other", **DEFAULT),
        r"spec.volumes\[0\]: .*no UAI volume": login("other", volumes=["c"]),
        "spec.creationClass: .*broker": login("other", creationClass="broker"),
        "spec.volumeName: .*taken": volume("c", volumeName="a", mountPath="/c"),
    }.items():
        with refused("BAD_USER_INPUT", words):
            await apply(world, *text, fault)
    assert await apply(world, *text) == {"CREATED"}
    assert await world.realm.holders("uai:users") == {group}

    swapped = (volume("a", mountPath="/b"), volume("b", mountPath="/a"))
    with refused("BAD_USER_INPUT", '"users"'):
        await apply(world, swapped[0])
    assert await apply(world, *swapped, login("users", **DEFAULT)) == {"UPDATED"}
    assert await defaults(world) == (["users"], ["users"])
    with refused("CONFLICT", '"broker"'):
        await world.admin.delete("UaiClass", "users")

    exported = [
        each
        for each in yaml.safe_load_all(await world.admin.field("{ export }"))
        if each and (each["kind"].startswith("UAI") or each["metadata"]["name"] == group)
    ]
    names = [each["metadata"]["name"] for each in exported]
    assert names == ["a", "b", "direct", "users", "broker", group]
    assert exported[-1]["spec"]["uaiClasses"] == ["users"]
    assert await apply(world, *exported) == {"UNCHANGED"}


async def test_what_kubectl_breaks_is_reported_and_can_be_mended(world, image, stack, settings):
    admin = world.admin
    await new(world, "UaiClass", name="a", image=image, **DEFAULT)
    stray = manifest("UAIClass", "b", image="absent", **DEFAULT)
    await world.kube.create(CLASSES, stray | {"metadata": {"name": "b", "namespace": "hub"}})

    seen = await until(lambda: admin.read("UaiClass", "b", "problem"))
    assert seen == {"problem": 'spec.image: there is no image "absent"'}
    assert await defaults(world) == (["a", "b"], ["a"])
    for report in (await admin.findings(), await doctor(stack, settings)):
        assert 'The UAI class "b" cannot be used' in report
        assert 'The UAI class "b" is marked as the default, but "a" is' in report
    text = await admin.field("{ export }")
    assert '# Left out of UAIClass "b": spec.default' in text
    assert 'UAIClass "a"' not in text
    await admin.update("UaiClass", "b", image=image, default=True)
    assert await defaults(world) == (["b"], ["b"])


async def test_a_site_that_lacks_a_definition_or_a_right_works_as_before(world, image):
    admin, kube, volumes = world.admin, world.kube, "uaivolumes.moorage.dev"
    [definition] = (d for d in custom_resource_definitions() if d["metadata"]["name"] == volumes)
    rules = (await kube.get(ROLES, "hub", "moorage-catalog"))["rules"]
    fewer = [r | {"resources": [x for x in r["resources"] if x != CLASSES.plural]} for r in rules]
    await kube.patch(ROLES, "hub", "moorage-catalog", {"rules": fewer})
    await kube.request("DELETE", CRDS.path(None, volumes))
    try:
        await world.server.stop()
        await until(lambda: kube.get(CRDS, None, volumes), None)
        await world.server.start()
        assert await admin.stale() == set()
        assert await admin.field("{ uaiClasses { id } }") == []
        assert f"name: {image}" in await admin.field("{ export }")
        with refused("UNAVAILABLE", "UAIClass .* not installed"):
            await new(world, "UaiClass", image=image)
        with refused("UNAVAILABLE", "UAIVolume .* not installed"):
            await new_volume(world, "/a")
        await admin.delete("Image", image)
    finally:
        await kube.patch(ROLES, "hub", "moorage-catalog", {"rules": rules})
        await kube.create(CRDS, definition)
    volume = await persistently(lambda: new_volume(world, "/a"))
    await until(lambda: admin.field("{ uaiVolumes { id } }"), [{"id": volume}])
