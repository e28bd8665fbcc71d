"""Whatever goes into a parser, only a value or one of Moorage's own errors comes out."""

import contextlib
import json
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from graphql_api.base.errors import BadInput
from graphql_api.base.quantities import format_gibibytes, parse_quantity
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import EVERY_KEY
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import Card
from graphql_api.devices.placement import Placer
from graphql_api.devices.selectors import read_selector
from graphql_api.identity.group_fields import FIELDS, differences
from graphql_api.identity.model import decode_group
from graphql_api.manifests.export import exported_definition
from graphql_api.manifests.exported import Exported, as_yaml
from graphql_api.manifests.group_spec import FIELD_SHAPES, attributes_given, shown_fields
from graphql_api.manifests.shapes import checked, updated
from graphql_api.manifests.text import parse_manifests
from graphql_api.workloads.ledger import Ledger
from tests.builders import GPU, json_values, node, seeded, stored
from tests.catalog.kinds import every_kind
from tests.devices.hardware import hami_node

PIECES = (
    "",
    "0",
    "1",
    "9" * 30,
    ".",
    "-",
    "e",
    "e99",
    "m",
    "mb",
    "G",
    "Gi",
    "k",
    " ",
    "٣",
    "²",
    "_",
)
NUMERALS = st.lists(st.sampled_from(PIECES), max_size=3).map("".join)
WORDS = ("", "x", "1G", "no", "010", "true", "a=b", "https://a:b@c", "\n#", "\ufeff", "<<")
VALUES = json_values(("name", "value", "cpu", "other"), WORDS).filter(
    lambda value: str(2**63) not in str(value)
)


def exported(document):
    """As `apply` reads it back."""
    [again] = parse_manifests(as_yaml([Exported("A", "a\nb: c", {"spec": document}, ["\x85d: e"])]))
    return again["spec"]


@seeded(100)
@given(NUMERALS | st.floats() | st.integers(), st.sampled_from(["cpu", "memory", GPU]))
def test_quantities(value, resource):
    with contextlib.suppress(BadInput):
        assert 0 <= (Reader(value).quantity(resource) or 0) < 2**63
    with contextlib.suppress(BadInput):
        size = Reader(value).size() or 0
        assert parse_quantity("memory", f"{format_gibibytes(size)}Gi") == size


@seeded(40)
@given(st.lists(NUMERALS, min_size=4, max_size=4))
def test_node_labels(texts):
    keys = (f"{GPU}.{suffix}" for suffix in ("product", "memory", "count", "replicas"))
    decoded = node(labels=dict(zip(keys, texts, strict=True)), offers={GPU: "2"})
    assert len(decoded.devices) == 2


@seeded(40)
@given(NUMERALS | VALUES, st.sampled_from(["memory", "model", "driverVersion", "cores"]))
def test_selectors(value, key):
    card = Card("K80", memory=1, extras=(("cores", "1"), ("driverVersion", str(value))))
    tests = ({"key": key, "operator": each, "values": [value]} for each in ("Gt", "NotIn"))
    for given_ in ({"matchLabels": {key: value}}, *({"matchExpressions": [t]} for t in tests)):
        with contextlib.suppress(BadInput):
            assert read_selector(Reader(given_)).matches(card) in (True, False)


@seeded(20)
@given(VALUES)
def test_hamis_inventory(value):
    for field in ("id", "count", "devmem", "type", "index"):
        host = hami_node("n", inventory=json.dumps([{"id": "a", "health": True, field: value}]))
        assert len(Placer(Fleet([host])).occupancy(Ledger()).is_free) == len(host.devices) <= 1


@seeded(40)
@given(NUMERALS | st.sampled_from(WORDS), VALUES)
def test_groups(text, value):
    attributes = {each.attribute: [text] for each in FIELDS.values()}
    group = decode_group({"id": "1", "name": "a", "attributes": attributes})
    spec = checked(FIELD_SHAPES, Reader(exported(shown_fields(group, []))))
    assert differences(attributes_given(Reader(spec), attributes), attributes) == {}
    for name in FIELDS:
        with contextlib.suppress(BadInput):
            written = attributes_given(Reader(checked(FIELD_SHAPES, Reader({name: value}))), {})
            assert decode_group({"id": "1", "name": "a", "attributes": written}).problem is None


def placed(shape, value, depth=3):
    """Specs that have `value` at each place of the shape, and at an unknown one."""
    yield value
    if isinstance(shape, list) and depth:
        yield from ([each] for each in placed(shape[0], value, depth - 1))
    elif isinstance(shape, dict) and depth:
        for key, inner in {**shape, "other": None}.items():
            name = "cpu" if key == EVERY_KEY else key
            yield from ({name: each} for each in placed(inner, value, depth - 1))


@every_kind
@seeded(12)
@given(VALUES)
def test_definitions(kind, valid, value):
    for damage in list(placed(kind.spec, value))[1:]:
        spec = valid | damage
        if isinstance(damage.get("root"), dict):
            spec["root"] = valid["root"] | damage["root"]
        with contextlib.suppress(BadInput):
            [written] = parse_manifests(json.dumps(spec))
            kind.read(stored(updated(kind.spec, valid, checked(kind.spec, Reader(written)))))
        # Whatever is stored, its export applies, and changes nothing.
        result = exported_definition(SimpleNamespace(kind=kind), kind.read(stored(spec)))
        if result.manifest:
            again = checked(kind.spec, Reader(exported(result.manifest)["spec"]))
            assert all(updated(kind.spec[k], spec[k], v) == spec[k] for k, v in again.items())
            assert kind.read(stored(updated(kind.spec, None, again))).problem is None


@seeded(60)
@given(st.text(st.characters(exclude_categories=["Cs"], min_codepoint=1), max_size=5) | NUMERALS)
def test_any_text_is_exported_as_itself(text):
    assert exported({"value": {text: [text]}}) == {"value": {text: [text]}}
