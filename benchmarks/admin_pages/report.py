"""A table for people, then one line of JSON."""

import json
from collections.abc import Sequence

from benchmarks.admin_pages.timing import Timing

TARGET_RATIO = 2


def print_report(timings: Sequence[Timing], *, ready_seconds: float, frozen_seconds: float) -> None:
    print(f"\n{'query':<20}{'bytes':>8}{'Moorage ms':>12}{'bare ms':>10}{'ratio':>8}{'at best':>9}")
    for each in timings:
        figures = f"{each.answer_bytes:>8}{each.moorage_ms:>12.2f}{each.bare_ms:>10.2f}"
        missed = "  above the target" * (each.ratio > TARGET_RATIO)
        print(f"{each.name:<20}{figures}{each.ratio:>8.2f}{each.ratio_at_best:>9.2f}{missed}")
    print(
        "\nWith Keycloak and Kubernetes frozen, every query gave the same answer, "
        f"the slowest in {frozen_seconds * 1000:.0f} ms."
    )
    summary = {
        "worst_ratio": round(max(each.ratio for each in timings), 2),
        "ratios": {each.name: round(each.ratio, 2) for each in timings},
        "ready_seconds": round(ready_seconds, 1),
        "slowest_while_frozen_ms": round(frozen_seconds * 1000, 1),
    }
    print(json.dumps(summary), flush=True)
