import json
from copy import deepcopy

from hypothesis import given
from hypothesis import strategies as st

from graphql_api.base.documents import dig, merged, nest, patch_between, with_value
from tests.builders import cases, json_values, seeded

# A merge patch cannot store a null.
documents = st.dictionaries(st.sampled_from("abc"), json_values(nulls=False))


def test_digging_stops_at_whatever_is_not_a_mapping():
    document = nest(("a", "b"), 0)
    assert dig(document, "a", "b") == 0
    assert dig(document, "a", "b", "c") is None
    assert dig(document, "x", "b") is None


@cases(
    "old, new, patch",
    {
        "equal documents need none": ({"a": [{"b": 1}]}, {"a": [{"b": 1}]}, {}),
        "a removal is a null": ({"a": {"b": 1, "c": 2}}, {"a": {"c": 2}}, {"a": {"b": None}}),
        "a list is replaced whole": ({"a": [1, 2]}, {"a": [1]}, {"a": [1]}),
        "a mapping replaces a scalar": ({"a": 1}, {"a": {}}, {"a": {}}),
        "true is not 1": ({"a": {"b": 1}}, {"a": {"b": True}}, {"a": {"b": True}}),
        "false is not 0, in a list either": ({"a": [0]}, {"a": [False]}, {"a": [False]}),
        "2.0 is 2, as Kubernetes stores it": ({"a": 2}, {"a": 2.0}, {}),
    },
)
def test_patches(old, new, patch):
    assert patch_between(old, new) == patch


@seeded()
@given(documents, documents)
def test_a_patch_turns_the_old_into_the_new_and_leaves_it_alone(old, new):
    before = deepcopy(old)
    result = merged(old, patch_between(old, new))
    assert json.dumps(result, sort_keys=True) == json.dumps(new, sort_keys=True)
    assert old == before


@cases(
    "path, value, expected",
    {
        "siblings stay": (("a", "c"), 2, {"a": {"b": {"x": 1}, "c": 2}}),
        "a mapping is replaced, not merged": (("a", "b"), {"y": 2}, {"a": {"b": {"y": 2}}}),
        "none removes": (("a", "b"), None, {"a": {}}),
        "false is stored": (("a", "b"), False, {"a": {"b": False}}),
        "removing what is absent makes no parent": (("z", "b"), None, {"a": {"b": {"x": 1}}}),
    },
)
def test_setting_a_value(path, value, expected):
    document = {"a": {"b": {"x": 1}}}
    assert with_value(document, path, value) == expected
    assert document == {"a": {"b": {"x": 1}}}
