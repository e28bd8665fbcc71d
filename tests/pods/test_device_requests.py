"""How a pod asks for the devices of its spot."""

from dataclasses import replace

from graphql_api.base.documents import dig
from graphql_api.base.quantities import GIB
from graphql_api.devices.constraints import meets_any
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.placement import Placer
from graphql_api.devices.sources.hami import SHARE_IN_MIB, USE_UUIDS
from graphql_api.devices.unpinned import unpinned_spots
from graphql_api.pods.device_claims import device_claim
from graphql_api.pods.manifest import Supplies, pod_manifest
from graphql_api.pods.template import Template
from graphql_api.workloads.ledger import Ledger
from tests.builders import GPU, K80, P100, admitted, cases, demand, job, node, queued
from tests.devices.hardware import (
    K80_CARD,
    P100_CARD,
    STEPS,
    card,
    declared,
    described,
    dra_node,
    hami_node,
    one_slice,
)

TERMS = ("nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
WITHDRAWN = {"withdrawn": True}


def manifests(need, fleet, *, pinned=True):
    """The pod, and what its claim asks for."""
    spots = (
        Placer(fleet).spots(need, Ledger())
        if pinned
        else unpinned_spots(need, fleet, by_type=False)
    )
    spot = next(spots)
    workload = admitted(queued(job(need, template=Template(image="a").encode())), spot)
    made_of = (workload, workload.attempt, workload.attempt.pods[0])
    claim = device_claim(*made_of, spot.device_class, fleet) if spot.device_class else None
    return pod_manifest(*made_of, Supplies(), fleet), dig(claim, "spec", "devices")


def expressions(request):
    return [each["cel"]["expression"] for each in request["exactly"]["selectors"]]


@cases(
    "need, host, amounts, uuids",
    {
        "a plugin": (demand(2), node(card=K80), {GPU: "2"}, None),
        "DRA": (demand(1), dra_node("n", K80_CARD), {}, None),
        "HAMi": (demand(1, P100), hami_node("n", K80_CARD, P100_CARD), {GPU: "1"}, "GPU-n1"),
        "HAMi's shares are whole MiB of each card": (
            demand(2, share=GIB + 1),
            hami_node("n", K80_CARD, K80_CARD),
            {GPU: "2", SHARE_IN_MIB: "1025"},
            "GPU-n0,GPU-n1",
        ),
        "a slice goes by the node's name for it": (
            demand(1, "nvidia.a100.mig.1g.5gb"),
            node(labels={f"{GPU}.product": "A100"}, offers={"nvidia.com/mig-1g.5gb": "1"}),
            {"nvidia.com/mig-1g.5gb": "1"},
            None,
        ),
    },
)
def test_what_the_container_asks_of(need, host, amounts, uuids):
    pod, claim = manifests(need, Fleet([host]))
    resources = pod["spec"]["containers"][0]["resources"]
    assert resources["requests"] == resources["limits"] == {"cpu": "1", "memory": "1Gi", **amounts}
    assert pod["metadata"]["annotations"].get(USE_UUIDS) == uuids
    assert ("claims" in resources) == ("resourceClaims" in pod["spec"]) == bool(claim)


def test_a_claim_has_a_request_for_each_card():
    host = one_slice(card(0, 8, policy=STEPS), card(1, 16))
    _, claim = manifests(demand(2), Fleet([host]))
    asked = [
        (*expressions(each), dig(each, "exactly", "capacity", "requests", "memory"))
        for each in claim["requests"]
    ]
    # The slice's first card comes last. Only a driver's default calls for an amount.
    assert asked == [(host.devices[1].handle, None), (host.devices[0].handle, "7Gi")]


@cases(
    "own, identifier",
    {
        "a uuid": ("uuid", "gpu.nvidia.com/uuid"),
        "or what else the driver gives": ("example.com/pciAddr", "example.com/pciAddr"),
    },
)
def test_without_a_node_shares_are_kept_on_different_cards(own, identifier):
    host = one_slice(card(0, own=own), card(1, own=own))
    _, claim = manifests(demand(2, share=GIB), Fleet([host]), pinned=False)
    assert claim["constraints"] == [{"distinctAttribute": identifier}]


PRESENT = [
    node("k", K80),
    node("p", P100),
    node("mixed", K80, labels={f"{GPU}.count": "1"}),
    described(node("faulty", K80), WITHDRAWN),
    described(node("unlabelled", offers={GPU: "1"}), {"properties": {"model": "K80"}}),
]
LATER = [node("new-k", K80), node("pooled", labels={"pool": "x"})]


@cases(
    "classes, names",
    {
        "a model": ([K80], "k unlabelled new-k"),
        "a declared class, with its empty pool": (["old"], "k unlabelled new-k pooled"),
        "any card": ([], "k p mixed unlabelled new-k pooled"),
    },
)
def test_without_a_node_it_keeps_off_labels_that_promise_too_much(classes, names):
    old = {"selector": {"matchLabels": {"model": "K80"}}, "nodeLabels": {"pool": "x"}}
    pod, _ = manifests(demand(1, *classes), Fleet(PRESENT, declared(old=old)), pinned=False)
    terms = dig(pod, "spec", "affinity", *TERMS)
    assert [each.name for each in PRESENT + LATER if meets_any(each, terms)] == names.split()


def test_without_a_node_its_claim_leaves_out_what_is_withdrawn_or_described_apart():
    hosts = [
        described(dra_node("a", *[K80_CARD] * 2), WITHDRAWN | {"device": "gpu-1"}),
        described(dra_node("b", K80_CARD), {"properties": {"model": "P100"}}),
    ]
    pod, claim = manifests(demand(1, K80), Fleet(hosts), pinned=False)
    of_type, exclusion = expressions(claim["requests"][0])
    assert of_type == hosts[0].devices[0].type.expression
    assert exclusion.startswith("!(")
    assert dict(hosts[0].devices[1].details)["uuid"] in exclusion
    terms = dig(pod, "spec", "affinity", *TERMS)
    assert [meets_any(each, terms) for each in (*hosts, replace(hosts[1], name="c"))] == [
        True,
        False,
        True,
    ]


def test_without_a_node_a_type_that_is_all_withdrawn_is_passed_over():
    fleet = Fleet([described(node("k", K80), WITHDRAWN), node("p", P100)])
    spots = unpinned_spots(demand(1), fleet, by_type=True)
    assert [spot.card.model_class for spot in spots] == [P100]


@cases(
    "need, models",
    {
        "any": (demand(1), [K80, P100]),
        "only those where the pod may run": (demand(1, node_selector={"pool": "p"}), [P100]),
        "unless that is nowhere yet": (demand(1, node_selector={"pool": "new"}), [K80, P100]),
        "first those of which a node has enough": (demand(8), [P100, K80]),
    },
)
def test_without_a_node_the_types_that_a_pod_may_insist_on(need, models):
    fleet = Fleet([node("k", K80, 2), node("p", P100, 8, labels={"pool": "p"})])
    assert [spot.card.model_class for spot in unpinned_spots(need, fleet, by_type=True)] == models


@cases("pool, is_claimed", {"a pool with DRA nodes": ("x", True), "an empty pool": ("y", False)})
def test_without_a_node_a_pools_cards_are_asked_for_as_it_offers_them(pool, is_claimed):
    classes = declared(old={"selector": {}, "nodeLabels": {"pool": pool}})
    fleet = Fleet([dra_node("n", K80_CARD, labels={"pool": "x"})], classes)
    assert bool(manifests(demand(1, "old"), fleet, pinned=False)[1]) is is_claimed
