from dataclasses import replace

import pytest

from graphql_api.base.errors import LimitExceeded
from graphql_api.pods.request import LaunchRequest

REQUEST = LaunchRequest(group="g", instance_type="t", image="i", env=(("A", "x" * 100_000),))


def test_a_sweep_cannot_multiply_a_large_request():
    replace(REQUEST, variants=((),) * 99).check()
    with pytest.raises(LimitExceeded, match=r"^variants: "):
        replace(REQUEST, variants=((),) * 101).check()


def test_a_stored_request_can_be_made_again():
    assert LaunchRequest.decode(REQUEST.encode()) == REQUEST
