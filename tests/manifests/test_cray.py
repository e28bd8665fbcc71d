"""Cray's objects become manifests, and the definitions that those make come out as they went in."""

import json

import pytest
import yaml

from graphql_api.base.documents import merged
from graphql_api.base.errors import BadInput
from graphql_api.manifests.cray.answers import Answers
from graphql_api.manifests.cray.entries import with_entries_translated
from graphql_api.manifests.cray.forms import CLASS, FORMS, IMAGE, RESOURCE, VOLUME
from graphql_api.manifests.text import parse_manifests
from tests.builders import cases
from tests.support.cray import image, resource, uai_class, volume


def manifests_of(*entries, stored=None):
    written = parse_manifests(json.dumps(entries, indent=1))
    return [each for _, each in with_entries_translated(written, lambda *_: stored or {})]


def spec_of(entry, **options):
    return merged({}, manifests_of(entry, **options)[-1]["spec"])


def answers_of(manifests):
    kept = [merged({}, each) for each in manifests]
    return Answers(
        {
            form: [form.kind.read(each) for each in kept if each["kind"] == form.kind.resource.kind]
            for form in FORMS
        }
    )


def without(entry, *keys):
    return {key: value for key, value in entry.items() if key not in keys}


def test_classes_come_out_as_they_went_in():
    toleration = {"key": "a", "operator": "Exists", "effect": "NoExecute", "toleration_seconds": 5}
    classes = [
        uai_class("broker", mounts=[volume("b"), volume("a")], uai_creation_class="full"),
        uai_class(
            "full",
            image("other", default=True),
            resource(),
            [volume("a")],
            comment="Für alle",
            default=True,
            namespace="logins",
            priority_class_name="low",
            public_ip=True,
            opt_ports=["8888", "80"],
            replicas=2,
            service_account="robot",
            tolerations=json.dumps([toleration]),
            timeout={"soft": "0", "hard": "600", "warning": "30"},
            uai_compute_network=False,
        ),
    ]
    manifests = manifests_of(*classes)
    names = [each["metadata"]["name"] for each in manifests]
    assert names == ["img-1", "b", "a", "broker", "other", "res-1", "full"]
    assert answers_of(manifests).all(CLASS) == classes


@cases(
    "theirs, ours",
    {
        "a mode": (
            {"secret": {"secret_name": "s", "default_mode": 256}},
            {"secret": {"secretName": "s", "defaultMode": 256}},
        ),
        "the user's own keys": (
            {"csi": {"driver": "d", "volume_attributes": {"fs_type": "a", "subDir": "b"}}},
            {"csi": {"driver": "d", "volumeAttributes": {"fs_type": "a", "subDir": "b"}}},
        ),
        "capitals, in a list": (
            {"projected": {"sources": [{"downward_api": {"items": [{"path": "p"}]}}]}},
            {"projected": {"sources": [{"downwardAPI": {"items": [{"path": "p"}]}}]}},
        ),
        "an odd name": ({"fc": {"target_wwns": ["w"]}}, {"fc": {"targetWWNs": ["w"]}}),
        "no fields": ({"empty_dir": {}}, {"emptyDir": {}}),
    },
)
def test_a_volume_source_is_respelt_both_ways(theirs, ours):
    entry = volume(volume_description=theirs)
    assert spec_of(entry)["source"] == ours
    assert answers_of(manifests_of(entry)).all(VOLUME) == [entry]


@cases(
    "memory, size, shown",
    {
        "G is a billion bytes": ("3G", 3 * 10**9, "3G"),
        "Gi": ("3Gi", 3 * 2**30, "3Gi"),
        "another spelling": ("2048Mi", 2**31, "2Gi"),
    },
)
def test_memory_has_the_units_of_kubernetes(memory, size, shown):
    [manifest] = manifests_of(resource(limit={"cpu": 0.5, "memory": memory}, request=None))
    assert RESOURCE.kind.read(manifest).value.limits == {"cpu": 500, "memory": size}
    [answer] = answers_of([manifest]).all(RESOURCE)
    assert (json.loads(answer["limit"]), answer["request"]) == (
        {"cpu": "500m", "memory": shown},
        None,
    )


@cases(
    "gpu_url, wanted",
    {"it repeated the url": ("old", "example.com/img-1:7"), "it was set apart": ("cuda", "cuda")},
)
def test_a_new_name_for_an_image_reaches_its_url_for_gpus(gpu_url, wanted):
    stored = {"spec": {"url": "old", "urlForGpu": gpu_url}}
    assert spec_of(image(), stored=stored)["urlForGpu"] == wanted


def test_a_class_may_have_only_the_copies_or_only_the_ids():
    whole = uai_class(size=resource(), mounts=[volume("b"), volume("a")])
    assert spec_of(without(whole, "image_id", "resource_id", "volume_list")) == spec_of(whole)
    [alone] = manifests_of(without(whole, "uai_image", "resource_config", "volume_mounts"))
    assert merged({}, alone["spec"]) == spec_of(whole)


def test_repeats_may_differ_in_spelling_and_stand_beside_manifests():
    size = resource(request='{"memory":"2048Mi","cpu":0.25}')
    plain = {"kind": "Image", "image_id": "none of Cray's"}
    manifests = manifests_of(resource(), plain, uai_class(size=size))
    assert [each["kind"] for each in manifests] == ["InstanceType", "Image", "Image", "UAIClass"]
    assert manifests[1] == plain


def test_yaml_may_spell_values_its_own_way():
    text = yaml.safe_dump(uai_class(opt_ports=[80], timeout={"hard": 9})).replace("true", "True")
    *_, (_, manifest) = with_entries_translated(parse_manifests(text), lambda *_: {})
    wanted = {"optPorts": [80], "timeout": {"hard": 9}, "computeNetwork": True}
    assert manifest["spec"].items() >= wanted.items()


@cases(
    "second, field, words",
    {
        "a typo": ({"replica": 2}, "replica", 'did you mean "replicas"'),
        "a port": ({"opt_ports": ["80", "x"]}, "opt_ports[1]", "must be a whole number"),
        "a timeout": ({"timeout": {"soft": "-1"}}, "timeout.soft", "0 or more"),
        "no timeout": ({"timeout": {"idle": "1"}}, "timeout.idle", "is not known"),
        "broken JSON": ({"tolerations": "[{"}, "tolerations", "is not JSON"),
        "a flag": ({"public_ip": "maybe"}, "public_ip", "one of true, false"),
        "another image": ({"image_id": "x"}, "uai_image.image_id", "does not have in image_id"),
        "a stray mount": (
            {"volume_mounts": [volume()]},
            "volume_mounts[0].volume_id",
            "does not have in volume_list",
        ),
        "an image that disagrees": (
            {"uses": image(default=True)},
            "uai_image.default",
            'differs from line 10, which has the same image "img-1"',
        ),
        "a volume that disagrees": (
            {"mounts": [volume(mount_path="/else")]},
            "volume_mounts[0].mount_path",
            'the same volume "vol-1"',
        ),
        "camelCase": (
            {"mounts": [volume("v", volume_description={"hostPath": {}})]},
            "volume_mounts[0].volume_description.hostPath",
            'did you mean "host_path"',
        ),
        "a quantity": (
            {"size": resource(limit='{"memory": "1gb"}')},
            "resource_config.limit.memory",
            "is not a quantity",
        ),
        "a resource that no instance type has": (
            {"size": resource(limit='{"ephemeral-storage": "1Gi"}')},
            "resource_config.limit.ephemeral-storage",
            "is not known",
        ),
        "two devices": (
            {"size": resource(limit='{"a.io/x": 1, "a.io/y": 1}')},
            "resource_config.limit.a.io/y",
            "second kind of device",
        ),
        "a device that is only requested": (
            {"size": resource(request='{"a.io/x": 1}')},
            "resource_config.request.a.io/x",
            "differs from its limit",
        ),
    },
)
def test_an_error_names_the_entry_and_crays_field(second, field, words):
    with pytest.raises(BadInput, match=words) as caught:
        manifests_of(uai_class(mounts=[volume()]), uai_class("two", **second))
    assert caught.value.field == f'entry 2 (class "two"), {field}'


def test_a_class_without_its_id_is_not_taken_for_an_image():
    with pytest.raises(BadInput, match="entry 1, class_id: line 2: is missing"):
        manifests_of(without(uai_class(), "class_id"))


@cases(
    "entry, index, field, line",
    {
        "a class": (uai_class(default=True), -1, "public_ip", '"public_ip"'),
        "an image": (uai_class(uses=image(imagename="a b")), 0, "uai_image.imagename", "a b"),
        "a limit": (uai_class(size=resource(limit=None)), 1, "resource_config.limit.cpu", "limit"),
        "a source": (
            volume(volume_description={"secret": {"secret_name": "s", "default_mode": 600}}),
            0,
            "volume_description.secret.default_mode",
            "600",
        ),
    },
)
def test_a_kinds_own_error_is_put_in_crays_terms(entry, index, field, line):
    manifest = manifests_of(entry)[index]
    [kind] = (form.kind for form in FORMS if form.kind.resource.kind == manifest["kind"])
    error = manifest.reword(BadInput(*kind.read(manifest).problem.split(": ", 1)))
    assert error.field.endswith(f"), {field}")
    number = int(error.problem.split(":")[0].removeprefix("line "))
    assert line in json.dumps([entry], indent=1).splitlines()[number - 1]


def test_what_kubectl_has_broken_breaks_no_list():
    *images, _volume, using = manifests_of(
        image("a", default=True),
        image("b", default=True),
        uai_class(mounts=[volume()]),
    )
    images[2]["spec"]["url"] = None
    answers = answers_of([*images, using])
    assert [each.get("default") for each in answers.all(IMAGE)] == [True, False, None]
    [shown] = answers.all(CLASS)
    assert shown["uai_image"]["problem"].startswith("spec.url: is missing")
    assert (shown["volume_list"], shown["volume_mounts"]) == (["vol-1"], [])
