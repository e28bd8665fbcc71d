"""Lists that SQL searches, sorts and pages give what the same rows would give in memory."""

import itertools
import random
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from graphql_api.api.primehub.job_list import (
    PhJobOrderByInput,
    PhJobWhereInput,
    page_of_jobs,
    select_jobs,
)
from graphql_api.api.primehub.job_phases import PHASES
from graphql_api.api.primehub.lists import Window, by_page_or_cursor, with_cursors
from graphql_api.api.primehub.rows import Rows
from graphql_api.backends.migrate import migrate
from graphql_api.backends.sql import Database
from graphql_api.base.errors import BadInput
from graphql_api.changes import audit, journal
from graphql_api.changes.model import Actor, Change
from graphql_api.identity.caller import Caller, Credential, Scope
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import Group, User
from graphql_api.pipelines.requests import SCHEDULED_BY, scheduled_by
from graphql_api.workloads import selection as selection_module
from graphql_api.workloads import service, store, tables
from graphql_api.workloads.board import Board
from graphql_api.workloads.filters import Filter
from graphql_api.workloads.model import FINAL_PHASES, Phase, Status, Workload
from graphql_api.workloads.spec import WorkloadKind
from tests.builders import NOW, job

LISTED = 25
NAMES = (
    None,
    "",
    "alpha",
    "Alpha",
    "Zeta",
    "50%_off",
    "ЖЮЛИ",
    "жюли",
    "İzmir",
    "é",
    "🚀",
    "\u212a",
)
LABELS = (
    (),
    ("x",),
    (SCHEDULED_BY + "b", "x"),
    (SCHEDULED_BY + "a",),
    (SCHEDULED_BY + "z", SCHEDULED_BY + "a"),
    (SCHEDULED_BY.upper(),),
)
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
async def migrated(empty_database):
    await migrate(database := Database(empty_database))
    yield database
    await database.close()


@pytest.fixture
def ada():
    """Names sort unlike ids, and the user `gone` has been deleted."""
    directory = Directory("everyone")
    directory.put_groups([Group("id-video", "a"), Group("id-text", "b"), Group("id-others", "c")])
    directory.put_user(User("id-ada", "zoe"), ["id-video", "id-text"], is_admin=False)
    directory.put_user(User("id-bob", "bob"), [], is_admin=False)
    return Caller(directory.users["id-ada"], Credential("id-ada"), directory)


def some_workload(number, rng):
    spec = job(
        user=rng.choice(["ada", "bob", "gone"]),
        group=rng.choice(["video", "video", "text", "others"]),
        display_name=NAMES[number % len(NAMES)],
        labels=rng.choice(LABELS),
    )
    return Workload(
        id=f"job-{number}",
        spec=spec if number % 9 else replace(spec, kind=WorkloadKind.NOTEBOOK),
        created_at=NOW + timedelta(seconds=rng.randrange(9)),
        status=Status(phase=rng.choice(list(Phase)), queue=rng.choice(["root-a", "root-b", None])),
        sweep="job-0" if number % 2 else None,
    )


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


def workloads_in(database):
    stored = store.WorkloadStore(database)
    return service.Workloads(database=database, stored=stored, board=Board(stored), drivers=None)


def info_for(caller, workloads):
    services = SimpleNamespace(workloads=workloads)
    return SimpleNamespace(context=SimpleNamespace(caller=caller, services=services))


def own_jobs(caller, everything):
    """The newest first."""
    return [
        row_of(each, caller)
        for each in reversed(everything)
        if each.spec.kind is WorkloadKind.JOB and caller.is_member(each.spec.group.id)
    ]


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
        where, order = PhJobWhereInput(**where), PhJobOrderByInput(**order)
        expected = Rows(own[:LISTED]).ordered(order).matching(where, ("id", "display_name"))
        selection = await select_jobs(info, where, order)
        assert await selection.ids(range(LISTED + 1)) == [r.id for r in expected], (where, order)
        middle = expected[len(expected) // 2].id if expected else None
        window = rng.choice([Window(after=middle, first=3), Window(before=middle, last=3)])
        for each in (window, Window(page=rng.choice([1, 2, 2**31 - 1]))):
            jobs, page_info = with_cursors(*await page_of_jobs(info, selection, each))
            rows, expected_info = by_page_or_cursor(expected, each)
            assert ([j.id for j in jobs], page_info) == ([r.id for r in rows], expected_info)

    selection = await select_jobs(info, PhJobWhereInput(), None)
    for too_old_or_broken in (own[LISTED].id, "\0"):
        with pytest.raises(BadInput, match=r"^after: "):
            await page_of_jobs(info, selection, Window(after=too_old_or_broken))


async def test_a_kept_order_follows_launches_ends_pruning_and_renaming(migrated, ada, monkeypatch):
    monkeypatch.setattr(service, "_MOST_AT_ONCE", LISTED)
    monkeypatch.setattr(selection_module, "sort", sort := AsyncMock(wraps=selection_module.sort))
    rng, numbers, everything = random.Random(1), itertools.count(), {}
    info = info_for(ada, workloads_in(migrated))

    async def launch(count=1, **changes):
        batch = [some_workload(next(numbers), rng) for _ in range(count)]
        batch = [replace(each, spec=replace(each.spec, **changes)) for each in batch]
        async with migrated.transaction() as connection:
            everything.update((w.id, w) for w in (await store.insert(connection, batch)).workloads)

    async def move_on():
        old = rng.choice([each for each in everything.values() if not each.is_final])
        new = replace(old, status=Status(phase=rng.choice(list(Phase))))
        async with migrated.transaction() as connection:
            [everything[old.id]] = (await store.save(connection, [(old, new)])).workloads

    async def prune():
        gone = everything.pop(rng.choice([*everything]))
        await migrated.write(tables.workloads.delete().where(tables.workloads.c.id == gone.id))

    async def rename():
        ada.directory.put_user(User("id-bob", rng.choice(["bob", "zyx"])), [], is_admin=False)

    async def sorts_for_all_orders():
        before = sort.await_count
        for order in (PhJobOrderByInput(**each) for each in [{}, *ORDERS]):
            expected = Rows(own_jobs(ada, everything.values())[:LISTED]).ordered(order)
            selection = await select_jobs(info, PhJobWhereInput(), order)
            assert await selection.ids(range(LISTED)) == [row.id for row in expected], order
        return sort.await_count - before

    await launch(36)
    assert await sorts_for_all_orders() == 1 + len(ORDERS)
    await launch(group=job(group="others").group)
    assert await sorts_for_all_orders() == 0
    for _ in range(30):
        for change in rng.choices([launch, move_on, prune, rename], k=2):
            await change()
        await sorts_for_all_orders()


async def test_a_kept_order_shows_no_caller_more_than_its_own(migrated, ada):
    rng, workloads = random.Random(0), workloads_in(migrated)
    everything = [some_workload(number, rng) for number in range(60)]
    async with migrated.transaction() as connection:
        await store.insert(connection, everything)

    async def listed(caller):
        selection = await select_jobs(info_for(caller, workloads), PhJobWhereInput(), None)
        return await selection.ids(range(len(everything)))

    own = own_jobs(ada, everything)
    of_text = [row.id for row in own if row.group_id == "id-text"]
    launcher = replace(ada, credential=Credential("id-ada", scopes=frozenset({Scope.LAUNCH})))
    tied = replace(ada, credential=Credential("id-ada", group_ids=frozenset({"id-text"})))
    assert await listed(ada) == [row.id for row in own]
    assert await listed(launcher) == [row.id for row in own if row.mine]
    assert await listed(tied) == of_text
    ada.directory.put_user(ada.user, ["id-text"], is_admin=False)
    assert await listed(ada) == of_text


async def test_an_order_is_not_kept_if_a_phase_changed_under_it(migrated, ada, monkeypatch):
    waiting = [Workload(id=f"job-{n}", spec=job(), created_at=NOW, status=Status()) for n in (1, 2)]
    async with migrated.transaction() as connection:
        await store.insert(connection, waiting)
    info, sort = info_for(ada, workloads_in(migrated)), selection_module.sort
    newest = tables.workloads.update().filter_by(id="job-2")

    async def listed():
        selection = await select_jobs(info, PhJobWhereInput(), PhJobOrderByInput(phase="asc"))
        return await selection.ids(range(2))

    async def start_and_sort(*arguments, **options):
        await migrated.write(newest.values(phase=Phase.STARTING))
        return await sort(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(selection_module, "sort", start_and_sort)
        assert await listed() == ["job-1", "job-2"]
    await migrated.write(newest.values(phase=Phase.QUEUED))
    assert await listed() == ["job-2", "job-1"]


async def test_workloads_are_paged_and_counted_by_any_filters(migrated):
    rng = random.Random(0)
    async with migrated.transaction() as connection:
        first = await store.insert(connection, [some_workload(n, rng) for n in range(120)])
        # Some keep their phase, some their queue, and some both.
        later = [
            (old, replace(old, status=some_workload(0, rng).status)) for old in first.workloads
        ]
        written = await store.save(connection, later)
    stored = store.WorkloadStore(migrated)
    for label, groups, owner, phases, more in itertools.product(
        (None, "x"),
        (None, [], ["id-video", "id-others"]),
        (None, "id-ada"),
        (None, [], [Phase.FAILED], [Phase.QUEUED], FINAL_PHASES, list(Phase)),
        ({}, {"queue": "root-a"}, {"sweep": "job-0"}, {"kind": WorkloadKind.JOB}),
    ):
        wanted = Filter(label=label, group_ids=groups, owner_id=owner, phases=phases, **more)
        expected = [
            each.serial
            for each in written.workloads
            if label in (None, *each.spec.labels)
            and (groups is None or each.spec.group.id in groups)
            and owner in (None, each.spec.owner.id)
            and (phases is None or each.status.phase in phases)
            and wanted.queue in (None, each.status.queue)
            and wanted.sweep in (None, each.sweep)
            and wanted.kind in (None, each.spec.kind)
        ]
        assert await stored.count(wanted) == len(expected), wanted
        older = await stored.page(wanted, limit=3, past=30)
        newer = await stored.page(wanted, limit=3, past=30, oldest_first=True)
        assert [w.serial for w in older] == [n for n in reversed(expected) if n < 30][:3], wanted
        assert [w.serial for w in newer] == [n for n in expected if n > 30][:3], wanted


async def test_every_page_has_the_count_of_all(migrated, ada):
    failed = Status(phase=Phase.FAILED)
    ended = [Workload(id=f"job-{n}", spec=job(), created_at=NOW, status=failed) for n in range(4)]
    async with migrated.transaction() as connection:
        await store.insert(connection, ended)
    for first, past in itertools.product((0, 3, 4, 5), (None, 3)):
        page = await workloads_in(migrated).page(ada, Filter(), first=first, past=past)
        assert await page.count_all() == 4, (first, past)


async def test_an_actor_goes_by_name_and_id_on_every_page(migrated, monkeypatch):
    moments = (NOW + timedelta(seconds=number // 7) for number in itertools.count())
    monkeypatch.setattr(journal, "utc_now", moments.__next__)
    actors = [Actor("ada", "1"), Actor("bob", "ada"), Actor("eve", "3")] * 4
    async with migrated.transaction() as connection:
        await journal.audit(connection, *(Change(each, "launch", ()) for each in actors))
    log = audit.AuditLog(migrated)
    everything, _ = await log.page(audit.Search(), 100, None)

    found, has_more = [], True
    while has_more:
        page, has_more = await log.page(
            audit.Search(actor="ada"), 3, found[-1].id if found else None
        )
        found += page
    assert found == [each for each in everything if each.change.actor.name != "eve"]
    assert len(found) == 8
