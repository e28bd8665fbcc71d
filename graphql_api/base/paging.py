"""How long a page may be."""

from graphql_api.base.errors import BadInput, LimitExceeded

LARGEST_PAGE = 1000


def check_page_size(first: int) -> int:
    if first < 0:
        raise BadInput("first", f"must be between 0 and {LARGEST_PAGE}")
    if first > LARGEST_PAGE:
        raise LimitExceeded.of("page size", LARGEST_PAGE, "rows", "lower `first`, and use `after`")
    return first
