import pytest

from graphql_api.base.errors import BadInput
from graphql_api.base.quantities import GIB, MIB
from graphql_api.definitions.reader import Reader
from graphql_api.devices.classes import Classes
from graphql_api.devices.model import Card
from graphql_api.devices.model_names import names_model
from graphql_api.devices.selectors import read_selector
from tests.builders import K80, cases
from tests.devices.hardware import declared

EXTRAS = (("cores", "9"), ("driverVersion", "535.104.5"), ("ecc", "true"), ("vendor", "nvidia"))
CARD = Card("Tesla-K80", K80, 11441 * MIB, extras=EXTRAS)


def where(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator, "values": list(values)}]}


@cases(
    "wanted, model, matches",
    {
        "any spelling": ("NVIDIA Tesla K80", "nvidia-tesla-k80", True),
        "a fuller name": ("a100", "NVIDIA A100-SXM4-80GB", True),
        "with its size": ("A100 80GB", "NVIDIA-A100-SXM4-80GB", True),
        "another size": ("A100 40GB", "NVIDIA-A100-SXM4-80GB", False),
        "a prefix": ("A10", "NVIDIA A100", False),
        "a suffix": ("A10", "NVIDIA A10G", False),
        "a slice is not its parent": ("A100", "A100-SXM4-40GB-MIG-1g.5gb", False),
        "but can be named": ("MIG 1g.5gb", "A100-SXM4-40GB-MIG-1g.5gb", True),
        "a variant is another model": ("RTX 3080", "NVIDIA GeForce RTX 3080 Ti", False),
        "a vendor is no model": ("NVIDIA", "NVIDIA A100", False),
    },
)
def test_models_match_by_whole_words(wanted, model, matches):
    assert names_model(wanted, model) is matches


@cases(
    "selector, card, matches",
    {
        "all labels hold": ({"matchLabels": {"model": "K80", "vendor": "NVIDIA"}}, CARD, True),
        "one does not": ({"matchLabels": {"model": "K80", "vendor": "amd"}}, CARD, False),
        "YAML's own types": ({"matchLabels": {"ecc": True, "cores": 9}}, CARD, True),
        "labels and expressions both": (
            {"matchLabels": {"cores": 9}} | where("ecc", "DoesNotExist"),
            CARD,
            False,
        ),
        "any term of a list": ([where("model", "In", "T4"), where("ecc", "Exists")], CARD, True),
        "more than 10GiB": (where("memory", "Gt", "10GiB"), CARD, True),
        "is not 10GiB": (where("memory", "Gt", "10GiB"), Card(memory=10 * GIB), False),
        "less than": (where("memory", "Lt", "12Gi"), CARD, True),
        "the same size in other words": (
            where("memory", "In", "8192Mi"),
            Card(memory=8 * GIB),
            True,
        ),
        "numbers are not texts": (where("cores", "Lt", "10"), CARD, True),
        "versions are not numbers": (where("driverVersion", "Gt", "535.54"), CARD, True),
        "a word cannot be compared": (where("vendor", "Gt", 1), CARD, False),
        "ruled out": (where("model", "NotIn", "T4", "K80"), CARD, False),
        "an unknown model might be": (where("model", "NotIn", "K80"), Card(), False),
        "an absent property is not": (where("cooling", "NotIn", "air"), Card(), True),
        "memory means a GPU's": (
            where("memory", "Gt", "1Gi"),
            Card(memory=9 * GIB, kind="x"),
            False,
        ),
        "other kinds are named": (where("kind", "In", "fpga"), Card(kind="fpga"), True),
    },
)
def test_matching(selector, card, matches):
    assert read_selector(Reader(selector)).matches(card) is matches


@cases(
    "selector, words",
    {
        "a misspelt key": ({"matchLabel": {}}, "is not known"),
        "an empty list": ([], "would match nothing"),
        "an unknown operator": (where("model", "Like", "K80"), "must be one of"),
        "two bounds": (where("memory", "Gt", "1Gi", "2Gi"), "exactly one value"),
        "no values": (where("model", "In"), "at least one value"),
        "a needless value": (where("model", "Exists", "K80"), "no value"),
        "a bound that is a word": (where("cores", "Gt", "many"), "to be compared"),
        "a size without a unit": (where("memory", "Gt", 10), "10"),
        "no model": (where("model", "In", "Tesla"), "names no model"),
        "one device's own property": (where("uuid", "In", "GPU-1"), "one device's own"),
    },
)
def test_refusals(selector, words):
    with pytest.raises(BadInput, match=words):
        read_selector(Reader(selector))


def test_a_malformed_class_and_an_uncertain_card_match_nothing():
    classes = declared(**{K80: {"selector": 5}, "any": {"memoryShare": "1Gi"}})
    assert [classes.named(name).matches(CARD) for name in (K80, "any")] == [False, True]
    assert not classes.named("any").matches(Card(is_uncertain=True))


@cases("name", {"a model": K80, "a size": "gpu.min-memory.11gi"})
def test_the_selector_shown_for_an_automatic_class_selects_its_cards(name):
    selector = read_selector(Reader(Classes().named(name).implied_selector))
    assert selector.matches(CARD)
    assert not selector.matches(Card("T4", memory=11 * GIB - 1))
