"""ResourceSlices as drivers publish them: many cards in one, and some without a uuid."""

from graphql_api.base.quantities import GIB
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.nodes import decode_node
from graphql_api.devices.placement import Placer
from graphql_api.devices.vacancy import vacancies
from graphql_api.workloads.capacity import capacity_obstacles
from graphql_api.workloads.holding import Holding, Tariff
from graphql_api.workloads.ledger import Ledger
from tests.builders import K80, cases, demand, job, node
from tests.devices.hardware import STEPS, card, described, one_slice

TWINS, UNEQUAL = (card(0), card(1)), (card(0, 8), card(1))
WHOLE, SMALL = demand(1), demand(1, "nvidia.tesla.m8")


def share(gib, count=1):
    return demand(count, share=gib * GIB)


def filled(host, needs):
    """The cards that each request gets in turn, and why the last would have to wait."""
    placer, ledger, got = Placer(Fleet([host])), Ledger(), []
    for key, need in enumerate(needs):
        spot, spec = next(placer.spots(need, ledger), None), job(need)
        got.append("".join(each[-1] for each in spot.device_ids) if spot else "-")
        if spot:
            ledger.put(key, Holding.of(spec, spec.pod_sets[0], None, spot).charges(Tariff()))
    (obstacle,) = capacity_obstacles(spec.pod_sets[0], placer.occupancy(ledger))
    return " ".join(got), obstacle.message


@cases(
    "host, needs, cards",
    {
        "the first card is filled last": (one_slice(*TWINS), [share(8)] * 5, "1 1 0 0 -"),
        "also by whole cards": (one_slice(*TWINS), [WHOLE] * 3, "1 0 -"),
        "and by pairs": (one_slice(*TWINS, card(2), card(3)), [demand(2)] * 2, "12 30"),
        "of any one type": (one_slice(*TWINS, card(2, 8), card(3, 8)), [demand(2)] * 2, "23 10"),
        "unlike in policy only": (
            one_slice(*TWINS, card(2, policy=STEPS), card(3, policy=STEPS)),
            [demand(2)] * 2,
            "23 10",
        ),
        "others need room on it": (one_slice(*TWINS), [share(10), share(12), share(6)], "1 0 -"),
        "but no more than that": (one_slice(*TWINS), [share(10), share(12), share(4)], "1 0 1"),
        "a whole card needs it empty": (one_slice(*UNEQUAL), [SMALL, WHOLE], "0 -"),
        "a share cannot be larger": (one_slice(*UNEQUAL), [share(9), WHOLE], "- 1"),
        "nor a whole card that is asked for by amount": (
            one_slice(card(0, 8), card(1, policy=STEPS)),
            [WHOLE] * 2,
            "0 -",
        ),
        "its withdrawal stops no other": (
            described(one_slice(*TWINS), {"device": "gpu-0", "withdrawn": True}),
            [share(9)] * 2,
            "1 -",
        ),
        "nor its use, if it cannot be shared": (
            one_slice(card(0, 8, shareable=False), card(1)),
            [SMALL, share(8)],
            "0 1",
        ),
        "a later Kubernetes has no such rule": (
            one_slice(*UNEQUAL, release=(1, 35)),
            [SMALL, share(9)],
            "0 1",
        ),
        "cards with a PCI address of their own are alike": (
            one_slice(card(0, own="pciAddr"), card(1, own="pciAddr")),
            [share(1, count=2)],
            "10",
        ),
    },
)
def test_the_cards_that_requests_get(host, needs, cards):
    assert filled(host, needs)[0] == cards


@cases(
    "host, need, why",
    {
        "a smaller first card": (one_slice(*UNEQUAL), share(9), "before Kubernetes 1.35"),
        "too small cards": (one_slice(*TWINS), share(17), "share of a present card is 16Gi"),
        "a device plugin": (node("n", K80), share(1), "none of the present cards can be shared"),
        "no uuid": (one_slice(card(0, own=None), card(1, own=None)), share(1, 2), "no uuid"),
    },
)
def test_why_a_share_waits_on_an_idle_node(host, need, why):
    cards, message = filled(host, [need])
    assert cards == "-"
    assert why in message


def test_a_claim_that_got_the_card_meant_for_another_frees_none():
    like = [card(index, own=None, shareable=False) for index in range(3)]
    host = one_slice(*like, card(3, 8, own=None, shareable=False))
    free = [each.is_free for each in vacancies(host, {host.devices[0].id: 2})]
    assert free == [False, False, True, True]


@cases("version, release", {"a cloud's": ("v1.35.2-gke.100", (1, 35)), "none": ("", (0, 0))})
def test_a_nodes_release(version, release):
    given = {"metadata": {"name": "n"}, "status": {"nodeInfo": {"kubeletVersion": version}}}
    assert decode_node(given).release == release
