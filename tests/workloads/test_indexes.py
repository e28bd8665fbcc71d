"""A row is several kilobytes, so a list must be picked and counted without reading any."""

import sqlite3

import pytest
import sqlalchemy as sa

from graphql_api.pipelines import generation_store, generation_tables
from graphql_api.workloads.filters import Filter, serials_of
from graphql_api.workloads.model import FINAL_PHASES, Phase
from graphql_api.workloads.spec import WorkloadKind
from graphql_api.workloads.tables import metadata


@pytest.fixture
def plan_of():
    connection = sqlite3.connect(":memory:")
    engine = sa.create_engine("sqlite://", creator=lambda: connection)
    metadata.create_all(engine)
    generation_tables.metadata.create_all(engine)

    def steps(wanted, serials_of=serials_of):
        serials = serials_of(wanted)
        page = serials.order_by(serials.selected_columns.serial.desc()).limit(50)
        text = page.compile(engine, compile_kwargs={"literal_binds": True})
        return "\n".join(row[-1] for row in connection.execute(f"EXPLAIN QUERY PLAN {text}"))

    yield steps
    engine.dispose()


def test_the_usual_filters_stay_within_one_index(plan_of):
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
        first_step = plan_of(wanted).splitlines()[0]
        assert "COVERING INDEX" in first_step, wanted
        assert "phase=?" in first_step, wanted


def test_a_list_by_label_stays_within_the_index_of_labels(plan_of):
    for more in (
        {},
        {"group_ids": ["a", "b"]},
        {"group_ids": ["a"], "owner_id": "ada"},
        {"group_ids": ["a", "b"], "phases": FINAL_PHASES},
        {"queue": "root-a", "phases": [Phase.RUNNING, Phase.FAILED]},
    ):
        [only_step] = plan_of(Filter(label="x", **more)).splitlines()
        assert "COVERING INDEX ix_workload_labels_by_label" in only_step, more


def test_unfinished_work_with_a_label_is_not_looked_for_throughout_its_history(plan_of):
    for more in ({}, {"group_ids": ["a", "b"]}, {"owner_id": "ada"}, {"queue": "root-a"}):
        plan = plan_of(Filter(label="x", phases=[Phase.RUNNING], **more))
        assert "ix_workload_labels_by_label (label=? AND serial=?" in plan, more
        assert plan.count("SEARCH") == plan.count("COVERING INDEX") == 2, more


def test_an_owners_work_in_a_queue_stays_within_the_owners_index(plan_of):
    assert "COVERING INDEX ix_workloads_by_owner" in plan_of(Filter(owner_id="ada", queue="root-a"))


def test_a_sweep_is_found_by_its_own_index_whatever_else_is_asked(plan_of):
    others = {"group_ids": ["a"], "owner_id": "ada", "queue": "root-a", "label": "x"}
    for name, value in {**others, "phases": [Phase.FAILED]}.items():
        assert "(sweep=?)" in plan_of(Filter(sweep="job-0", **{name: value})), name


def test_workloads_with_given_ids_are_not_looked_for_throughout_their_groups(plan_of):
    assert "(id=?)" in plan_of(Filter(ids=list("0123456789"), group_ids=["a", "b"]))


@pytest.mark.parametrize(
    ("search", "index"),
    [
        ({"phases": ["FAILED", "SUCCEEDED"]}, "COVERING INDEX ix_generations_by_phase"),
        ({"group_ids": ["a", "b"]}, "COVERING INDEX ix_generations_by_group (group_id=? AND phase"),
        ({"group_ids": ["a"], "phases": ["FAILED"]}, "COVERING INDEX ix_generations_by_group"),
        ({"sync_set": "x", "group_ids": ["a"], "phases": ["FAILED"]}, "(sync_set=?)"),
    ],
)
def test_generations_are_listed_by_the_narrowest_index(plan_of, search, index):
    assert index in plan_of(generation_store.Search(**search), generation_store.serials_of)
