"""What every paged list says of its page."""

from collections.abc import Sequence
from typing import Self

import strawberry

from graphql_api.api.fields import about
from graphql_api.base.errors import BadInput
from graphql_api.base.names import is_numeral


@strawberry.type(description="Where a page lies in its list.")
class PageInfo:
    has_next_page: bool = about("Whether rows follow this page.")
    has_previous_page: bool = about("Whether rows precede this page.")
    start_cursor: str | None = about("Pass it as `before` for the previous page.", default=None)
    end_cursor: str | None = about("Pass it as `after` for the next page.", default=None)
    current_page: int | None = about("From 1, in a list that is paged by number.", default=None)
    total_page: int | None = about("At least 1, in a list that is paged by number.", default=None)

    @classmethod
    def forward(cls, cursors: Sequence[str], after: str | None, *, has_more: bool) -> Self:
        """For a list that is paged by `first` and `after` alone."""
        return cls(
            has_next_page=has_more,
            has_previous_page=bool(after),
            start_cursor=cursors[0] if cursors else None,
            end_cursor=cursors[-1] if cursors else None,
        )


def serial_of(after: str | None) -> int | None:
    """For a list whose cursors are serial numbers."""
    if after and not is_numeral(after, 18):
        raise BadInput("after", "is not a cursor of this list; use pageInfo.endCursor")
    return int(after) if after else None
