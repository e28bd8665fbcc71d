"""`moorage serve` as a process of its own, so that a test can kill it."""

import asyncio
import os
import sys
from pathlib import Path

import httpx

from tests.support.waiting import until

# Short waits, so that retries and changes of leader take a moment.
QUICK = {"backoff_seconds": 0.2, "lease_seconds": 2}
# Tests poll faster than any client should.
QUICK["max_requests_per_second"] = 10_000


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
        with self.log.open("a") as log:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "graphql_api", "serve"),
                env={**os.environ, **self._env, **settings},
                stdout=log,
                stderr=log,
            )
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
            assert await asyncio.wait_for(self._process.wait(), 40) == 0

    async def kill(self):
        self._process.kill()
        await self._process.wait()

    def signal(self, number):
        self._process.send_signal(number)


def sqlite_bytes(databases):
    """All that is stored, including the write-ahead log."""
    folder = Path(databases["sqlite"].removeprefix("sqlite:///")).parent
    return b"".join(file.read_bytes() for file in folder.iterdir())
