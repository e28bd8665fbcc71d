from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphql_api.api.primehub.lists import Window, by_page_or_cursor
from graphql_api.base.errors import BadInput
from graphql_api.base.picks import Picked
from graphql_api.base.rows import Rows
from tests.builders import cases, seeded


def page(count, **window):
    rows = [SimpleNamespace(id=str(number)) for number in range(count)]
    shown, info = by_page_or_cursor(Picked.all_of(Rows(rows)), Window(**window))
    return [int(row.id) for row in shown], info


@cases(
    "window, rows, previous, following",
    {
        "no argument means all rows": ({}, range(25), False, False),
        "a page has ten": ({"page": 1}, range(10), False, True),
        "the last page has the rest": ({"page": 3}, range(20, 25), True, False),
        "a page past the end has none": ({"page": 4}, [], True, False),
        "a page wins over cursors": (
            {"page": 2, "first": 1, "after": "x"},
            range(10, 20),
            True,
            True,
        ),
        "after is exclusive": ({"after": "3", "first": 2}, [4, 5], True, True),
        "before is exclusive": ({"before": "2", "last": 5}, [0, 1], False, True),
        "last counts from the end": ({"last": 2}, [23, 24], True, False),
        "first can be 0": ({"first": 0}, [], False, True),
        "nothing follows the last row": ({"after": "24"}, [], True, False),
        "crossed cursors hold nothing": ({"after": "9", "before": "3", "last": 2}, [], True, True),
    },
)
def test_windows_on_25_rows(window, rows, previous, following):
    shown, info = page(25, **window)
    assert (shown, info.has_previous_page, info.has_next_page) == (list(rows), previous, following)


@cases("count, pages", {"no rows": (0, 1), "a full page": (10, 1), "one more": (11, 2)})
def test_the_number_of_pages(count, pages):
    _, info = page(count, page=1)
    assert (info.current_page, info.total_page, info.has_next_page) == (1, pages, pages > 1)


def test_a_cursor_whose_row_has_gone_is_an_error_and_not_the_first_page():
    with pytest.raises(BadInput, match=r"^after: "):
        page(3, after="7")


@seeded(30)
@given(st.integers(0, 25), st.integers(1, 12))
def test_following_the_cursors_either_way_gives_every_row_once(count, size):
    forward, info = page(count, first=size)
    while info.has_next_page:
        shown, info = page(count, first=size, after=info.end_cursor)
        forward += shown
    backward, info = page(count, last=size)
    while info.has_previous_page:
        shown, info = page(count, last=size, before=info.start_cursor)
        backward[:0] = shown
    assert forward == backward == list(range(count))
