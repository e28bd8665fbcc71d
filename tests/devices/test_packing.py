import random
from dataclasses import replace

import pytest

from graphql_api.base.quantities import GIB
from graphql_api.devices import history as history_module
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import Card, Demand, Device, DeviceType, Gpus, Node, Sharing, Via
from graphql_api.devices.placement import Placer
from graphql_api.workloads.holding import Holding, Tariff
from graphql_api.workloads.ledger import Ledger
from tests.builders import GPU, K80, P100, T4, cases, demand, in_use, node

pytestmark = pytest.mark.filterwarnings("error")


def placer(nodes, past=()):
    result = Placer(Fleet(nodes))
    for each in past:
        result.history.record(each)
    return result


def first(nodes, need, past=(), **used):
    return next(placer(nodes, past).spots(need, in_use(used))).node


def start(placer, ledger, key, need):
    if spot := next(placer.spots(need, ledger), None):
        holding = Holding(
            requests=need.requests,
            limits={},
            node=spot.node,
            gpu_resource=need.gpus and need.gpus.resource,
            spot=spot,
            holds=tuple((each, spot.share) for each in spot.device_ids),
        )
        ledger.put(key, holding.charges(Tariff()))
    return spot


def shareable(name, cards=2):
    type_ = DeviceType(GPU, Card("Tesla T4", T4, 16 * GIB), Via.DRA, Sharing())
    devices = tuple(Device(f"{name}/{n}", type_, most_holders=None) for n in range(cards))
    return Node(name, {"cpu": 32_000, "memory": 128 * GIB, "pods": 110}, devices=devices)


def with_memory(need, gib):
    return replace(need, requests={**need.requests, "memory": gib * GIB})


@cases("past", {"cold": [], "after large ones": [demand(1), demand(8)] * 5})
def test_small_requests_leave_whole_nodes_whole(past):
    packer, ledger = placer([node(name, T4, 8) for name in "abcd"], past), Ledger()
    small = [start(packer, ledger, key, demand(1)).node for key in range(10)]
    assert small == ["a"] * 8 + ["b"] * 2
    assert {start(packer, ledger, key, demand(8)).node for key in "xy"} == {"c", "d"}


@cases(
    ("past", "chosen"),
    {
        "nobody needs it": ([demand(1, cpu=8)], "large"),
        "it is left to drain": ([demand(8, cpu=8), *[demand(1, cpu=8)] * 20], "small"),
        "it could never hold them": ([demand(8, cpu=64), *[demand(1, cpu=8)] * 20], "large"),
    },
)
def test_the_only_node_for_large_requests_is_spared_before_it_is_empty(past, chosen):
    nodes = [node("large", T4, 8), node("small", T4, 7, cpu=32)]
    used = {"large": {GPU: 2}}
    assert first(nodes, demand(1, cpu=8), past, **used) == chosen


@cases(
    ("past", "chosen"),
    {
        "nobody has named it": ([demand(1)] * 10, "t4"),
        "others can use no other": ([demand(1), demand(1, T4)] * 5, "p100"),
        "others can use either": ([demand(1), demand(1, T4, P100)] * 5, "t4"),
        "others want what the fleet lacks": ([demand(1), demand(1, K80)] * 5, "t4"),
    },
)
def test_a_scarce_model_is_spared_once_others_have_asked_for_it(past, chosen):
    assert first([node("p100", P100, 8), node("t4", T4, 2)], demand(1), past) == chosen


def test_a_scarce_model_is_still_given_when_nothing_else_is_left():
    nodes = [node("p100", P100, 8), node("t4", T4, 2)]
    assert first(nodes, demand(1), [demand(1, T4)] * 10, p100={GPU: 8}) == "t4"


def test_the_model_that_is_spared_follows_recent_requests(monkeypatch):
    monkeypatch.setattr(history_module, "HALF_LIFE", 20)
    nodes, old = [node("p100", P100), node("t4", T4)], [demand(1, T4)] * 300
    assert first(nodes, demand(1), old) == "p100"
    assert first(nodes, demand(1), [*old, *[demand(1, P100)] * 150]) == "t4"


@cases(
    ("need", "usual"),
    {
        "cores": (demand(1, cpu=30), demand(1, cpu=8)),
        "memory": (with_memory(demand(1), 120), with_memory(demand(1), 32)),
        "without a GPU": (demand(cpu=30), demand(1, cpu=8)),
    },
)
def test_a_greedy_pod_goes_where_it_strands_no_card(need, usual):
    nodes = [node("a", T4, 2), node("b", T4, 4, cpu=64, offers={"memory": "256Gi"})]
    assert first(nodes, need) == "a"
    assert first(nodes, need, [usual]) == "b"


def test_a_share_leaves_a_remainder_that_others_can_use():
    packer, ledger = placer([shareable("a")], [demand(1, share=6 * GIB)]), Ledger()
    # This leaves 6 GiB of one card, and 8 of the other.
    _, roomier = (start(packer, ledger, gib, demand(1, share=gib * GIB)) for gib in (10, 8))
    assert start(packer, ledger, 2, demand(1, share=2 * GIB)).device_ids == roomier.device_ids


@cases("nodes", {"no nodes": [], "no GPUs": [node("a"), node("b")]})
def test_a_fleet_without_gpus(nodes):
    past = [demand(), demand(8), demand(1, T4), demand(1, share=GIB)]
    packer, ledger = placer(nodes, past), in_use({"b": {"cpu": 1000}})
    assert [spot.node for spot in packer.spots(demand(), ledger)] == ["b"][: len(nodes)]
    assert not any([*packer.spots(each, ledger)] for each in past[1:])


@pytest.mark.parametrize("is_learning", [True, False])
def test_a_placer_that_has_run_for_long_answers_as_a_new_one_does(is_learning):
    nodes = [node("a", T4, 8), node("b", P100), node("c"), shareable("d"), shareable("e", 4)]
    nodes += [node("f", K80, 8, unschedulable=True), node("g", T4, 8, cpu=64)]
    needs = [demand(), demand(1, cpu=6), demand(2, T4), demand(8), demand(1, K80)]
    needs += [demand(1, share=5 * GIB), demand(2, share=9 * GIB), Demand({GPU: 1}, Gpus(GPU, 1))]
    chance, packer, ledger = random.Random(1), placer(nodes, needs), Ledger()
    for _ in range(150):
        need, key = chance.choice(needs), chance.randrange(25)
        if is_learning:
            packer.history.record(need)
        ledger.put(key, {})
        copy = in_use({each.name: dict(ledger.used_on(each.name)) for each in nodes})
        fresh = next(Placer(packer.fleet, packer.history).spots(need, copy), None)
        assert start(packer, ledger, key, need) == fresh
