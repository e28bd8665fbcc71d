"""Times the admin pages' queries on a large site. It fails if one misses the target."""

import argparse
import asyncio
import sys
import tempfile
from pathlib import Path

from benchmarks.admin_pages.report import TARGET_RATIO
from benchmarks.admin_pages.run import run

parser = argparse.ArgumentParser(prog="python -m benchmarks.admin_pages", description=__doc__)
parser.add_argument("documents", type=Path, help="the folder of PrimeHub's UI documents")
parser.add_argument("--state", type=Path, metavar="DIR", help="keep the seeded site there")
arguments = parser.parse_args()
if not (arguments.documents / "me" / "CurrentUser.graphql").is_file():
    parser.error(f"{arguments.documents} has no me/CurrentUser.graphql; see docs/performance.md")

with tempfile.TemporaryDirectory() as scratch:
    timings = asyncio.run(run(arguments.documents, (arguments.state or Path(scratch)).resolve()))
sys.exit(any(each.ratio > TARGET_RATIO for each in timings))
