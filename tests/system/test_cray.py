"""Cray's list of classes goes in through `apply`, and its routes show and change definitions."""

import json

import pytest

from tests.support.api import refused
from tests.support.cray import Cray, image, resource, uai_class, volume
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
