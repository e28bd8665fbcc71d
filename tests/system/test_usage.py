"""What `usage` adds up, and that it outlives the pruning of old records."""

from datetime import datetime
from types import SimpleNamespace

import pytest

from graphql_api.backends.migrate import migrate
from graphql_api.backends.sql import Database
from graphql_api.base.clock import utc_now
from graphql_api.base.errors import BadInput
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import Group
from graphql_api.workloads.store import WorkloadStore
from graphql_api.workloads.usage import Dimension, Question, Usage
from tests.builders import K80, P100
from tests.support.history import hour, write_history
from tests.support.waiting import until

GROUP, USER, QUEUE, GPU_MODEL = Dimension

# Hours of CPU, of GiB and of GPU. The question ends at hour 5 unless it says otherwise.
ANSWERS = [
    ({}, {(): (18, 9, 11)}),
    ({"since": hour(0.5), "until": hour(2.5)}, {(): (5, 4, 7)}),
    ({"since": hour(4)}, {(): (4, 1, 0)}),
    ({"since": hour(2.5), "until": hour(2.5)}, {(): (0, 0, 0)}),
    ({"until": hour(0), "by": [GROUP]}, {}),
    ({"since": hour(10**6), "until": None}, {(): (0, 0, 0)}),
    ({"by": [GROUP, GROUP]}, {("text",): (12, 6, 8), ("film",): (6, 3, 3)}),
    ({"by": [USER]}, {("ada",): (14, 5, 3), ("bob",): (4, 4, 8)}),
    ({"by": [QUEUE]}, {(None,): (8, 2, 0), ("root-a",): (2, 1, 1), ("root-b",): (8, 6, 10)}),
    ({"by": [GPU_MODEL]}, {(None,): (8, 2, 0), (K80,): (8, 5, 7), (P100,): (2, 2, 4)}),
    (
        {"by": [USER, GPU_MODEL], "queue": "root-b"},
        {("ada", K80): (4, 2, 2), ("bob", K80): (2, 2, 4), ("bob", P100): (2, 2, 4)},
    ),
    ({"group": "film"}, {(): (6, 3, 3)}),
    ({"group": "id-text", "user": "ada"}, {(): (8, 2, 0)}),
    ({"user": "nobody"}, {(): (0, 0, 0)}),
]


@pytest.fixture
async def history(empty_database):
    database = Database(empty_database)
    await migrate(database)
    await write_history(database)
    yield database
    await database.close()


async def test_attempts_are_cut_to_the_period_and_split_as_asked_even_once_pruned(history):
    # One group has been renamed since. The other, and both users, are gone.
    directory, film = Directory("everyone"), Group("id-video", "film")
    directory.put_groups([film])

    async def totals(*, sees_all=True, own=(), **asked):
        caller = SimpleNamespace(sees_all=sees_all, groups=lambda: own, directory=directory)
        found = await Usage(history).totals(caller, Question(**{"until": hour(5), **asked}))
        return {
            tuple(each.names.values()): (each.cpu_hours, each.memory_gib_hours, each.gpu_hours)
            for each in found
        }

    stored = WorkloadStore(history)
    for before, spared, left in (
        (hour(3), (), {"retried", "mixed"}),
        (hour(3.5), (), {"retried"}),
        (hour(9), {"retried"}, {"retried"}),
        (hour(9), (), set()),
    ):
        await stored.prune(before, spared, 10)
        kept = {id_ for id_ in ("retried", "mixed", "open", "waiting") if await stored.get(id_)}
        assert kept == {"open", "waiting", *left}
        for asked, answer in ANSWERS:
            assert await totals(**asked) == answer, asked

    assert await totals(sees_all=False, own=[film]) == {(): (6, 3, 3)}
    assert await totals(sees_all=False, own=[film], group="text", by=[GROUP]) == {}
    assert await totals(sees_all=False, by=[GROUP]) == {}
    [(cpu_hours, _, _)] = (await totals(since=hour(4), until=hour(10**6))).values()
    assert cpu_hours == pytest.approx(4 * (utc_now() - hour(4)).total_seconds() / 3600, abs=1)
    for asked in ({"since": hour(6)}, {"until": datetime.fromisoformat("2020-01-01")}):
        with pytest.raises(BadInput, match=r"^until: "):
            await totals(**asked)


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
@pytest.mark.settings(retention_days=1 / 86400)
async def test_old_records_go_unless_unfinished_or_with_a_pod_and_their_usage_stays(world):
    async def usage(api):
        query = """query($group: String) { usage(groupBy: [GROUP, USER, GPU_MODEL],
          where: {group: $group}) { group user gpuModel gpuHours } }"""
        return await api.field(query, group=team.name)

    async def left():
        return {each["id"] for each in await team.api.workloads()}

    await world.node("k80")
    team, outsider = await world.team(), await world.person()
    waiting = await team.launch(replicas=5)
    ended = await team.launch(command="echo done", idempotencyKey="once", labels=["old"])
    ended = await team.api.until(ended, phase="SUCCEEDED")
    [total] = before = await usage(team.api)
    assert (total["group"], total["user"], total["gpuModel"]) == (team.name, team.member.name, K80)
    assert total["gpuHours"] > 0
    assert (await usage(world.admin), await usage(outsider.api)) == (before, [])

    # It ends later, so once it has been pruned, the other was old enough too.
    await team.api.cancel(await team.launch(replicas=5))
    await until(left, {waiting["id"], ended["id"]})
    await world.delete_pod(await world.pod(ended))
    await until(left, {waiting["id"]})
    await until(lambda: world.admin.field("{ audit { nodes { id } } }"), {"nodes": []})
    assert await usage(team.api) == before
    assert (await team.launch(idempotencyKey="once"))["id"] != ended["id"]
