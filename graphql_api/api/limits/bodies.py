"""Reads a request's JSON, unless it is too large to be worth reading."""

from typing import Any

import orjson
from starlette.requests import Request

from graphql_api.base.errors import LimitExceeded

LARGEST_BODY = 16 * 2**20
MOST_VALUES = 100_000

# Counted in texts too, so this is far above MOST_VALUES. It bounds the memory that parsing takes.
_MOST_PUNCTUATION = 1_000_000


async def read_body(request: Request) -> bytes:
    too_large = LimitExceeded.of("body size", LARGEST_BODY, "bytes", "send it in parts")
    if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > LARGEST_BODY:
            raise too_large
    return bytes(body)


def read_json(data: str | bytes) -> Any:
    if len(data) <= MOST_VALUES:
        return orjson.loads(data)
    raw = data.encode(errors="replace") if isinstance(data, str) else data
    if sum(map(raw.count, (b",", b"[", b"{"))) > _MOST_PUNCTUATION:
        raise _too_many_values()
    values = [orjson.loads(data)]
    for value in values:
        if isinstance(value, dict | list):
            values += value.values() if isinstance(value, dict) else value
            if len(values) > MOST_VALUES:
                raise _too_many_values()
    return values[0]


def _too_many_values() -> LimitExceeded:
    return LimitExceeded.of("JSON values", MOST_VALUES, "a request", "send it in parts")
