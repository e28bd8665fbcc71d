"""A row is several kilobytes, so a list must be picked and counted without reading any."""

import sqlite3

import sqlalchemy as sa

from graphql_api.workloads.model import FINAL_PHASES, Phase
from graphql_api.workloads.spec import WorkloadKind
from graphql_api.workloads.store import Filter, conditions
from graphql_api.workloads.tables import metadata, workloads


def test_the_usual_filters_stay_within_one_index():
    connection = sqlite3.connect(":memory:")
    engine = sa.create_engine("sqlite://", creator=lambda: connection)
    metadata.create_all(engine, [workloads])
    filters = [
        Filter(group_ids=groups, phases=phases, **more)
        for groups in (None, ["a"], ["a", "b", "c"])
        for phases in (None, [Phase.FAILED], FINAL_PHASES)
        for more in ({}, {"owner_id": "ada"}, {"queue": "root-a"})
        if groups or phases or more
    ]
    for owner in (None, "ada"):
        filters.append(Filter(group_ids=["a", "b"], owner_id=owner, kind=WorkloadKind.JOB))
    for wanted in filters:
        serials = sa.select(workloads.c.serial).where(*conditions(wanted))
        page = serials.order_by(workloads.c.serial.desc()).limit(50)
        text = page.compile(engine, compile_kwargs={"literal_binds": True})
        plan = connection.execute(f"EXPLAIN QUERY PLAN {text}").fetchone()[-1]
        assert "COVERING INDEX" in plan, wanted
        assert "phase=?" in plan, wanted
    engine.dispose()
