import pytest

from graphql_api.base.errors import BadInput
from graphql_api.catalog.datasets import Storage, dataset_kind
from graphql_api.catalog.images import IMAGES
from graphql_api.catalog.instance_types import INSTANCE_TYPES
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import TEXTS
from graphql_api.devices.classes import RESOURCE_CLASSES
from graphql_api.manifests.credentials import masked, unmasked
from graphql_api.manifests.shapes import checked, updated
from graphql_api.manifests.text import parse_manifests
from graphql_api.quota.trees import QUOTA_TREES
from tests.builders import cases

DATASETS = dataset_kind(Storage(None, 1))
KEPT = object()


def applied(shape, stored, text):
    [given] = parse_manifests(text)
    return updated(shape, stored, checked(shape, Reader(given), stored))


@cases(
    "kind, stored, text, result",
    {
        "a number as text": (INSTANCE_TYPES, {"limits.cpu": 4}, "limits.cpu: '4'", KEPT),
        "another unit": (INSTANCE_TYPES, {"limits.cpu": "500m"}, "limits.cpu: 0.50", KEPT),
        "PrimeHub's G": (INSTANCE_TYPES, {"limits.memory": "1G"}, "limits.memory: 1Gi", KEPT),
        "Kubernetes' G": (
            QUOTA_TREES,
            {"root": {"max": {"memory": "1G"}}},
            "root: {max: {memory: 1Gi}}",
            {"root": {"max": {"memory": "1Gi"}}},
        ),
        "deep in a tree": (
            QUOTA_TREES,
            {"root": {"children": [{"max": {"cpu": "2"}}]}},
            "root: {children: [{max: {cpu: 2000m}, min: null}]}",
            KEPT,
        ),
        "a variable is text": (
            DATASETS,
            {},
            "variables: {A: 80, B: true, C: 1.5}",
            {"variables": {"A": "80", "B": "true", "C": "1.5"}},
        ),
        "an unknown field stays": (
            DATASETS,
            {"nfs": {"server": "a", "path": "/", "vers": 4}},
            "nfs: {server: b}",
            {"nfs": {"server": "b", "vers": 4}},
        ),
        "and may be repeated": (DATASETS, {"nfs": {"vers": 4}}, "nfs: {vers: 4}", KEPT),
        "or removed": (DATASETS, {"nfs": {"vers": 4}}, "nfs: {vers: null}", {"nfs": {}}),
        "PrimeHub's built images": (
            IMAGES,
            {"imageSpec": {"baseImage": "a", "packages": {"pip": ["b"]}, "cancel": False}},
            "imageSpec: {baseImage: a, packages: {pip: [b]}, cancel: false}",
            KEPT,
        ),
    },
)
def test_what_a_text_makes_of_a_stored_spec(kind, stored, text, result):
    assert applied(kind.spec, stored, text) == (stored if result is KEPT else result)


@pytest.mark.parametrize("word", ["1.10", "1e3", "+1", "True", "[a]"])
def test_text_is_never_respelt(word):
    with pytest.raises(BadInput, match=r"^A: .*must be text; put it in quotes"):
        applied(TEXTS, {}, f"A: {word}")


def test_nor_is_a_version_in_a_selector():
    text = "selector: [{matchExpressions: [{key: driverVersion, operator: Gt, values: [535.10]}]}]"
    with pytest.raises(BadInput, match=r"^selector: has 535.10, which would become 535.1; put"):
        applied(RESOURCE_CLASSES.spec, {}, text)
    text = "{selector: {matchLabels: {driverVersion: '535.10', cores: 80, ecc: True}}}"
    labels = applied(RESOURCE_CLASSES.spec, {}, text)["selector"]["matchLabels"]
    assert labels == {"driverVersion": "535.10", "cores": 80, "ecc": True}


@pytest.mark.parametrize("kind", [INSTANCE_TYPES, IMAGES, DATASETS], ids=lambda kind: kind.noun)
def test_all_that_the_api_stores_is_declared(kind):
    for section, key, *rest in kind.paths.values():
        if section == "spec":
            assert key in kind.spec
            assert all(inner in kind.spec[key] for inner in rest)
        else:
            assert rest[0] in kind.annotations


@cases(
    "url, shown, restored",
    {
        "a password": ("https://a:p@ss@h/x@y", "https://***@h/x@y", "https://h/x@y"),
        "a token as the name": ("HTTP://token@h", "HTTP://***@h", "HTTP://h"),
        "a database": ("postgresql://a:b@h/d", "postgresql://***@h/d", "postgresql://h/d"),
        "an SSH user": ("ssh://git@h:22/x", "ssh://git@h:22/x", "ssh://git@h:22/x"),
        "a parameter": ("https://h?api_key=s&a=1", "https://h?api_key=***&a=1", "https://h?a=1"),
        "other words": ("ftp://h?db.pwd=s&auth=s", "ftp://h?db.pwd=***&auth=***", "ftp://h"),
        "the last ones": ("https://h?sig=s&key=s#b", "https://h?sig=***&key=***#b", "https://h#b"),
    },
)
def test_credentials_in_a_url_are_masked_and_then_kept(url, shown, restored):
    assert masked(url) == shown
    assert unmasked(shown, url) == url
    assert unmasked(shown, None) == unmasked(shown, "https://a:b@elsewhere") == restored
