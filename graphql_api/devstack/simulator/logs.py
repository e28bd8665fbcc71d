"""The one kubelet endpoint that is simulated: where the API server fetches a container's log."""

import math
import ssl
import sys
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from datetime import datetime

from aiohttp import web

from graphql_api.backends.mirror import Mirror
from graphql_api.base.documents import Document
from graphql_api.base.signals import wait_for
from graphql_api.devstack.pki import Pki
from graphql_api.devstack.simulator.addresses import NODE_ADDRESS
from graphql_api.devstack.simulator.conditions import timestamp
from graphql_api.devstack.simulator.faults import is_silent
from graphql_api.devstack.simulator.records import Records, Run

_LONGEST_WAIT_SECONDS = 60


class LogServer:
    def __init__(self, nodes: Mirror[Document], pods: Mirror[Document], records: Records) -> None:
        self._nodes = nodes
        self._pods = pods
        self._records = records
        nodes.listen(records.changed.fire)  # So that a stream ends when its node falls silent.

    @asynccontextmanager
    async def listening(self, pki: Pki) -> AsyncIterator[int]:
        """Serve on a free port, and yield it."""
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(pki.certificate, pki.key)
        app = web.Application()
        app.router.add_get("/containerLogs/{namespace}/{pod}/{container}", self._serve)
        runner = web.AppRunner(
            app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1
        )
        await runner.setup()
        try:
            await web.TCPSite(runner, NODE_ADDRESS, 0, ssl_context=tls).start()
            yield runner.addresses[0][1]
        finally:
            await runner.cleanup()

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        query, name = request.query, request.match_info["container"]
        pod = self._pods.get(request.match_info["namespace"], request.match_info["pod"])
        if pod is None:
            raise web.HTTPNotFound(text=f'pod "{request.match_info["pod"]}" does not exist')
        if not self._is_reachable(pod):
            raise web.HTTPInternalServerError(text=f"node {pod['spec']['nodeName']} is silent")
        run = self._choose_run(pod, name, previous=query.get("previous") == "true")

        response = web.StreamResponse(headers={"Content-Type": "text/plain"})
        await response.prepare(request)
        room = int(query.get("limitBytes", sys.maxsize))
        lines = self._lines(pod, name, run, _first_line(run, query), query.get("follow") == "true")
        async for moment, line in lines:
            if query.get("timestamps") == "true":
                line = f"{timestamp(moment, 'microseconds').removesuffix('Z')}000Z {line}"
            data = line.encode()[:room]
            await response.write(data)
            room -= len(data)
            if room == 0:
                break
        return response

    def _is_reachable(self, pod: Document) -> bool:
        node = self._nodes.get(None, pod["spec"]["nodeName"])
        return node is not None and not is_silent(node)

    def _choose_run(self, pod: Document, name: str, *, previous: bool) -> Run:
        record = self._records.get(pod["metadata"]["uid"])
        container = record.containers.get(name) if record else None
        subject = f'container "{name}" in pod "{pod["metadata"]["name"]}"'
        if record is None or container is None:
            raise web.HTTPBadRequest(text=f"{subject} is not available")
        if container.current is None:
            reason = container.waiting.reason if container.waiting else "ContainerCreating"
            state = "terminated" if record.stopped else f"waiting to start: {reason}"
            raise web.HTTPBadRequest(text=f"{subject} is {state}")
        run = container.previous if previous and not container.waiting else container.current
        if run is None:
            raise web.HTTPBadRequest(text=f"previous terminated {subject} not found")
        return run

    async def _lines(
        self, pod: Document, name: str, run: Run, position: int, follow: bool
    ) -> AsyncIterator[tuple[float, str]]:
        while True:
            changed = self._records.changed.next()
            record = self._records.get(pod["metadata"]["uid"])
            if record is None or not self._is_reachable(pod):
                return
            versions = (record.containers[name].current, record.containers[name].previous)
            run = next((each for each in versions if each and each.started == run.started), run)
            lines = run.lines()
            while position < len(lines) and lines[position][0] <= time.time():
                yield lines[position]
                position += 1
            if run.exit or not follow:
                return
            next_line = lines[position][0] if position < len(lines) else math.inf
            await wait_for(changed, min(next_line - time.time(), _LONGEST_WAIT_SECONDS))


def _first_line(run: Run, query: Mapping[str, str]) -> int:
    now = time.time()
    since = now - float(query.get("sinceSeconds", math.inf))
    if "sinceTime" in query:
        since = datetime.fromisoformat(query["sinceTime"]).timestamp()
    written = [moment for moment, _ in run.lines() if moment <= now]
    too_old = sum(moment < since for moment in written)
    return max(too_old, len(written) - int(query.get("tailLines", len(written))))
