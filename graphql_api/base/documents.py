"""JSON documents, and the merge patches (RFC 7386) that change part of one."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import orjson

from graphql_api.base.errors import BadInput

Document = dict[str, Any]
Path = tuple[str, ...]

# Asking the abstract class takes several times as long, so it comes last.
_MAPPINGS = (dict, Mapping)


def dig(document: object, *path: str) -> Any:
    """The value at `path`, or None where any part of it is missing."""
    for key in path:
        if document is None or not isinstance(document, _MAPPINGS):
            return None
        document = document.get(key)
    return document


def nest(path: Sequence[str], value: object) -> Document:
    """The smallest document that has `value` at `path`."""
    return {path[0]: nest(path[1:], value) if len(path) > 1 else value}


def merged(document: Any, patch: Any) -> Any:
    """`document` after `patch`: mappings merge, None removes, all else replaces."""
    if not isinstance(patch, Mapping):
        return patch
    result = dict(document) if isinstance(document, Mapping) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value)
    return result


def patch_between(old: Mapping[str, Any], new: Mapping[str, Any]) -> Document:
    """The merge patch that turns `old` into `new`. Empty when they are equal."""
    patch: Document = {key: None for key in old if key not in new}
    for key, value in new.items():
        before = old.get(key)
        if key in old and _same(value, before):
            continue
        both_mappings = isinstance(value, Mapping) and isinstance(before, Mapping)
        patch[key] = patch_between(before, value) if both_mappings else value  # type: ignore[arg-type]
    return patch


def _same(one: Any, other: Any) -> bool:
    """Equality as JSON has it. In Python, True equals 1."""
    if one != other:
        return False
    if isinstance(one, Mapping):
        return all(_same(value, other[key]) for key, value in one.items())
    if isinstance(one, list):
        return all(map(_same, one, other))
    return isinstance(one, bool) == isinstance(other, bool)


def with_value(document: Document, path: Path, value: object) -> Document:
    """`document` with `value` at `path`, in place of whatever was there. None removes it."""
    key, rest = path[0], path[1:]
    inner = document.get(key)
    if rest and value is None and not isinstance(inner, Mapping):
        return document
    if rest:
        value = with_value(dict(inner) if isinstance(inner, Mapping) else {}, rest, value)
    others = {name: kept for name, kept in document.items() if name != key}
    return others if value is None else {**others, key: value}


def check_json(field: str, value: object) -> None:
    """Refuse what Python can hold and a store cannot: NaN, a huge integer, half a character."""
    try:
        json.dumps(value, allow_nan=False)
        orjson.dumps(value)
    except (ValueError, TypeError, RecursionError):
        raise BadInput(field, "has a number or a character that cannot be stored") from None
