"""Stands between Moorage and a real server, and passes everything on until told to interfere."""

import asyncio
import base64
import contextlib
import json
import math
import re
import ssl
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp
from aiohttp import web
from yarl import URL

_PASSED_ON = ("Authorization", "Content-Type", "Accept")
_PASSED_BACK = ("Content-Type", "Location")


@dataclass
class Trap:
    """Holds each matching request, `before` the real server gets it or `after` it has answered.

    On release, the connection is cut, so Moorage never learns what became of the request.
    """

    method: str
    path: str
    when: str
    skip: int = 0
    sprung: asyncio.Event = field(default_factory=asyncio.Event)
    released: asyncio.Event = field(default_factory=asyncio.Event)

    def catches(self, request):
        if request.method != self.method or not re.search(self.path, request.path):
            return False
        self.skip -= 1
        return self.skip < 0 and not self.released.is_set()


@dataclass
class Refusal:
    method: str
    path: str
    times: float

    def catches(self, request):
        if not re.fullmatch(self.method, request.method) or not re.search(self.path, request.path):
            return False
        self.times -= 1
        return self.times >= 0


@dataclass
class Write:
    """A request that would change something. Nothing reaches the real server but by `send`."""

    method: str
    path: str
    body: str
    send: Callable[[], Awaitable[web.Response]]


class Proxy:
    def __init__(self, upstream, tls=True):
        self._upstream = upstream
        self._tls = tls
        self._traps = []
        self._diversions = []
        self._refusals = []
        self._open = set()
        self._is_cut_off = False

    async def __aenter__(self):
        connector = aiohttp.TCPConnector(ssl=self._tls, limit=0)
        self._session = aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout())
        server = web.Server(self._handle, handler_cancellation=True)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *exception):
        await self._runner.cleanup()
        await self._session.close()

    @contextlib.contextmanager
    def trap(self, method, path, when, skip=0):
        trap = Trap(method, path, when, skip)
        self._traps.append(trap)
        try:
            yield trap
        finally:
            trap.released.set()
            self._traps.remove(trap)

    @contextlib.contextmanager
    def divert(self, words, handle):
        """Hands `handle` each `Write` that has one of `words` in its path or body.

        It returns the answer for Moorage, or None to cut the connection, and it goes on even if
        Moorage hangs up. Words may be added meanwhile.
        """
        self._diversions.append((words, handle))
        try:
            yield
        finally:
            self._diversions.remove((words, handle))

    @contextlib.contextmanager
    def refusing(self, method, path, times=math.inf):
        """Answers each matching request as a server does that is stopping."""
        self._refusals.append(refusal := Refusal(method, path, times))
        try:
            yield
        finally:
            self._refusals.remove(refusal)

    @contextlib.contextmanager
    def cut_off(self):
        """As if the real server were down: every connection breaks."""
        self._is_cut_off = True
        for transport in self._open:
            transport.abort()
        self._open.clear()
        try:
            yield
        finally:
            self._is_cut_off = False

    async def _handle(self, request):
        self._open.add(request.transport)
        if any(each.catches(request) for each in self._refusals):
            return web.Response(status=503)
        if handling := await self._diverted(request):
            answer = await asyncio.shield(handling)
            return _cut(request) if answer is None else answer
        trap = next((each for each in self._traps if each.catches(request)), None)
        if not (self._is_cut_off or (trap and trap.when == "before")):
            with contextlib.suppress(aiohttp.ClientError, ConnectionError):
                async with await self._send(request) as answer:
                    if trap is None:
                        return await _relay(request, answer)
                    await answer.read()
        if trap:
            trap.sprung.set()
            await trap.released.wait()
        return _cut(request)

    async def _diverted(self, request):
        if request.method == "GET" or "dryRun" in request.query or not self._diversions:
            return None
        body = await request.text()
        write = Write(request.method, request.path, body, lambda: self._fetch(request))
        for words, handle in self._diversions:
            if any(word in write.path or word in body for word in words):
                return handle(write)
        return None

    async def _fetch(self, request):
        async with await self._send(request) as answer:
            headers = {
                name: answer.headers[name] for name in _PASSED_BACK if name in answer.headers
            }
            return web.Response(status=answer.status, body=await answer.read(), headers=headers)

    async def _send(self, request):
        return await self._session.request(
            request.method,
            URL(self._upstream + request.raw_path, encoded=True),
            data=await request.read() or None,
            headers={name: request.headers[name] for name in _PASSED_ON if name in request.headers},
        )


def _cut(request):
    if request.transport:
        request.transport.abort()
    return web.Response()


async def _relay(request, answer):
    response = web.StreamResponse(status=answer.status)
    response.content_type = answer.content_type
    await response.prepare(request)
    async for chunk in answer.content.iter_any():
        await response.write(chunk)
    return response


@contextlib.asynccontextmanager
async def kubernetes_proxy(kubeconfig: Path, copy: Path):
    """Writes to `copy` a kubeconfig that leads through the proxy."""
    config = json.loads(kubeconfig.read_text())
    cluster = config["clusters"][0]["cluster"]
    authority = base64.b64decode(cluster.pop("certificate-authority-data")).decode()
    async with Proxy(cluster["server"], ssl.create_default_context(cadata=authority)) as proxy:
        cluster["server"] = proxy.url
        copy.write_text(json.dumps(config))
        proxy.kubeconfig = copy
        yield proxy
