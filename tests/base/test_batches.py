import asyncio

import pytest

from graphql_api.base.batches import Batches
from graphql_api.base.errors import Unavailable


class Counter:
    """Serves a batch each time that it is let."""

    def __init__(self, error=ValueError):
        self.served = []
        self.begun = asyncio.Semaphore(0)
        self.may_end = asyncio.Event()
        self.batches = Batches(self._serve)
        self._error = error

    def join(self, *items):
        return [asyncio.create_task(self.batches.join(item)) for item in items]

    async def _serve(self, items):
        self.begun.release()
        await self.may_end.wait()
        if "bad" in items:
            raise self._error
        self.served.append(list(items))
        return len(self.served)


async def test_those_who_come_during_a_batch_share_the_next():
    counter = Counter()
    calls = counter.join("a")
    await counter.begun.acquire()
    calls += counter.join("b", "c")
    counter.may_end.set()
    assert await asyncio.gather(*calls) == [1, 2, 2]
    assert counter.served == [["a"], ["b", "c"]]


async def test_a_bad_item_fails_alone():
    counter = Counter()
    counter.may_end.set()
    answers = await asyncio.gather(*counter.join("a", "bad", "c"), return_exceptions=True)
    assert [type(each) for each in answers] == [int, ValueError, int]
    assert counter.served == [["a"], ["c"]]


async def test_an_outage_is_not_tried_again_since_the_write_may_have_landed():
    counter = Counter(Unavailable("The store", "it is down", in_doubt=True))
    counter.may_end.set()
    answers = await asyncio.gather(*counter.join("a", "bad"), return_exceptions=True)
    assert [type(each) for each in answers] == [Unavailable, Unavailable]
    assert counter.served == []


async def test_a_caller_that_leaves_takes_nothing_from_the_others():
    counter = Counter()
    first, second = counter.join("a", "b")
    await counter.begun.acquire()
    first.cancel()
    await asyncio.wait([first])
    counter.may_end.set()
    assert await second == 1


@pytest.mark.parametrize("has_begun", [False, True])
async def test_a_batch_that_all_have_left_is_given_up(has_begun):
    counter = Counter()
    [call] = counter.join("a")
    await (counter.begun.acquire() if has_begun else asyncio.sleep(0))
    call.cancel()
    await asyncio.wait([call])
    counter.may_end.set()
    assert await counter.batches.join("b") == 1
    assert counter.served == [["b"]]
