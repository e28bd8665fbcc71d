"""The device flow, when something in front of Keycloak answers in its place."""

import httpx
import pytest

from graphql_api.base.errors import Unavailable
from graphql_api.client import device_flow
from graphql_api.client.logins import Login

LOGIN = Login(url="http://moorage.invalid", issuer="http://realm.invalid", client_id="c", since=0)


def answering(*answers):
    left = iter(answers)
    return httpx.AsyncClient(transport=httpx.MockTransport(lambda _request: next(left)))


async def test_the_wait_for_the_browser_outlasts_an_outage():
    tokens = httpx.Response(200, json={"access_token": "new", "expires_in": 60})
    invitation = device_flow.Invitation(LOGIN, "link", "code", "secret", interval=0)
    login = await device_flow.accepted(answering(httpx.Response(502), tokens), invitation)
    assert login.access_token == "new"


async def test_a_rate_limit_ends_no_sign_in():
    with pytest.raises(Unavailable, match="answered 429"):
        await device_flow.renewed(answering(httpx.Response(429, json={"error": "Later"})), LOGIN)


async def test_signing_out_fails_unless_the_session_is_over():
    await device_flow.revoke(answering(httpx.Response(200, json={"error": "invalid_token"})), LOGIN)
    for refusal in (httpx.Response(401, json={"error": "invalid_client"}), httpx.Response(403)):
        with pytest.raises(Unavailable):
            await device_flow.revoke(answering(refusal), LOGIN)
