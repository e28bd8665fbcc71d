import pytest

from graphql_api.base.log_limits import LONGEST_TAIL, SAVED_LOG_LINES
from graphql_api.client.log_reader import may_be_cut


@pytest.mark.parametrize(
    ("width", "lines", "is_suspect"),
    [
        (0, 0, False),
        (5, SAVED_LOG_LINES - 1, False),
        (5, SAVED_LOG_LINES, True),
        (5, SAVED_LOG_LINES + 1, False),
        (5, LONGEST_TAIL, True),
        (1023, 256, True),
    ],
)
def test_a_log_that_ends_at_a_limit_of_the_server_may_be_cut(width, lines, is_suspect):
    assert may_be_cut(("x" * width + "\n") * lines) is is_suspect
