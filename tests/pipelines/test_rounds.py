import pytest

from graphql_api.base.errors import Unavailable
from graphql_api.pipelines.rounds import each_in_turn


@pytest.mark.parametrize(
    ("error", "served"), [(KeyError("a bug"), [1, 3]), (Unavailable("The store", "away"), [1])]
)
async def test_only_an_outage_keeps_the_rest_from_their_turn(error, served):
    done = []

    async def step(number):
        if number == 2:
            raise error
        done.append(number)

    with pytest.raises(type(error)):
        await each_in_turn([1, 2, 3], step)
    assert done == served
