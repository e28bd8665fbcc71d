"""Where a foreign job is test-packed, and what its release adds to it."""

from graphql_api.base.documents import dig, nest
from graphql_api.devices.constraints import REQUIRED_TERMS, meets_any
from graphql_api.foreign import marks, patches
from graphql_api.workloads.model import Phase
from tests.builders import GPU, K80, P100, branch, cases, node, tree
from tests.devices.hardware import K80_CARD, described, dra_node
from tests.foreign.objects import decided, patched, released, seen
from tests.support.foreign import held_pod, job, ray_job, template

PRODUCT = f"{GPU}.product"
IN_ZONE = [{"matchExpressions": [{"key": "zone", "operator": "In", "values": ["east"]}]}]


def of_class(*classes, **spec):
    return template(**spec) | {"metadata": {"annotations": {marks.GPU_CLASSES: ",".join(classes)}}}


def packed(wanted, nodes, quota_tree=None):
    attempt = decided(wanted, nodes, quota_tree)[0].attempt
    return attempt and sorted(pod.placement.spot.node for pod in attempt.pods)


TWO_AND_THREE = [node("k", K80, 2), node("p", P100, 3)]
COUNTING = tree(branch("root", branch("lab", max={K80: 9})))


@cases(
    "wanted, nodes, quota_tree, where",
    {
        "scattered GPUs hold no large pod": (job(pods=template(4)), TWO_AND_THREE, None, None),
        "any cards will do": (job(parallelism=5), TWO_AND_THREE, None, [*"kkppp"]),
        "unless a class is counted": (job(parallelism=5), TWO_AND_THREE, COUNTING, None),
        "then another type is tried": (job(parallelism=3), TWO_AND_THREE, COUNTING, [*"ppp"]),
        "and another class": (
            job(pods=of_class(K80, P100), parallelism=3),
            TWO_AND_THREE,
            None,
            [*"ppp"],
        ),
        "its own affinity holds": (
            job(pods=template(affinity=nest(REQUIRED_TERMS, IN_ZONE))),
            [node("k", K80, 1), node("p", P100, labels={"zone": "east"})],
            None,
            ["p"],
        ),
        "cards that take a claim are not to be had by number": (
            job(),
            [dra_node("d", K80_CARD)],
            None,
            None,
        ),
    },
)
def test_it_is_packed_whole(wanted, nodes, quota_tree, where):
    assert packed(wanted, nodes, quota_tree) == where


def test_a_namespace_that_has_left_the_tree_waits_and_says_so():
    workload, _ = decided(job("gone"), TWO_AND_THREE, COUNTING)
    assert workload.status.phase is Phase.QUEUED
    assert 'holds its namespace "gone"' in workload.status.decision.summary


def test_only_the_roles_with_gpus_get_a_type_and_none_gets_a_node():
    _, after = released(ray_job(), [node("k", K80)])
    cluster = after["spec"]["rayClusterSpec"]
    assert after["spec"]["suspend"] is False
    assert cluster["headGroupSpec"] == ray_job()["spec"]["rayClusterSpec"]["headGroupSpec"]
    workers = cluster["workerGroupSpecs"][0]["template"]["spec"]
    assert (workers["nodeSelector"][PRODUCT], workers.get("affinity")) == ("Tesla-K80", None)


def test_a_second_release_replaces_the_type_and_keeps_the_owners_selector():
    east = {"zone": "east"}
    wanted = job(pods=template(nodeSelector=east))
    _, first = released(wanted, [node("k", K80, labels=east)])
    held = patched(first, patches.take_back(seen(first)))
    assert seen(held).is_held
    assert seen(held).fingerprint == seen(wanted).fingerprint
    _, second = released(held, [node("p", P100, labels=east)])
    selector = second["spec"]["template"]["spec"]["nodeSelector"]
    assert (selector["zone"], selector[PRODUCT]) == ("east", "Tesla-P100-PCIE-16GB")


def test_a_type_that_no_label_shows_narrows_the_affinity_until_the_next_release():
    def plain(name, model, zone="east"):
        host = node(name, offers={GPU: "1"}, labels={"zone": zone})
        return described(host, {"resourceName": GPU, "properties": {"model": model}})

    nodes = [plain("a", "Tesla K80"), plain("b", "Tesla P100"), plain("c", "Tesla K80", "west")]
    wanted = job(pods=of_class(K80, affinity=nest(REQUIRED_TERMS, IN_ZONE)))
    _, after = released(wanted, nodes)
    terms = dig(after, "spec", "template", "spec", "affinity", *REQUIRED_TERMS)
    assert [each.name for each in nodes if meets_any(each, terms)] == ["a"]
    assert seen(after).fingerprint == seen(wanted).fingerprint


def test_a_late_taking_back_does_not_undo_a_later_release():
    _, after = released(job(metadata={"generation": 4}), [node("k", K80)])
    precondition = {"op": "test", "path": "/metadata/generation", "value": 4}
    assert precondition in patches.take_back(seen(after))


def test_a_pod_keeps_the_gates_of_others():
    wanted = held_pod()
    wanted["spec"]["schedulingGates"].append({"name": "example.com/other"})
    _, after = released(wanted, [node("k", K80)])
    assert after["spec"]["schedulingGates"] == [{"name": "example.com/other"}]
    assert not seen(after).is_held
