"""What the webhook answers."""

import base64
import json
from dataclasses import replace

import pytest

from graphql_api.backends.resources import PODS
from graphql_api.base.documents import dig
from graphql_api.base.quantities import GIB
from graphql_api.devices.classes import Classes, ResourceClass
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import Card, Device, DeviceType, Via
from graphql_api.devices.selectors import Requirement, Selector
from graphql_api.foreign.guard.namespaces import to_guard
from graphql_api.foreign.guard.reviews import MAKERS, hold, label
from graphql_api.foreign.json_patch import at
from graphql_api.foreign.kinds import JOB, KINDS, RAY_CLUSTER, RAY_JOB
from graphql_api.foreign.marks import GATE, GPU_CLASSES, GUARDED, HELD
from graphql_api.identity.namespaces import Namespaces, namespace_manifest
from graphql_api.install.cluster import guard_manifests
from tests.builders import GPU, K80, P100, T4, branch, cases, node, tree
from tests.support.work import container, work

AMD, SLICE = "amd.com/gpu", "nvidia.com/mig-1g.5gb"
TEMPLATES = MAKERS | {kind.resource: [*kind.parts(work(kind.resource))] for kind in KINDS}
EACH_KIND = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: kind.name)
EACH_RESOURCE = pytest.mark.parametrize("resource", TEMPLATES, ids=lambda each: each.kind)


def fleet():
    def of_model(model):
        return Selector(((Requirement("model", "In", (model,)),),))

    types = [
        DeviceType(GPU, Card("Tesla-T4", T4, 15 * GIB), Via.DRA),
        DeviceType(AMD, Card("MI300X", "amd.mi300x", 192 * GIB)),
        DeviceType(SLICE, Card("A100-MIG-1g.5gb", "nvidia.a100.mig.1g.5gb", 5 * GIB)),
    ]
    mixed = replace(node("n2"), devices=tuple(Device(each.card.model, each) for each in types))
    declared = [
        ResourceClass("old", of_model("K80")),
        ResourceClass("ordered", of_model("H200")),
        ResourceClass("half", of_model("K80"), share=5 * GIB),
        ResourceClass("broken", Selector(())),
    ]
    return Fleet([node("n1", K80), mixed], Classes({each.name: each for each in declared}))


def review(manifest, operation="CREATE"):
    request = {"uid": "u-1", "operation": operation, "kind": {"kind": manifest["kind"]}}
    return {"request": {**request, "object": manifest}}


def patched(manifest, answer):
    """As the API server would apply it: a step fails unless its parent exists."""
    response = answer["response"]
    assert (response["uid"], response["allowed"]) == ("u-1", True), response
    result = json.loads(json.dumps(manifest))
    for step in json.loads(base64.b64decode(response.get("patch", "W10="))):
        assert (step["op"], response["patchType"]) == ("add", "JSONPatch")
        *above, last = (key.replace("~1", "/") for key in step["path"].split("/")[1:])
        at(result, tuple(int(key) if key.isdecimal() else key for key in above))[last] = step[
            "value"
        ]
    return result


def admitted(manifest, operation="CREATE"):
    return patched(manifest, hold(review(manifest, operation), fleet))


def refusal(manifest, operation="CREATE"):
    response = hold(review(manifest, operation), fleet)["response"]
    assert (response["allowed"], "patch" in response) == (False, False)
    return response["status"]["message"]


def gpus_of(template):
    """Its class, and its containers' resources."""
    containers = [*template["spec"]["containers"], *template["spec"].get("initContainers", ())]
    return dig(template, "metadata", "annotations", GPU_CLASSES), [
        each["resources"] for each in containers
    ]


@EACH_KIND
def test_new_work_is_held_and_labelled_and_keeps_its_own_labels(kind):
    held = admitted(work(kind.resource, metadata={"labels": {"mine": "x", HELD: "Other"}}))
    assert held["metadata"]["labels"] == {"mine": "x", HELD: kind.name}
    if kind.suspend:
        assert dig(held, *kind.suspend) is True
    else:
        assert held["spec"]["schedulingGates"] == [{"name": GATE}]
    assert admitted(held) == held


def test_a_pod_keeps_its_other_gates_and_the_fleet_is_not_read_for_it():
    pod = work(PODS, limits={GPU: 1, "hugepages-2Mi": "2Mi"}, schedulingGates=[{"name": "mine"}])
    held = patched(pod, hold(review(pod), None))
    assert held["spec"] == {**pod["spec"], "schedulingGates": [{"name": "mine"}, {"name": GATE}]}


@EACH_RESOURCE
def test_an_update_holds_nothing(resource):
    running = work(resource, pod={"nodeName": "n1"})
    assert admitted(running, "UPDATE") == running


def test_a_ray_job_for_an_existing_cluster_passes():
    job = work(RAY_JOB.resource, clusterSelector={"name": "shared"}, rayClusterSpec=None)
    assert admitted(job) == job


@EACH_KIND
def test_work_that_names_its_node_is_refused(kind):
    message = refusal(work(kind.resource, pod={"nodeName": "n1"}))
    assert message.startswith(f"Moorage cannot queue this {kind.name}: nodeName would")


@cases(
    ("kind", "spec", "words"),
    {
        "a cluster that outlives its job": (
            RAY_JOB,
            {"shutdownAfterJobFinishes": None},
            "shutdownAfterJobFinishes must be true",
        ),
        "scaling without a limit": (RAY_CLUSTER, {"enableInTreeAutoscaling": True}, "maxReplicas"),
        "no head": (RAY_CLUSTER, {"headGroupSpec": None}, "headGroupSpec.template is missing"),
        "a negative count": (JOB, {"parallelism": -1}, "parallelism must be a whole number"),
        "text for a list": (RAY_CLUSTER, {"workerGroupSpecs": "two"}, "shape of that kind"),
    },
)
def test_what_cannot_be_queued_is_refused_with_the_cause(kind, spec, words):
    assert words in refusal(work(kind.resource, **spec))


@EACH_RESOURCE
@pytest.mark.parametrize("operation", ["CREATE", "UPDATE"])
def test_a_class_is_rewritten_in_the_template_that_names_it(resource, operation):
    result = admitted(work(resource, limits={K80: 2, "cpu": 1}), operation)
    if resource in MAKERS:
        pointers = [MAKERS[resource]]
        assert HELD not in result["metadata"].get("labels", {})
    else:
        pointers = [part.pointer for part in TEMPLATES[resource] if part.pointer is not None]
    *others, last = (gpus_of(at(result, pointer)) for pointer in pointers)
    assert last == (K80, [{"limits": {GPU: 2, "cpu": 1}}])
    assert all(each == (None, [{}]) for each in others)


@cases(
    ("name", "resource"),
    {
        "a model that is present": (K80, GPU),
        "a model that is not": (P100, GPU),
        "another vendor's": ("amd.mi300x", AMD),
        "another vendor's that is not present": ("amd.mi250", AMD),
        "a slice with a resource of its own": ("nvidia.a100.mig.1g.5gb", SLICE),
        "memory that several vendors have": ("gpu.min-memory.10gi", GPU),
        "memory that one vendor has": ("gpu.min-memory.100gi", AMD),
        "memory that nobody has": ("gpu.min-memory.500gi", GPU),
        "a declared class": ("old", GPU),
        "a declared class without cards": ("ordered", GPU),
    },
)
def test_a_class_becomes_the_resource_of_its_cards(name, resource):
    assert gpus_of(admitted(work(PODS, limits={name: 1}))) == (name, [{"limits": {resource: 1}}])


def test_requests_and_init_containers_are_rewritten_too():
    both, plain = container({K80: 1}, requests={K80: 1}), container({GPU: 1})
    pod = work(PODS, containers=[both, plain], initContainers=[container(requests={K80: 1})])
    whole = {"limits": {GPU: 1}, "requests": {GPU: 1}}
    assert gpus_of(admitted(pod)) == (K80, [whole, {"limits": {GPU: 1}}, whole])


@cases(
    ("limits", "words"),
    {
        "a misspelt resource": ({"memroy": "1Gi"}, '"memroy" is neither a resource nor a known'),
        "a misspelt class": ({"nvidia.k80": 1}, f"did you mean {K80}?"),
        "capitals": ({"NVIDIA.A100": 1}, "did you mean nvidia.a100?"),
        "a vendor alone": ({"nvidia.": 1}, "resourceClasses lists"),
        "no size of memory": ({"gpu.min-memory.0gi": 1}, "resourceClasses lists"),
        "two classes": ({K80: 1, P100: 1}, f"one class of GPU, and this names {K80} and {P100}"),
        "a class and a plain GPU": ({K80: 1, GPU: 1}, f"both {K80} and {GPU}"),
        "only through DRA": ({T4: 1}, "only through DRA"),
        "a share": ({"half": 1}, "a share of a card"),
        "a malformed class": ({"broken": 1}, "is malformed"),
    },
)
@pytest.mark.parametrize("operation", ["CREATE", "UPDATE"])
def test_a_class_that_cannot_work_is_refused(limits, words, operation):
    assert words in refusal(work(JOB.resource, limits=limits), operation)


def test_two_classes_in_different_containers_are_refused():
    pod = work(PODS, limits={K80: 1}, initContainers=[container({P100: 1})])
    assert "one class of GPU" in refusal(pod)


def test_a_class_must_agree_with_the_annotation_of_new_work():
    pod = work(PODS, limits={K80: 1}, metadata={"annotations": {GPU_CLASSES: P100}})
    assert "disagrees with the annotation" in refusal(pod)


@pytest.mark.parametrize(("name", "resource"), [(K80, GPU), (P100, GPU), ("amd.mi300x", AMD)])
def test_a_class_that_is_applied_again_replaces_what_the_last_one_became(name, resource):
    job = admitted(work(JOB.resource, limits={K80: 1}))
    job["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"][name] = 2
    template = admitted(job, "UPDATE")["spec"]["template"]
    assert gpus_of(template) == (name, [{"limits": {resource: 2}}])


def test_only_the_namespaces_of_the_tree_are_labelled_and_never_those_of_the_system():
    names = ["video", "hub", "moorage-system", "kube-public"]
    spared = Namespaces("hub", "moorage-system")
    guarded = to_guard(tree(branch("root", branch("all", namespaces=names))), spared)
    assert (guarded, to_guard(None, spared)) == ({"video"}, set())
    video, other = namespace_manifest("video"), namespace_manifest("other")
    assert patched(video, label(review(video), guarded))["metadata"]["labels"] == {GUARDED: "true"}
    assert patched(other, label(review(other), guarded)) == other


def test_the_configuration_names_exactly_the_kinds_that_are_declared():
    manifests = guard_manifests("https://127.0.0.1", b"")
    webhook = manifests[0]["webhooks"][0]
    ruled = {
        (f"{group}/{version}".lstrip("/"), plural, *rule["operations"])
        for rule in webhook["rules"]
        for group in rule["apiGroups"]
        for version in rule["apiVersions"]
        for plural in rule["resources"]
    }
    assert ruled == {(each.api_version, each.plural, "CREATE", "UPDATE") for each in TEMPLATES}
    conditions = {each["name"]: each["expression"] for each in webhook["matchConditions"]}
    owners = [text for text in conditions["not-a-child-of-queued-work"].split("'") if "/v" in text]
    assert owners == [f"{each.resource.api_version}/{each.name}" for each in KINDS if each.suspend]
    assert webhook["namespaceSelector"]["matchLabels"] == {GUARDED: "true"}
    assert "${" not in json.dumps(manifests)
