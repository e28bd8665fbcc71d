"""From the YAML or JSON that people save to manifests that know their lines."""

from collections.abc import Iterable, Iterator
from typing import Any

from graphql_api.base.errors import BadInput, LimitExceeded
from graphql_api.base.names import shortened
from graphql_api.manifests.events import Event, Sign, events_of, fault_at
from graphql_api.manifests.scalars import read_plain

LONGEST_TEXT = 2**21
# Keys count too, and so does all that an alias stands for: a few can stand for billions.
MOST_VALUES = 300_000
DEEPEST = 100
_CHARACTERS_PER_VALUE = 100
_MERGE = "<<"


class WrittenMapping(dict[str, Any]):
    __slots__ = ("line", "lines")
    line: int
    lines: dict[str, int]


class WrittenList(list[Any]):
    __slots__ = ("lines",)
    lines: list[int]


def parse_manifests(text: str) -> list[WrittenMapping]:
    """The objects in `text`, in their order, with lists unpacked."""
    if len(text) > LONGEST_TEXT:
        raise LimitExceeded(f"text: has more than {LONGEST_TEXT} characters; apply it in parts")
    manifests = list(_unpacked(_Composer(events_of(text)).documents()))
    if not manifests:
        raise BadInput("text", "describes no object")
    return manifests


def line_of(manifest: WrittenMapping, path: Iterable[str | int]) -> int:
    """Of what is at `path`, or else of the nearest thing around it that the text has."""
    value: Any = manifest
    line = manifest.line
    for step in path:
        try:
            line, value = value.lines[step], value[step]
        except (AttributeError, LookupError, TypeError):
            break
    return line


class _Composer:
    """It counts as it reads, and so stops at a limit however far the text goes beyond it."""

    def __init__(self, events: Iterator[Event]) -> None:
        self._events = events
        self._count = 0
        # The deepest level reached within the value that is being read.
        self._reached = 0
        # Each anchor's value, its count, and how many levels it has.
        self._anchors: dict[str | None, tuple[Any, int, int]] = {}

    def documents(self) -> Iterator[tuple[int, Any]]:
        for _start in self._events:
            self._anchors.clear()
            event = next(self._events)
            yield event[1], self._value(event, 0)

    def _value(self, event: Event, depth: int) -> Any:
        sign, line, _, anchor = event
        if anchor is None:
            return self._read(event, depth)
        if sign is Sign.ALIAS:
            if anchor not in self._anchors:
                raise fault_at(line, f"*{shortened(anchor, 60)} needs a whole anchor before it")
            value, count, levels = self._anchors[anchor]
            self._spend(line, count, depth + levels)
            return value
        count, reached, self._reached = self._count, self._reached, depth
        value = self._read(event, depth)
        self._anchors[anchor] = (value, self._count - count, self._reached - depth)
        self._reached = max(self._reached, reached)
        return value

    def _read(self, event: Event, depth: int) -> Any:
        sign, line, text, _ = event
        if sign is Sign.MAPPING or sign is Sign.LIST:
            self._spend(line, 1, depth + 1)
            return self._list(depth + 1) if sign is Sign.LIST else self._mapping(line, depth + 1)
        self._spend(line, 1 + len(text) // _CHARACTERS_PER_VALUE, depth)
        try:
            return read_plain(text) if sign is Sign.PLAIN else text
        except ValueError as error:
            raise fault_at(line, str(error)) from None

    def _list(self, depth: int) -> WrittenList:
        items = WrittenList()
        items.lines = []
        while (event := next(self._events))[0] is not Sign.END:
            items.append(self._value(event, depth))
            items.lines.append(event[1])
        return items

    def _mapping(self, start: int, depth: int) -> WrittenMapping:
        mapping, has_merge = WrittenMapping(), False
        mapping.line, mapping.lines = start, {}
        while (event := next(self._events))[0] is not Sign.END:
            sign, line, text, anchor = event
            # A key is text, whatever it looks like.
            key = self._value((Sign.QUOTED, line, text, anchor) if text else event, depth)
            if not isinstance(key, str):
                raise fault_at(line, "a key must be text; is a template left unfilled?")
            if key in mapping:
                advice = "put --- between objects" if depth == 1 else "keep one"
                first = f"it is also on line {mapping.lines[key]}"
                raise fault_at(line, f"duplicate key {shortened(key, 60)!r}: {first}; {advice}")
            mapping[key], mapping.lines[key] = self._value(next(self._events), depth), line
            has_merge |= key == _MERGE and sign is Sign.PLAIN
        if has_merge:
            _merge(mapping)
        return mapping

    def _spend(self, line: int, count: int, depth: int) -> None:
        self._count += count
        if self._count > MOST_VALUES:
            raise LimitExceeded(
                f"text: line {line}: has more than {MOST_VALUES} values, "
                "with its aliases expanded; apply it in parts"
            )
        if depth > self._reached:
            self._reached = depth
            if depth > DEEPEST:
                raise LimitExceeded(f"text: line {line}: is nested more than {DEEPEST} levels deep")


def _merge(mapping: WrittenMapping) -> None:
    sources, line = mapping.pop(_MERGE), mapping.lines.pop(_MERGE)
    for source in sources if isinstance(sources, list) else [sources]:
        if not isinstance(source, WrittenMapping):
            raise fault_at(line, f"{_MERGE} needs a mapping, or a list of them")
        for key, value in source.items():
            mapping.setdefault(key, value)
            mapping.lines.setdefault(key, source.lines[key])


def _unpacked(values: Iterable[tuple[int, Any]]) -> Iterator[WrittenMapping]:
    for line, value in values:
        if isinstance(value, WrittenList):
            yield from _unpacked(zip(value.lines, value, strict=True))
        elif isinstance(value, WrittenMapping):
            kind = value.get("kind")
            if isinstance(kind, str) and kind.endswith("List") and "items" in value:
                yield from _unpacked([(value.lines["items"], value["items"])])
            else:
                yield value
        elif value is not None:
            found = shortened(repr(value), 60)
            raise fault_at(line, f"has {found} where an object with a kind should be")
