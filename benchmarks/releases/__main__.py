"""Times releases beside a bare client. It fails if it misses its target. The last line is JSON."""

import argparse
import asyncio
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.releases.run import TARGET, Plan, run

parser = argparse.ArgumentParser(prog="python -m benchmarks.releases", description=__doc__)
parser.add_argument("--jobs", type=int, default=1000, metavar="N", help="on each side (1000)")
parser.add_argument("--leaves", type=int, default=30, metavar="N", help="of the tree (30)")
parser.add_argument("--database", choices=("sqlite", "postgres"), default="sqlite")
arguments = parser.parse_args()
if min(arguments.jobs, arguments.leaves) < 1:
    parser.error("--jobs and --leaves must be at least 1")

with tempfile.TemporaryDirectory() as scratch:
    figures = asyncio.run(run(Plan(**vars(arguments)), Path(scratch)))
print(json.dumps(figures))
sys.exit(figures["ratio"] < TARGET)
