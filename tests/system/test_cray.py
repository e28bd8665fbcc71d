"""Cray's list of classes goes in through `apply`, and its routes show and change definitions."""

import asyncio
import json
import uuid

import pytest

from tests.support.api import connect, refused
from tests.support.cray import PREFIX, Cray, image, resource, uai_class, volume
from tests.support.world import unique

IDS = {
    "classes": "class_id",
    "volumes": "volume_id",
    "resources": "resource_id",
    "images": "image_id",
}
KINDS = dict(zip(IDS, ("UaiClass", "UaiVolume", "InstanceType", "Image"), strict=True))


@pytest.fixture
async def cray(world, http):
    """An administrator's. It deletes what the test has added, brokers first."""
    cray = Cray(http, world.admin)
    before = {path: await ids_in(cray, path) for path in IDS}
    yield cray
    for path, key in IDS.items():
        added = [each for each in await cray.config("GET", path) if each[key] not in before[path]]
        for each in sorted(added, key=lambda each: not each.get("uai_creation_class")):
            await world.admin.delete(KINDS[path], each[key])


async def ids_in(cray, path):
    return {each[IDS[path]] for each in await cray.config("GET", path)}


async def outcomes(world, text, **options):
    return [each["outcome"] for each in (await world.admin.apply(text, **options))["objects"]]


async def test_the_real_classes_come_out_equal_to_their_file(world, cray, real_data):
    text = (real_data / "uai" / "classes.json").read_text()
    wanted = {each["class_id"]: each for each in json.loads(text)}
    assert await outcomes(world, text, dry_run=True) == ["CREATED"] * 9
    assert wanted.keys().isdisjoint(await ids_in(cray, "classes"))

    assert await outcomes(world, text) == ["CREATED"] * 9
    listed = {each["class_id"]: each for each in await cray.config("GET", "classes")}
    assert {id_: listed[id_] for id_ in wanted} == wanted
    for id_, each in wanted.items():
        assert await cray.config("GET", f"classes/{id_}") == each
    assert await outcomes(world, text) == ["UNCHANGED"] * 9


async def test_a_list_is_written_whole_or_not_at_all_and_answers_follow_edits(world, cray):
    name = unique("cray")
    good = uai_class(name, image(name, default=True), resource(name), [volume(name)])
    faults = {
        "timeout.warning: line 1: needs a hard": {"timeout": {"warning": "5"}},
        'uai_creation_class: line 1: there is no UAI class "x"': {"uai_creation_class": "x"},
        "uai_image.default: line 1: is also set": {"uses": image("second", default=True)},
    }
    for words, fields in faults.items():
        with refused("BAD_USER_INPUT", rf'entry 2 \(class "bad"\), {words}'):
            await world.admin.apply(json.dumps([good, uai_class("bad", **fields)]))
    assert name not in await ids_in(cray, "images")

    await world.admin.apply(json.dumps([good]))
    assert await cray.config("GET", f"classes/{name}") == good
    await world.admin.update("InstanceType", name, memoryLimit=4)
    shown = await cray.config("GET", f"classes/{name}")
    assert (
        shown["resource_config"]["limit"] == '{"cpu": "2", "memory": "4Gi", "nvidia.com/gpu": "1"}'
    )
    assert await outcomes(world, json.dumps(shown)) == ["UNCHANGED"] * 4


async def test_the_routes_create_update_and_delete(world, cray):
    url, name = f"example.com/{unique('login')}", unique("scratch")
    first = await cray.config("POST", "images", imagename=f"{url}:1", default="True")
    second = await cray.config("POST", "images", imagename=f"{url}:2", default="True")
    assert second["default"]
    stored = await world.resource("Image", first["image_id"])
    assert "loginDefault" not in stored["spec"]
    size = await cray.config("POST", "resources", limit='{"cpu": "1", "memory": "1G"}')
    mount = await cray.config(
        "POST", "volumes", volumename=name, mount_path="/s", volume_description='{"empty_dir": {}}'
    )
    made = await cray.config(
        "POST",
        "classes",
        image_id=second["image_id"],
        resource_id=size["resource_id"],
        volume_list=mount["volume_id"],
        opt_ports="80,443",
        timeout='{"hard": "60"}',
        public_ip="True",
    )
    id_, kept = made["class_id"], {"public_ip": True, "timeout": {"hard": "60"}}
    assert made == uai_class(id_, second, size, [mount], opt_ports=["80", "443"], **kept)

    path = f"classes/{id_}"
    for call, query, status, words in (
        (("DELETE", f"volumes/{mount['volume_id']}"), {}, 409, id_),
        (("POST", "images"), {"imagename": f"{url}:1"}, 409, "imagename: "),
        (("POST", "volumes"), {"volumename": name}, 409, "volumename: "),
        (("POST", "classes"), {}, 400, "image_id: is missing"),
        (("PATCH", path), {"image_id": "x"}, 400, 'image_id: there is no image "x"'),
        (("PATCH", path), {"opt_ports": "80,70000"}, 400, "opt_ports[1]: "),
        (("PATCH", path), {"replicas": ["1", "2"]}, 400, "replicas: is given twice"),
        (("PATCH", path), {"coment": "x"}, 400, 'did you mean "comment"'),
        *(((method, "classes/No One"), {}, 404, "No One") for method in ("GET", "PATCH", "DELETE")),
    ):
        found, detail = await cray.refusal(*call, **query)
        assert (found, words in detail) == (status, True), detail

    emptied = await cray.config("PATCH", path, volume_list="", opt_ports="", resource_id="")
    assert emptied == uai_class(id_, second, **kept)
    resized = await cray.config(
        "PATCH", f"resources/{size['resource_id']}", request='{"cpu": "100m"}'
    )
    assert resized == {**size, "request": '{"cpu": "100m"}'}
    assert await cray.config("DELETE", path) == emptied
    assert id_ not in await ids_in(cray, "classes")


async def test_unknown_paths_and_methods_are_problems_too(cray):
    assert await cray.refusal("GET", "/nothing") == (
        404,
        f"There is no route GET {PREFIX}/nothing.",
    )
    status, detail = await cray.refusal("PUT", "images")
    assert (status, detail.endswith("; use GET, HEAD, POST.")) == (405, True)


async def test_writes_that_race(world, cray):
    url = f"example.com/{unique('login')}"
    posts = (cray.send("POST", "/admin/config/images", imagename=url) for _ in range(4))
    assert sorted(each.status_code for each in await asyncio.gather(*posts)) == [201, 409, 409, 409]

    # Its fields make a whole image, which a late update could bring back.
    made = [await cray.config("POST", "images", imagename=f"{url}:{n}") for n in range(4)]
    paths = [f"/admin/config/images/{each['image_id']}" for each in made]
    answers = await asyncio.gather(
        *(cray.send("DELETE", path) for path in paths),
        *(cray.send("PATCH", path, imagename=f"{url}:{n}b") for n, path in enumerate(paths)),
    )
    assert {each.status_code for each in answers} <= {200, 404}
    assert [await world.resource("Image", each["image_id"]) for each in made] == [None] * 4


async def test_a_reset_spares_what_did_not_come_from_cray(world, cray, http):
    team, name = await world.team(), str(uuid.uuid4())
    users = uai_class(name, image(name), resource(name), [volume("scratch")])
    brokers = uai_class("z-brokers", image(name), uai_creation_class=name)
    await world.admin.apply(json.dumps([users, brokers]))
    assert (await Cray(http, team.api).refusal("DELETE", "/admin/config"))[0] == 403
    assert await cray.call("DELETE", "/admin/config") == [
        f"Successfully deleted {what}"
        for what in (
            "class z-brokers",
            f"class {name}",
            "volume scratch",
            f"resource specification {name}",
            f"image {name}",
        )
    ]
    assert team.image in await ids_in(cray, "images")
    assert team.size in await ids_in(cray, "resources")


async def test_the_routes_keep_to_the_callers_rights(world, cray, http):
    team, reader = await world.team(), await world.admin.new_token("READ")
    made = await cray.config(
        "POST", "images", imagename=f"example.com/{unique('login')}", default="True"
    )
    member, url = Cray(http, team.api), made["imagename"]
    assert (await member.send("GET", "/mgr-info")).json()["service_name"] == "cray-uas-mgr"

    async def offered():
        images = await member.call("GET", "/images")
        return images["default_image"], url in images["image_list"]

    assert await offered() == (url, True)
    await world.admin.create("UaiClass", image=team.image, default=True, publicIp=True)
    assert await offered() == (None, False)
    await world.admin.update("Image", made["image_id"], groups=connect(team))
    assert await offered() == (url, True)

    path = f"images/{made['image_id']}"
    assert await Cray(http, reader).config("GET", path) == made
    writes = [("POST", "images"), ("PATCH", path), ("DELETE", path)]
    calls = [("GET", "images"), ("GET", path), *writes]
    for api, denied, status in (
        (world.admin.with_token(""), calls, 401),
        (team.api, calls, 403),
        (reader, writes, 403),
    ):
        assert {(await Cray(http, api).refusal(*call))[0] for call in denied} == {status}
