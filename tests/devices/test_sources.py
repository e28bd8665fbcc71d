"""DRA, HAMi and ExtendedResource objects."""

from graphql_api.base.quantities import GIB, MIB
from graphql_api.devices.inventory import joined
from graphql_api.devices.model import Via
from graphql_api.devices.sources.dra import current_devices, decode_claim, decode_slice
from graphql_api.devices.sources.hami import ALLOCATED, hami_holds
from tests.builders import GPU, K80, P100, cases, node
from tests.devices.hardware import K80_CARD, P100_CARD, described, dra_node, hami_node

NVIDIA = "gpu.nvidia.com"


def published(*devices, driver=NVIDIA, generation=1, **spec):
    pool = {"name": "p", "generation": generation}
    spec = {"driver": driver, "nodeName": "n", "pool": pool, "devices": list(devices), **spec}
    return decode_slice({"spec": spec})


def device(driver=NVIDIA, attributes=(), **fields):
    typed = {name: {"string": text} for name, text in dict(attributes).items()}
    [(_, only)] = published({"name": "d", "attributes": typed, **fields}, driver=driver).devices
    return only


def shareable(policy=None, **others):
    capacity = {"memory": {"value": "10Gi", "requestPolicy": policy}, **others}
    return device(capacity=capacity, allowMultipleAllocations=True)


@cases(
    "driver, attributes, expected",
    {
        "a card": (NVIDIA, {"type": "gpu"}, (GPU, "nvidia.a100", "gpu", NVIDIA)),
        "a MIG slice has its parent's name": (
            NVIDIA,
            {"type": "mig", "profile": "1g.5gb"},
            ("nvidia.com/mig-1g.5gb", "nvidia.a100.mig.1g.5gb", "gpu", "mig.nvidia.com"),
        ),
        "a card for a virtual machine is no GPU": (
            NVIDIA,
            {"type": "vfio"},
            (f"{NVIDIA}/device", "nvidia.a100", "other", "vfio.gpu.nvidia.com"),
        ),
        "another driver": (
            "net.example.com",
            {"type": "mig", "kind": "infiniband", "productName": "X6"},
            ("net.example.com/device", "example.x6", "infiniband", "net.example.com"),
        ),
    },
)
def test_what_a_dra_device_is(driver, attributes, expected):
    type_ = device(driver, {"productName": "NVIDIA A100-SXM4-40GB"} | attributes).type
    assert (type_.resource, type_.card.model_class, type_.card.kind, type_.device_class) == expected


def test_only_a_pools_newest_generation_counts():
    slices = [published({"name": name}, generation=g) for name, g in (("a", 2), ("b", 1), ("c", 2))]
    assert [each.id for each in current_devices(slices)["n"]] == [f"{NVIDIA}/p/{n}" for n in "ac"]


def test_a_device_that_is_in_no_one_node_is_left_out():
    found = current_devices([published({"name": "a"}, {"name": "b", "nodeName": "m"}, nodeName="")])
    assert {name: len(devices) for name, devices in found.items()} == {"m": 1}


def test_like_cards_have_one_type_and_each_its_own_handle():
    first, second = dra_node("n", K80_CARD, K80_CARD).devices
    assert first.type == second.type
    assert dict(first.details)["uuid"] in first.handle.removeprefix(first.type.expression)
    assert first.handle != second.handle


def test_a_tainted_device_takes_no_work():
    assert device(taints=[{"key": "k", "effect": "NoSchedule"}]).problem
    assert not device(taints=[{"key": "k", "effect": "None"}]).problem


def test_a_node_that_offers_cards_both_ways_is_used_through_dra():
    host = joined(node(card=K80, offers={"rdma/a": "9"}), [device()], ())
    assert [(d.type.resource, d.type.via) for d in host.devices] == [
        (GPU, Via.DRA),
        ("rdma/a", Via.PLUGIN),
    ]


@cases(
    "policy, shares, largest",
    {
        "no policy": (None, {1: 1, 10: 10, 11: None}, 10),
        "steps from a least size": (
            {"validRange": {"min": "2Gi", "step": "3Gi"}},
            {1: 2, 2: 2, 3: 5, 8: 8, 9: None},
            8,
        ),
        "a most": ({"validRange": {"min": "1Gi", "max": "4Gi"}}, {4: 4, 5: None}, 4),
        "a list": ({"validValues": ["2Gi", "6Gi"]}, {1: 2, 3: 6, 7: None}, 6),
    },
)
def test_a_share_is_rounded_up_as_the_scheduler_will(policy, shares, largest):
    type_ = shareable(policy).type
    assert {gib: (type_.share_for(gib * GIB) or 0) / GIB or None for gib in shares} == shares
    assert type_.sharing.largest(10 * GIB) == largest * GIB


@cases(
    "cores, most",
    {
        "each takes the default": ({"value": "100", "requestPolicy": {"default": "30"}}, 3),
        "or else all": ({"value": "100"}, 1),
        "or nothing": ({"value": "100", "requestPolicy": {"default": "0"}}, None),
    },
)
def test_another_capacity_limits_the_sharers(cores, most):
    assert shareable(cores=cores).most_holders == most


def test_a_claim_holds_what_it_was_allocated_but_not_what_it_only_watches():
    results = [
        {"driver": "d", "pool": "p", "device": name, **fields}
        for name, fields in {
            "whole": {},
            "part": {"consumedCapacity": {"cores": "5", "memory": "2Gi"}},
            "watched": {"adminAccess": True},
        }.items()
    ]
    status = {"allocation": {"devices": {"results": results}}}
    claim = decode_claim({"metadata": {"uid": "u"}, "status": status})
    assert claim.holds == (("d/p/whole", None), ("d/p/part", 2 * GIB))


@cases(
    "inventory, expected",
    {
        "JSON": (
            '[{"id": "a", "count": 4, "devmem": 11441, "type": "NVIDIA-K80", "health": true}]',
            [(K80, 11441 * MIB, 4, True)],
        ),
        "what is false is left out": ('[{"id": "a"}]', [(None, None, 1, False)]),
        "the older records": (
            "a,10,16384,100,NVIDIA-Tesla P100,0,true:b,10,1024,100,NVIDIA-Tesla K80,0,false:",
            [(P100, 16 * GIB, 10, True), (K80, GIB, 10, False)],
        ),
        "broken JSON": ("[{", []),
        "broken records": ("a,b:", []),
    },
)
def test_hamis_inventory_takes_the_place_of_its_inflated_count(inventory, expected):
    host = hami_node("n", inventory=inventory)
    cards = [(each.type.card, each) for each in host.devices]
    assert [(c.model_class, c.memory, d.most_holders, not d.problem) for c, d in cards] == expected
    assert not host.allocatable[GPU]


def test_what_hami_has_given_a_pod():
    note = {ALLOCATED: "a,NVIDIA,1024,0:b,NVIDIA,2048,100:;;c,NVIDIA,x,0:;d,NVIDIA,1,5:;"}
    assert list(hami_holds("n", note)) == [("n/a", GIB), ("n/b", None), ("n/d", MIB)]


MIXED = node(card=K80, gpus=2, labels={f"{GPU}.count": "1"})
AS_P100 = {"properties": {"model": "P100"}}


@cases(
    "host, specs, expected",
    {
        "an uncertain node is settled": (MIXED, [AS_P100], [P100, P100]),
        "not by describing one card": (MIXED, [AS_P100 | {"device": 0}], ["uncertain"] * 2),
        "a plugin cannot tell differing cards apart": (
            node(card=K80, gpus=2),
            [AS_P100 | {"device": "1"}],
            ["uncertain"] * 2,
        ),
        "DRA can, and the narrower description wins": (
            dra_node("n", K80_CARD, K80_CARD),
            [AS_P100 | {"device": "gpu-1"}, {"properties": {"model": "K80"}}],
            [K80, P100],
        ),
        "a plugin might give the withdrawn card": (
            node(card=K80, gpus=2),
            [{"device": 1, "withdrawn": True}],
            ["out", "out"],
        ),
        "HAMi will not": (
            hami_node("n", K80_CARD, P100_CARD),
            [{"device": "GPU-n0", "withdrawn": True}],
            ["out", P100],
        ),
        "a resource that nothing else describes": (
            node(offers={"example.com/tpu": "1"}),
            [{"resourceName": "example.com/tpu", "properties": {"model": "Edge"}}],
            ["example.edge"],
        ),
        "one that the node does not offer": (node(), [AS_P100], []),
    },
)
def test_descriptions(host, specs, expected):
    def state(each):
        card = each.type.card
        return "out" if each.problem else "uncertain" if card.is_uncertain else card.model_class

    assert list(map(state, described(host, *specs).devices)) == expected
