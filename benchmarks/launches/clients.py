"""The three ways to get pods. All post prepared bytes with aiohttp, and as many at once."""

import asyncio
import base64
import json
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import aiohttp
import orjson

from benchmarks.launches.site import JOB, NAMESPACE
from graphql_api.backends.resources import PODS
from graphql_api.base.documents import Document

AT_ONCE = 32

_LAUNCH = "mutation($data: LaunchInput!) { launch(data: $data) { id phase } }"
_LAUNCH_MANY = """mutation($data: LaunchInput!, $variants: [[EnvVarInput!]!]!) {
  launchMany(data: $data, variants: $variants) { id phase } }"""


@dataclass(frozen=True)
class Endpoint:
    url: str
    token: str
    trust: ssl.SSLContext | bool = True

    @classmethod
    def for_pods(cls, kubeconfig: Path) -> Self:
        config = json.loads(kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        trust = ssl.create_default_context(cadata=authority)
        url = cluster["server"] + PODS.path(NAMESPACE)
        return cls(url, config["users"][0]["user"]["token"], trust)

    def session(self) -> aiohttp.ClientSession:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        connector = aiohttp.TCPConnector(ssl=self.trust, keepalive_timeout=600)
        return aiohttp.ClientSession(connector=connector, headers=headers)


async def post_all(session: aiohttp.ClientSession, url: str, bodies: Sequence[bytes]) -> None:
    left = iter(bodies)

    async def post_some() -> None:
        for body in left:
            async with session.post(url, data=body) as response:
                answer = await response.read()
            assert response.ok, answer
            assert b'"errors"' not in answer, answer

    await asyncio.gather(*(post_some() for _ in range(AT_ONCE)))


def single_launches(pods: int) -> list[bytes]:
    return [_operation(_LAUNCH, data={**JOB, "env": env}) for env in _variants(pods)]


def one_sweep(pods: int) -> list[bytes]:
    return [_operation(_LAUNCH_MANY, data=JOB, variants=_variants(pods))]


def copies(pods: Sequence[Document]) -> list[bytes]:
    """Of pods as they were first stored, without what the API server sets on each."""
    given = ("name", "namespace", "labels", "annotations")
    return [
        orjson.dumps(
            {
                **PODS.header,
                "metadata": {key: pod["metadata"][key] for key in given},
                "spec": pod["spec"],
            }
        )
        for pod in pods
    ]


def _variants(pods: int) -> list[list[Document]]:
    return [[{"name": "SEED", "value": str(seed)}] for seed in range(pods)]


def _operation(query: str, **variables: object) -> bytes:
    return orjson.dumps({"query": query, "variables": variables})
