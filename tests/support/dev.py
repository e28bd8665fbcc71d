"""`moorage dev` as a process of its own."""

import contextlib
import os
import shlex
import sys
import time
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]


def dev_command(state, *flags):
    return [sys.executable, "-m", "graphql_api", "dev", "--state", state, *flags]


def listening_addresses(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [each.laddr for each in process.net_connections() if not each.raddr]
    return found


class Dev:
    def __init__(self, state):
        self.state = state
        # Where it makes itself known to commands, apart from any cluster of the tests' user.
        self.config = {"XDG_CONFIG_HOME": str(state.with_name("config"))}
        self._output = state.with_name("output.txt")

    def start(self, *flags):
        with self._output.open("w") as output:
            self.process = psutil.Popen(
                dev_command(self.state, *flags),
                stdout=output,
                stderr=output,
                env=os.environ | self.config,
            )

    def wait_until(self, condition):
        deadline = time.monotonic() + 240
        while not condition():
            assert self.process.poll() is None, self.output()
            assert time.monotonic() < deadline, self.output()
            time.sleep(0.1)

    def wait_until_ready(self):
        self.wait_until(lambda: "Ctrl-C" in self.output())

    def output(self):
        return self._output.read_text()

    def env(self):
        lines = [shlex.split(line) for line in (self.state / "env").read_text().splitlines()]
        assert {keyword for keyword, _ in lines} == {"export"}
        return dict(setting.split("=", 1) for _, setting in lines)

    def stop(self, stop_signal):
        """Send the signal, and check that nothing is left."""
        children = self.process.children(recursive=True)
        self.process.send_signal(stop_signal)
        assert self.process.wait(60) == 0, self.output()
        assert [child for child in children if child.is_running()] == []
        assert not (self.state / "env").exists()
        assert list(self.state.with_name("config").rglob("*.json")) == []


@contextlib.contextmanager
def started(state, *flags):
    dev = Dev(state)
    dev.start(*flags)
    try:
        yield dev
    finally:
        if dev.process.poll() is None:
            dev.process.terminate()
            dev.process.wait(60)
