"""A client that sends prepared bytes with aiohttp, and always as many at once."""

import asyncio
import base64
import json
import ssl
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

import aiohttp

T = TypeVar("T")

# As many as Moorage has under way.
AT_ONCE = 64


@dataclass(frozen=True)
class Endpoint:
    url: str
    token: str
    trust: ssl.SSLContext | bool = True

    @classmethod
    def of_cluster(cls, kubeconfig: Path) -> Self:
        config = json.loads(kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        trust = ssl.create_default_context(cadata=authority)
        return cls(cluster["server"], config["users"][0]["user"]["token"], trust)

    def session(self) -> aiohttp.ClientSession:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        connector = aiohttp.TCPConnector(ssl=self.trust, keepalive_timeout=600)
        return aiohttp.ClientSession(connector=connector, headers=headers)


async def for_each(items: Iterable[T], act: Callable[[T], Awaitable[object]]) -> None:
    left = iter(items)

    async def do_some() -> None:
        for item in left:
            await act(item)

    await asyncio.gather(*(do_some() for _ in range(AT_ONCE)))


async def send(
    session: aiohttp.ClientSession,
    method: str,
    url: str,
    body: bytes,
    headers: dict[str, str] | None = None,
) -> None:
    async with session.request(method, url, data=body, headers=headers) as response:
        answer = await response.read()
    assert response.ok, answer
    assert b'"errors"' not in answer, answer


async def post_all(session: aiohttp.ClientSession, url: str, bodies: Iterable[bytes]) -> None:
    await for_each(bodies, lambda body: send(session, "POST", url, body))
