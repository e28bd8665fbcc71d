"""The requests for a list: its filters, alone, in pairs and sorted, and pages throughout."""

from collections.abc import Callable, Iterator
from itertools import combinations, product
from typing import Any, NamedTuple

from graphql import GraphQLInputObjectType, get_named_type

from benchmarks.admin_pages.pages import Page
from benchmarks.scale.lists import ListField
from benchmarks.scale.samples import SAMPLES, UNPAIRED
from graphql_api.base.documents import Document, merged

_PAGING = ("page", "first", "last", "before", "after")
_ORDER = "orderBy"

# Gives a request's `data`.
Ask = Callable[[Page], Document]


class _Given(NamedTuple):
    name: str
    note: str
    arguments: Document

    @property
    def label(self) -> str:
        return f"{self.name} {self.note}".strip()


def variants(listed: ListField, data: Document, ask: Ask) -> Iterator[Page]:
    """`data` is that of the first page."""
    for label, selection in listed.selections():
        yield listed.request(label, {}, selection)
    row = listed.rows_in(data)[0]
    filters = [*_filters(listed, {**SAMPLES, "id": {"": row["id"]} if "id" in row else {}})]
    for each in (*filters, *_orders(listed)):
        yield listed.request(each.label, each.arguments)
    if not listed.path:
        return
    paired = [each for each in filters if each.note not in UNPAIRED]
    ascending = [each for each in _orders(listed) if each.note == "(asc)"]
    for one, other in (*combinations(paired, 2), *product(paired, ascending)):
        if one.name != other.name:
            both = merged(one.arguments, other.arguments)
            yield listed.request(f"{one.label} and {other.label}", both)
    for order in (_Given("", "", {}), *_orders(listed)):
        for place, arguments in _later_pages(listed, order.arguments, ask):
            yield listed.request(f"{order.label} {place}".strip(), order.arguments | arguments)


def without_sample(listed: ListField) -> list[str]:
    """The filters that go unmeasured."""
    return [
        name
        for argument, name in _inputs(listed)
        if argument != _ORDER and name not in (*SAMPLES, "id")
    ]


def _later_pages(listed: ListField, order: Document, ask: Ask) -> Iterator[tuple[str, Document]]:
    """Those that go by number lie as much deeper as the list is longer."""
    data = ask(listed.request("", order))
    size, info = len(listed.rows_in(data)), data[listed.name]["pageInfo"]
    if info["endCursor"]:
        yield "after a cursor", {"after": info["endCursor"], "first": size}
    if (pages := info["totalPage"] or 0) > 1:
        middle = {"page": pages // 2}
        yield "in the middle", middle
        yield "near the end", {"page": pages - 1}  # The last may be short at one size alone.
        cursor = ask(listed.request("", order | middle))[listed.name]["pageInfo"]["endCursor"]
        yield "after a cursor in the middle", {"after": cursor, "first": size}


def _orders(listed: ListField) -> Iterator[_Given]:
    for argument, name in _inputs(listed):
        if argument == _ORDER:
            for way in ("asc", "desc"):
                yield _Given(f"by {name}", f"({way})", {argument: {name: way}})


def _filters(listed: ListField, samples: dict[str, dict[str, Any]]) -> Iterator[_Given]:
    for argument, name in _inputs(listed):
        if argument != _ORDER:
            for note, value in samples.get(name, {}).items():
                yield _Given(name, note, {argument: {name: value}} if argument else {name: value})


def _inputs(listed: ListField) -> Iterator[tuple[str, str]]:
    """Each with the argument that it is a field of, if any."""
    for name, argument in listed.field.args.items():
        type_ = get_named_type(argument.type)
        if isinstance(type_, GraphQLInputObjectType):
            yield from ((name, inner) for inner in type_.fields)
        elif name not in _PAGING:
            yield "", name
