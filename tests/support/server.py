"""`moorage serve` as a process of its own, so that a test can kill it."""

import asyncio
import contextlib
import json
import os
import re
import resource
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.forked import Forked
from tests.support.waiting import until

# Short waits, so that retries and changes of leader take a moment.
QUICK = {"backoff_seconds": 0.2, "lease_seconds": 2}
# Tests poll faster than any client should.
QUICK["max_requests_per_second"] = 10_000

# One marker for the tests that need low limits, so that they share one start of the server.
TIGHT = pytest.mark.settings(
    max_requests_per_second=30, max_subscriptions=4, max_waiting_per_user=1000, log_level="debug"
)


class Server:
    def __init__(self, http, env, folder, port):
        self.url = f"http://127.0.0.1:{port}"
        self.log = folder / f"server-{port}.log"
        self._http = http
        self._env = {**env, "MOORAGE_PORT": str(port)}
        self._settings = self._process = None

    async def ensure(self, **settings):
        """Restart only if it is not already running with these settings."""
        if settings != self._settings or self._process.returncode is not None:
            await self.stop()
            self._settings = settings
            await self.start()

    async def start(self, *, wait_for="readyz"):
        settings = {f"MOORAGE_{k.upper()}": str(v) for k, v in (QUICK | self._settings).items()}
        env = {**os.environ, **self._env, **settings}
        self._process = Forked(("moorage", "serve"), env, self.log, self.log)
        await until(lambda: self.status(wait_for), 200, seconds=90)

    async def status(self, route):
        assert self._process.returncode is None, self.log.read_text()
        try:
            return (await self._http.get(f"{self.url}/{route}")).status_code
        except httpx.TransportError:
            return None

    async def stop(self):
        if self._process and self._process.returncode is None:
            self._process.terminate()
            assert await self.exit_code() == 0

    async def exit_code(self):
        return await asyncio.wait_for(self._process.wait(), 40)

    async def kill(self):
        self._process.kill()
        await self._process.wait()

    def signal(self, number):
        self._process.send_signal(number)

    @contextlib.contextmanager
    def capped(self, *, mebibytes=512, cpu_seconds=20):
        """It fails, or dies, if it takes more than that on top of what it has taken so far."""
        pid = self._process.pid
        stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        ticks = int(stat[11]) + int(stat[12])
        kibibytes = int(re.search(r"VmData:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
        caps = {
            # Not the address space, of which each new thread reserves much and uses little.
            resource.RLIMIT_DATA: kibibytes * 1024 + mebibytes * 2**20,
            resource.RLIMIT_CPU: ticks // os.sysconf("SC_CLK_TCK") + cpu_seconds,
        }
        before = {kind: resource.prlimit(pid, kind) for kind in caps}
        for kind, cap in caps.items():
            resource.prlimit(pid, kind, (cap, before[kind][1]))
        try:
            yield
        finally:
            with contextlib.suppress(ProcessLookupError):
                for kind, limits in before.items():
                    resource.prlimit(pid, kind, limits)

    def lines(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    async def metrics(self):
        """By name and then the labels' values, in the order of the labels' names."""
        text = (await self._http.get(f"{self.url}/metrics")).text
        return {
            (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
        }

    async def metric(self, *key):
        return (await self.metrics()).get(key, 0)


def sqlite_bytes(databases):
    """All that is stored, including the write-ahead log."""
    folder = Path(databases["sqlite"].removeprefix("sqlite:///")).parent
    return b"".join(file.read_bytes() for file in folder.iterdir())
