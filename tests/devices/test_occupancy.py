"""What is free, and that the placer finds it."""

from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from graphql_api.base.quantities import GIB
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.history import History
from graphql_api.devices.model import shared_memory_key, sharers_key
from graphql_api.devices.placement import Placer
from graphql_api.devices.vacancy import vacancies
from graphql_api.workloads.holding import Holding, Tariff
from graphql_api.workloads.ledger import Ledger
from tests.builders import GPU, K80, P100, cases, demand, job, node, seeded
from tests.devices.hardware import K80_CARD, P100_CARD, described, dra_node, hami_node

PLUGIN, HAMI = node("n", K80, 3), hami_node("n", P100_CARD, P100_CARD, holders=2)
ADAPTER = node("n", offers={"rdma/a": "3"})
FREE, TAKEN, EMPTY_CARD = (True, 0), (False, 0), (True, 16 * GIB)


def shares(gib, count=1):
    return {shared_memory_key("n/GPU-n0"): gib * GIB, sharers_key("n/GPU-n0"): count}


@cases(
    "host, used, expected",
    {
        "a named hold counts once": (PLUGIN, {GPU: 1, f"n/{GPU}/0": 1}, [TAKEN, FREE, FREE]),
        "an unnamed one takes the last": (PLUGIN, {GPU: 2, f"n/{GPU}/2": 1}, [FREE, TAKEN, TAKEN]),
        "a share leaves the rest": (HAMI, shares(6), [(False, 10 * GIB), EMPTY_CARD]),
        "but not to too many": (HAMI, shares(2, 2), [TAKEN, EMPTY_CARD]),
        "an overbooked card has nothing": (HAMI, shares(17), [TAKEN, EMPTY_CARD]),
        "a pod that HAMi has yet to place": (HAMI, {GPU: 1}, [EMPTY_CARD, TAKEN]),
        "an adapter has slots": (ADAPTER, {"rdma/a": 2, "n/rdma/a/0": 1}, [FREE]),
        "which run out": (ADAPTER, {"rdma/a": 3, "n/rdma/a/0": 1}, [TAKEN]),
    },
)
def test_vacancies(host, used, expected):
    assert vacancies(host, used) == expected


cards = st.lists(st.sampled_from([K80_CARD, P100_CARD]), min_size=1, max_size=3)
WAYS = {
    "plugin": lambda name, cards: node(name, K80 if cards[0] is K80_CARD else P100, len(cards)),
    "DRA": lambda name, cards: dra_node(name, *cards),
    "shared": lambda name, cards: dra_node(name, *cards, shareable=True),
    "HAMi": lambda name, cards: hami_node(name, *cards, holders=3),
    "faulty": lambda name, cards: described(
        dra_node(name, *cards), {"device": "gpu-0", "withdrawn": True}
    ),
}
fleets = st.lists(st.tuples(st.sampled_from(list(WAYS)), cards), min_size=1, max_size=4).map(
    lambda hosts: Fleet(WAYS[way](f"n{i}", cards) for i, (way, cards) in enumerate(hosts))
)
demands = st.builds(
    lambda count, classes, cpu, gib: demand(count, *classes, cpu=cpu, share=gib * GIB or None),
    st.sampled_from([1, 1, 2, 3]),
    st.sampled_from([(), (K80,), (P100, K80), ("gpu.min-memory.12gi",)]),
    st.sampled_from([1, 12]),
    st.sampled_from([0, 0, 3, 6, 12]),
)
# Each step is a request, or the end of the oldest pod.
steps = st.lists(demands | demands | st.none(), min_size=6, max_size=14)


def possible(fleet, pods, need):
    """By brute force: the first class with room, and the nodes and cards that could serve it."""
    gpus = need.gpus
    for wanted in fleet.acceptable_classes(gpus):
        found = {}
        for host in fleet.nodes:
            cpu = sum(each.requests["cpu"] for each, spot in pods if spot.node == host.name)
            fitting = [
                device
                for device in host.devices
                if not device.problem and (wanted is None or wanted.matches(device.type.card))
                if has_room(device, [s.share for _, s in pods if device.id in s.device_ids], gpus)
            ]
            # One pod's shares are of like cards.
            kinds = Counter(each.type if gpus.memory else None for each in fitting)
            if cpu + need.requests["cpu"] <= 32_000 and max([0, *kinds.values()]) >= gpus.count:
                found[host.name] = {each.id for each in fitting}
        if found:
            return wanted and wanted.name, found
    return None, {}


def has_room(device, held, gpus):
    if not gpus.memory:
        return not held
    if not device.type.sharing or None in held or len(held) == device.most_holders:
        return False
    return sum(held) + gpus.memory <= device.type.card.memory


@seeded(60)
@given(fleets, steps)
def test_a_pod_gets_a_possible_place_whenever_there_is_one(fleet, steps):
    """So no device is given twice, no card's shares exceed it, and each card is of its class."""
    history, ledger, pods = History(), Ledger(), {}
    placer = Placer(fleet, history)
    for key, need in enumerate(steps):
        if need is None:
            oldest = min(pods, default=None)
            pods.pop(oldest, None)
            ledger.put(oldest, {})
            continue
        history.record(need, need.gpus.memory)
        name, places = possible(fleet, pods.values(), need)
        spot = next(placer.spots(need, ledger), None)
        assert (spot is not None) == bool(places)
        if spot:
            assert (spot.gpu_class, spot.share) == (name, need.gpus.memory)
            assert len(places[spot.node] & set(spot.device_ids)) == need.gpus.count
            pods[key], spec = (need, spot), job(need)
            ledger.put(key, Holding.of(spec, spec.pod_sets[0], None, spot).charges(Tariff()))

    followed, fresh = placer.occupancy(ledger), Placer(fleet).occupancy(ledger)
    for column in ("is_free", "room", "is_distinct", "whole_gpus", "part_gpus", "free_by_type"):
        assert np.allclose(getattr(followed, column), getattr(fresh, column)), column
    assert np.array_equal(followed.left("cpu"), fresh.left("cpu"))
