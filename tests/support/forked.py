"""Runs `moorage serve` in a fork of a process that has imported it, which saves seconds a start."""

import asyncio
import multiprocessing
import os
import sys

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["graphql_api.api.server", "graphql_api.cli.main", __name__])


class Forked:
    """As much of asyncio's Process as the tests use."""

    def __init__(self, env, log):
        log.touch()
        self._process = _forks.Process(target=_serve, args=(env, log), daemon=True)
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


def _serve(env, log):
    from graphql_api.cli.main import main

    os.environ.clear()
    os.environ.update(env)
    with log.open("a") as file:
        os.dup2(file.fileno(), sys.stdout.fileno())
        os.dup2(file.fileno(), sys.stderr.fileno())
    sys.argv = ["moorage", "serve"]
    main()
