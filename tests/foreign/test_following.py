"""From what becomes of a released job, to what becomes of its workload."""

from dataclasses import replace
from datetime import timedelta

from graphql_api.base.documents import merged
from graphql_api.foreign import patches
from graphql_api.foreign.intake import is_due_again
from graphql_api.foreign.job import PRIORITY
from graphql_api.foreign.sightings import Scene, ending, sightings
from graphql_api.foreign.sizing import Defaults
from graphql_api.workloads.driver import Sighting
from graphql_api.workloads.model import PodPhase
from graphql_api.workloads.news import News, Patience
from graphql_api.workloads.transitions import (
    after_cancel,
    after_eviction,
    after_news,
    after_withdrawal,
)
from tests.builders import K80, NOW, cases, node
from tests.foreign.objects import patched, released, seen, workload_of
from tests.support.foreign import job, template

MINUTE = timedelta(minutes=1)
PATIENCE = Patience(
    start=10 * MINUTE, unschedulable=MINUTE, lost_node=MINUTE, retries=3, first_backoff=MINUTE
)
RUNS = Sighting(uid="p", phase=PodPhase.RUNNING, node="k")
WAITS = Sighting(uid="p", phase=PodPhase.PENDING, reason="Unschedulable", unschedulable_since=NOW)
DELETING = {"metadata": {"deletionTimestamp": "now"}}
COMPLETE = {"status": {"conditions": [{"type": "Complete", "status": "True"}]}}


def look(workload, manifest, *pods, minutes=0, is_gone=False, has_progressed=False, lost=False):
    scene = Scene(workload=workload, job=seen(manifest), is_gone=is_gone)
    live = {place.name: pod for place, pod in zip(workload.attempt.pods, pods, strict=False)}
    news = News(
        pods=sightings(scene, live, has_progressed=has_progressed),
        ending=ending(scene),
        is_reachable=lambda _node: not lost,
        now=NOW + minutes * MINUTE,
    )
    return after_news(workload, news, PATIENCE)


def state(workload):
    held = sum(place.holds_quota for place in workload.attempt.pods)
    return workload.status.phase, workload.status.reason, held


def two_pods():
    return released(job(parallelism=2, completions=5), [node("k", K80)])


@cases(
    "pods, options, wanted",
    {
        "no pod yet": ((), {}, ("STARTING", None, 2)),
        "one runs and the other is not made yet": ((RUNS,), {}, ("RUNNING", None, 2)),
        "one waits, even for long": (
            (RUNS, WAITS),
            {"minutes": 9},
            ("STARTING", "Unschedulable", 2),
        ),
        "but not for ever": ((RUNS, WAITS), {"minutes": 10}, ("STOPPING", "Unschedulable", 2)),
        "unless it gets on": (
            (WAITS, WAITS),
            {"minutes": 10, "has_progressed": True},
            ("RUNNING", None, 2),
        ),
    },
)
def test_its_start(pods, options, wanted):
    assert state(look(*two_pods(), *pods, **options)) == wanted


@cases(
    "change, pods, wanted",
    {
        "its operator replaces a pod": ({}, (RUNS, WAITS), ("RUNNING", None, 2)),
        "near its end it gives a place back": (
            {"status": {"succeeded": 4}},
            (RUNS,),
            ("RUNNING", None, 1),
        ),
        "but not while a pod is in it": (
            {"spec": {"parallelism": 1}},
            (RUNS, RUNS),
            ("RUNNING", None, 2),
        ),
        "its priority is mistyped": (
            {"metadata": {"annotations": {PRIORITY: "high"}}},
            (RUNS, RUNS),
            ("RUNNING", None, 2),
        ),
        "it completes": (COMPLETE, (), ("SUCCEEDED", None, 0)),
        "it grows": ({"spec": {"parallelism": 3}}, (RUNS, RUNS), ("STOPPING", "Changed", 2)),
        "its pods grow": ({"spec": {"template": template(2)}}, (RUNS,), ("STOPPING", "Changed", 2)),
        "its owner suspends it": ({"spec": {"suspend": True}}, (), ("CANCELLED", "Changed", 0)),
    },
)
def test_a_running_job(change, pods, wanted):
    workload, manifest = two_pods()
    running = look(workload, manifest, RUNS, RUNS)
    assert state(look(running, merged(manifest, change), *pods, minutes=60)) == wanted


def test_a_deleted_job_holds_quota_until_its_pods_have_gone():
    workload, manifest = two_pods()
    stopping = look(look(workload, manifest, RUNS, RUNS), manifest, RUNS, is_gone=True)
    assert state(stopping) == ("STOPPING", "Deleted", 1)
    assert state(look(stopping, manifest, is_gone=True)) == ("CANCELLED", "Deleted", 0)


def test_one_that_is_deleted_as_it_completes_has_succeeded():
    workload, manifest = two_pods()
    assert state(look(workload, manifest | COMPLETE, is_gone=True)) == ("SUCCEEDED", None, 0)


def reclaimed():
    workload, manifest = two_pods()
    victim = after_eviction(look(workload, manifest, RUNS, RUNS), workload)
    held = patched(manifest, patches.take_back(seen(manifest)))
    return look(victim, manifest, RUNS, RUNS), held


def test_a_victim_holds_quota_until_its_operator_has_acted_and_its_pods_have_gone():
    victim, held = reclaimed()
    assert state(look(victim, held | {"status": {"active": 2}})) == ("STOPPING", "Reclaimed", 2)
    assert state(look(victim, held, replace(RUNS, is_deleted=True))) == ("STOPPING", "Reclaimed", 1)
    waiting = look(victim, held)
    assert state(waiting) == ("QUEUED", "Reclaimed", 0)
    assert ending(Scene(workload=waiting, job=seen(held), is_gone=False)) is None


def test_a_victims_pod_on_a_lost_node_is_given_up_on():
    victim, held = reclaimed()
    stuck = (held | {"status": {"terminating": 1}}, replace(RUNS, is_deleted=True))
    assert state(look(look(victim, *stuck, lost=True), *stuck, lost=True, minutes=1))[2] == 0


@cases(
    "change, reason",
    {
        "nothing": ({"status": {"startTime": "then"}}, None),
        "its size": ({"spec": {"parallelism": 2}}, "Changed"),
        "somebody releases it": ({"spec": {"suspend": False}}, "StartedByOthers"),
        "it is being deleted": (DELETING, "Deleted"),
    },
)
def test_a_waiting_job_is_withdrawn_when_it_changes(change, reason):
    scene = Scene(workload=workload_of(job()), job=seen(merged(job(), change)), is_gone=False)
    assert (reason and ending(scene).reason) == reason
    assert (ending(scene) is None) == (reason is None)


def test_one_that_is_deleted_as_it_fails_has_failed():
    workload, manifest = two_pods()
    failed = {"conditions": [{"type": "Failed", "status": "True", "reason": "Backoff"}]}
    last = merged(manifest, DELETING | {"status": failed})
    assert state(look(workload, last, is_gone=True)) == ("FAILED", "Backoff", 0)


def test_a_finalizer_keeps_no_quota_once_the_pods_have_gone():
    workload, manifest = two_pods()
    running = look(workload, manifest, RUNS, RUNS)
    assert state(look(running, merged(manifest, DELETING))) == ("CANCELLED", "Deleted", 0)


def test_nobody_waits_for_a_victim_that_somebody_has_released_again():
    victim, held = reclaimed()
    resumed = merged(held, {"spec": {"suspend": False}, "status": {"active": 2}})
    assert state(look(victim, resumed, RUNS, RUNS)) == ("QUEUED", "Reclaimed", 0)


def test_a_default_request_below_the_pods_limit_does_not_look_like_growth():
    wanted = job(pods=template(resources={"limits": {"cpu": 2}}))
    defaults = Defaults(({"defaultRequest": {"cpu": "100m"}},))
    workload, manifest = released(wanted, [node("k", K80)], defaults)
    assert workload.spec.requests["cpu"] == 100
    assert state(look(workload, manifest, RUNS)) == ("RUNNING", None, 1)


def test_an_operator_that_writes_quantities_its_own_way_has_changed_nothing():
    written, rewritten = (
        job(pods=template(gpus, limits={"cpu": cpu})) for gpus, cpu in ((1, 0.5), ("1", "500m"))
    )
    assert ending(Scene(workload=workload_of(written), job=seen(rewritten), is_gone=False)) is None


def test_a_job_that_shrank_and_was_cancelled_stays_held_until_it_is_edited_again():
    workload, manifest = two_pods()
    shrunk = merged(manifest, {"spec": {"parallelism": 1}})
    held = patched(shrunk, patches.take_back(seen(shrunk)))
    cancelled = look(after_cancel(workload, NOW), held)
    assert cancelled.is_final
    assert not is_due_again(seen(held), cancelled)
    assert is_due_again(seen(merged(held, {"spec": {"parallelism": 2}})), cancelled)


def test_a_cancel_holds_for_a_job_that_was_about_to_be_queued_anew():
    workload, manifest = two_pods()
    suspended = merged(manifest, {"spec": {"suspend": True}})
    stopping = look(workload, suspended, RUNS)
    assert is_due_again(seen(suspended), look(stopping, suspended))
    assert not is_due_again(seen(suspended), look(after_cancel(stopping, NOW), suspended))


def test_a_job_that_only_seemed_deleted_is_queued_again():
    waiting = workload_of(job())
    missed = ending(Scene(workload=waiting, job=None, is_gone=True))
    assert is_due_again(seen(job()), after_withdrawal(waiting, missed, NOW))
