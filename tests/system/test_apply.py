"""`apply` takes manifests as people have them, and writes all of them or none."""

import functools
import json

import pytest
import yaml

from graphql_api.backends.resources import CLAIMS, NAMESPACES
from graphql_api.catalog.primehub import primehub_resource
from graphql_api.devices.classes import RESOURCE_CLASSES
from tests.support.api import refused
from tests.support.waiting import until
from tests.support.world import GPU, TREES, tree_text, unique

CATALOGUE = """\
apiVersion: primehub.io/v1alpha1
kind: InstanceType
metadata:
  generation: 7
  name: NAME
  selfLink: /apis/primehub.io/v1alpha1/namespaces/hub/instancetypes/NAME
spec:
  limits.cpu: 6
  limits.memory: 20G
  limits.nvidia.com/gpu: 1
  requests.cpu: 500m
  nodeSelector:
    rack: north
  tolerations:
  - {effect: NoSchedule, key: reserved, operator: Equal, value: lab}
---
apiVersion: primehub.io/v1alpha1
kind: Image
metadata:
  name: NAME
spec:
  description: ""
  pullSecret: not-there-yet
  url: registry.example.com/lab/stack:2024-01-05
---
apiVersion: primehub.io/v1alpha1
kind: Dataset
metadata:
  name: NAME
  annotations:
    dataset.primehub.io/homeSymlink: true
    dataset.primehub.io/mountRoot: /data
spec:
  type: pv
  url: ""
  variables: {}
  volumeName: NAME
"""


# The group comes before what it refers to.
PEOPLE = """\
---
apiVersion: moorage.dev/v1alpha1
kind: Group
metadata: {name: NAME}
spec:
  namespace: NAME
  queue: root-lab
  quotaGpu: 2
  projectQuotaMemory: 64Gi
  members: [NAME]
  admins: [NAME]
  images: [NAME]
  datasets: [{name: NAME, writable: true}]
---
apiVersion: moorage.dev/v1alpha1
kind: User
metadata: {name: NAME}
spec:
  email: NAME@example.com
---
apiVersion: scheduling.sigs.k8s.io/v1beta1
kind: ElasticQuotaTree
metadata: {name: elasticquotatree}
spec:
  root:
    name: root
    children:
    - name: lab
      max: {cpu: 8}
"""


def outcomes(result):
    return [each["outcome"] for each in result["objects"]]


async def test_a_catalogue_is_created_once_and_then_updated(world):
    admin, name = world.admin, unique("applied")
    text = CATALOGUE.replace("NAME", name)

    assert outcomes(await admin.apply(text, dry_run=True)) == ["CREATED"] * 3
    assert await world.resource("Image", name) is None

    result = await admin.apply(text)
    assert outcomes(result) == ["CREATED"] * 3
    assert result["warnings"] == [
        f'Image "{name}": the Secret "not-there-yet" does not exist in namespace hub'
    ]
    assert {f"it:{name}", f"img:{name}", f"ds:{name}"} <= await world.realm.roles()
    assert await admin.read("InstanceType", name, "memoryLimit cpuRequest gpuLimit") == {
        "memoryLimit": 20,
        "cpuRequest": 0.5,
        "gpuLimit": 1,
    }
    assert await admin.read("Dataset", name, "volumeSize homeSymlink") == {
        "volumeSize": 10,
        "homeSymlink": True,
    }
    assert outcomes(await admin.apply(text)) == ["UNCHANGED"] * 3

    # The API writes the count of GPUs in two spellings, and the text must replace both.
    await admin.update("InstanceType", name, gpuLimit=3, description="stays")
    changed = await admin.apply(text.replace("rack: north", "row: south"))
    assert outcomes(changed) == ["UPDATED", "UNCHANGED", "UNCHANGED"]
    assert await admin.read("InstanceType", name, "gpuLimit description nodeSelector") == {
        "gpuLimit": 1,
        "description": "stays",
        "nodeSelector": {"row": "south"},
    }


async def test_the_same_objects_written_otherwise_change_nothing(world):
    admin, name = world.admin, unique("same")
    text = CATALOGUE.replace("NAME", name) + PEOPLE.replace("NAME", name)
    await admin.apply(text)
    foreign = {"spec": {"theirs": {"kept": 1}, "pv": {"provisioning": "auto", "tier": "fast"}}}
    await world.kube.patch(primehub_resource("Dataset"), "hub", name, foreign)
    items = [await world.resource(kind, name) for kind in ("InstanceType", "Image", "Dataset")]
    items.append(await world.kube.get(NAMESPACES, None, name))
    assert all(item["metadata"]["managedFields"] for item in items)
    listed = {"apiVersion": "v1", "kind": "List", "items": items, "metadata": {}}
    respelt = {
        "cpu: 6": 'cpu: "6"',
        "500m": "0.5",
        "20G": "20480Mi",
        "64Gi": "64",
        "Gpu: 2": 'Gpu: "2"',
    }
    for variant in (
        "\ufeff" + text.replace("---\n", "\ufeff---\n# empty\n---\n").replace("\n", " # x\r\n"),
        functools.reduce(lambda result, pair: result.replace(*pair), respelt.items(), text),
        json.dumps(list(yaml.safe_load_all(text))),
        json.dumps(listed, indent="\t"),
        yaml.safe_dump(listed),
    ):
        assert set(outcomes(await admin.apply(variant))) == {"UNCHANGED"}

    await admin.apply(text.replace("  type: pv", "  type: pv\n  pv: {provisioning: manual}"))
    spec = (await world.resource("Dataset", name))["spec"]
    assert (spec["theirs"], spec["pv"]) == ({"kept": 1}, {"provisioning": "manual", "tier": "fast"})


# Each replaces a piece of the text. The error must name the line that has the mark.
FAULTS = [
    ("volumeName: NAME", "volumeName: Not_Valid #!", 'Dataset "NAME", spec.volumeName'),
    ("20G", "2000mb #!", 'InstanceType "NAME", spec.limits.memory'),
    ("rack: north", "rack: 1.10 #!", "rack: .*is 1.10, but must be text"),
    ("rack: north", "rack: north\n    bad key: x #!", "nodeSelector: .*bad key"),
    ("value: lab}", "valeu: lab} #!", r'tolerations\[0\].valeu: .*did you mean "value"'),
    ("limits.cpu: 6", "limits: {cpu: 6} #!", 'did you mean "limits.cpu"'),
    ("generation: 7", "label: {a: b} #!", 'metadata.label: .*did you mean "labels"'),
    ("mountRoot: /data", "mountroot: /data #!", 'did you mean "dataset.primehub.io/mountRoot"'),
    ("  type: pv", "  type: pv\n  volumeSize: 0 #!", "spec.volumeSize: .*above 0"),
    ("spec:\n  type: pv", "spec: #!", "spec.type: .*is missing"),
    ("kind: Dataset", "kind: Deployment #!", "object 3, kind"),
    (
        "apiVersion: primehub.io/v1alpha1\nkind: Dataset",
        "apiVersion: primehub.io/v1alpha1 #!\nkind: Image",
        'object 3: .*is a second Image "NAME"',
    ),
    ("  annotations:", "  namespace: other #!\n  annotations:", "object 3, metadata.namespace"),
    ("  annotations:", "  labels: {bad key: x} #!\n  annotations:", 'Dataset "NAME".*bad key'),
    ("  volumeName: NAME", "volumeName: NAME #!", "object 3, volumeName: .*indentation"),
    ("    dataset.primehub.io/mountRoot: /data", "   a: b #!", "^text: "),
    ("max: {cpu: 8}", "max: {cpu: 8}\n      min: {cpu: 9} #!", 'node "lab".min.cpu'),
    ("max: {cpu: 8}", "maks: {cpu: 8} #!", r"children\[0\].maks: .*is not known"),
    ("- name: lab", "- name: root #!", "used twice"),
    ("queue: root-lab", "queue: root #!", 'Group "NAME", spec.queue: .*root-lab'),
    ("namespace: NAME", "namespace: kube-public #!", "spec.namespace: .*reserved"),
    ("quotaGpu: 2", "quotaGPU: 2 #!", 'did you mean "quotaGpu"'),
    ("quotaGpu: 2", "quotaGpu: 0.5 #!", "spec.quotaGpu: .*whole"),
    ("quotaGpu: 2", "sharedVolumeCapacity: 0 #!\n  enabledSharedVolume: true", "above 0"),
    ("members: [NAME]", "members:\n  - NAME\n  - NAMEx #!", 'no person .*did you mean "NAME"'),
    ("images: [NAME]", "images: [absent] #!", 'no image "absent"'),
    ("images: [NAME]", "images: [{name: NAME, writable: true}] #!", "writable: .*not known"),
    ("email: NAME@example.com", "email: nobody #!", 'User "NAME", spec.email'),
    ("email: NAME@example.com", "password: x #!", "spec.password: .*not known"),
]


async def test_one_fault_anywhere_keeps_everything_from_being_written(world):
    name = unique("faulty")
    for right, wrong, words in FAULTS:
        text = (CATALOGUE + PEOPLE).replace(right, wrong).replace("NAME", name)
        with refused("BAD_USER_INPUT", words.replace("NAME", name)) as caught:
            await world.admin.apply(text)
        line = text[: text.index("#!")].count("\n") + 1
        assert f": line {line}: " in str(caught.value)
    assert await world.realm.call("GET", "users", username=name) == []
    assert await world.admin.tree() == {}
    assert await world.resource("InstanceType", name) is None
    assert await world.kube.get(CLAIMS, "hub", f"dataset-{name}") is None
    assert not await world.realm.has_role(f"it:{name}")


async def test_a_groups_lists_are_whole_and_what_it_omits_stays(world):
    admin, name, other = world.admin, unique("lab"), await world.person()
    text = (CATALOGUE + PEOPLE).replace("NAME", name)
    assert outcomes(await admin.apply(text, dry_run=True)) == ["CREATED"] * 6
    assert await world.realm.call("GET", "groups", search=name) == []
    assert outcomes(await admin.apply(text)) == ["CREATED"] * 6
    [group] = await world.realm.call("GET", "groups", search=name)
    fields = """admins quotaGpu projectQuotaMemory queue users { username } images { name }
      datasets { name writable }"""
    created = {
        "admins": name,
        "quotaGpu": 2,
        "projectQuotaMemory": 64,
        "queue": "root-lab",
        "users": [{"username": name}],
        "images": [{"name": name}],
        "datasets": [{"name": name, "writable": True}],
    }
    assert await admin.read("Group", group["id"], fields) == created

    spec = {"members": [other.name], "quotaGpu": None, "datasets": [name]}
    manifest = {"apiVersion": "moorage.dev/v1alpha1", "kind": "Group", "metadata": {"name": name}}
    assert outcomes(await admin.apply(json.dumps({**manifest, "spec": spec}))) == ["UPDATED"]
    assert await admin.read("Group", group["id"], fields) == created | {
        "admins": "",
        "quotaGpu": None,
        "users": [{"username": other.name}],
        "datasets": [{"name": name, "writable": False}],
    }
    assert await world.realm.holders(f"ds:rw:{name}") == set()

    for kind, whose, spec, words in [
        ("Group", name.upper(), {}, "metadata.name: line 1: .*already exists"),
        ("Group", "everyone", {"members": []}, "every user belongs"),
        ("User", "admin", {"isAdmin": False}, "lock you out"),
        ("User", other.name, {"email": f"{name}@example.com"}, "another user"),
    ]:
        faulty = {**manifest, "kind": kind, "metadata": {"name": whose}, "spec": spec}
        with refused("BAD_USER_INPUT", words):
            await admin.apply(json.dumps(faulty))


async def test_a_tree_is_replaced_whole_and_there_is_only_one(world):
    await world.admin.apply(tree_text({"name": "root", "max": {"cpu": 4, GPU: 2}}))
    await world.admin.apply(tree_text({"name": "root", "max": {GPU: 3}}))
    assert (await world.admin.tree())["root"]["max"] == {GPU: "3"}

    with refused("BAD_USER_INPUT", "there can be one quota tree"):
        await world.admin.apply(tree_text({"name": "root"}).replace("elasticquotatree", "second"))
    with refused("BAD_USER_INPUT", 'node "root".min.cpu: line 1: is above the node\'s max of 1'):
        await world.admin.apply(tree_text({"name": "root", "min": {"cpu": 2}, "max": {"cpu": 1}}))


async def test_the_published_tree_is_taken_with_a_warning_about_its_overpromise(world, real_data):
    result = await world.admin.apply((real_data / "quota/example-tree.yaml").read_text())

    assert [each["kind"] for each in result["objects"]] == ["Namespace"] * 6 + ["ElasticQuotaTree"]
    assert len(result["warnings"]) == 2
    assert all("children of root-algorithm " in warning for warning in result["warnings"])
    assert await world.kube.get(NAMESPACES, None, "text2")
    assert (await world.admin.tree())["root-algorithm-video"]["effectiveMin"] == {
        "cpu": "11538m",
        "memory": "11930464711",
        GPU: "2",
    }


@pytest.mark.parametrize("name", ["kube-system", "moorage-system"])
async def test_the_systems_namespaces_cannot_be_applied(world, name):
    with refused("BAD_USER_INPUT", "reserved"):
        await world.admin.apply(f"{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}")


async def test_what_kubectl_shows_of_a_tree_with_its_status_and_of_a_class_applies_unchanged(world):
    name = unique("class")
    wanted = {**RESOURCE_CLASSES.resource.header, "spec": {"memoryShare": "8GiB"}}
    await world.admin.apply(json.dumps(wanted | {"metadata": {"name": name, "namespace": "any"}}))
    await world.admin.apply(tree_text({"name": "root", "max": {"cpu": 1}}))
    [tree], _ = await until(lambda: world.kube.list(TREES), lambda seen: "status" in seen[0][0])
    items = [tree, await world.kube.get(RESOURCE_CLASSES.resource, None, name)]
    applied = await world.admin.apply(yaml.safe_dump({"kind": "List", "items": items}))
    await world.admin.delete("ResourceClass", name)
    assert [each["outcome"] for each in applied["objects"]] == ["UNCHANGED"] * 2
