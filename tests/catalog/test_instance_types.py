import pytest

from graphql_api.base.errors import BadInput
from graphql_api.base.quantities import GIB, MIB
from graphql_api.catalog.instance_types import INSTANCE_TYPES as KIND
from tests.builders import GPU, cases, stored

BASE = {"limits.cpu": 2, "limits.memory": "4G"}
OLD, NEW, NAME, AMD = f"limits.{GPU}", "limits.gpu", "gpuResourceName", "amd.com/gpu"


def read(spec):
    return KIND.read(stored(BASE | spec)).value


def written(fields, spec=()):
    return KIND.with_fields(stored(BASE | dict(spec)), fields)["spec"]


def test_g_is_gib_and_other_units_are_what_they_say():
    size = read({"requests.memory": "512Mi", "limits.cpu": 0.5})
    assert (size.limits, size.requests) == ({"cpu": 500, "memory": 4 * GIB}, {"memory": 512 * MIB})


@cases(
    "spec, gpus",
    {
        "there are none by default": ({}, (0, "")),
        "the old key is NVIDIA's": ({OLD: 2}, (2, GPU)),
        "the pair wins over it": ({OLD: 2, NEW: 1, NAME: AMD}, (1, AMD)),
        "half a pair does not": ({OLD: 2, NAME: AMD}, (2, GPU)),
        "a count without a name is not lost": ({NEW: 1}, (1, GPU)),
        "the UI's empty name means none": ({NEW: 0, NAME: ""}, (0, "")),
    },
)
def test_reading_gpus(spec, gpus):
    assert (read(spec).gpus, read(spec).gpu_resource) == gpus


@cases(
    "before, fields, after",
    {
        "a count writes both spellings": ({}, {"gpuLimit": 2}, {NEW: 2, NAME: GPU, OLD: 2}),
        "another vendor drops the old key": ({OLD: 2}, {NAME: AMD}, {NEW: 2, NAME: AMD}),
        "a count keeps the vendor": ({NEW: 1, NAME: AMD}, {"gpuLimit": 3}, {NEW: 3, NAME: AMD}),
        "zero reaches the old key": (
            {OLD: 2},
            {"gpuLimit": 0, NAME: ""},
            {NEW: 0, NAME: "", OLD: 0},
        ),
        "memory is a number and G": ({}, {"memoryRequest": 2.0}, {"requests.memory": "2G"}),
        "null clears a request": ({"requests.cpu": 1}, {"cpuRequest": None}, {}),
        "all else stays": (
            {OLD: 1, "x": 1},
            {"description": "d"},
            {OLD: 1, "x": 1, "description": "d"},
        ),
        "a selector is replaced whole": (
            {"nodeSelector": {"a": "1"}},
            {"nodeSelector": {"b": "2"}},
            {"nodeSelector": {"b": "2"}},
        ),
        "an empty selector clears": ({"nodeSelector": {"a": "1"}}, {"nodeSelector": {}}, {}),
        "the effect None is stored as absent": (
            {},
            {"tolerations": [{"operator": "Exists", "key": None, "effect": "None"}]},
            {"tolerations": [{"operator": "Exists"}]},
        ),
    },
)
def test_writing(before, fields, after):
    assert written(fields, before) == BASE | after


@cases(
    "fields, field",
    {
        "a limit is required": ({"cpuLimit": None}, "cpuLimit"),
        "a limit is above 0": ({"memoryLimit": 0.0}, "memoryLimit"),
        "a limit fits 64 bits": ({"memoryLimit": 1e300}, "memoryLimit"),
        "a request is within its limit": ({"cpuRequest": 2.001}, "cpuRequest"),
        "GPUs are not negative": ({"gpuLimit": -1, NAME: AMD}, "gpuLimit"),
        "a GPU resource has a domain": ({"gpuLimit": 1, NAME: "cpu"}, NAME),
        "a class has a name": ({"gpuClasses": ["ok", "Not ok"]}, "gpuClasses[1]"),
        "a selector holds label values": ({"nodeSelector": {"a": "b c"}}, "nodeSelector.a"),
        "Equal needs a key": (
            {"tolerations": [{"operator": "Equal", "value": "v"}]},
            "tolerations[0].key",
        ),
        "Exists has no value": (
            {"tolerations": [{"operator": "Exists", "value": "v"}]},
            "tolerations[0].value",
        ),
    },
)
def test_an_error_names_the_field_of_the_api(fields, field):
    problem = KIND.read(stored(written(fields))).problem
    assert KIND.in_api_terms(BadInput(*problem.split(": ", 1))).field == field


def test_equal_needs_a_value():
    with pytest.raises(BadInput, match=r"^tolerations\[0\].value"):
        written({"tolerations": [{"operator": "Equal", "key": "k"}]})


@pytest.mark.parametrize(
    "spec",
    [
        {"tolerations": [{"operator": "Exists", "effect": "NoSchedule", "tolerationSeconds": 5}]},
        {NAME: "kubernetes.io/gpu", NEW: 1},
    ],
)
def test_what_would_give_an_invalid_pod_is_malformed(spec):
    assert KIND.read(stored(BASE | spec)).problem.startswith(f"spec.{next(iter(spec))}")
