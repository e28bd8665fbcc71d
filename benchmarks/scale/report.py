"""Compares the two sites."""

from collections.abc import Sequence

from benchmarks.scale.lists import ListField
from benchmarks.scale.run import GROWTH, Figures
from benchmarks.scale.timing import Case
from benchmarks.scale.variants import without_sample
from graphql_api.base.documents import Document

PAGE_TARGET = 2


def report(small: Figures, large: Figures, lists: Sequence[ListField]) -> Document:
    """Prints a table, and returns the figures that have targets."""
    # A list of one page has no later pages to compare.
    ratios = {case: large.trials[case].ms / trial.ms for case, trial in small.trials.items()}
    for heading, has_target in (("Paged", True), ("With no target", False)):
        print(f"\n{heading:<88} {'Rows':>12} {'ms':>16}  Ratio")
        for case in sorted(each for each in ratios if large.trials[each].has_target is has_target):
            before, after = small.trials[case], large.trials[case]
            rows, ms = f"{before.rows} → {after.rows}", f"{before.ms:.1f} → {after.ms:.1f}"
            print(f"{_title(case):<88} {rows:>12} {ms:>16} {ratios[case]:>6.2f}")
    filled = {case.list for case, trial in large.trials.items() if trial.rows}
    print("\nThe site has no rows for:", ", ".join(e.name for e in lists if e.name not in filled))
    for listed in lists:
        if listed.name in filled and (names := without_sample(listed)):
            print(f"samples.py has no value for these filters of {listed.name}: {', '.join(names)}")
    pages = {case: ratio for case, ratio in ratios.items() if large.trials[case].has_target}
    whole = {
        name: _growth(getattr(small, name), getattr(large, name))
        for name in ("start_seconds", "start_cpu_seconds", "memory_mib")
    }
    missed = {name: each["ratio"] for name, each in whole.items() if each["ratio"] > GROWTH}
    missed |= {_title(case): round(r, 2) for case, r in pages.items() if r > PAGE_TARGET}
    drift = [round(b / a, 2) for a, b in zip(small.yardstick_ms, large.yardstick_ms, strict=True)]
    print(f"Fixed work took {drift} times as long at the large size. No ratio allows for that.")
    return {**whole, "pages": len(pages), "drift": drift, "missed": missed}


def _growth(small: float, large: float) -> dict[str, float]:
    return {"small": round(small, 1), "large": round(large, 1), "ratio": round(large / small, 2)}


def _title(case: Case) -> str:
    return ", ".join(case)
