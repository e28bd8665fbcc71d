"""Runs code in a process of its own, under a cap on memory and on CPU time.

A limit that fails to hold then fails its test, instead of exhausting the machine. CPU time does
not depend on what else is running, as a clock's time does.
"""

import inspect
import json
import os
import resource
import runpy
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def under_caps(function, *arguments, mebibytes=512, cpu_seconds=10):
    """The result of a function at the top level of its file. It and the arguments go as JSON.

    The caps include starting Python and importing that file.
    """
    job = [inspect.getfile(function), function.__name__, arguments, mebibytes, cpu_seconds]
    done = subprocess.run(
        [sys.executable, "-m", __name__],
        input=json.dumps(job),
        cwd=ROOT,
        # numpy reserves address space for each thread that it may start.
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, (
        f"{function.__name__} ended with {done.returncode} under caps of {mebibytes} MiB "
        f"and {cpu_seconds} s:\n{done.stderr[-3000:]}"
    )
    return json.loads(done.stdout.splitlines()[-1])


def _run(file, name, arguments, mebibytes, cpu_seconds):
    resource.setrlimit(resource.RLIMIT_AS, (mebibytes * 2**20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds,) * 2)
    result = runpy.run_path(file)[name](*arguments)
    print(f"\n{json.dumps(result)}")


if __name__ == "__main__":
    _run(*json.load(sys.stdin))
