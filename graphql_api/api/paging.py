"""What every paged list says of its page."""

import strawberry

from graphql_api.api.fields import about


@strawberry.type(description="Where a page lies in its list.")
class PageInfo:
    has_next_page: bool = about("Whether rows follow this page.")
    has_previous_page: bool = about("Whether rows precede this page.")
    start_cursor: str | None = about("Pass it as `before` for the previous page.", default=None)
    end_cursor: str | None = about("Pass it as `after` for the next page.", default=None)
    current_page: int | None = about("From 1, in a list that is paged by number.", default=None)
    total_page: int | None = about("At least 1, in a list that is paged by number.", default=None)
