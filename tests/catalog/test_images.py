from graphql_api.base.errors import BadInput
from graphql_api.catalog.images import IMAGES
from tests.builders import cases, stored

TWO = {"url": "a", "urlForGpu": "g"}


@cases(
    "spec, url",
    {
        "both is the default type": (TWO, "g"),
        "it falls back to the url": ({"url": "host:5000/a@sha256:0f"}, "host:5000/a@sha256:0f"),
        "a gpu image has only the url": ({**TWO, "type": "gpu"}, "a"),
    },
)
def test_reading_the_url_for_gpus(spec, url):
    assert IMAGES.read(stored(spec)).value.url_for_gpu == url


@cases(
    "spec, fields, url",
    {
        "it is written out for the hub": ({}, {"url": "a"}, "a"),
        "a copy follows the url": ({"url": "a", "urlForGpu": "a"}, {"url": "b"}, "b"),
        "one of its own stays": (TWO, {"url": "b"}, "g"),
        "null resets it": (TWO, {"urlForGpu": None}, "a"),
        "another type resets it": (TWO, {"type": "cpu"}, "a"),
    },
)
def test_writing_the_url_for_gpus(spec, fields, url):
    assert IMAGES.with_fields(stored(spec), fields)["spec"]["urlForGpu"] == url


def test_an_update_keeps_the_pull_secret_and_the_group():
    manifest = stored({"url": "a", "pullSecret": "image-s", "groupName": "lab"})
    assert IMAGES.with_fields(manifest, {}) == manifest
    image = IMAGES.read(IMAGES.with_fields(manifest, {"url": "b"})).value
    assert (image.pull_secret, image.group_name) == ("image-s", "lab")


@cases(
    "field, value",
    {
        "a url is required": ("url", ""),
        "a url has no scheme": ("url", "https://host/a"),
        "a url has no spaces": ("urlForGpu", "a b"),
        "there are three types": ("type", "tpu"),
        "a secret has a valid name": ("useImagePullSecret", "../x"),
    },
)
def test_an_error_names_the_field_of_the_api(field, value):
    problem = IMAGES.read(IMAGES.with_fields(stored(TWO), {field: value})).problem
    assert IMAGES.in_api_terms(BadInput(*problem.split(": ", 1))).field == field
