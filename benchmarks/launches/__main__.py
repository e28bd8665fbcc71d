"""Times launches beside a bare client. It fails if one misses its target. The last line is JSON."""

import argparse
import asyncio
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.launches.run import CONDITIONS, TARGETS, Plan, run
from graphql_api.workloads.submission import LARGEST_SWEEP

parser = argparse.ArgumentParser(prog="python -m benchmarks.launches", description=__doc__)
parser.add_argument("--pods", type=int, default=300, metavar="N", help="in each trial (300)")
parser.add_argument("--repeats", type=int, default=3, metavar="N", help="of each trial (3)")
parser.add_argument("--database", choices=("sqlite", "postgres"), default="sqlite")
arguments = parser.parse_args()
if not 0 < arguments.pods <= LARGEST_SWEEP:
    parser.error(f"--pods must be between 1 and {LARGEST_SWEEP}")
if arguments.repeats < 1:
    parser.error("--repeats must be at least 1")

with tempfile.TemporaryDirectory() as scratch:
    figures = asyncio.run(run(Plan(**vars(arguments)), Path(scratch)))
print(json.dumps(figures))
sys.exit(any(figures[c][way]["ratio"] < TARGETS[way] for c in CONDITIONS for way in TARGETS))
