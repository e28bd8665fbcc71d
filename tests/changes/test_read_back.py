import asyncio

import pytest

from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.changes.read_back import ObjectReadBack

AWAY = Unavailable("The store", "it is away")


def failing_on(errors):
    async def reread(subjects):
        for subject in errors.keys() & subjects:
            raise errors[subject]

    return reread


@pytest.mark.parametrize(
    ("error", "missed"), [(AWAY, {"Image/a"}), (Rejected("The store", 403, "no"), set())]
)
async def test_only_what_may_yet_be_read_is_tried_again(error, missed):
    read_back = ObjectReadBack([failing_on({"Image/a": error})])
    await read_back(["Image/a"])
    assert read_back.missed == missed


async def test_a_subject_is_not_held_up_by_one_that_shared_its_try():
    errors = {"Image/a": AWAY}
    read_back = ObjectReadBack([failing_on(errors)])
    await read_back(["Image/a", "Group/b"])
    await asyncio.gather(read_back.require(["Group/b"]), read_back.retry())
    assert read_back.missed == {"Image/a"}

    errors.clear()
    await read_back.retry()
    assert read_back.missed == set()


async def test_a_try_from_before_a_change_does_not_make_up_for_missing_it():
    began, answered = asyncio.Event(), asyncio.Event()

    async def reread(subjects):
        if began.is_set():
            raise AWAY
        began.set()
        await answered.wait()

    read_back = ObjectReadBack([reread])
    early = asyncio.create_task(read_back(["Image/a"]))
    await began.wait()
    await read_back(["Image/a"])
    answered.set()
    await early
    assert read_back.missed == {"Image/a"}
