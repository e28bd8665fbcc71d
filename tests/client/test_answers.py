import httpx
import pytest

from graphql_api.base.errors import Unavailable
from graphql_api.client.api import ApiError, Client


def client_of(respond):
    http = httpx.AsyncClient(transport=httpx.MockTransport(respond))
    return Client(http, "http://moorage.invalid", "token")


def calls_of(api):
    return api.field("{ a }"), anext(api.subscribe("{ a }")), anext(api.stream_text("/"))


@pytest.mark.parametrize(("status", "ending"), [(502, r" \(HTTP 502\)\."), (200, r"\.")])
@pytest.mark.parametrize(
    "body",
    [
        b"<h1>Bad Gateway</h1>",
        b"\xff",
        b'{"detail": 1}',
        b"[]",
        b"null",
        b'{"data": {}}',
        b'{"message": "No upstream."}',
        b'{"message": "No upstream.", "code": 14}',
        b'{"message": "No upstream.", "code": "BadGateway"}',
        b'{"errors": []}',
        b'{"errors": ["No upstream."]}',
        b'{"errors": [{"message": "No upstream."}]}',
        b'{"errors": [{"message": "No upstream.", "extensions": "none"}]}',
    ],
)
async def test_an_answer_that_is_not_moorages_is_an_outage(body, status, ending):
    for call in calls_of(client_of(lambda _request: httpx.Response(status, content=body))):
        with pytest.raises(Unavailable, match=f"did not answer as Moorage does{ending}"):
            await call


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (200, {"errors": [{"message": "No.", "extensions": {"code": "NOT_AUTH"}}]}),
        (401, {"errors": [{"message": "No.", "extensions": {"code": "NOT_AUTH"}}]}),
        (403, {"message": "No.", "code": "NOT_AUTH"}),
    ],
)
async def test_moorages_own_refusal_keeps_its_code(status, body):
    for call in calls_of(client_of(lambda _request: httpx.Response(status, json=body))):
        with pytest.raises(ApiError) as refusal:
            await call
        assert (str(refusal.value), refusal.value.code) == ("No.", "NOT_AUTH")


async def test_an_event_may_hold_any_line_separator():
    events = ': ping\r\n\r\nevent: next\r\ndata: {"data": {"a": "b\u2028\x85c"}}\r\n\r\n'
    headers = {"Content-Type": "text/event-stream"}
    api = client_of(lambda _request: httpx.Response(200, text=events, headers=headers))
    assert [each async for each in api.subscribe("{ a }")] == ["b\u2028\x85c"]


async def test_bulk_work_waits_an_hour_for_its_answer_but_no_longer_to_connect():
    api = client_of(lambda request: httpx.Response(200, json={"data": request.extensions}))
    api.allow_bulk_work()
    timeout = (await api.execute("{ a }"))["timeout"]
    assert (timeout["read"], timeout["connect"]) == (3600, 60)
