import httpx
import pytest

from graphql_api.base.errors import Unavailable
from graphql_api.client.api import Client


def client_of(respond):
    http = httpx.AsyncClient(transport=httpx.MockTransport(respond))
    return Client(http, "http://moorage.invalid", "token")


@pytest.mark.parametrize("body", [b"<h1>Bad Gateway</h1>", b'{"detail": 1}', b"[]", b"null"])
async def test_an_answer_that_is_not_moorages_is_an_outage(body):
    api = client_of(lambda _request: httpx.Response(502, content=body))
    for call in (api.field("{ a }"), anext(api.subscribe("{ a }")), anext(api.stream_text("/"))):
        with pytest.raises(Unavailable, match="did not answer as Moorage does"):
            await call


async def test_an_event_may_hold_any_line_separator():
    events = ': ping\r\n\r\nevent: next\r\ndata: {"data": {"a": "b\u2028\x85c"}}\r\n\r\n'
    api = client_of(lambda _request: httpx.Response(200, text=events))
    assert [each async for each in api.subscribe("{ a }")] == ["b\u2028\x85c"]
