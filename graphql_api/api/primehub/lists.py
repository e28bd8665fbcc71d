"""PrimeHub's lists: `where`, `orderBy`, and three ways to page."""

import dataclasses
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import strawberry
from strawberry.annotation import StrawberryAnnotation
from strawberry.extensions import FieldExtension
from strawberry.extensions.field_extension import AsyncExtensionResolver, SyncExtensionResolver
from strawberry.types.arguments import StrawberryArgument
from strawberry.types.field import StrawberryField

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, optional, root
from graphql_api.api.paging import PageInfo
from graphql_api.api.primehub.filters import matching, order_in, prepare_filters, prepare_orders
from graphql_api.base.errors import BadInput
from graphql_api.base.picks import Mask, Picked
from graphql_api.base.rows import Rows

T = TypeVar("T")

PAGE_SIZE = 10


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


def direction() -> Any:
    return optional("`asc` or `desc`.")


@strawberry.input
class NamedOrder:
    name: str | None = direction()
    display_name: str | None = direction()


@dataclass(frozen=True)
class Window:
    page: int | None = None
    first: int | None = None
    last: int | None = None
    before: str | None = None
    after: str | None = None


Pager = Callable[[Picked[Any], Window], tuple[list[Any], PageInfo]]


def by_number(count: int, page: int, size: int) -> tuple[range, PageInfo]:
    pages = max(1, math.ceil(count / size))
    info = PageInfo(
        has_next_page=page < pages, has_previous_page=page > 1, current_page=page, total_page=pages
    )
    return range(count)[(page - 1) * size : page * size], info


def _places_in(rows: Picked[Any], window: Window) -> tuple[range, PageInfo]:
    def place_of(argument: str, cursor: str) -> int:
        if (place := rows.index_of("id", cursor)) is None:
            advice = "start from the first page"
            raise BadInput(argument, f"is not the id of a row in this list; {advice}")
        return place

    count = len(rows)
    if window.page is not None:
        return by_number(count, window.page, PAGE_SIZE)
    start = place_of("after", window.after) + 1 if window.after else 0
    end = place_of("before", window.before) if window.before else count
    end = end if window.first is None else min(end, start + window.first)
    start = start if window.last is None else max(start, end - window.last)
    return range(start, end), PageInfo(has_next_page=end < count, has_previous_page=start > 0)


def with_cursors(shown: list[Any], info: PageInfo) -> tuple[list[Any], PageInfo]:
    if shown:
        info.start_cursor, info.end_cursor = shown[0].id, shown[-1].id
    return shown, info


def by_page_or_cursor(rows: Picked[Any], window: Window) -> tuple[list[Any], PageInfo]:
    places, info = _places_in(rows, window)
    return with_cursors(rows.at(places), info)


@dataclass(frozen=True, kw_only=True)
class Listing:
    """Declares a kind's two list fields, from a resolver that gives all rows in their order."""

    node: Any
    where: type
    order: type
    searched: tuple[str, ...] = ()
    access: Access
    # Under any other name, it is accepted and has no effect.
    order_argument: str = "order_by"
    pager: Pager = by_page_or_cursor
    # Where not every caller may see all that the resolver gives. None stands for all.
    visible: Callable[[Info, Rows[Any]], Mask | None] = lambda _info, _rows: None
    # Where the resolver gives only excerpts: reads the whole rows of one page.
    read: Callable[[Info, Any, Window], Awaitable[tuple[list[Any], PageInfo]]] | None = None

    def prepare(self, rows: Rows[Any]) -> None:
        """Works out all that a page may need of rows that are kept."""
        if rows.is_prepared:
            return
        prepare_filters(rows, self.where, self.searched)
        if self.order_argument == "order_by":
            prepare_orders(rows, self.order)
        rows.is_prepared = True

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
        return self._shaped(*self._page(info, next_(source, info, **own), arguments))

    async def resolve_async(
        self, next_: AsyncExtensionResolver, source: Any, info: Info, **kwargs: Any
    ) -> Any:
        arguments, own = self._split(kwargs)
        found, read = await next_(source, info, **own), self._listing.read
        if read:
            return self._shaped(*await read(info, found, _window(arguments)))
        return self._shaped(*self._page(info, found, arguments))

    def _split(self, given: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        own = {name: value for name, value in given.items() if name in self._own}
        return {name: given.get(name) for name in self._arguments}, own

    def _page(
        self, info: Info, found: list[Any], arguments: dict[str, Any]
    ) -> tuple[list[Any], PageInfo]:
        rows = found if isinstance(found, Rows) else Rows(found)
        listing, order = self._listing, order_in(arguments.get("order_by"))
        picked = matching(rows, arguments["where"], listing.searched, info.context.budget)
        if (visible := listing.visible(info, rows)) is not None:
            picked = picked.where(visible)
        return listing.pager(picked.in_order(order) if order else picked, _window(arguments))

    def _shaped(self, shown: list[Any], page_info: PageInfo) -> Any:
        if not self._connection:
            return shown
        return Connection(page_info=page_info, edges=[Edge(cursor=r.id, node=r) for r in shown])


def _window(arguments: dict[str, Any]) -> Window:
    for name, least in (("page", 1), ("first", 0), ("last", 0)):
        if (value := arguments[name]) is not None and value < least:
            raise BadInput(name, f"must be {least} or more")
    return Window(**{field.name: arguments[field.name] for field in dataclasses.fields(Window)})
