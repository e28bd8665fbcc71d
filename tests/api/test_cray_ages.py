"""A UAI's age, as Cray writes it."""

from datetime import timedelta

import pytest

from graphql_api.api.cray.descriptions import age


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(-5, "0m"), (59, "0m"), (3599, "59m"), (3600, "1h0m"), (86399, "23h59m"), (90060, "1d1h")],
)
def test_ages(seconds, text):
    assert age(timedelta(seconds=seconds)) == text
