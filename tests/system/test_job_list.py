"""PrimeHub's list of jobs gives what searching and sorting the stored workloads would."""

import asyncio
import contextlib
import itertools
import random
from dataclasses import replace
from types import SimpleNamespace

import pytest

from graphql_api.api.limits.cost import Budget
from graphql_api.api.primehub.job_list import (
    PhJobOrderByInput,
    PhJobWhereInput,
    page_of_jobs,
    read_jobs_ahead,
    select_jobs,
)
from graphql_api.api.primehub.job_phases import PHASES
from graphql_api.api.primehub.lists import Window
from graphql_api.backends.coordination import revisions
from graphql_api.backends.sql import DATABASE
from graphql_api.base.errors import BadInput, Unavailable
from graphql_api.base.picks import Picked
from graphql_api.base.rows import Order
from graphql_api.identity.caller import Credential, Scope
from graphql_api.identity.model import User
from graphql_api.pipelines.requests import scheduled_by
from graphql_api.workloads import excerpt_list, excerpts, service, store, tables
from graphql_api.workloads.excerpt_list import ExcerptList
from graphql_api.workloads.model import Phase, Status
from graphql_api.workloads.spec import WorkloadKind
from tests.builders import job
from tests.support.histories import member, some_workload, workloads_in
from tests.support.listing import in_order

LISTED = 25
FILTERS = [
    {},
    {"mine": True},
    {"group_id_in": ["id-text", "id-others", None]},
    *({"id": id_} for id_ in ("job-55", "job-0", "\0")),
    *({"display_name_contains": part} for part in ("Al", "%", "job-", "\ud800")),
    *({"search": text} for text in ("ALP", "Жю", "i", "k", "_", "JOB-5", "\0")),
]
ORDERS = [
    {name: way}
    for name in ("display_name", "create_time", "user_name", "group_name", "schedule", "phase")
    for way in ("asc", "desc")
]


@pytest.fixture
def ada():
    return member()


def row_of(workload, caller):
    spec, directory = workload.spec, caller.directory
    owner = directory.users.get(spec.owner.id)
    return SimpleNamespace(
        id=workload.id,
        display_name=spec.display_name or workload.id,
        group_id=spec.group.id,
        group_name=directory.groups[spec.group.id].name,
        user_name=owner and owner.username,
        mine=owner is caller.user,
        phase=PHASES[workload.status.phase],
        create_time=workload.created_at,
        schedule=scheduled_by(spec.labels),
    )


def info_for(caller, workloads):
    services = SimpleNamespace(workloads=workloads)
    return SimpleNamespace(
        context=SimpleNamespace(caller=caller, services=services, budget=Budget())
    )


def own_jobs(caller, everything):
    """The newest first."""
    return [
        row_of(each, caller)
        for each in reversed(everything)
        if each.spec.kind is WorkloadKind.JOB and caller.is_member(each.spec.group.id)
    ]


def ids_of(rows):
    return [row.id for row in (rows.at(range(len(rows))) if isinstance(rows, Picked) else rows)]


def sorted_by(rows, order):
    for field, way in order.items():
        rows = in_order(rows, Order(field, way == "desc"))
    return rows


def meets(row, *, id=None, mine=False, group_id_in=(), display_name_contains="", search=""):
    return (
        id in (None, row.id)
        and (row.mine or not mine)
        and (row.group_id in group_id_in or not group_id_in)
        and display_name_contains in row.display_name
        and any(search.lower() in text.lower() for text in (row.id, row.display_name))
    )


async def test_the_newest_jobs_are_searched_sorted_and_paged(migrated, ada, monkeypatch):
    monkeypatch.setattr(service, "_MOST_AT_ONCE", LISTED)
    rng = random.Random(0)
    everything = [some_workload(number, rng) for number in range(60)]
    async with migrated.transaction() as connection:
        await store.insert(connection, everything)
    own, info = own_jobs(ada, everything), info_for(ada, workloads_in(migrated))
    assert len(own) > LISTED

    ordered = itertools.product([*FILTERS[:3], {"search": "Жю"}, {"search": "l"}], ORDERS)
    for where, order in [*((w, {}) for w in FILTERS), *ordered]:
        newest = [row for row in own if row.group_id in where.get("group_id_in", [row.group_id])]
        expected = [row for row in sorted_by(newest[:LISTED], order) if meets(row, **where)]
        selection = await select_jobs(info, PhJobWhereInput(**where), PhJobOrderByInput(**order))
        assert ids_of(selection) == ids_of(expected), (where, order)
        ids, middle = ids_of(expected), len(expected) // 2
        cursor = ids[middle] if ids else None
        window, wanted = rng.choice(
            [
                (Window(after=cursor, first=3), ids[middle + 1 :][:3]),
                (Window(before=cursor, last=3), ids[:middle][-3:]),
                (Window(page=2), ids[10:20]),
                (Window(page=2**31 - 1), []),
            ]
        )
        jobs, _ = await page_of_jobs(info, selection, window)
        assert ids_of(jobs) == wanted, (where, order, window)

    selection = await select_jobs(info, PhJobWhereInput(), None)
    for too_old_or_broken in (own[LISTED].id, "\0"):
        with pytest.raises(BadInput, match=r"^after: "):
            await page_of_jobs(info, selection, Window(after=too_old_or_broken))


async def test_a_kept_list_shows_no_caller_more_than_its_own(migrated, ada):
    rng, workloads = random.Random(0), workloads_in(migrated)
    everything = [some_workload(number, rng) for number in range(60)]
    async with migrated.transaction() as connection:
        await store.insert(connection, everything)

    async def listed(caller):
        return ids_of(await select_jobs(info_for(caller, workloads), PhJobWhereInput(), None))

    own = own_jobs(ada, everything)
    of_text = [row.id for row in own if row.group_id == "id-text"]
    launcher = replace(ada, credential=Credential("id-ada", scopes=frozenset({Scope.LAUNCH})))
    tied = replace(ada, credential=Credential("id-ada", group_ids=frozenset({"id-text"})))
    assert await listed(ada) == [row.id for row in own]
    assert await listed(launcher) == [row.id for row in own if row.mine]
    assert await listed(tied) == of_text
    ada.directory.put_user(ada.user, ["id-text"], is_admin=False)
    assert await listed(ada) == of_text


class History:
    """Changes the stored workloads as another replica would, and knows what they are."""

    def __init__(self, database, caller):
        self.database, self.caller = database, caller
        self.info = info_for(caller, workloads_in(database))
        self.rng, self.numbers, self.stored = random.Random(1), itertools.count(), {}

    async def launch(self, count=1, **changes):
        batch = [some_workload(next(self.numbers), self.rng) for _ in range(count)]
        batch = [replace(each, spec=replace(each.spec, **changes)) for each in batch]
        async with self.database.transaction() as connection:
            written = await store.insert(connection, batch)
        self.stored |= {each.id: each for each in written.workloads}

    async def move_on(self):
        old = self.rng.choice([each for each in self.stored.values() if not each.is_final])
        new = replace(old, status=Status(phase=self.rng.choice(list(Phase))))
        async with self.database.transaction() as connection:
            [self.stored[old.id]] = (await store.save(connection, [(old, new)])).workloads

    async def prune(self, workload_id=None):
        gone = self.stored.pop(workload_id or self.rng.choice([*self.stored]))
        await self.database.write(tables.workloads.delete().filter_by(id=gone.id))

    async def restore(self, lost=3):
        """To a backup from before the last launches, whose serials are then given again."""
        prunings = (await store.current_marks(self.database)).prunings
        for _ in range(lost):
            await self.prune([*self.stored][-1])
        serial = [*self.stored.values()][-1].serial
        pruned = revisions.update().filter_by(name="pruned workloads")
        await self.database.write(pruned.values(value=prunings))
        await self.database.write(
            revisions.update().filter_by(name="workloads").values(value=serial)
        )

    async def rename(self):
        bob = User("id-bob", self.rng.choice(["bob", "zyx"]))
        self.caller.directory.put_user(bob, [], is_admin=False)

    async def read_ahead(self):
        await read_jobs_ahead(self.info.context.services)

    async def fail(self):
        raise Unavailable(DATABASE, "it did not answer")

    async def listed(self, **order):
        return ids_of(await select_jobs(self.info, PhJobWhereInput(), PhJobOrderByInput(**order)))

    async def check(self, orders=({}, *ORDERS)):
        own = own_jobs(self.caller, self.stored.values())[:LISTED]
        found = await asyncio.gather(*(self.listed(**order) for order in orders))
        assert found == [ids_of(sorted_by(own, order)) for order in orders]


@pytest.fixture
def history(migrated, ada, monkeypatch):
    monkeypatch.setattr(service, "_MOST_AT_ONCE", LISTED)
    return History(migrated, ada)


@pytest.fixture
def jobs_read(monkeypatch):
    """The ids that have been read from SQL for a list."""
    ids, read = [], ExcerptList._read

    async def read_and_tell(*arguments):
        found = await read(*arguments)
        ids.extend(ids_of(found.values()))
        return found

    monkeypatch.setattr(ExcerptList, "_read", read_and_tell)
    return ids


async def test_a_kept_list_follows_launches_ends_pruning_and_renaming(history):
    await history.check()
    await history.launch(36)
    changes = [history.launch, history.move_on, history.prune, history.rename]
    for _ in range(40):
        for change in history.rng.choices(changes, k=history.rng.choice([1, 3])):
            await change()
        await history.check(history.rng.choice([ORDERS, [{}]]))
    await history.launch(3 * LISTED)
    await history.check()


async def test_a_kept_list_reads_only_the_jobs_that_are_new_to_it(history, jobs_read):
    await history.launch(20)
    await history.check()
    assert sorted(jobs_read) == sorted(await history.listed())
    jobs_read.clear()
    await history.launch(group=job(group="others").group)
    await history.move_on()
    await history.prune("job-1")
    await history.check()
    await history.launch(group=job(group="video").group)
    await history.check()
    assert jobs_read == ["job-21"]


@pytest.fixture
def five_are_many(monkeypatch):
    for module in (excerpts, excerpt_list):
        monkeypatch.setattr(module, "MANY", 5)


@pytest.mark.usefixtures("five_are_many")
async def test_a_new_list_reads_only_the_small_groups_and_what_the_head_start_lacks(
    history, jobs_read
):
    video, text = (
        {"group": job(group=e).group, "kind": WorkloadKind.JOB} for e in ("video", "text")
    )
    await history.launch(6, **video)
    await history.launch(2, **text)
    await history.read_ahead()
    assert sorted(jobs_read) == [f"job-{number}" for number in range(6)]
    jobs_read.clear()
    await history.launch(**video)
    await history.check()
    assert sorted(jobs_read) == ["job-6", "job-7", "job-8"]

    await history.launch(6, **video)
    await history.read_ahead()
    jobs_read.clear()
    await history.check()
    assert sorted(jobs_read) == ["job-6", "job-7"]


@pytest.mark.usefixtures("five_are_many")
async def test_lists_that_start_from_an_outdated_head_start_are_right(history, monkeypatch):
    monkeypatch.setattr(excerpts.Excerpts, "_keep", keep_only_the_latest)
    ada = history.caller
    launcher = replace(ada, credential=Credential("id-ada", scopes=frozenset({Scope.LAUNCH})))
    launchers_info = info_for(launcher, history.info.context.services.workloads)
    changes = [history.move_on, history.prune, history.read_ahead, history.restore]
    await history.launch(12)
    for _ in range(14):
        await history.launch(9)
        for change in history.rng.sample(changes, 3):
            await change()
        await history.check([{}, {"phase": "asc"}])
        own = [row.id for row in own_jobs(ada, history.stored.values()) if row.mine]
        assert ids_of(await select_jobs(launchers_info, PhJobWhereInput(), None)) == own[:LISTED]


def keep_only_the_latest(self, key, latest):
    self._lists = {key: latest}


@pytest.mark.usefixtures("five_are_many")
async def test_the_head_start_has_the_largest_groups_that_there_is_room_for(
    history, jobs_read, monkeypatch
):
    monkeypatch.setattr(ExcerptList, "size_in_bytes", lambda _self: excerpts._MOST_BYTES // 2)
    for group, count in (("video", 6), ("text", 8), ("others", 7)):
        await history.launch(count, group=job(group=group).group, kind=WorkloadKind.JOB)
    await history.read_ahead()
    assert sorted(jobs_read) == sorted(f"job-{number}" for number in range(6, 21))


@pytest.mark.parametrize("launched_since", [0, 2, 3, 4])
async def test_a_kept_list_follows_a_restore_from_a_backup(history, launched_since):
    own = {"group": job(group="video").group, "kind": WorkloadKind.JOB}
    await history.launch(10, **own)
    await history.check()
    await history.restore(lost=3)
    for _ in range(launched_since):
        await history.launch(**own)
    await history.check()


@contextlib.contextmanager
def before_query(database, number, step):
    """Gives a list that has an entry once the step has been taken."""
    queries, taken = itertools.count(), []

    def preceded(query):
        async def run(*arguments, **values):
            if next(queries) == number:
                taken.append(number)
                await step()
            return await query(*arguments, **values)

        return run

    with pytest.MonkeyPatch.context() as patch:
        for name in ("rows", "look_up"):
            patch.setattr(database, name, preceded(getattr(database, name)))
        yield taken


@pytest.mark.parametrize("earlier", ["launch", "prune"])
@pytest.mark.parametrize("step", ["launch", "move_on", "prune", "fail"])
async def test_what_comes_between_two_queries_leaves_the_next_list_right(history, earlier, step):
    await history.launch(40)
    await history.check()
    for number in itertools.count():
        await getattr(history, earlier)()
        await history.launch(group=job(group="video").group, kind=WorkloadKind.JOB)
        with (
            before_query(history.database, number, getattr(history, step)) as taken,
            contextlib.suppress(Unavailable),
        ):
            await history.listed(phase="asc")
        await history.check([{}, {"phase": "asc"}])
        if not taken:
            break
    assert number >= 5


async def test_callers_who_come_together_share_their_queries(history):
    await history.launch(20)
    await history.check()
    with before_query(history.database, 1, history.fail):
        await history.check([{}] * 30)


async def test_the_list_that_was_asked_for_longest_ago_makes_room(history, jobs_read, monkeypatch):
    monkeypatch.setattr(ExcerptList, "size_in_bytes", lambda _self: excerpts._MOST_BYTES // 2)
    ada = history.caller
    ada.directory.put_user(ada.user, ada.directory.groups, is_admin=False)
    for group in ("video", "text", "others"):
        await history.launch(group=job(group=group).group, kind=WorkloadKind.JOB)
    for group in ("video", "text", "video", "others", "video", "text"):
        await select_jobs(history.info, PhJobWhereInput(group_id_in=[f"id-{group}"]), None)
    assert jobs_read == ["job-0", "job-1", "job-2", "job-1"]


async def test_long_names_and_their_search_count_towards_the_room_that_a_list_takes(
    history, jobs_read, monkeypatch
):
    """Its 20 excerpts take about 30,000 bytes, and 50,000 once they have been searched."""
    monkeypatch.setattr(excerpts, "_MOST_BYTES", 45_000)
    video = {"group": job(group="video").group, "kind": WorkloadKind.JOB}
    await history.launch(20, display_name="🚀" * 255, **video)
    counts = []
    for search in (None, "x", None):
        for where in (
            {"group_id_in": ["id-video"], "search": search},
            {"group_id_in": ["id-text"]},
        ):
            await select_jobs(history.info, PhJobWhereInput(**where), None)
        counts.append(len(jobs_read))
    assert counts == [20, 20, 40]
