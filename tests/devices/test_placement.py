from graphql_api.devices.fleet import Fleet
from graphql_api.devices.placement import Placer
from graphql_api.devices.unpinned import unpinned_spots
from tests.builders import GPU, K80, P100, T4, cases, demand, in_use, node

FLEET = [node("cpu"), node("k", K80, 8), node("p", P100, 2), node("p-big", P100, 8)]


def offered(need, nodes=FLEET, **used):
    return list(Placer(Fleet(nodes)).spots(need, in_use(used)))


@cases(
    "need, used, names",
    {
        "work without GPUs keeps off them": (demand(), {}, ["cpu"]),
        "unless it has no other room": (demand(), {"cpu": {"cpu": 31_001}}, ["p"]),
        "an exact fit fits": (demand(), {"cpu": {"cpu": 31_000}}, ["cpu"]),
        "a node holds only so many pods": (demand(), {"cpu": {"pods": 110}}, ["p"]),
        "large nodes are kept whole": (demand(1, P100), {}, ["p"]),
        "cards in use are not offered": (demand(2, P100), {"p": {GPU: 1}}, ["p-big"]),
        "classes come in the order asked": (demand(1, K80, P100), {}, ["k", "p"]),
        "any card gives a spot for each kind": (demand(1), {}, ["p", "k"]),
        "memory rules out small cards": (demand(8, "gpu.min-memory.12gi"), {}, ["p-big"]),
        "one pod cannot span nodes": (demand(9, P100), {}, []),
        "an absent model has no spot": (demand(1, T4), {}, []),
        "another vendor has no spot": (demand(1, resource="amd.com/gpu"), {}, []),
        "a selector binds": (demand(1, node_selector={f"{GPU}.product": "Tesla-K80"}), {}, ["k"]),
        "an empty value needs the label": (demand(node_selector={"disk": ""}), {}, []),
    },
)
def test_the_nodes_on_offer(need, used, names):
    assert [spot.node for spot in offered(need, **used)] == names


def test_nodes_that_take_no_pods_are_not_offered():
    assert offered(demand(), [node(ready="False"), node(unschedulable=True)]) == []


@cases(
    "effect, toleration, fits",
    {
        "a taint repels": ("NoSchedule", None, False),
        "a preference does not": ("PreferNoSchedule", None, True),
        "an equal value is tolerated": ("NoExecute", {"key": "team", "value": "a"}, True),
        "another value is not": ("NoSchedule", {"key": "team", "value": "b"}, False),
        "no value is not": ("NoSchedule", {"key": "team", "operator": "Equal"}, False),
        "Exists takes any value": ("NoSchedule", {"key": "team", "operator": "Exists"}, True),
        "but not any key": ("NoSchedule", {"key": "other", "operator": "Exists"}, False),
        "unless it names none": ("NoExecute", {"operator": "Exists"}, True),
        "the effect must match": (
            "NoExecute",
            {"operator": "Exists", "effect": "NoSchedule"},
            False,
        ),
    },
)
def test_taints(effect, toleration, fits):
    tainted = node(taints=[{"key": "team", "value": "a", "effect": effect}])
    need = demand(tolerations=(toleration,) if toleration else ())
    assert bool(offered(need, [tainted])) is fits


def test_a_held_device_is_not_given_out_again():
    only = node("k", K80, 4)
    held = only.devices[0].id
    (spot,) = offered(demand(2), [only], k={GPU: 2, held: 1})
    assert len(set(spot.device_ids) - {held}) == 2


def test_without_nodes_each_class_is_a_spot():
    spots = unpinned_spots(demand(1, T4, K80), Fleet(), by_type=False)
    found = [(spot.node, spot.gpu_class) for spot in spots]
    assert found == [(None, T4), (None, K80)]
