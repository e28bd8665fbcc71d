"""PrimeHub's lists: `where`, `orderBy`, and three ways to page."""

import dataclasses
import math
from collections.abc import Awaitable, Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Generic, TypeVar

import strawberry
from strawberry.annotation import StrawberryAnnotation
from strawberry.extensions import FieldExtension
from strawberry.extensions.field_extension import AsyncExtensionResolver, SyncExtensionResolver
from strawberry.types.arguments import StrawberryArgument
from strawberry.types.field import StrawberryField
from strawberry.utils.str_converters import to_camel_case

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, optional, root
from graphql_api.api.paging import PageInfo
from graphql_api.backends.memo import Memo
from graphql_api.base.errors import BadInput

T = TypeVar("T")

PAGE_SIZE = 10

_CONTAINS = "_contains"
_BETWEEN_FIELDS = "\0"


@strawberry.type(description="One row of a page.")
class Edge(Generic[T]):
    cursor: str = about("The row's id.")
    node: T = about("The row.")


@strawberry.type(description="One page of a list.")
class Connection(Generic[T]):
    page_info: PageInfo = about("Where the page lies.")
    edges: list[Edge[T] | None] = about("Its rows. A page past the end has none.")


@strawberry.input
class NamedWhere:
    id: strawberry.ID | None = optional("Exactly this id.")
    name_contains: str | None = optional("Part of the name.", name="name_contains")
    display_name_contains: str | None = optional(
        "Part of the display name.", name="displayName_contains"
    )
    search: str | None = optional("Part of a name or description, in any case.")


@strawberry.input
class NamedOrder:
    name: str | None = optional("`asc` or `desc`.")
    display_name: str | None = optional("`asc` or `desc`.")


def direction() -> Any:
    return optional("`asc` or `desc`.")


@dataclass(frozen=True)
class Window:
    page: int | None = None
    first: int | None = None
    last: int | None = None
    before: str | None = None
    after: str | None = None


class Rows(list[T]):
    """Rows that keep the text in which they are searched."""

    _texts: list[str] | None = None

    def search(self, wanted: str, searched: Sequence[str]) -> list[T]:
        """`searched` must be the same each time."""
        if self._texts is None:
            self._texts = [
                _BETWEEN_FIELDS.join((getattr(row, name) or "").lower() for name in searched)
                for row in self
            ]
        if _BETWEEN_FIELDS in wanted:
            return []
        wanted = wanted.lower()
        return [row for row, text in zip(self, self._texts, strict=True) if wanted in text]


def kept(memo: Memo, key: Hashable, build: Callable[[], Iterable[T]], *also: Memo) -> list[T]:
    """Rows that are the same for all callers, built again only when their source has changed."""
    return memo.get(key, lambda: Rows(build()), *also)


Pager = Callable[[list[Any], Window], tuple[list[Any], PageInfo]]


def by_number(rows: list[T], page: int, size: int) -> tuple[list[T], PageInfo]:
    pages = max(1, math.ceil(len(rows) / size))
    info = PageInfo(
        has_next_page=page < pages, has_previous_page=page > 1, current_page=page, total_page=pages
    )
    return rows[(page - 1) * size : page * size], info


def by_page_or_cursor(rows: list[Any], window: Window) -> tuple[list[Any], PageInfo]:
    if window.page is not None:
        shown, info = by_number(rows, window.page, PAGE_SIZE)
    else:
        start = _index_of(rows, "after", window.after) + 1 if window.after else 0
        end = _index_of(rows, "before", window.before) if window.before else len(rows)
        end = end if window.first is None else min(end, start + window.first)
        start = start if window.last is None else max(start, end - window.last)
        shown = rows[start:end]
        info = PageInfo(has_next_page=end < len(rows), has_previous_page=start > 0)
    if shown:
        info.start_cursor, info.end_cursor = shown[0].id, shown[-1].id
    return shown, info


@dataclass(frozen=True, kw_only=True)
class Listing:
    """Declares a kind's two list fields, from a resolver that gives all rows in their order."""

    node: Any
    where: type
    order: type
    searched: Sequence[str]
    access: Access
    order_argument: str = "order_by"
    pager: Pager = by_page_or_cursor
    # For rows that come from SQL: turns the light rows of one page into nodes.
    complete: Callable[[Info, Sequence[Any]], Awaitable[list[Any]]] | None = None

    def plural(self, resolver: Callable[..., Any], *, hub: bool = False) -> Any:
        shape = list[self.node | None]  # type: ignore[name-defined]
        paged = _Paged(self, connection=False)
        return root(self.access, [paged], hub=hub, graphql_type=shape)(resolver)

    def connection(
        self,
        resolver: Callable[..., Any],
        *,
        hub: bool = False,
        access: Access | None = None,
        shape: Any = None,
    ) -> Any:
        shape = shape or Connection[self.node]  # type: ignore[name-defined]
        paged = _Paged(self, connection=True)
        return root(access or self.access, [paged], hub=hub, graphql_type=shape)(resolver)


class _Paged(FieldExtension):
    def __init__(self, listing: Listing, *, connection: bool) -> None:
        self._listing = listing
        self._connection = connection
        self._own: set[str] = set()
        self._arguments: dict[str, Any] = {
            "where": listing.where,
            listing.order_argument: listing.order,
            **dict.fromkeys(("page", "first", "last"), int),
            **dict.fromkeys(("before", "after"), str),
        }

    def apply(self, field: StrawberryField) -> None:
        assert field.base_resolver
        self._own = {each.python_name for each in field.base_resolver.arguments}
        own = [each for each in field.arguments if each.python_name not in self._arguments]
        field.arguments = own + [
            StrawberryArgument(name, None, StrawberryAnnotation(kind | None))
            for name, kind in self._arguments.items()
        ]

    def resolve(self, next_: SyncExtensionResolver, source: Any, info: Info, **kwargs: Any) -> Any:
        arguments, own = self._split(kwargs)
        return self._shaped(*self._page(next_(source, info, **own), arguments))

    async def resolve_async(
        self, next_: AsyncExtensionResolver, source: Any, info: Info, **kwargs: Any
    ) -> Any:
        arguments, own = self._split(kwargs)
        shown, page_info = self._page(await next_(source, info, **own), arguments)
        complete = self._listing.complete
        return self._shaped(await complete(info, shown) if complete else shown, page_info)

    def _split(self, given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        own = {name: value for name, value in given.items() if name in self._own}
        return {name: given.get(name) for name in self._arguments}, own

    def _page(self, rows: list[Any], arguments: dict[str, Any]) -> tuple[list[Any], PageInfo]:
        listing = self._listing
        where, order = arguments.pop("where"), arguments.pop(listing.order_argument)
        terms = dict(_terms(where))
        if "search" in terms and isinstance(rows, Rows):
            rows = rows.search(terms.pop("search"), listing.searched)
        if terms:
            rows = [row for row in rows if _matches(row, terms.items(), listing.searched)]
        if listing.order_argument == "order_by":
            rows = _ordered(rows, order)
        return listing.pager(rows, _checked(Window(**arguments)))

    def _shaped(self, shown: list[Any], page_info: PageInfo) -> Any:
        if not self._connection:
            return shown
        return Connection(page_info=page_info, edges=[Edge(cursor=r.id, node=r) for r in shown])


def _terms(given: Any) -> Iterable[tuple[str, Any]]:
    names = (field.name for field in dataclasses.fields(given)) if given else ()
    return ((name, value) for name in names if (value := getattr(given, name)))


def _matches(row: Any, terms: Iterable[tuple[str, Any]], searched: Sequence[str]) -> bool:
    def holds(name: str, wanted: Any) -> bool:
        if name == "search":
            return any(wanted.lower() in (getattr(row, each) or "").lower() for each in searched)
        if name == "any_of":
            return any(_matches(row, _terms(each), searched) for each in wanted)
        if name.endswith("_in"):
            return getattr(row, name.removesuffix("_in")) in wanted
        if name.endswith(_CONTAINS):
            return wanted in (getattr(row, name.removesuffix(_CONTAINS)) or "")
        return bool(getattr(row, name) == wanted)

    return all(holds(name, wanted) for name, wanted in terms)


def _ordered(rows: list[Any], order: Any) -> list[Any]:
    for name, way in _terms(order):
        if way not in ("asc", "desc"):
            raise BadInput(f"orderBy.{to_camel_case(name)}", "must be asc or desc")
        # An unset quota is unlimited, so nulls are the greatest.
        unset = [row for row in rows if getattr(row, name) is None]
        known = [row for row in rows if getattr(row, name) is not None]
        known.sort(key=attrgetter(name), reverse=way == "desc")
        return known + unset if way == "asc" else unset + known
    return rows


def _checked(window: Window) -> Window:
    for name, least in (("page", 1), ("first", 0), ("last", 0)):
        if (value := getattr(window, name)) is not None and value < least:
            raise BadInput(name, f"must be {least} or more")
    return window


def _index_of(rows: Sequence[Any], argument: str, cursor: str) -> int:
    for index, row in enumerate(rows):
        if row.id == cursor:
            return index
    raise BadInput(argument, "is not the id of a row in this list; start from the first page")
