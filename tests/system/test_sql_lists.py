"""Lists that SQL searches, sorts and pages give what the same rows would give in memory."""

import itertools
import random
from dataclasses import replace
from datetime import timedelta

from graphql_api.changes import audit, journal
from graphql_api.changes.model import Actor, Change
from graphql_api.workloads import store
from graphql_api.workloads.filters import Filter
from graphql_api.workloads.model import FINAL_PHASES, Phase, Status, Workload
from graphql_api.workloads.spec import WorkloadKind
from tests.builders import NOW, job
from tests.support.histories import member, some_workload, workloads_in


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


async def test_every_page_has_the_count_of_all(migrated):
    failed = Status(phase=Phase.FAILED)
    ended = [Workload(id=f"job-{n}", spec=job(), created_at=NOW, status=failed) for n in range(4)]
    async with migrated.transaction() as connection:
        await store.insert(connection, ended)
    for first, past in itertools.product((0, 3, 4, 5), (None, 3)):
        page = await workloads_in(migrated).page(member(), Filter(), first=first, past=past)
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
