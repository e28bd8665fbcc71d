from graphql_api.devices.fleet import Fleet
from graphql_api.devices.placement import Placer
from graphql_api.devices.stock import stock
from tests.builders import GPU, K80, P100, cases, in_use, node


def counts(nodes, used):
    found = stock(Placer(Fleet(nodes)).occupancy(in_use(used)))
    return {each.resource_class.name: (each.total, each.free) for each in found}


def test_a_card_is_in_every_class_that_it_matches():
    assert counts([node("k", K80, 8), node("p", P100, 2)], {"p": {GPU: 1}}) == {
        K80: (8, 8),
        P100: (2, 1),
        "gpu.min-memory.11gi": (10, 9),
        "gpu.min-memory.16gi": (2, 1),
    }


@cases(
    "state, used",
    {
        "a cordoned node": ({"unschedulable": True}, {}),
        "a node that is down": ({"ready": "False"}, {}),
        "an overbooked node": ({}, {GPU: 5}),
    },
)
def test_cards_that_exist_but_are_not_free(state, used):
    assert counts([node("k", K80, 4, **state)], {"k": used})[K80] == (4, 0)
