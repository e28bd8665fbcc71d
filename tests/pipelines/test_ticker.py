"""What a schedule does about overlap and missed ticks, on a real database with a set clock."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from graphql_api.backends.coordination import Leadership
from graphql_api.backends.migrate import migrate
from graphql_api.backends.sql import Database
from graphql_api.base.errors import Unavailable
from graphql_api.identity.namespaces import Namespaces
from graphql_api.pipelines import generation_store as store
from graphql_api.pipelines import ticker
from graphql_api.pipelines.model import Schedule, Stage, SyncSet
from graphql_api.pipelines.sync_sets import Vouched
from tests.builders import job, realm


def at(hour, minute=0):
    return datetime(2027, 1, 1, hour, minute, tzinfo=UTC)


@pytest.fixture
async def leader(tmp_path):
    database = Database(f"sqlite:///{tmp_path / 'moorage.db'}")
    await migrate(database)
    leadership = Leadership(database, lease_seconds=60)
    campaign = asyncio.create_task(leadership.run())
    await leadership.changed.until(lambda: leadership.epoch, 10)
    yield database, leadership
    campaign.cancel()
    await database.close()


async def test_a_pipeline_makes_up_for_ticks_one_by_one_and_a_recurring_job_skips_them(
    leader, monkeypatch
):
    (database, leadership), directory = leader, realm(job())
    stored = store.GenerationStore(database)
    hindrances = {}

    def hourly(name, catch_up):
        value = SyncSet(group="id-video", stages=(Stage(name="a", roles=()),))
        value = replace(value, schedule=Schedule(cron="@hourly", catch_up=catch_up))
        return Vouched(name, name, value, "id-ada", "id-video", saved_at=at(0, 30))

    async def all_vouched():
        return [hourly("pipeline", 2), hourly("job", 0)]

    sync_sets = SimpleNamespace(
        all_vouched=all_vouched,
        require_loaded=lambda: asyncio.sleep(0),
        why_not_now=lambda vouched: hindrances.get(vouched.name),
    )
    subject = ticker.Ticker(
        database=database,
        sync_sets=sync_sets,
        directory=directory,
        namespaces=Namespaces("hub", "moorage"),
        leadership=leadership,
    )

    async def running_at(now, *, after_ending=False):
        """The hour at which the slice of each unfinished generation ends."""
        running = store.Search(phases=["RUNNING"])
        for each in await stored.page(running, before=None, limit=9) if after_ending else ():
            async with database.transaction() as connection:
                await store.cancel(connection, each)
        monkeypatch.setattr(ticker, "utc_now", lambda: now)
        assert await subject.tick(leadership.epoch) == 3600 - now.minute * 60
        found = await stored.page(running, before=None, limit=9)
        return sorted((each.sync_set, each.slice.end.hour) for each in found)

    assert await running_at(at(0, 59)) == []
    assert await running_at(at(1)) == [("job", 1), ("pipeline", 1)]
    assert await running_at(at(4)) == [("job", 1), ("pipeline", 1)]
    assert await running_at(at(4, 10), after_ending=True) == [("pipeline", 3)]
    assert await running_at(at(4, 20), after_ending=True) == [("pipeline", 4)]
    assert await running_at(at(4, 30), after_ending=True) == []
    assert await running_at(at(9, 30)) == [("job", 9), ("pipeline", 8)]

    hindrances["pipeline"] = "Its owner has left its group."
    assert await running_at(at(10, 30), after_ending=True) == [("job", 10)]
    hindrances.clear()
    assert await running_at(at(10, 40)) == [("job", 10), ("pipeline", 9)]

    def fail_on_the_pipeline(vouched):
        if vouched.name == "pipeline":
            raise KeyError("a bug")

    sync_sets.why_not_now = fail_on_the_pipeline
    with pytest.raises(KeyError):
        await running_at(at(11), after_ending=True)
    sync_sets.why_not_now = lambda vouched: vouched.name == "pipeline"
    assert await running_at(at(11), after_ending=True) == []  # The job has had its tick.

    monkeypatch.setattr(ticker, "utc_now", lambda: at(12))
    with pytest.raises(Unavailable, match="another replica leads"):
        await subject.tick(leadership.epoch - 1)
