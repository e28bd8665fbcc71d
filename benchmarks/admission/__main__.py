"""Times admission at two sizes. It fails if a case misses the target. The last line is JSON."""

import argparse
import asyncio
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.admission.cases import CASES, USUAL_CASES
from benchmarks.admission.run import TARGET_RATIO, run

parser = argparse.ArgumentParser(prog="python -m benchmarks.admission", description=__doc__)
parser.add_argument("--case", choices=CASES, action="append", help="only this one; may be repeated")
parser.add_argument("--steps", type=int, default=100, metavar="N", help="endings in each (100)")
arguments = parser.parse_args()
if arguments.steps < 10:
    parser.error("--steps must be at least 10")

with tempfile.TemporaryDirectory() as scratch:
    figures = asyncio.run(run(arguments.case or USUAL_CASES, arguments.steps, Path(scratch)))
worst = max(case[what]["ratio"] for case in figures.values() for what in ("ending", "launch"))
print(json.dumps({"worst_ratio": worst, "cases": figures}))
sys.exit(worst > TARGET_RATIO)
