"""What a SyncSet means, and each way in which it is malformed."""

import pytest

from graphql_api.base.quantities import GIB
from graphql_api.pipelines.kind import SYNC_SETS
from graphql_api.pipelines.model import Pond, Role, Schedule, Stage, SyncSet
from graphql_api.pipelines.requests import requests_of, scheduled_by, unscheduled
from graphql_api.pods.template import SecretVariable
from graphql_api.workloads.spec import WorkloadKind
from tests.builders import cases, stored

ROLE = {"instanceType": "small", "image": "base"}
POND = {"name": "p", "size": "1Gi"}


def stage(name, role=(), **fields):
    return {"name": name, "roles": [ROLE | dict(role)], **fields}


def read(*stages, **spec):
    return SYNC_SETS.read(stored({"group": "lab", "stages": [*stages] or [stage("a")], **spec}))


def test_every_field_is_read_and_survives_a_snapshot():
    server = {
        "name": "ps",
        "imageTag": "2",
        "command": "serve",
        "env": [{"name": "A", "value": ""}],
        "secretEnv": [{"name": "B", "secret": "s", "key": "k"}],
        "gpuClasses": ["k80"],
        "auxiliary": True,
    }
    rules = {"retries": 2, "activeDeadlineSeconds": 0, "preemptible": False}
    value = read(
        stage("fit", after=["load"], reads=["p"], **rules)
        | {"roles": [ROLE | server, ROLE | {"replicas": 4}]},
        stage("load", writes=["p"]),
        ponds=[POND | {"dataset": "d", "nodes": ["n1"], "longestWaitSeconds": 0}],
        schedule={"cron": "@daily", "timezone": "Asia/Tokyo", "paused": True, "catchUp": 0},
        keptGenerations=0,
        displayName="Nightly",
    ).value

    plain = {"instance_type": "small", "image": "base"}
    ps = Role(
        name="ps",
        image_tag="2",
        command="serve",
        env=(("A", ""),),
        secret_env=(SecretVariable("B", "s", "k"),),
        gpu_classes=("k80",),
        is_auxiliary=True,
        **plain,
    )
    assert value == SyncSet(
        group="lab",
        display_name="Nightly",
        stages=(
            Stage(
                name="fit",
                roles=(ps, Role(name="main", replicas=4, **plain)),
                after=("load",),
                reads=("p",),
                retries=2,
                deadline_seconds=0,
                preemptible=False,
            ),
            Stage(name="load", roles=(Role(name="main", **plain),), writes=("p",)),
        ),
        ponds=(Pond(name="p", size=GIB, dataset="d", nodes=("n1",), longest_wait_seconds=0),),
        schedule=Schedule(cron="@daily", timezone="Asia/Tokyo", is_paused=True, catch_up=0),
        kept_generations=0,
    )
    assert SyncSet.decode(value.encode()) == value


def test_the_digest_follows_the_meaning_and_stays_the_same_across_versions():
    digest = read().value.digest
    assert digest == "a1237242380cb8e94d1e4acc34dd072452b1c3a297de8acf529409e0741bb8ca"
    assert read(stage("a", {"replicas": 1}, after=[]), description="x").value.digest == digest
    assert read(stage("a", {"command": "id"})).value.digest != digest
    assert read(group="other").value.digest != digest


@cases(
    "stages, spec, problem",
    {
        "a cycle": (
            [stage("a", after=["c"]), stage("b", after=["a"]), stage("c", after=["b"])],
            {},
            "stages[0].after: makes a cycle, in which each waits for the next: a -> c -> b -> a",
        ),
        "a cycle that others only lead to": (
            [stage("a", after=["b"]), stage("b", after=["b"])],
            {},
            "stages[1].after: makes a cycle, in which each waits for the next: b -> b",
        ),
        "an unknown stage": (
            [stage("a"), stage("b", after=["a", "z"])],
            {},
            'stages[1].after[1]: there is no stage "z"; use one of a, b',
        ),
        "an unknown pond": ([stage("a", reads=["p"])], {}, "stages[0].reads[0]: there is no pond"),
        "two unordered writers": (
            [stage("a", writes=["p"]), stage("b", writes=["p"])],
            {"ponds": [POND]},
            'stages[1].writes: "b" writes the pond "p" while "a" may be writing it',
        ),
        "a reader beside a writer": (
            [stage("a", reads=["p"]), stage("b", writes=["p"])],
            {"ponds": [POND]},
            'stages[0].reads: "a" reads the pond "p" while "b" may be writing it',
        ),
        "a name twice": ([stage("a"), stage("a")], {}, 'stages[1].name: "a" is used twice'),
        "two roles without names": (
            [{"name": "a", "roles": [ROLE, ROLE]}],
            {},
            'stages[0].roles[1].name: "main" is used twice',
        ),
        "no role": ([{"name": "a"}], {}, "stages[0].roles: is empty"),
        "too many stages": ([stage("a")] * 51, {}, "stages: has 51 items; use at most 50"),
        "too many retries": ([stage("a", retries=11)], {}, "stages[0].retries: is 11, but must"),
        "too many pods": ([stage("a", {"replicas": 1001})], {}, "stages[0].roles[0].replicas: "),
        "nobody who works": ([stage("a", {"auxiliary": True})], {}, "stages[0].roles: are all"),
        "a reserved variable": (
            [stage("a", {"env": [{"name": "MOORAGE_X", "value": "1"}]})],
            {},
            "stages[0].roles[0].env[0].name: MOORAGE_X is reserved",
        ),
        "a huge command": (
            [stage("a", {"command": "x" * 130_000})],
            {},
            "stages[0].roles[0].command: is larger than",
        ),
        "a huge spec": (
            [stage(name, {"command": "x" * 110_000}) for name in "ab"],
            {},
            "stages: make the spec larger than 200000 bytes",
        ),
        "a size without its unit": ([], {"ponds": [POND | {"size": 10}]}, "ponds[0].size: is less"),
        "a wrong cron text": ([], {"schedule": {"cron": "61 * * * *"}}, "schedule.cron: has a bad"),
        "a pause of nothing": ([], {"schedule": {"paused": True}}, "schedule.cron: is missing"),
        "a wrong zone": (
            [],
            {"schedule": {"cron": "@daily", "timezone": "Mars"}},
            'schedule.timezone: "Mars" is not a time zone',
        ),
        "a recurring job of two stages": (
            [stage("a"), stage("b")],
            {"recurrence": {"type": "daily"}},
            "stages: must be one stage with one role",
        ),
        "a recurring job with a schedule": (
            [],
            {"recurrence": {"type": "daily"}, "schedule": {"cron": "@daily"}},
            "schedule: cannot be set in a recurring job",
        ),
    },
)
def test_a_problem_names_its_field(stages, spec, problem):
    assert read(*stages, **spec).problem.startswith(f"spec.{problem}")


def test_an_order_may_be_indirect_and_readers_need_none():
    readers = [stage(name, after=["mid"], reads=["p"]) for name in ("x", "y")]
    last = stage("z", after=["x", "y"], reads=["p"], writes=["p"])
    stages = (last, *readers, stage("mid", after=["a"]), stage("a", writes=["p"]))

    value = read(*stages, ponds=[POND, POND | {"name": "q"}]).value

    assert SYNC_SETS.warnings(value) == ['no stage reads or writes the pond "q"']


@pytest.mark.parametrize(
    ("type_", "given", "cron"),
    [
        ("inactive", "5 5 * * *", None),
        ("daily", "5 5 * * *", "0 4 * * *"),
        ("weekly", "", "0 4 * * 0"),
        ("monthly", "", "0 4 1 * *"),
        ("custom", "5 5 * * *", "5 5 * * *"),
        ("custom", "soon", None),
    ],
)
def test_a_recurrence_is_a_schedule_that_skips_what_it_misses(type_, given, cron):
    value = read(recurrence={"type": type_, "cron": given}).value
    assert value.schedule == (cron and Schedule(cron=cron, catch_up=0))


def test_only_a_recurring_job_asks_for_a_job_that_names_its_schedule():
    def request(value):
        return requests_of("nightly", value, value.stages[0])["main"]

    plain, job = request(read().value), request(read(recurrence={"type": "daily"}).value)

    assert (plain.kind, scheduled_by(plain.labels)) == (WorkloadKind.STAGE, None)
    assert (job.kind, scheduled_by(job.labels)) == (WorkloadKind.JOB, "nightly")
    assert scheduled_by(unscheduled(job).labels) is None
