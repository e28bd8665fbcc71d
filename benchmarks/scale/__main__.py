"""Compares a site with one ten times as large. It fails if a target is missed.

The last line is JSON.
"""

import argparse
import asyncio
import json
import signal
import sys

from benchmarks.scale.report import report
from benchmarks.scale.run import all_lists, run

parser = argparse.ArgumentParser(prog="python -m benchmarks.scale", description=__doc__)
parser.add_argument("--groups", type=int, default=2000, metavar="N", help="at the end (2000)")
parser.add_argument("--database", choices=("sqlite", "postgres"), default="sqlite")
arguments = parser.parse_args()
if arguments.groups <= 0 or arguments.groups % 200:
    parser.error("--groups must be 200, or a multiple of that")

# Or a frozen PostgreSQL would be left behind, since it cannot stop itself.
signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
small, large = asyncio.run(run(arguments.groups, arguments.database))
figures = report(small, large, all_lists())
print(json.dumps(figures))
sys.exit(bool(figures["missed"]))
