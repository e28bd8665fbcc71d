import json
from dataclasses import replace
from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from graphql_api.devices.model import Card
from graphql_api.devices.placement import Spot
from graphql_api.workloads import tables
from graphql_api.workloads.decision import Decision, Obstacle, ObstacleKind, Verdict
from graphql_api.workloads.driver import Sighting
from graphql_api.workloads.model import Phase, PodPhase
from graphql_api.workloads.news import News, Patience
from graphql_api.workloads.spec import Use
from graphql_api.workloads.transitions import (
    after_cancel,
    after_decision,
    after_eviction,
    after_news,
)
from tests.builders import K80, NOW, admitted, applicant, cases, demand, job, queued, seeded

SECOND = timedelta(seconds=1)
PATIENCE = Patience(
    start=100 * SECOND,
    unschedulable=10 * SECOND,
    lost_node=60 * SECOND,
    retries=2,
    first_backoff=5 * SECOND,
)


def seen(phase, **fields):
    return Sighting(**{"uid": "u", "node": "n1", "phase": PodPhase(phase), **fields})


RUNNING = seen("RUNNING")
DONE = seen("SUCCEEDED", exit_code=0)
CRASHED = seen("FAILED", reason="OOMKilled", exit_code=137)
EVICTED = seen("FAILED", reason="Evicted", disrupted=True)
DELETING = seen("RUNNING", reason="PodDeleted", disrupted=True)
PULLING = seen("PENDING", reason="ImagePullBackOff")
UNPLACED = seen("PENDING", node=None, reason="Unschedulable", unschedulable_since=NOW)
IMPOSTOR = seen("RUNNING", uid="other")


def starting(replicas=1):
    spec = job(demand(1, K80), replicas=replicas, uses=(Use("image", "base", "img:base"),))
    return admitted(queued(spec), *[Spot("n1", K80, Card("K80", K80, 2**33), ("d0",))] * replicas)


def told(workload, *sightings, at=0, up=True, refusal=None, patience=PATIENCE):
    pairs = zip(workload.attempt.pods, sightings, strict=False)
    pods = {pod.name: sighting for pod, sighting in pairs if sighting}
    news = News(pods=pods, is_reachable=lambda _: up, now=NOW + at * SECOND, refusal=refusal)
    return after_news(workload, news, patience)


def state(workload):
    """The phase, the reason, and how many pods hold quota."""
    held = sum(pod.holds_quota for pod in workload.attempt.pods)
    return workload.status.phase, workload.status.reason, held


@cases(
    "story, expected",
    {
        "a pod not yet seen is reserved": ({99: None}, ("STARTING", None, 1)),
        "but not past the start deadline": ({100: None}, ("QUEUED", "StartTimeout", 0)),
        "a waiting pod shows its reason": ({99: PULLING}, ("STARTING", "ImagePullBackOff", 1)),
        "a late pod is stopped": ({100: PULLING}, ("STOPPING", "ImagePullBackOff", 1)),
        "and then retried": ({100: PULLING, 101: None}, ("QUEUED", "ImagePullBackOff", 0)),
        "a running pod has no start deadline": ({500: RUNNING}, ("RUNNING", None, 1)),
        "a scheduler gets a moment": ({9: UNPLACED}, ("STARTING", "Unschedulable", 1)),
        "and no longer": ({10: UNPLACED}, ("STOPPING", "Unschedulable", 1)),
        "success frees the quota": ({1: DONE}, ("SUCCEEDED", None, 0)),
        "the program's failure is final": ({1: CRASHED}, ("FAILED", "OOMKilled", 0)),
        "the cluster's is retried": ({1: EVICTED}, ("QUEUED", "Evicted", 0)),
        "a terminating pod still counts": ({1: DELETING}, ("STOPPING", "PodDeleted", 1)),
        "a clean exit on deletion is no success": (
            {1: DELETING, 2: DONE},
            ("QUEUED", "PodDeleted", 0),
        ),
        "a pod that vanishes is retried": ({1: RUNNING, 2: None}, ("QUEUED", "PodDeleted", 0)),
        "a namesake is not ours": ({1: RUNNING, 2: IMPOSTOR}, ("QUEUED", "PodDeleted", 0)),
    },
)
def test_one_pod(story, expected):
    workload = starting()
    for second, sighting in story.items():
        workload = told(workload, sighting, at=second)
    assert state(workload) == expected


@cases(
    "story, expected",
    {
        "it runs once all its pods do": ([(RUNNING, PULLING)], ("STARTING", "ImagePullBackOff", 2)),
        "each pod returns its own quota": ([(DONE, RUNNING)], ("RUNNING", None, 1)),
        "a finished pod may be cleared away": (
            [(DONE, PULLING), (None, RUNNING)],
            ("RUNNING", None, 1),
        ),
        "it succeeds when all have": ([(DONE, RUNNING), (None, DONE)], ("SUCCEEDED", None, 0)),
        "one failure stops the rest": ([(CRASHED, RUNNING)], ("STOPPING", "OOMKilled", 1)),
        "the first cause stands": (
            [(CRASHED, RUNNING), (CRASHED, EVICTED)],
            ("FAILED", "OOMKilled", 0),
        ),
        "an eviction explains a crash beside it": ([(CRASHED, EVICTED)], ("QUEUED", "Evicted", 0)),
    },
)
def test_a_gang(story, expected):
    workload = starting(2)
    for sightings in story:
        workload = told(workload, *sightings)
    assert state(workload) == expected


def test_a_refused_create_stops_the_pods_already_made():
    assert state(told(starting(2), RUNNING, refusal="no")) == ("STOPPING", "CreateRefused", 1)


def test_an_autoscaler_has_until_the_start_deadline():
    patience = replace(PATIENCE, unschedulable=None)
    assert told(starting(), UNPLACED, at=99, patience=patience).status.phase is Phase.STARTING


def test_a_silent_node_keeps_its_quota_for_a_set_time():
    silent = told(starting(), RUNNING, up=False)
    assert state(told(silent, RUNNING, at=59, up=False)) == ("RUNNING", "NodeNotReady", 1)
    assert state(told(silent, RUNNING, at=60, up=False)) == ("QUEUED", "NodeLost", 0)
    assert state(told(silent, RUNNING, at=60)) == ("RUNNING", None, 1)


def test_retries_back_off_note_the_node_and_end_with_the_reason():
    workload, names, delays = starting(), set(), []
    for _ in range(PATIENCE.retries):
        workload = told(workload, EVICTED)
        names.add(workload.attempt.pods[0].name)
        delays.append(workload.status.not_before - NOW)
        workload = admitted(workload, Spot("n1"))
    assert (len(names), delays) == (2, [5 * SECOND, 10 * SECOND])
    assert workload.status.failed_nodes == ("n1",)
    assert state(told(workload, EVICTED)) == ("FAILED", "Evicted", 0)


def test_cancelling_waits_for_the_pods_and_rules_out_a_retry():
    stopping = told(after_cancel(starting(), NOW), RUNNING)
    assert state(stopping) == ("STOPPING", "Cancelled", 1)
    assert state(told(stopping, CRASHED)) == ("CANCELLED", "Cancelled", 0)
    assert told(after_cancel(told(starting(), DELETING), NOW)).status.phase is Phase.CANCELLED


def test_a_victim_that_finishes_before_it_is_stopped_does_not_run_again():
    victim = told(after_eviction(told(starting(), RUNNING), queued(job(demand()))), RUNNING)
    assert state(victim) == ("STOPPING", "Reclaimed", 1)
    assert state(told(victim, DONE)) == ("SUCCEEDED", None, 0)
    assert state(told(victim, replace(DONE, is_deleted=True))) == ("QUEUED", "Reclaimed", 0)


def evicted(replicas=1):
    return after_eviction(told(starting(replicas), *[RUNNING] * replicas), queued(job()))


def test_a_victim_holds_its_quota_until_its_last_pod_has_gone_and_spends_no_retry():
    victim = told(evicted(2), None, DELETING)
    assert state(victim) == ("STOPPING", "Reclaimed", 1)
    status = told(victim, None, CRASHED).status
    assert (status.phase, status.reason, status.eviction.by) == ("QUEUED", "Reclaimed", "w1")
    assert (status.reclaims, status.preemptions, status.failures) == (1, 1, 0)
    assert (status.not_before, status.failed_nodes) == (None, ())


def test_an_eviction_ends_one_attempt_and_not_the_next():
    again = admitted(told(evicted(), None), Spot("n1"))
    assert state(told(again, RUNNING)) == ("RUNNING", None, 1)


def test_a_victim_that_is_cancelled_does_not_return():
    assert told(after_cancel(told(evicted(), DELETING), NOW), None).status.phase == "CANCELLED"


def test_a_victim_on_a_lost_node_is_given_up_after_a_set_time():
    victim = told(evicted(), DELETING, up=False)
    assert state(told(victim, DELETING, at=59, up=False)) == ("STOPPING", "Reclaimed", 1)
    assert state(told(victim, DELETING, at=60, up=False)) == ("QUEUED", "Reclaimed", 0)


def test_a_deadline_that_can_be_extended_is_enforced_from_the_start():
    spec = job(deadline_seconds=50, longest_deadline_seconds=400)
    workload = told(admitted(queued(spec), Spot("n1")), RUNNING, at=10)
    assert state(told(workload, RUNNING, at=59)) == ("RUNNING", None, 1)
    late = told(workload, RUNNING, at=60)
    assert state(told(late, None, at=61)) == ("FAILED", "DeadlineExceeded", 0)
    extended = replace(workload, status=replace(workload.status, deadline_seconds=51))
    assert state(told(extended, RUNNING, at=60)) == ("RUNNING", None, 1)


def test_cancelling_is_immediate_in_the_queue_and_too_late_after_the_end():
    assert after_cancel(queued(job()), NOW).status.phase is Phase.CANCELLED
    finished = told(starting(), DONE, at=7)
    assert after_cancel(finished, NOW) == finished
    assert finished.status.started_at == finished.status.finished_at == NOW + 7 * SECOND


@cases(
    "lost_right, reason",
    {"a limit has shrunk": (None, "NeverFits"), "a grant has gone": ("no grant", "Forbidden")},
)
def test_a_refusal_fails_waiting_work(lost_right, reason):
    asking = replace(applicant(job()), lost_right=lost_right)
    status = after_decision(queued(job()), asking, Decision(Verdict.REFUSE, "No."), NOW).status
    assert (status.phase, status.reason, status.message) == (Phase.FAILED, reason, "No.")


sightings = st.sampled_from(
    [None, RUNNING, DONE, CRASHED, EVICTED, DELETING, PULLING, UNPLACED, IMPOSTOR]
)
events = st.tuples(sightings, sightings, st.integers(0, 70), st.booleans())
stories = st.lists(events | st.just("cancel"), max_size=6)


def history(story):
    states, clock = [starting(2)], 0
    for event in story:
        if event == "cancel":
            states.append(after_cancel(states[-1], NOW))
        else:
            *pods, seconds, up = event
            clock += seconds
            states.append(told(states[-1], *pods, at=clock, up=up))
    return states


@seeded(100)
@given(stories, st.sampled_from([None, DONE, CRASHED, EVICTED, RUNNING]))
def test_every_sequence_of_news_ends_with_no_quota_held(story, last):
    # In the end the pods are gone, have ended, or sit on a node that never answers again.
    states = history(story)
    for second in (1000, 2000):
        states.append(told(states[-1], last, last, at=second, up=last is not RUNNING))
    held = [state(each)[2] for each in states]
    assert held == sorted(held, reverse=True)
    assert held[-1] == 0
    assert [each.open_attempt is not None for each in states] == list(map(bool, held))
    assert len({each.attempt.ending for each in states} - {None}) == 1


@seeded()
@given(stories, events)
def test_the_same_news_twice_changes_nothing(story, event):
    states = history([*story, event, (*event[:2], 0, event[3])])
    assert states[-1] == states[-2]


def through_json(workload):
    row = tables.fixed_columns(workload) | tables.changing_columns(workload)
    row["record"] = workload.attempt and tables.attempt_columns(workload.attempt)["record"]
    row |= {name: row[name] and json.loads(row[name]) for name in ("spec", "status", "record")}
    return tables.decode({**row, "serial": 0, "revision": 0})


@seeded(30)
@given(stories)
def test_every_state_survives_storage(story):
    workload = history(story)[-1]
    assert through_json(workload) == workload


def test_a_waiting_workload_survives_storage_with_exact_numbers():
    obstacle = Obstacle(ObstacleKind.TREE_QUOTA, "r", "full", "memory", 1, 2**63 - 1, 2**63 - 1)
    spec = job(demand(tolerations=({"key": "k", "tolerationSeconds": 5},)), command="echo é")
    decision = Decision(Verdict.WAIT, "Later.", (obstacle,), position=2)
    workload = after_decision(queued(spec), applicant(spec), decision, NOW)
    assert through_json(workload) == workload
