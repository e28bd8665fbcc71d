"""PrimeHub's API counts in floats: cores, and GiB. Inside, amounts are exact."""

import math

from graphql_api.base.quantities import CPU, GIB, LARGEST_INT, MEMORY, Resources


def cores(amounts: Resources) -> float | None:
    return amounts[CPU] / 1000 if CPU in amounts else None


def gibibytes(amounts: Resources, resource: str = MEMORY) -> float | None:
    # Rounded, so that 0.1, which is stored as a whole number of bytes, reads as 0.1 again.
    return round(amounts[resource] / GIB, 8) if resource in amounts else None


def whole_gibibytes(size: int | None) -> int | None:
    return None if size is None else min(math.ceil(size / GIB), LARGEST_INT)
