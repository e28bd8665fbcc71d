"""Reads a request's JSON or form, unless it is too large to be worth reading."""

import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote_to_bytes

import orjson
import pydantic_core
from starlette.requests import Request

from graphql_api.base.errors import LimitExceeded, MoorageError

LARGEST_BODY = 16 * 2**20
_LARGEST_FROM_A_STRANGER = 100_000
MOST_VALUES = 100_000
DEEPEST_VALUE = 50

# Counted in texts too, so this is far above MOST_VALUES. It bounds the memory that parsing takes.
_MOST_PUNCTUATION = 1_000_000
_MOST_FORM_FIELDS = 100
# It ends just before an escape, and so never within one.
_FORM_PIECE = re.compile(rb".{1,65536}[^%]*", re.DOTALL)


async def read_body(request: Request, unidentified: MoorageError | None = None) -> bytes:
    """Without a caller only introspection works, so a long body is counted but not kept."""
    too_large = LimitExceeded.of("body size", LARGEST_BODY, "bytes", "send it in parts")
    if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
        raise too_large
    body, size = bytearray(), 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > LARGEST_BODY:
            raise too_large
        if not unidentified or size <= _LARGEST_FROM_A_STRANGER:
            body += chunk
    if unidentified and size > _LARGEST_FROM_A_STRANGER:
        raise unidentified
    return bytes(body)


def read_json(data: str | bytes) -> Any:
    """Raises ValueError if it is not JSON."""
    value = _read_long_json(data) if len(data) > _MOST_PUNCTUATION else orjson.loads(data)
    if len(data) > MOST_VALUES:
        _measure(value)
    return value


def _read_long_json(data: str | bytes) -> Any:
    raw = data.encode(errors="replace") if isinstance(data, str) else data
    if sum(map(raw.count, (b",", b"[", b"{"))) > _MOST_PUNCTUATION:
        raise _too_many_values()
    # orjson would first reserve twelve times the text's size.
    return pydantic_core.from_json(raw, allow_inf_nan=False)


def read_form(body: bytes) -> dict[str, str] | None:
    """None if it has far more fields than a request can use."""
    if body.count(b"&") >= _MOST_FORM_FIELDS:
        return None
    fields = (field.partition(b"=") for field in body.replace(b"+", b" ").split(b"&"))
    return {_unquoted(name): _unquoted(value) for name, _, value in fields if value}


def _unquoted(text: bytes) -> str:
    """Piece by piece, since urllib takes some 250 bytes of memory for each escape."""
    return b"".join(map(unquote_to_bytes, _FORM_PIECE.findall(text))).decode(errors="replace")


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
