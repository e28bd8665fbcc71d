"""Further servers on the same database."""

import asyncio

import pytest

from tests.support.server import Server
from tests.support.waiting import until


@pytest.fixture
async def more_replicas(world, stack, http, settings, tmp_path):
    servers = []

    async def start(number):
        ports = (stack.site.ports.choose(f"replica {n}") for n in range(number))
        servers.extend(Server(http, stack.env, tmp_path, port) for port in ports)
        await asyncio.gather(*(server.ensure(**settings) for server in servers))
        return servers

    yield start
    await asyncio.gather(*(server.stop() for server in servers))
    for server in servers:
        assert [line for line in server.lines() if line["level"] == "ERROR"] == []


async def leader_among(servers):
    async def look():
        return [server for server in servers if await server.metric("moorage_leader")]

    return (await until(look, lambda leaders: len(leaders) == 1))[0]
