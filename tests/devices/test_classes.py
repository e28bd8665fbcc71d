from graphql_api.base.quantities import GIB, MIB
from graphql_api.devices.classes import Classes, ResourceClass
from graphql_api.devices.model import Card
from graphql_api.devices.model_names import model_class
from tests.builders import K80, P100, T4, cases


@cases(
    "model, name",
    {
        "feature discovery's spelling": ("Tesla-K80", K80),
        "the DRA driver's spelling": ("Tesla K80", K80),
        "GKE's spelling": ("nvidia-tesla-k80", K80),
        "a bare model": ("t4", T4),
        "bus and size are not the model": ("Tesla-P100-PCIE-16GB", P100),
        "nor is the kind of memory": ("NVIDIA-H100-80GB-HBM3", "nvidia.h100"),
        "only GKE calls an A100 a Tesla": ("nvidia-tesla-a100", "nvidia.a100"),
        "an A10G is no A10": ("NVIDIA-A10G", "nvidia.a10g"),
        "time slices are the same card": ("Tesla-T4-SHARED", T4),
        "a MIG slice is not its parent": ("A100-SXM4-40GB-MIG-1g.5gb", "nvidia.a100.mig.1g.5gb"),
        "a vendor is no model": ("nvidia", None),
    },
)
def test_the_class_of_a_model(model, name):
    assert model_class(model) == name


@cases(
    "name, card, matches",
    {
        "models match whole": ("nvidia.a10", Card(model_class="nvidia.a100"), False),
        "exactly enough memory will do": ("gpu.min-memory.16gi", Card(memory=16 * GIB), True),
        "a nominal size will not": ("gpu.min-memory.16gi", Card(memory=16276 * MIB), False),
        "unknown memory will not": ("gpu.min-memory.1gi", Card(model_class=K80), False),
    },
)
def test_matching(name, card, matches):
    assert ResourceClass(name).matches(card) is matches


@cases("name", {"a model": K80, "a size": "gpu.min-memory.8gi", "no size": "gpu.min-memory.0gi"})
def test_a_class_is_charged_even_before_the_card_is_known(name):
    assert ResourceClass(name).matches(ResourceClass(name).least_card)


def test_each_model_and_each_size_present_has_a_class():
    cards = [Card("T4", T4, 15109 * MIB), Card("K80", K80, 8 * GIB), Card("K80", K80), Card()]
    names = [each.name for each in Classes().listed(cards)]
    assert names == [K80, T4, "gpu.min-memory.8gi", "gpu.min-memory.14gi"]
