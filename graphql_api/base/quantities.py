"""Kubernetes quantities as exact integers: millicores for CPU, whole units for all else."""

import functools
import math
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from fractions import Fraction

CPU = "cpu"
MEMORY = "memory"
NVIDIA_GPU = "nvidia.com/gpu"
# What an obstacle calls a share of a card.
GPU_MEMORY = "gpuMemory"
MIB = 2**20
GIB = 2**30
# Of a count or a deadline: what fits in 32 bits, as GraphQL and Kubernetes want.
LARGEST_INT = 2**31 - 1

Resources = Mapping[str, int]

_BINARY = {"Ei": 2**60, "Pi": 2**50, "Ti": 2**40, "Gi": GIB, "Mi": MIB, "Ki": 2**10}
_DECIMAL = {"E": 10**18, "P": 10**15, "T": 10**12, "G": 10**9, "M": 10**6, "k": 10**3}
_FRACTIONAL = {"m": Fraction(1, 10**3), "u": Fraction(1, 10**6), "n": Fraction(1, 10**9)}
_UNITS: dict[str, int | Fraction] = {**_BINARY, **_DECIMAL, **_FRACTIONAL, "": 1}
_LARGEST_FIRST = sorted((_BINARY | _DECIMAL).items(), key=lambda item: -item[1])
_QUANTITY = re.compile(
    r"(?P<number>[+-]?(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30})(?:[eE][+-]?[0-9]{1,2})?)"
    r"(?P<unit>[A-Za-z]*)"
)
_LARGEST = 2**63 - 1
_REMEMBERED = 4096
# Cards and slices of cards. Names such as nvidia.com/gpumem count memory or time.
_GPU = re.compile(
    r"nvidia\.com/(gpu|gpu\.shared|mig-.+)|amd\.com/(gpu|.px_nps[0-9])|gpu\.intel\.com/(i915|xe)"
)


def parse_quantity(resource: str, value: object, *, g_is_gib: bool = False) -> int:
    """Read a number or a text such as "500m" or "12Gi", rounding up as Kubernetes does.

    `g_is_gib` is PrimeHub's convention. Raises ValueError with a sentence for the user.
    """
    is_scalar = isinstance(value, str | int | float) and not isinstance(value, bool)
    match = _QUANTITY.fullmatch(str(value).strip()) if is_scalar else None
    if match is None or match["unit"] not in _UNITS:
        example = "2, 0.5 or 500m" if resource == CPU else "4, 512Mi or 12Gi"
        raise ValueError(f"{value!r} is not a quantity; write it like {example}")
    unit = GIB if g_is_gib and match["unit"] == "G" else _UNITS[match["unit"]]
    # Nearly all are whole, and fractions would be most of the cost of reading a pod.
    number = match["number"]
    amount = int(number) if number.isdecimal() else Fraction(Decimal(number))
    exact = amount * unit * (1000 if resource == CPU else 1)
    if exact < 0:
        raise ValueError(f"{value!r} is negative; use 0 or more")
    if exact > _LARGEST:
        raise ValueError(f"{value!r} is too large")
    if exact.denominator != 1 and "/" in resource:
        raise ValueError(f"{value!r} is not a whole number, and {resource} cannot be split")
    return math.ceil(exact)


def parse_size(text: object) -> int:
    """Bytes, as Kubernetes writes them or as people do: "10GiB" and "10 GiB" too."""
    tidy = re.sub(r"(?<=[0-9.]) ?([KMGTPE]i|[kMGTPE])B?$", r"\1", str(text).strip())
    return parse_quantity(MEMORY, tidy)


def parse_resources(quantities: Mapping[str, object] | None) -> dict[str, int]:
    return {
        name: _parse_text(name, value) if isinstance(value, str) else parse_quantity(name, value)
        for name, value in (quantities or {}).items()
    }


# Each change to any pod brings the same few texts again.
_parse_text = functools.lru_cache(maxsize=_REMEMBERED)(parse_quantity)


@functools.lru_cache(maxsize=_REMEMBERED, typed=True)
def format_quantity(resource: str, amount: int) -> str:
    """The canonical text: "4", "500m", "12Gi"."""
    if resource == CPU:
        return str(amount // 1000) if amount % 1000 == 0 else f"{amount}m"
    if amount and _is_bytes(resource):
        # The largest unit that divides it gives the shortest text.
        for suffix, unit in _LARGEST_FIRST:
            if amount % unit == 0:
                return f"{amount // unit}{suffix}"
    return str(amount)


def format_resources(resources: Resources) -> dict[str, str]:
    return {name: format_quantity(name, amount) for name, amount in resources.items()}


def format_number(number: float) -> str:
    """A float as people write it: "26" for 26.0, and never an exponent."""
    return format(Decimal(repr(number)).normalize(), "f")


def format_gibibytes(size: int) -> str:
    """The shortest number of GiB that reads as exactly `size` bytes: "0.1" for 107374183."""
    digits = 0
    while math.ceil(Fraction(size * 10**digits // GIB * GIB, 10**digits)) != size:
        digits += 1
    return format(Decimal(size * 10**digits // GIB).scaleb(-digits), "f")


def total(parts: Iterable[Resources]) -> dict[str, int]:
    result: dict[str, int] = {}
    for part in parts:
        if not result:
            result = dict(part)
            continue
        for name, amount in part.items():
            result[name] = result.get(name, 0) + amount
    return result


def scaled(resources: Resources, factor: int) -> dict[str, int]:
    return {name: amount * factor for name, amount in resources.items()}


@functools.lru_cache(maxsize=_REMEMBERED)
def is_gpu(resource: str) -> bool:
    """Whether a resource counts as GPUs in a user's or a group's quota."""
    return _GPU.fullmatch(resource) is not None


def may_be_class(quota_key: str) -> bool:
    """Quotas have the names of resource classes beside those of resources."""
    return not (quota_key in (CPU, "gpu", "pods") or "/" in quota_key or _is_bytes(quota_key))


def _is_bytes(resource: str) -> bool:
    return resource in (MEMORY, GPU_MEMORY, "storage", "ephemeral-storage") or resource.startswith(
        "hugepages-"
    )
