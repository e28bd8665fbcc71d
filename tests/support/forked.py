"""Runs a command in a fork of a process that has imported it, which saves seconds a start."""

import asyncio
import multiprocessing
import os
import pkgutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

_ENTRY_POINTS = {"moorage": "graphql_api.cli.main:main", "primehub": "primehub.cli:main"}

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.support.preloaded", __name__])


class Forked:
    """As much of asyncio's Process as the tests use. Its three streams are files."""

    def __init__(self, command, env, stdout, stderr, stdin=os.devnull):
        stdout.touch()
        stderr.touch()
        job = (command, env, stdin, stdout, stderr)
        self._process = _forks.Process(target=_run, args=job, daemon=True)
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def send_signal(self, number):
        os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()

    async def wait(self):
        while self.returncode is None:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return self.returncode


async def run_forked(command, env, *, text="", timeout=120):
    """As `subprocess.run` would, with `text` as the input."""
    with tempfile.TemporaryDirectory() as folder:
        stdin, stdout, stderr = (Path(folder, name) for name in ("in", "out", "err"))
        stdin.write_text(text)
        process = Forked(command, env, stdout, stderr, stdin)
        try:
            status = await asyncio.wait_for(process.wait(), timeout)
        finally:
            process.kill()
        return subprocess.CompletedProcess(command, status, stdout.read_text(), stderr.read_text())


def _run(command, env, stdin, stdout, stderr):
    os.environ.clear()
    os.environ.update(env)
    os.dup2(os.open(stdin, os.O_RDONLY), sys.stdin.fileno())
    for path, stream in ((stdout, sys.stdout), (stderr, sys.stderr)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), stream.fileno())
    if stdout.is_fifo():  # The inherited object remembers that its old stream could seek.
        sys.stdout = os.fdopen(sys.stdout.fileno(), "w", encoding="utf-8", closefd=False)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background run ignores it.
    sys.argv = list(command)
    pkgutil.resolve_name(_ENTRY_POINTS[command[0]])()
