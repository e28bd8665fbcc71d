"""Sums up repeated trials."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any


def medians_of(trials: Sequence[Any]) -> dict[str, float]:
    """Of each field of these dataclasses."""
    rows = [asdict(trial) for trial in trials]
    return {name: round(statistics.median(row[name] for row in rows), 3) for name in rows[0]}
