"""From the YAML or JSON that people save to plain manifests."""

import json
import math
from collections.abc import Iterator
from itertools import chain
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from graphql_api.base.documents import Document
from graphql_api.base.errors import BadInput, LimitExceeded
from graphql_api.base.names import check_text, shortened

_LONGEST_TEXT = 2**21
# Counted after aliases are expanded, since a few of those can stand for billions of values.
_MOST_VALUES = 200_000
_DEEPEST = 100
_LARGEST_INTEGER = 2**63 - 1


class _Constructor(SafeConstructor):
    """Measures each document first: building a merge, or an error's text, expands aliases."""

    _count = 0

    def construct_document(self, node: Node) -> Any:
        self._count += _expanded_size(node, {})
        if self._count > _MOST_VALUES:
            raise _too_many()
        return super().construct_document(node)


# JSON has no dates, so what looks like one stays text. So does a bare "=".
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)
_Constructor.add_constructor("tag:yaml.org,2002:value", SafeConstructor.construct_yaml_str)


def _expanded_size(node: Node, known: dict[Node, int]) -> int:
    if isinstance(node, ScalarNode):
        return _weight(check_text("text", node.value, _LONGEST_TEXT))
    if node not in known:
        parts = chain.from_iterable(node.value) if isinstance(node, MappingNode) else node.value
        known[node] = 1 + sum(_expanded_size(part, known) for part in parts)
    return known[node]


def _weight(value: object) -> int:
    return 1 + (len(value) // 100 if isinstance(value, str) else 0)


def parse_manifests(text: str) -> list[Document]:
    """The objects in `text`, in their order, with lists unpacked."""
    if len(text) > _LONGEST_TEXT:
        raise LimitExceeded(f"text: has more than {_LONGEST_TEXT} characters; apply it in parts")
    try:
        documents = _PlainValues().convert(_load(text.removeprefix("\ufeff")))
    except RecursionError:
        raise _too_deep() from None
    manifests = list(_unpacked(documents))
    if not manifests:
        raise BadInput("text", "describes no object")
    return manifests


def _load(text: str) -> list[Any]:
    try:
        # YAML is nearly a superset of JSON, but not of JSON that is indented with tabs.
        return [json.loads(text, object_pairs_hook=_without_duplicates)]
    except ValueError:
        pass
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        return list(yaml.load_all(text))
    except MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise BadInput("text", line + shortened(str(error.problem), 200)) from None
    except (YAMLError, ValueError, TypeError, LookupError, AssertionError, OverflowError) as error:
        first_line = shortened(str(error).partition("\n")[0], 200)
        raise BadInput("text", f"is not YAML or JSON: {first_line}") from None


def _without_duplicates(pairs: list[tuple[str, Any]]) -> Document:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise ValueError  # The YAML parser then says which key, and on which line.
    return mapping


class _PlainValues:
    def __init__(self) -> None:
        self._count = 0

    def convert(self, value: Any, depth: int = 0) -> Any:
        self._count += _weight(value)
        if self._count > _MOST_VALUES:
            raise _too_many()
        if depth > _DEEPEST:
            raise _too_deep()
        match value:
            case dict():
                return {self._key(k): self.convert(v, depth + 1) for k, v in value.items()}
            case list():
                return [self.convert(item, depth + 1) for item in value]
            case str():
                return check_text("text", value, _LONGEST_TEXT)
            case None:
                return None
            case int() if abs(value) <= _LARGEST_INTEGER:
                return value
            case float() if math.isfinite(value):
                return value
        raise BadInput("text", "has a value that JSON cannot hold, such as NaN or a huge number")

    def _key(self, key: Any) -> str:
        plain = self.convert(key)
        return plain if isinstance(plain, str) else json.dumps(plain)


def _unpacked(values: list[Any]) -> Iterator[Document]:
    for value in values:
        if isinstance(value, list):
            yield from _unpacked(value)
        elif isinstance(value, dict):
            is_list = str(value.get("kind")).endswith("List") and "items" in value
            yield from _unpacked([value["items"]]) if is_list else [value]
        elif value is not None:
            found = shortened(repr(value), 60)
            raise BadInput("text", f"has {found} where an object with a kind should be")


def _too_many() -> LimitExceeded:
    return LimitExceeded(f"text: expands to more than {_MOST_VALUES} values")


def _too_deep() -> LimitExceeded:
    return LimitExceeded(f"text: is nested more than {_DEEPEST} levels deep")
