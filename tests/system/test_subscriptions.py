"""Following a workload, by WebSocket and by server-sent events."""

import contextlib
import json
import random

from websockets.exceptions import ConnectionClosed

from tests.support.api import disconnect
from tests.support.streams import FOLLOW, TRANSPORTS, bearer, gist, open_socket, rest_of


async def follow(held, api, workload):
    return [
        await held.enter_async_context(subscribe(api, FOLLOW, id=workload["id"]))
        for subscribe in TRANSPORTS
    ]


async def test_it_sends_the_workload_now_and_at_each_change_while_the_caller_may_see_it(world):
    team, outsider = await world.team(), await world.person()
    leaver = await world.person(team)
    workload = await team.launch()
    async with contextlib.AsyncExitStack() as held:
        staying = await follow(held, team.api, workload)
        leaving = await follow(held, leaver.api, workload)
        assert {gist(await anext(each)) for each in staying + leaving} == {"QUEUED"}

        for stream in await follow(held, outsider.api, workload):
            assert await rest_of(stream) == ["NOT_FOUND"]
        await world.admin.update("Group", team.id, users=disconnect(leaver))
        await world.node("k80")
        for stream in leaving:
            assert await rest_of(stream) == ["FORBIDDEN"]

        await team.api.until(workload, phase="RUNNING")
        await team.api.cancel(workload)
        for stream in staying:
            phases = [*dict.fromkeys(["QUEUED", *await rest_of(stream)])]
            assert phases == ["QUEUED", "STARTING", "RUNNING", "STOPPING", "CANCELLED"]
        for stream in await follow(held, team.api, workload):
            assert await rest_of(stream) == ["CANCELLED"]


async def test_a_socket_needs_a_token_in_its_header_or_its_first_message(world):
    async with open_socket(world.admin.with_token("wrong"), sign_in=False) as socket:
        await socket.send("connection_init", payload={"Authorization": "Bearer wrong"})
        assert await socket.close_code() == 4403
    async with open_socket(world.admin, sign_in=False) as socket:
        await socket.send("subscribe", id="1", payload={"query": "{ me { id } }"})
        assert await socket.close_code() == 4401
    nobody = world.admin.with_token("")
    async with open_socket(nobody, additional_headers=bearer(world.admin)) as socket:
        await socket.send("subscribe", id="1", payload={"query": "{ me { username } }"})
        assert [each async for each in socket.answers()] == [
            {"data": {"me": {"username": "admin"}}}
        ]


ODD = [None, True, 0, 1.5, 10**30, "", "x", "\ud800", [], [[]], {}, {"id": {}}, "{", "é" * 200]
TYPES = ["subscribe"] * 8 + ["complete", "ping", "pong", "connection_init", "next"]
QUERIES = [FOLLOW, "{ me { id } }", "query A { __typename } query B { __typename }", "{ no }"]
FRAMES = ["", "{", "[" * 50_000, "9" * 5000, b"\xff", b"{}", "null", "NaN"]


def odd_message(chance):
    def spoilt(document):
        return {
            key: chance.choice(ODD) if chance.random() < 0.2 else value
            for key, value in document.items()
            if chance.random() < 0.9
        }

    if chance.random() < 0.05:
        return chance.choice(FRAMES)
    query, variables = chance.choice(QUERIES), spoilt({"id": "job-none"})
    payload = spoilt(
        {"query": query, "variables": variables, "operationName": None, "extensions": {}}
    )
    return json.dumps(spoilt({"type": chance.choice(TYPES), "id": "1", "payload": payload}))


async def test_any_message_is_answered_or_closes_its_socket_as_the_callers_fault(world):
    chance = random.Random(5)
    for _ in range(400):
        message = odd_message(chance)
        async with open_socket(world.admin, sign_in=chance.random() < 0.9) as socket:
            try:
                await socket.connection.send(message)
                await socket.send("ping")
                await socket.receive()
                await socket.send("subscribe", id="last", payload={"query": "{ __typename }"})
                while (answer := await socket.receive()).get("id") != "last":
                    assert "INTERNAL_SERVER_ERROR" not in str(answer), message
            except ConnectionClosed:
                assert await socket.close_code() in (4400, 4401, 4403, 4429), message
