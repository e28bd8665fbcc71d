"""Subscriptions over both transports, each as an iterator of answers."""

import asyncio
import contextlib
import json

import httpx
from websockets.asyncio.client import connect

FOLLOW = "subscription($id: ID!) { workload(id: $id) { id phase } }"
_PATIENCE = 30


def bearer(api):
    return {"Authorization": f"Bearer {api.token}"} if api.token else {}


class Socket:
    def __init__(self, connection):
        self.connection = connection

    async def send(self, type_, **rest):
        await self.connection.send(json.dumps({"type": type_, **rest}))

    async def receive(self):
        return json.loads(await asyncio.wait_for(self.connection.recv(), _PATIENCE))

    async def answers(self):
        while (message := await self.receive())["type"] == "next":
            yield message["payload"]
        if message["type"] == "error":
            yield {"errors": message["payload"]}

    async def close_code(self):
        await asyncio.wait_for(self.connection.wait_closed(), _PATIENCE)
        return self.connection.close_code


@contextlib.asynccontextmanager
async def open_socket(api, *, sign_in=True, **options):
    url = f"{api.url.replace('http', 'ws')}/api/graphql"
    protocols = ["graphql-transport-ws"]
    async with connect(url, subprotocols=protocols, proxy=None, **options) as connection:
        socket = Socket(connection)
        if sign_in:
            await socket.send("connection_init", payload=bearer(api))
            assert (await socket.receive())["type"] == "connection_ack"
        yield socket


@contextlib.asynccontextmanager
async def by_socket(api, query, **variables):
    async with open_socket(api) as socket:
        await socket.send("subscribe", id="1", payload={"query": query, "variables": variables})
        async with contextlib.aclosing(socket.answers()) as answers:
            yield answers


@contextlib.asynccontextmanager
async def by_events(api, query, **variables):
    async def read(response):
        if response.headers["content-type"] == "application/json":
            yield json.loads(await response.aread())
            return
        async for line in response.aiter_lines():
            if line.startswith("data: {"):
                yield json.loads(line.removeprefix("data: "))

    body = {"query": query, "variables": variables}
    headers = {"Accept": "text/event-stream", **bearer(api)}
    async with (
        httpx.AsyncClient(timeout=_PATIENCE, trust_env=False, verify=False) as http,
        http.stream("POST", f"{api.url}/api/graphql", json=body, headers=headers) as response,
        contextlib.aclosing(read(response)) as answers,
    ):
        yield answers


TRANSPORTS = (by_socket, by_events)


def gist(answer):
    """The code of an answer's first error, or else its workload's phase."""
    errors = answer.get("errors")
    return errors[0]["extensions"]["code"] if errors else answer["data"]["workload"]["phase"]


async def rest_of(answers):
    return [gist(answer) async for answer in answers]
