"""Times copies through a broker. It fails if one misses its target. The last line is JSON."""

import argparse
import asyncio
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.relay.run import CIPHERS, TARGET, Plan, run

parser = argparse.ArgumentParser(prog="python -m benchmarks.relay", description=__doc__)
parser.add_argument("--mebibytes", type=int, default=512, metavar="N", help="in each copy (512)")
parser.add_argument("--repeats", type=int, default=3, metavar="N", help="of each copy (3)")
parser.add_argument("--ciphers", nargs="+", default=CIPHERS, metavar="NAME", help="the client's")
arguments = parser.parse_args()
if min(arguments.mebibytes, arguments.repeats) < 1:
    parser.error("--mebibytes and --repeats must be at least 1")

with tempfile.TemporaryDirectory() as scratch:
    figures = asyncio.run(run(Plan(**vars(arguments)), Path(scratch)))
print(json.dumps(figures))
sys.exit(figures["worst_ratio"] < TARGET)
