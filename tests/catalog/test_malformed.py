"""One malformed object must never break a list or a watch."""

from hypothesis import given
from hypothesis import strategies as st

from graphql_api.base.documents import with_value
from graphql_api.catalog.datasets import Storage, dataset_kind
from graphql_api.catalog.images import IMAGES
from graphql_api.catalog.instance_types import INSTANCE_TYPES
from graphql_api.devices.classes import RESOURCE_CLASSES
from graphql_api.devices.sources.described import EXTENDED_RESOURCES
from graphql_api.quota.trees import QUOTA_TREES
from tests.builders import cases, json_values, seeded, stored

KEYS = ("key", "value", "operator", "effect", "tolerationSeconds", "path", "name", "cpu", "")
WORDS = ("", "x", "pv", "nfs", "hostPath", "git", "Exists", "hostpath:", "/a", "1G", "\0", "\ud800")
TREE_PATHS = [
    ("spec", "root", key) for key in ("min", "max", "namespaces", "children", "attributes")
]


@cases(
    "kind, valid",
    {
        "instance types": (INSTANCE_TYPES, {"limits.cpu": 1, "limits.memory": "1G"}),
        "images": (IMAGES, {"url": "base"}),
        "datasets": (dataset_kind(Storage(None, 1)), {"type": "pv"}),
        "quota trees": (QUOTA_TREES, {"root": {"name": "r"}}),
        "resource classes": (RESOURCE_CLASSES, {"memoryShare": "1Gi"}),
        "extended resources": (EXTENDED_RESOURCES, {"nodeName": "n"}),
    },
)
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
