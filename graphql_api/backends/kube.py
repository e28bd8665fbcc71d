"""A small Kubernetes client that speaks plain JSON.

kubernetes_asyncio brings the credentials. Its API classes are left out: they cost ten times the CPU
of the JSON that they wrap. Every request has a time-out, and every failure is `Rejected` or
`Unavailable`.
"""

import json
import re
import ssl
import time
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlencode, urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import orjson
import yaml
from kubernetes_asyncio import client, config
from yarl import URL

from graphql_api.backends.resources import PODS, Resource
from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput, MoorageError, Rejected, Unavailable

KUBERNETES = "Kubernetes"
JSON_PATCH = "application/json-patch+json"
MERGE_PATCH = "application/merge-patch+json"

_PAGE_SIZE = 500
_WATCH_SECONDS = 25
# A handshake costs the API server as much as a pod. Load balancers drop a connection after 60 s.
_IDLE_SECONDS = 50
# Each watch and each stream of a log keeps one.
_MOST_CONNECTIONS = 500
_BUFFER_BYTES = 2**21
_LONGEST_STREAM_SECONDS = 24 * 3600
# An API server that has just started answers before it has read the roles, and forbids everything.
_STARTING_SECONDS = 10
_LACKS_ROLE = re.compile(r'User ".*" cannot \w+ ')


class Kube:
    def __init__(self, configuration: client.Configuration, timeout: float) -> None:
        self._configuration: Any = configuration  # Its stubs lack half of it.
        self._session = _session(configuration)
        self._timeout = timeout
        self._may_be_starting_until = 0.0

    @classmethod
    async def connect(cls, kubeconfig: Path | None, timeout: float = 10) -> Self:
        """Use `kubeconfig`, or without one the pod's own service account."""
        configuration = client.Configuration()
        try:
            if kubeconfig is None:
                config.load_incluster_config(client_configuration=configuration)
            else:
                await config.load_kube_config(
                    str(kubeconfig), client_configuration=configuration, persist_config=False
                )
        except (config.ConfigException, OSError, yaml.YAMLError, TypeError) as error:
            advice = "is needed outside a cluster" if kubeconfig is None else "cannot be used"
            # A parser's own text quotes the file, which holds a key.
            cause = (
                error if isinstance(error, config.ConfigException | OSError) else "it is malformed"
            )
            raise BadInput("The kubeconfig", f"{advice}: {cause}") from None
        return cls(configuration, timeout)

    async def aclose(self) -> None:
        await self._session.close()

    async def get(self, resource: Resource, namespace: str | None, name: str) -> Document | None:
        try:
            return await self.request("GET", resource.path(namespace, name))
        except Rejected as refusal:
            if refusal.status == 404:
                return None
            raise

    async def list(
        self, resource: Resource, namespace: str | None = None, **selectors: str
    ) -> tuple[list[Document], int]:
        """All matching objects, and the version of the store that they were read at."""
        items: list[Document] = []
        query = {**selectors, "limit": str(_PAGE_SIZE)}
        while True:
            page = await self.request("GET", resource.path(namespace), query=query)
            items += page["items"] or []
            if not page["metadata"].get("continue"):
                return items, int(page["metadata"]["resourceVersion"])
            query["continue"] = page["metadata"]["continue"]

    async def create(
        self, resource: Resource, manifest: Document, *, dry_run: bool = False
    ) -> Document:
        path = resource.path(manifest["metadata"].get("namespace"))
        return await self.request("POST", path, body=manifest, query=_dry(dry_run))

    async def patch(
        self,
        resource: Resource,
        namespace: str | None,
        name: str,
        patch: Document,
        *,
        subresource: str = "",
        dry_run: bool = False,
    ) -> Document:
        """Apply a merge patch. A `metadata.resourceVersion` in it is a precondition."""
        path = f"{resource.path(namespace, name)}/{subresource}".rstrip("/")
        return await self.request(
            "PATCH", path, body=patch, query=_dry(dry_run), content_type=MERGE_PATCH
        )

    async def delete(self, resource: Resource, namespace: str | None, name: str, uid: str) -> None:
        """Delete that very object. It is no error if it is gone, or its name is another's now."""
        options = {"preconditions": {"uid": uid}, "propagationPolicy": "Background"}
        try:
            await self.request("DELETE", resource.path(namespace, name), body=options)
        except Rejected as refusal:
            if refusal.status not in (404, 409):
                raise

    async def log(self, namespace: str, pod: str, *, tail: int, limit_bytes: int) -> str:
        """The last `tail` lines of a pod's log, cut to their last `limit_bytes`."""
        path = f"{PODS.path(namespace, pod)}/log"
        end = b""
        async with self._open("GET", path, {"tailLines": str(tail)}, self._timeout) as response:
            async for chunk in response.content.iter_any():
                end = (end + chunk)[-limit_bytes:]
        return end.decode(errors="replace")

    async def stream_log(
        self, namespace: str, pod: str, **options: str
    ) -> AsyncGenerator[bytes, None]:
        """A pod's log as it comes. The first chunk is empty, and says that Kubernetes agrees."""
        path = f"{PODS.path(namespace, pod)}/log"
        async with self._open("GET", path, options, _LONGEST_STREAM_SECONDS) as response:
            yield b""
            async for chunk in response.content.iter_any():
                yield chunk

    async def watch(
        self, resource: Resource, namespace: str | None, since: int, **selectors: str
    ) -> AsyncIterator[tuple[str, Document]]:
        """Yield (event type, object) until the server ends the stream, which it soon does."""
        query = {
            **selectors,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": str(since),
            "timeoutSeconds": str(_WATCH_SECONDS),
        }
        timeout = _WATCH_SECONDS + self._timeout
        async with self._open("GET", resource.path(namespace), query, timeout) as response:
            # aiohttp's own line reader gives up on a large object.
            partial = b""
            async for chunk in response.content.iter_any():
                *lines, partial = (partial + chunk).split(b"\n")
                for line in lines:
                    event = orjson.loads(line)
                    if event["type"] == "ERROR":
                        raise _failure("GET", event["object"]["code"], event["object"]["message"])
                    yield event["type"], event["object"]

    async def request(
        self,
        method: str,
        path: str,
        *,
        body: object = None,
        query: Mapping[str, str] | None = None,
        content_type: str = "application/json",
    ) -> Document:
        # With `timeout`, the server also gives up, so a write cannot land long after we did.
        query = {**(query or {}), "timeout": f"{self._timeout}s"}
        async with self._open(method, path, query, self._timeout, body, content_type) as response:
            answer: Document = orjson.loads(await response.read())
            return answer

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        timeout: float,
        body: object = None,
        content_type: str = "application/json",
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        configuration = self._configuration
        headers = {"Accept": "application/json, */*", "Content-Type": content_type}
        for each in (await configuration.auth_settings()).values():
            headers[each["key"]] = each["value"]
        try:
            response = await self._session.request(
                method,
                URL(f"{configuration.host}{path}?{urlencode(query)}", encoded=True),
                headers=headers,
                data=None if body is None else _encoded(body),
                timeout=aiohttp.ClientTimeout(total=timeout),
                proxy=configuration.proxy,
                proxy_headers=configuration.proxy_headers,
                server_hostname=configuration.tls_server_name,
            )
            async with response:
                if response.status >= 400:
                    raise self._refusal(method, response.status, _message(await response.read()))
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            self._may_be_starting_until = time.monotonic() + _STARTING_SECONDS
            if isinstance(error, aiohttp.ClientConnectorError):
                raise Unavailable(KUBERNETES, "it cannot be reached") from error
            raise Unavailable(KUBERNETES, "it did not answer", in_doubt=method != "GET") from error

    def _refusal(self, method: str, status: int, message: str) -> MoorageError:
        may_be_starting = time.monotonic() < self._may_be_starting_until
        if status == 403 and may_be_starting and _LACKS_ROLE.search(message):
            return Unavailable(KUBERNETES, f"it may still be starting: {message}")
        return _failure(method, status, message)


def _session(configuration: Any) -> aiohttp.ClientSession:
    trust = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
    if configuration.cert_file:
        trust.load_cert_chain(configuration.cert_file, configuration.key_file)
    if not configuration.verify_ssl:
        trust.check_hostname, trust.verify_mode = False, ssl.CERT_NONE
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(
            ssl=trust, limit=_MOST_CONNECTIONS, keepalive_timeout=_IDLE_SECONDS
        ),
        # If set, aiohttp looks for a proxy and a .netrc before each request, in two threads.
        trust_env=_is_proxied(configuration.host or ""),
        read_bufsize=_BUFFER_BYTES,
        cookie_jar=aiohttp.DummyCookieJar(),
    )


def _is_proxied(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme in getproxies() and not proxy_bypass(parts.hostname or "")


def _encoded(body: object) -> bytes:
    try:
        return orjson.dumps(body)
    except TypeError:
        return json.dumps(body).encode()  # Half a surrogate pair, or an integer beyond 64 bits.


def _dry(dry_run: bool) -> dict[str, str]:
    return {"dryRun": "All"} if dry_run else {}


def _message(body: bytes) -> str:
    try:
        return str(orjson.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return body.decode(errors="replace")[:200].strip()


def _failure(method: str, status: int, message: str) -> MoorageError:
    if status >= 500 or status in (401, 429):
        return Unavailable(KUBERNETES, message, in_doubt=status >= 500 and method != "GET")
    return Rejected(KUBERNETES, status, message)
