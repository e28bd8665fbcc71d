import pytest

from graphql_api.api.limits.allowances import RequestRate
from graphql_api.base.errors import TooFrequent


@pytest.mark.parametrize("per_second", [1, 30, 200])
def test_a_slow_document_counts_as_many_requests_but_shuts_nobody_out_for_long(per_second):
    rate = RequestRate(per_second)
    rate.charge_time("ordinary", 0.09, now=0)
    rate.charge_time("slow", 2.4, now=0)
    rate.charge("ordinary", now=0)
    with pytest.raises(TooFrequent) as refused:
        rate.charge("slow", now=0)
    assert refused.value.seconds_early == pytest.approx(2)
    rate.charge("slow", now=2.1)
