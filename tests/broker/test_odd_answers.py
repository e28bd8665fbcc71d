"""A broker, when the API answers at moments and in orders that a real server cannot be made to."""

import asyncio
import json
import re
import socket
import struct
from datetime import timedelta

import asyncssh
import httpx
import pytest

from graphql_api.app.broker_settings import BrokerSettings
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import Unavailable
from graphql_api.broker.moorage import Moorage
from graphql_api.broker.run import Broker
from tests.support.stand_in_uai import HOST_KEY, STRANGER, certificate_for, stand_in_uai, target_at
from tests.support.waiting import until

URL = "http://127.0.0.1:1"
BLANK = dict.fromkeys(("uai", "group", "ended", "waiting", "target", "hardAt", "warningAt"))


class ScriptedApi:
    def __init__(self, target):
        self.ready = {"target": target}
        # Each is answered once, and the last from then on.
        self.states = [self.ready]
        self.asked = []
        self.errors = []
        self.is_quick = True

    async def answer(self, request):
        body = json.loads(request.content)
        field, given = re.search(r"{ (\w+)", body["query"])[1], body["variables"]
        self.asked.append(field)
        await until(lambda: self.is_quick)
        if self.errors:
            return httpx.Response(429, json={"errors": [self.errors.pop()]})
        answers = {
            "brokerKnowsKey": lambda: True,
            "openLogin": lambda: self._next_state(given["data"]["id"]),
            "renewLogins": lambda: [*map(self._next_state, given["ids"])],
            "signLoginKey": lambda: certificate_for(given["key"]),
            "closeLogins": lambda: 1,
        }
        return httpx.Response(200, json={"data": {field: answers[field]()}})

    def _next_state(self, login_id):
        state = self.states.pop(0) if self.states[1:] else self.states[0]
        return {**BLANK, "id": login_id, **state}


@pytest.fixture
async def api():
    async with stand_in_uai(process_factory=lambda process: process.exit(7)) as uai:
        yield ScriptedApi(target_at(uai.get_port()))


@pytest.fixture
async def broker(api):
    settings = BrokerSettings(broker_api_url=URL, broker_class="login", broker_renew_seconds=0.1)
    async with httpx.AsyncClient(transport=httpx.MockTransport(api.answer)) as http:
        moorage = Moorage(http, URL, lambda: "token", "login")
        broker = Broker(settings.model_copy(update={"broker_port": 0}), moorage)
        async with await broker.listen(HOST_KEY) as listener:
            broker.port = listener.get_port()
            yield broker
        await broker.stop()


def client_of(broker):
    options = {"client_keys": [STRANGER], "known_hosts": None, "agent_path": None, "config": None}
    return asyncssh.connect("127.0.0.1", broker.port, username="jo", **options)


async def test_the_deadline_of_a_pod_that_never_ran_does_not_count(api, broker):
    first, second = ((utc_now() + timedelta(hours=hours)).isoformat() for hours in (0, 1))
    api.states = [{"waiting": "ImagePullBackOff.", "hardAt": first}, api.ready | {"hardAt": second}]
    async with client_of(broker) as client:
        assert (await client.run("true")).exit_status == 7


async def test_a_later_session_is_not_told_of_a_wait_that_is_over(api, broker):
    async with client_of(broker) as client:
        await client.run("true")
        api.states = [{"waiting": "It does not listen yet."}, api.ready, api.ready, api.ready]
        await until(lambda: len(api.states), 1)
        done = await client.run("true")
    assert (done.exit_status, done.stderr) == (7, "")


async def test_leaving_before_the_answer_about_a_key_is_a_failure_too(api, broker):
    api.is_quick = False
    connecting = asyncio.ensure_future(client_of(broker))
    await until(lambda: api.asked)
    connecting.cancel()
    await until(lambda: len(broker.failures))


async def test_past_the_request_rate_new_logins_make_way_for_renewals(api, broker):
    details = {"code": "LIMIT_EXCEEDED", "limit": "request rate"}
    api.errors = [{"message": "Too many.", "extensions": details}]
    with pytest.raises(Unavailable):
        await broker.moorage.knows_key("jo", "key")
    api.asked.clear()
    await asyncio.gather(broker.moorage.knows_key("jo", "key"), broker.moorage.renew("login"))
    assert api.asked == ["renewLogins", "brokerKnowsKey"]


async def test_a_proxys_error_ends_no_login(api, broker):
    async with client_of(broker) as client:
        await client.run("true")
        api.errors = [{"message": "No healthy upstream."}] * 2
        await until(lambda: len(api.errors), 0)
        assert (await client.run("true")).exit_status == 7


async def test_a_kubelets_probe_is_no_failure(broker, caplog):
    with socket.create_connection(("127.0.0.1", broker.port)) as probe:
        # It resets the connection, here even before that has been accepted.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    async with client_of(broker) as client:
        assert (await client.run("true")).exit_status == 7
    assert (len(broker.failures), [each for each in caplog.records if each.exc_info]) == (0, [])
