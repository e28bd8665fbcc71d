"""One malformed object must never break a list or a watch."""

from hypothesis import given
from hypothesis import strategies as st

from graphql_api.base.documents import with_value
from graphql_api.quota.trees import QUOTA_TREES
from tests.builders import json_values, seeded, stored
from tests.catalog.kinds import every_kind

KEYS = ("key", "value", "operator", "effect", "tolerationSeconds", "path", "name", "cpu", "")
WORDS = ("", "x", "pv", "nfs", "hostPath", "git", "Exists", "hostpath:", "/a", "1G", "\0", "\ud800")
TREE_PATHS = [
    ("spec", "root", key) for key in ("min", "max", "namespaces", "children", "attributes")
]


@every_kind
@seeded(25)
@given(st.lists(json_values(KEYS, WORDS), min_size=3, max_size=3))
def test_no_json_makes_reading_raise(kind, valid, values):
    # Starting from a valid spec lets the damage reach every field.
    paths = kind.paths.values() or [("spec", key) for key in kind.spec]
    paths = TREE_PATHS if kind is QUOTA_TREES else paths
    for path in {path[:length] for path in paths for length in (2, 3)} | {("spec",)}:
        for value in values:
            definition = kind.read(with_value(stored(valid), path, value))
            assert (definition.value is None) == bool(definition.problem)
            assert isinstance(definition.display_name, str)
