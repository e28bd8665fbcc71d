from graphql_api.base.documents import dig
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import Gpus, Spot
from graphql_api.pods.affinity import node_affinity
from tests.builders import GPU, K80, P100, T4, cases, node

GKE = "cloud.google.com/gke-accelerator"
PRESENT = [node("k", K80), node("p", P100), node("t", T4)]
FLEET, P100_CARD = Fleet(PRESENT), PRESENT[1].card(GPU)
LATER = [
    node("gke-t4", labels={GKE: "nvidia-tesla-t4"}),
    node("gke-a100", labels={GKE: "nvidia-tesla-a100"}),
    node("gke-l4", labels={GKE: "nvidia-l4"}),
]


def of_class(name):
    return Spot(gpu_class=name, card=FLEET.classes.named(name).least_card)


def admitted_nodes(spot, nodes):
    """As the scheduler reads it: any term, with all of its requirements."""

    def meets(values, rule):
        assert rule["values"], "the API server refuses an empty list"
        value = values.get(rule["key"])
        if rule["operator"] == "Gt":
            return value is not None and int(value) > int(rule["values"][0])
        return value in rule["values"]

    path = ("nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution", "nodeSelectorTerms")
    return [
        each.name
        for each in nodes
        if any(
            all(meets({"metadata.name": each.name}, rule) for rule in term.get("matchFields", ()))
            and all(meets(each.labels, rule) for rule in term.get("matchExpressions", ()))
            for term in dig(node_affinity(Gpus(GPU, 1), spot, FLEET), *path)
        )
    ]


@cases(
    "spot, names",
    {
        "a pinned pod has one node": (Spot("t"), ["t"]),
        "also with a card": (Spot("p", P100, P100_CARD), ["p"]),
        "and none if that was rebuilt with another": (Spot("k", None, P100_CARD), []),
        "a model is found however it is spelt": (of_class(T4), ["t", "gke-t4"]),
        "an empty pool can be woken": (of_class("nvidia.a100"), ["gke-a100"]),
        "also one that is no Tesla": (of_class("nvidia.l4"), ["gke-l4"]),
        "exactly enough memory will do": (of_class("gpu.min-memory.15gi"), ["p", "t"]),
        "a near miss of a class does not dodge its quota": (of_class("nvidia.t4"), []),
    },
)
def test_where_the_scheduler_may_put_the_pod(spot, names):
    assert admitted_nodes(spot, PRESENT + LATER) == names


def test_with_no_node_and_no_class_there_is_no_constraint():
    assert node_affinity(Gpus(GPU, 1), Spot(), FLEET) is None
