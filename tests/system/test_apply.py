"""`apply` takes manifests as people have them, and writes all of them or none."""

import json

import pytest

from graphql_api.backends.resources import CLAIMS, NAMESPACES
from tests.support.api import refused
from tests.support.world import GPU, tree_text, unique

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


async def test_what_kubectl_lists_can_be_applied_again(world):
    team = await world.team()
    items = [await world.resource(kind, team.name) for kind in ("InstanceType", "Image")]
    items.append(await world.kube.get(NAMESPACES, None, team.namespace))
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent="\t")
    assert outcomes(await world.admin.apply(listed)) == ["UNCHANGED"] * 3


FAULTS = [
    ("volumeName: NAME", "volumeName: Not_Valid", 'Dataset "NAME", spec.volumeName: '),
    ("20G", "20 gigs", 'InstanceType "NAME", spec.limits.memory: '),
    ("kind: Dataset", "kind: Deployment", "object 3, kind: "),
    ("kind: Dataset", "kind: Image", 'object 3: is a second Image "NAME"'),
    ("  annotations:", "  namespace: other\n  annotations:", "object 3, metadata.namespace: "),
    ("  annotations:", "  labels: {bad key: x}\n  annotations:", 'Dataset "NAME": .*bad key'),
    ("  type: pv", "type: pv\nspec2:", "object 3, (type|spec2): .*indentation"),
    (
        "    dataset.primehub.io/homeSymlink",
        "        dataset.primehub.io/homeSymlink",
        "text: line 32",
    ),
]


async def test_one_fault_anywhere_keeps_everything_from_being_written(world):
    name = unique("faulty")
    for right, wrong, words in FAULTS:
        with refused("BAD_USER_INPUT", "^" + words.replace("NAME", name)):
            await world.admin.apply(CATALOGUE.replace(right, wrong).replace("NAME", name))
    assert await world.resource("InstanceType", name) is None
    assert await world.kube.get(CLAIMS, "hub", f"dataset-{name}") is None
    assert not await world.realm.has_role(f"it:{name}")


async def test_a_tree_is_replaced_whole_and_there_is_only_one(world):
    await world.admin.apply(tree_text({"name": "root", "max": {"cpu": 4, GPU: 2}}))
    await world.admin.apply(tree_text({"name": "root", "max": {GPU: 3}}))
    assert (await world.admin.tree())["root"]["max"] == {GPU: "3"}

    with refused("BAD_USER_INPUT", "there can be one quota tree"):
        await world.admin.apply(tree_text({"name": "root"}).replace("elasticquotatree", "second"))
    with refused("BAD_USER_INPUT", 'node "root".min.cpu: is above the node\'s max of 1'):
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
