"""Runs each policy on the same requests, and prints the means over seeds."""

from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, stdev

from benchmarks.packing.baselines import BestFit, RandomFit
from benchmarks.packing.cluster import Policy
from benchmarks.packing.departures import LARGE, Service, draw_jobs, serve
from benchmarks.packing.filling import Filling, arrivals, fill
from benchmarks.packing.moorage import Moorage
from benchmarks.packing.trace import Trace

FIRST_SEED = 42

Means = dict[str, dict[str, float | None]]

_POLICIES: Mapping[str, Callable[[Trace, int], Policy]] = {
    "random": lambda trace, seed: RandomFit(seed),
    "best_fit": lambda trace, seed: BestFit(trace.machines),
    "moorage": lambda trace, seed: Moorage(trace.machines),
}
_WIDTH = 18


def run_filling(trace: Trace, seeds: int, *, is_shuffled: bool) -> Means:
    def one(policy: Policy, seed: int) -> Filling:
        return fill(trace, arrivals(trace, seed, is_shuffled=is_shuffled), policy)

    print("\nNothing leaves. Per cent of the GPUs allocated, with the deviation between seeds:")
    _print_row("", "at 100 % demand", "at 130 % demand")
    return _compare(trace, seeds, one)


def run_departures(trace: Trace, seeds: int, load: float) -> Means | None:
    def one(policy: Policy, seed: int) -> Service:
        return serve(trace, draw_jobs(trace, load, seed), policy)

    if not seeds:
        return None
    print(f"\nWith departures, at a load of {load:g} %. Waits are per cent of the mean run time:")
    _print_row("", "GPUs used, %", "had to wait, %", "mean wait", f"of {LARGE}+ GPUs")
    return _compare(trace, seeds, one)


def _compare(trace: Trace, seeds: int, one: Callable[[Policy, int], Filling | Service]) -> Means:
    means: Means = {}
    for name, policy in _POLICIES.items():
        runs = [one(policy(trace, seed), seed) for seed in range(FIRST_SEED, FIRST_SEED + seeds)]
        columns = {
            field: [value for run in runs if (value := run[index]) is not None]
            for index, field in enumerate(runs[0]._fields)
        }
        _print_row(name, *map(_summary, columns.values()))
        means[name] = {k: round(fmean(v), 2) if v else None for k, v in columns.items()}
    return means


def _summary(values: Sequence[float]) -> str:
    if not values:
        return "none"
    return f"{fmean(values):.2f}" + (f" (sd {stdev(values):.2f})" if len(values) > 1 else "")


def _print_row(name: str, *cells: str) -> None:
    print(f"{name:10}", *(cell.rjust(_WIDTH) for cell in cells), flush=True)
