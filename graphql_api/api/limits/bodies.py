"""Reads a request's JSON, unless it is too large to be worth reading."""

from collections.abc import Mapping
from typing import Any

import orjson
from starlette.requests import Request

from graphql_api.base.errors import LimitExceeded

LARGEST_BODY = 16 * 2**20
MOST_VALUES = 100_000
DEEPEST_VALUE = 50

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
    if len(data) > _MOST_PUNCTUATION:
        raw = data.encode(errors="replace") if isinstance(data, str) else data
        if sum(map(raw.count, (b",", b"[", b"{"))) > _MOST_PUNCTUATION:
            raise _too_many_values()
    value = orjson.loads(data)
    if len(data) > MOST_VALUES:
        _measure(value)
    return value


def check_variables(variables: Mapping[str, Any], uses: Mapping[str, int]) -> None:
    """A variable is converted anew wherever it is used, so it counts that often."""
    total = 0
    for name, value in variables.items():
        count, depth = _measure(value)
        if depth > DEEPEST_VALUE:
            raise value_too_deep()
        total += count * uses.get(name, 1)
    if total > MOST_VALUES:
        raise _too_many_values()


def value_too_deep() -> LimitExceeded:
    return LimitExceeded.of("value depth", DEEPEST_VALUE, "levels", "flatten the value")


def _measure(value: Any) -> tuple[int, int]:
    """How many values it has, and how many lists and objects lie within each other."""
    count, depth, level = 1, 0, [value]
    while holders := [each for each in level if isinstance(each, dict | list)]:
        count, depth = count + sum(map(len, holders)), depth + 1
        if count > MOST_VALUES:
            raise _too_many_values()
        level = [v for each in holders for v in (each.values() if isinstance(each, dict) else each)]
    return count, depth


def _too_many_values() -> LimitExceeded:
    return LimitExceeded.of("JSON values", MOST_VALUES, "a request", "send it in parts")
