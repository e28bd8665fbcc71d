"""Compares the CPU of a placement with that of creating its pod. It fails unless it is less."""

import argparse
import asyncio
import sys
import tempfile
from pathlib import Path

from benchmarks.packing.trace import TraceError, describe, read_trace
from benchmarks.placement_cost.run import run

parser = argparse.ArgumentParser(prog="python -m benchmarks.placement_cost", description=__doc__)
parser.add_argument("nodes", type=Path, help="as for benchmarks.packing")
parser.add_argument("pods", type=Path, help="as for benchmarks.packing")
arguments = parser.parse_args()
try:
    trace = read_trace(arguments.nodes, arguments.pods)
    print(describe(trace), flush=True)
    with tempfile.TemporaryDirectory() as state:
        is_cheaper = asyncio.run(run(trace, Path(state)))
except TraceError as error:
    parser.error(str(error))
sys.exit(not is_cheaper)
