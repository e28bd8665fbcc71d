"""Holds values to their shapes: what a text may say, what it changes, and what is exported."""

import contextlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from graphql_api.base.errors import BadInput
from graphql_api.base.names import shortened
from graphql_api.base.quantities import CPU, parse_quantity
from graphql_api.definitions.reader import Reader
from graphql_api.definitions.shape import EVERY_KEY, Leaf, Shape
from graphql_api.manifests.credentials import masked, unmasked
from graphql_api.manifests.scalars import Respelt, as_text

_LONGEST_KEY = 100


def suggestion(word: str, known: Collection[str]) -> str:
    folded = {each.lower(): each for each in known}
    close = get_close_matches(word[:_LONGEST_KEY].lower(), folded, n=1, cutoff=0.7)
    return f'; did you mean "{folded[close[0]]}"?' if close else ""


def unknown_field(entry: Reader, known: Collection[str]) -> BadInput:
    key = str(entry.path[-1])
    # Such as `limits: {cpu: 1}`, where the key is `limits.cpu`.
    flat = [each for each in known if each.startswith(f"{key}.")]
    advice = suggestion(key, flat[:1] or known) or (
        f"; check the indentation, or use one of {shortened(', '.join(flat or known), 600)}"
    )
    return entry.error(f"is not known{advice}")


def checked(shape: Shape, given: Reader, stored: Any = None) -> Any:
    """`given` as plain values. An unknown field passes if it repeats or removes a stored one."""
    if not given.is_set:
        return given.value
    if isinstance(shape, Mapping):
        return _checked_mapping(shape, given, stored if isinstance(stored, dict) else {})
    if isinstance(shape, Sequence):
        before = dict(enumerate(stored)) if isinstance(stored, list) else {}
        return [checked(shape[0], item, before.get(i)) for i, item in enumerate(given.items())]
    if shape is Leaf.TEXT:
        return as_text(given.value) if isinstance(given.value, str | int | float) else given.text()
    # Where no shape says what is wanted, as in a selector, 535.10 may well be a version.
    if number := next(_respelt_numbers_within(given.value), None):
        written = shortened(number.written, 60)
        raise given.error(f"has {written}, which would become {number.value}; put it in quotes")
    return _plain(given.value)


def _respelt_numbers_within(value: Any) -> Iterator[Respelt]:
    items = value if isinstance(value, list) else ()
    for inner in value.values() if isinstance(value, dict) else items:
        if isinstance(inner, Respelt) and not isinstance(inner.value, bool):
            yield inner
        yield from _respelt_numbers_within(inner)


def _checked_mapping(shape: Mapping[str, Shape], given: Reader, stored: dict[str, Any]) -> Any:
    result = {}
    for key, entry in given.entries().items():
        if inner := _inner(shape, key):
            result[key] = checked(inner, entry, stored.get(key))
        elif key in stored and entry.value is None:
            result[key] = None
        elif key not in stored or stored[key] != _plain(entry.value):
            raise unknown_field(entry, shape)
    return result


def updated(shape: Shape, stored: Any, given: Any) -> Any:
    """`given` in place of `stored`, keeping the unknown fields, and the spelling of equal ones."""
    if _says_the_same(shape, stored, given):
        return stored
    if isinstance(shape, Mapping) and isinstance(given, dict):
        before = stored if isinstance(stored, dict) else {}
        unknown = {k: v for k, v in before.items() if not _inner(shape, k) and k not in given}
        # Kubernetes drops nulls, so keeping them would make every apply an update.
        return unknown | {
            key: updated(_inner(shape, key) or Leaf.ANY, before.get(key), value)
            for key, value in given.items()
            if value is not None
        }
    if isinstance(shape, Sequence) and isinstance(given, list):
        # Items have no identity, so one that differs inherits nothing.
        items = dict(enumerate(stored)) if isinstance(stored, list) else {}
        return [
            items[i]
            if i in items and _says_the_same(shape[0], items[i], item)
            else updated(shape[0], None, item)
            for i, item in enumerate(given)
        ]
    if shape is Leaf.TEXT and isinstance(given, str):
        return unmasked(given, stored)
    return given


def shown(shape: Shape, stored: Reader, left_out: list[str]) -> Any:
    """What `export` writes of a stored value. It adds to `left_out` what it does not."""
    value = stored.value
    if not stored.is_set or (isinstance(shape, Leaf) and shape is not Leaf.TEXT):
        return value
    if shape is Leaf.TEXT and isinstance(value, str | int | float):
        if (text := masked(as_text(value))) != as_text(value):
            left_out.append(f"the credentials in {stored.where}")
        return text
    if isinstance(shape, Sequence) and isinstance(value, list):
        return [shown(shape[0], item, left_out) for item in stored.items()]
    if isinstance(shape, Mapping) and isinstance(value, dict):
        result = {}
        for key, entry in sorted(stored.entries().items()):
            if inner := _inner(shape, key):
                result[key] = shown(inner, entry, left_out)
            else:
                left_out.append(f"{entry.where}, which Moorage does not know")
        return {key: each for key, each in result.items() if each is not None}
    left_out.append(f"{stored.where}, which is malformed")
    return None


def _inner(shape: Mapping[str, Shape], key: str) -> Shape | None:
    return shape.get(key, shape.get(EVERY_KEY))


def _says_the_same(shape: Shape, stored: Any, given: Any) -> bool:
    if stored is None:
        return False
    return bool(_meaning(shape, shown(shape, Reader(stored), [])) == _meaning(shape, given))


def _meaning(shape: Shape, value: Any) -> Any:
    if isinstance(shape, Mapping) and isinstance(value, dict):
        return {
            key: _meaning(_inner(shape, key) or Leaf.ANY, each)
            for key, each in value.items()
            if each is not None or not _inner(shape, key)
        }
    if isinstance(shape, Sequence) and isinstance(value, list):
        return [_meaning(shape[0], item) for item in value]
    if shape in (Leaf.QUANTITY, Leaf.PRIMEHUB_QUANTITY):
        with contextlib.suppress(ValueError):
            # In thousandths, which is as fine as any resource is counted.
            return parse_quantity(CPU, value, g_is_gib=shape is Leaf.PRIMEHUB_QUANTITY)
    return (isinstance(value, bool), value)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items() if each is not None}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.value if isinstance(value, Respelt) else value
