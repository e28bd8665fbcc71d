"""From what becomes of a released job, to what becomes of its workload."""

from dataclasses import replace
from datetime import timedelta

from graphql_api.backends.mirror import Key
from graphql_api.base.documents import merged
from graphql_api.foreign import patches
from graphql_api.foreign.seating import seats
from graphql_api.foreign.sightings import Scene, ending, sightings
from graphql_api.workloads.census import Footprint
from graphql_api.workloads.driver import Sighting
from graphql_api.workloads.model import PodPhase
from graphql_api.workloads.transitions import News, Patience, after_eviction, after_news
from tests.builders import GPU, K80, NOW, cases, node
from tests.foreign.objects import patched, released, seen, workload_of
from tests.support.foreign import job, ray_job, template

MINUTE = timedelta(minutes=1)
PATIENCE = Patience(
    start=10 * MINUTE, unschedulable=MINUTE, lost_node=MINUTE, retries=3, first_backoff=MINUTE
)
RUNS = Sighting(uid="p", phase=PodPhase.RUNNING, node="k")
WAITS = Sighting(uid="p", phase=PodPhase.PENDING, reason="Unschedulable", unschedulable_since=NOW)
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
        "it is being deleted": ({"metadata": {"deletionTimestamp": "now"}}, "Deleted"),
    },
)
def test_a_waiting_job_is_withdrawn_when_it_changes(change, reason):
    scene = Scene(workload=workload_of(job()), job=seen(merged(job(), change)), is_gone=False)
    assert (reason and ending(scene).reason) == reason
    assert (ending(scene) is None) == (reason is None)


def test_pods_take_the_places_of_their_size_and_stopping_ones_make_way():
    workload, _ = released(ray_job(workers=1, submissionMode="HTTPMode"), [node("k", K80)])

    def seated(before=(), **pods):
        found = seats(workload, {Key("lab", name): pod for name, pod in pods.items()}, dict(before))
        return found, {place.name: pod.name for place, pod in found.items()}

    head = Footprint(requests={"cpu": 1000}, limits={}, node="k")
    with_sidecar = replace(head, requests={GPU: 1, "cpu": 1000})
    before, names = seated(a=with_sidecar, b=head)
    assert names == {"w1-1-gpu-0": "a", "w1-1-head-0": "b"}
    assert seated(before, a=with_sidecar, b=head, _extra=head)[1] == names
    stopping = replace(with_sidecar, is_terminating=True)
    assert seated(before, a=stopping, b=head)[1] == names
    assert seated(before, a=stopping, b=head, c=with_sidecar)[1] == names | {"w1-1-gpu-0": "c"}
