"""Volumes' reach, and other pods' anti-affinity."""

from graphql_api.devices.constraints import decode_volume
from graphql_api.devices.fleet import Fleet
from graphql_api.pods.anti_affinity import closed_nodes, repelling_terms
from graphql_api.workloads.census import Footprint
from tests.builders import cases, demand, job, node

ZONE = "topology.kubernetes.io/zone"
NODES = [node(name, labels={ZONE: name[0], "size": name[1]}) for name in ("a1", "a2", "b3")]


def terms(*each):
    return {"nodeAffinity": {"required": {"nodeSelectorTerms": list(each)}}}


def term(key, operator, *values, of="matchExpressions"):
    return {of: [{"key": key, "operator": operator, "values": list(values)}]}


@cases(
    "labels, spec, names",
    {
        "an affinity": ({}, terms(term(ZONE, "In", "a")), "a1 a2"),
        "any of its terms": ({}, terms(term("size", "Lt", "2"), term(ZONE, "NotIn", "a")), "a1 b3"),
        "by name": ({}, terms(term("metadata.name", "In", "a2", of="matchFields")), "a2"),
        "an empty term holds nowhere": ({}, terms({}), ""),
        "the older label": ({ZONE: "b__c"}, {}, "b3"),
        "neither": ({}, {}, "a1 a2 b3"),
    },
)
def test_the_nodes_that_reach_a_volume(labels, spec, names):
    bound = {"claimRef": {"namespace": "hub", "name": "data"}, **spec}
    volume = decode_volume({"metadata": {"labels": labels}, "spec": bound})
    fleet = Fleet(NODES, tied_claims={volume.claim: volume.terms} if volume else {})
    suits = fleet.suitable(demand(claims=("data",)))
    assert [each.name for each, does in zip(NODES, suits, strict=True) if does] == names.split()
    assert fleet.suitable(demand(claims=("other",))).all()
    assert volume is None or (volume.namespace, volume.claim) == ("hub", "data")
    assert decode_volume({"metadata": {"labels": labels}, "spec": spec}) is None


@cases(
    "namespace, fields, names",
    {
        "its zone is closed": ("video", {}, "a1 a2"),
        "or its node": ("video", {"topologyKey": "size"}, "a1"),
        "to its own namespace only": ("other", {}, ""),
        "unless it names ours": ("other", {"namespaces": ["video"]}, "a1 a2"),
        "or all": ("other", {"namespaceSelector": {}}, "a1 a2"),
        "not to pods that it does not select": (
            "video",
            {"labelSelector": {"matchLabels": {"app": "db"}}},
            "",
        ),
        "but to all that lack a label": (
            "video",
            {"labelSelector": term("a", "NotIn", "b")},
            "a1 a2",
        ),
    },
)
def test_a_pod_that_repels_others(namespace, fields, names):
    given = {"labelSelector": {}, "topologyKey": ZONE, **fields}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [given]}}
    repels = repelling_terms({"metadata": {"namespace": namespace}, "spec": {"affinity": affinity}})
    other = Footprint(requests={}, limits={}, node="a1", repels=repels)
    assert closed_nodes(job(), [other], Fleet(NODES)) == set(names.split())
