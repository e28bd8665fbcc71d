"""Times as text."""

import pytest

from graphql_api.base.clock import format_time, parse_time


@pytest.mark.parametrize(
    "text", ["2030-01-01T23:00:00Z", "2030-01-02T08:00:00+09:00", "2030-01-01T19:30:00-03:30"]
)
def test_a_moment_is_written_in_utc_whichever_zone_it_came_in(text):
    assert format_time(parse_time(text)) == "2030-01-01T23:00:00Z"
