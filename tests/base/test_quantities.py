import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphql_api.base.quantities import (
    GIB,
    format_number,
    format_quantity,
    is_gpu,
    parse_quantity,
)
from tests.builders import GPU, cases, seeded


@cases(
    "resource, written, amount",
    {
        "cores become millicores": ("cpu", 2, 2000),
        "a float has no binary noise": ("cpu", 1.1, 1100),
        "the leading zero is optional": ("cpu", ".5", 500),
        "less than a millicore rounds up": ("cpu", "100u", 1),
        "Gi is binary": ("memory", "1.5Gi", 3 * 2**29),
        "G is decimal": ("memory", "2G", 2 * 10**9),
        "E alone is a unit": ("memory", "1E", 10**18),
        "E before a digit is an exponent": ("memory", "1E3", 1000),
        "part of a byte rounds up": ("memory", "0.1Gi", 107374183),
        "a whole card may be written in thousandths": (GPU, "2000m", 2),
        "the largest integer is exact": ("memory", str(2**63 - 1), 2**63 - 1),
    },
)
def test_parsing(resource, written, amount):
    assert parse_quantity(resource, written) == amount


def test_primehubs_convention_changes_only_g():
    amounts = [parse_quantity("memory", text, g_is_gib=True) for text in ("2G", "2Gi", "2M")]
    assert amounts == [2 * GIB, 2 * GIB, 2 * 10**6]


@cases(
    "resource, written, complaint",
    {
        "GB is no unit": ("memory", "4GB", "not a quantity"),
        "kilo is lower case": ("memory", "4K", "not a quantity"),
        "a boolean is no number": ("cpu", True, "not a quantity"),
        "infinity is no number": ("cpu", float("inf"), "not a quantity"),
        "digits are ASCII": ("cpu", "\u0664", "not a quantity"),
        "a vast exponent is not worked out": ("cpu", "1e999999999", "not a quantity"),
        "nothing is negative": ("cpu", "-1m", "negative"),
        "amounts fit 64 bits": ("memory", "8Ei", "too large"),
        "a card cannot be split": (GPU, 0.5, "whole number"),
    },
)
def test_refusals(resource, written, complaint):
    with pytest.raises(ValueError, match=complaint):
        parse_quantity(resource, written)


@cases(
    "resource, amount, text",
    {
        "whole cores have no unit": ("cpu", 4000, "4"),
        "other cores are in thousandths": ("cpu", 1500, "1500m"),
        "bytes take the largest exact unit": ("memory", 1536 * 2**20, "1536Mi"),
        "decimal sizes stay decimal": ("memory", 2 * 10**9, "2G"),
        "zero has no unit": ("memory", 0, "0"),
        "counts have no unit": (GPU, 1000, "1000"),
    },
)
def test_formatting(resource, amount, text):
    assert format_quantity(resource, amount) == text


@seeded()
@given(st.sampled_from(["cpu", "memory", GPU]), st.integers(0, 2**22), st.integers(0, 40))
def test_formatting_loses_nothing(resource, factor, power):
    amount = factor << power
    assert parse_quantity(resource, format_quantity(resource, amount)) == amount


def test_numbers_are_written_without_exponents():
    assert [format_number(n) for n in (100.0, 0.5, 1e-7)] == ["100", "0.5", "0.0000001"]


@cases(
    "resource, counts",
    {
        "NVIDIA's cards": (GPU, True),
        "time slices": ("nvidia.com/gpu.shared", True),
        "MIG slices": ("nvidia.com/mig-1g.5gb", True),
        "AMD's cards": ("amd.com/gpu", True),
        "AMD's partitions": ("amd.com/cpx_nps4", True),
        "Intel's cards": ("gpu.intel.com/xe", True),
        "not HAMi's memory": ("nvidia.com/gpumem", False),
        "not HAMi's share of memory": ("nvidia.com/gpumem-percentage", False),
        "not HAMi's share of time": ("nvidia.com/gpucores", False),
        "not Intel's share of time": ("gpu.intel.com/millicores", False),
        "not Intel's monitoring slot": ("gpu.intel.com/i915_monitoring", False),
        "not RDMA slots": ("rdma/hca_shared_devices_a", False),
    },
)
def test_what_counts_as_a_gpu(resource, counts):
    assert is_gpu(resource) is counts
