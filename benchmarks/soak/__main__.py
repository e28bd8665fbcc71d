"""Runs mixed load while each store is restarted. It fails on any fault. The last line is JSON."""

import argparse
import asyncio
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.soak.run import run

parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
parser.add_argument("--seconds", type=int, default=600, metavar="N", help="of load (600)")
parser.add_argument("--state", type=Path, metavar="DIR", help="a new folder, to keep the logs in")
arguments = parser.parse_args()
if arguments.seconds < 60:
    parser.error("--seconds must be at least 60")

with tempfile.TemporaryDirectory() as scratch:
    figures = asyncio.run(run(arguments.seconds, arguments.state or Path(scratch)))
print(json.dumps(figures))
sys.exit(bool(figures["faults"]))
