"""Packs a trace with Moorage's placement, best-fit and random. The last line is JSON."""

import argparse
import json
import sys
from pathlib import Path

from benchmarks.packing.cluster import Violation
from benchmarks.packing.run import run_departures, run_filling
from benchmarks.packing.trace import TraceError, describe, read_trace

_MOST_LOAD = 200

parser = argparse.ArgumentParser(prog="python -m benchmarks.packing", description=__doc__)
parser.add_argument("nodes", type=Path, help="CSV: cpu_milli, memory_mib, gpu, model")
parser.add_argument(
    "pods", type=Path, help="CSV: cpu_milli, memory_mib, num_gpu, gpu_milli, gpu_spec"
)
parser.add_argument(
    "--seeds", type=int, default=10, metavar="N", help="runs in which nothing leaves (10)"
)
parser.add_argument(
    "--file-order", action="store_true", help="offer the rows unshuffled in those runs"
)
parser.add_argument(
    "--departure-seeds", type=int, default=1, metavar="N", help="runs with departures (1)"
)
parser.add_argument(
    "--load", type=float, default=95, metavar="PER_CENT", help="their demand for GPUs (95)"
)
arguments = parser.parse_args()
if arguments.seeds < 1:
    parser.error("--seeds must be at least 1")
if arguments.departure_seeds < 0:
    parser.error("--departure-seeds must be at least 0")
if not 0 < arguments.load <= _MOST_LOAD:
    parser.error(f"--load must be above 0 and at most {_MOST_LOAD}")

try:
    trace = read_trace(arguments.nodes, arguments.pods)
    print(describe(trace), flush=True)
    filling = run_filling(trace, arguments.seeds, is_shuffled=not arguments.file_order)
    departures = run_departures(trace, arguments.departure_seeds, arguments.load)
except TraceError as error:
    parser.error(str(error))
except Violation as error:
    sys.exit(f"A policy broke the rules: {error}")
ours = filling.pop("moorage")
print(json.dumps({**ours, "seeds": arguments.seeds, **filling, "departures": departures}))
