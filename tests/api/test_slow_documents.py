import pytest

from graphql_api.api.limits.allowances import RequestRate
from graphql_api.base.errors import TooFrequent


def test_a_document_that_is_slow_to_read_counts_as_many_requests():
    rate = RequestRate(200)
    rate.charge_time("ordinary", 0.09, now=0)
    rate.charge_time("slow", 2.4, now=0)
    rate.charge("ordinary", now=0)
    with pytest.raises(TooFrequent) as refused:
        rate.charge("slow", now=0)
    assert refused.value.seconds_early == pytest.approx(2)
    rate.charge("slow", now=2.1)
