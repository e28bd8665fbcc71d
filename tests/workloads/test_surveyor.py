"""Questions are answered from a copy of the books, while the server goes on."""

import asyncio
from dataclasses import replace

import pytest

from graphql_api.workloads import steps, surveyor
from graphql_api.workloads.backlog import Backlog
from graphql_api.workloads.decision import Verdict
from graphql_api.workloads.model import Phase, Status
from graphql_api.workloads.survey import Survey
from tests.builders import GPU, demand, job, queued
from tests.workloads.cluster import Cluster, leaf, machines, root


@pytest.fixture
def cluster(monkeypatch):
    """Others get a turn after each step, and no survey counts as slow."""
    monkeypatch.setattr(steps, "_STRETCH_SECONDS", 0)
    monkeypatch.setattr(steps, "_REST_SECONDS", 0)
    monkeypatch.setattr(surveyor, "_CHEAP_SECONDS", float("inf"))
    cluster = Cluster(root(4, leaf("a", 2), leaf("b", 2)), machines(4))
    cluster.sweep(5, "b")
    cluster.surveyor = surveyor.Surveyor(cluster.books, cluster.room, cluster.sites)
    return cluster


async def preview(cluster, *args):
    newcomer = cluster.newcomer(*args)
    decision, _start = await cluster.surveyor.ask(
        lambda survey: survey.preview(newcomer, cluster.now), may_lag=False
    )
    return decision


async def under_way(question):
    task = asyncio.create_task(question)
    for _ in range(3):
        await asyncio.sleep(0)
    assert not task.done()
    return task


async def test_an_answer_is_of_one_moment_and_the_next_is_of_a_later_one(cluster):
    expected = cluster.preview("a", 2)
    earlier = await under_way(preview(cluster, "a", 2))
    cluster.finish(*cluster.ids(Phase.RUNNING))
    later = await preview(cluster, "a", 2)
    assert (await earlier, len(expected.victims)) == (expected, 2)
    assert later.verdict is Verdict.ADMIT


async def test_those_who_ask_together_share_a_survey_and_do_not_see_each_other(
    cluster, monkeypatch
):
    launches = [("a", 2), ("b", 1), ("a", 0), ("a", 2), ("a", 1)]
    expected, taken, take = [cluster.preview(*each) for each in launches], [], Survey.take
    monkeypatch.setattr(Survey, "take", lambda *args: taken.append(args) or take(*args))
    assert await asyncio.gather(*(preview(cluster, *each) for each in launches)) == expected
    assert len(taken) == 1


async def test_a_reader_who_leaves_midway_spoils_nothing(cluster):
    await cluster.surveyor.recent()
    cluster.launch("a", 1)
    cluster.stop()
    (await under_way(cluster.surveyor.recent())).cancel()
    assert await preview(cluster, "a", 1) == cluster.preview("a", 1)


async def test_a_slow_survey_goes_on_explaining_but_never_previews(cluster, monkeypatch):
    monkeypatch.setattr(surveyor, "_CHEAP_SECONDS", 0)
    monkeypatch.setattr(surveyor, "_REUSE_FACTOR", 10**9)
    slow = await cluster.surveyor.recent()
    cluster.finish(*cluster.ids(Phase.RUNNING))
    assert await cluster.surveyor.recent() is slow
    assert (await preview(cluster, "b", 1)).verdict is Verdict.ADMIT


def test_the_backlog_follows_work_between_leaves_and_out_of_them():
    backlog, work = Backlog(), queued(job(demand(2), replicas=3))
    for status, expected in (
        (Status(queue="a"), {"a": 6}),
        (Status(queue="a"), {"a": 6}),
        (Status(queue="b"), {"b": 6}),
        (Status(queue="b", phase=Phase.STARTING), {}),
    ):
        backlog.note(replace(work, status=status))
        assert {name: asked[GPU] for name, asked in backlog.by_leaf.items()} == expected


@pytest.mark.parametrize("has_queues", [True, False])
async def test_a_replica_that_nobody_asks_keeps_nothing_of_work_that_has_gone(has_queues):
    leader, standby = Cluster(), Cluster()
    if has_queues:
        assert not standby.queues.applicants
    leader._listeners.append(standby.save)
    ids = leader.sweep(3)
    await standby.room.tidy()
    leader.finish(*ids)
    assert standby.books._outdated
    await standby.room.tidy()
    assert [*standby.books._outdated, *standby.books._holdings, *standby.room._outdated] == []
    assert not standby.ledger.take_changed_scopes()


async def test_the_copy_of_the_books_keeps_no_list_of_its_changes(cluster):
    await preview(cluster, "a")
    assert not cluster.surveyor._ledger.take_changed_scopes()
