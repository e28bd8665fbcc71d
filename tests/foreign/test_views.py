"""What a view says, and how often it changes."""

from dataclasses import replace
from datetime import timedelta

from graphql_api.base.documents import merged
from graphql_api.base.names import DNS_NAME
from graphql_api.devices.model import Spot
from graphql_api.foreign.job import decode_job
from graphql_api.foreign.kinds import JOB
from graphql_api.foreign.units import Unit
from graphql_api.foreign.views.keeper import difference
from graphql_api.foreign.views.notices import event_for, notices_of
from graphql_api.foreign.views.objects import Entry, queue_key, queue_view, unit_key, unit_view
from graphql_api.foreign.views.pace import USUAL, YIELDING, Pace
from graphql_api.foreign.views.wording import FRONT, Standing, state_of
from graphql_api.workloads.decision import Obstacle, ObstacleKind
from graphql_api.workloads.model import Phase
from graphql_api.workloads.transitions import after_cancel, after_eviction
from graphql_api.workloads.verdicts import never_starts, waits
from tests.builders import GPU, NOW, admitted, branch, cases, demand, job, queued, tree
from tests.support.work import work

FULL = Obstacle(ObstacleKind.TREE_QUOTA, "root-video", "it needs 2 GPUs, and the max is 4")
BUSY = Obstacle(ObstacleKind.CAPACITY, "any", "the nodes have 8, with 7 in use")
LATER = Obstacle(ObstacleKind.BACKOFF, "root-video", "the next is not before noon")


def with_status(workload, **fields):
    return replace(workload, status=replace(workload.status, **fields))


def unit(workload=None, *, name="train", uid="u1", problem=None):
    metadata = {"name": name, "uid": uid, "creationTimestamp": "2030-01-01T00:00:00Z"}
    decoded = decode_job(JOB, work(JOB.resource, "video", metadata=metadata))
    return Unit(replace(decoded, problem=problem), workload)


NEW = with_status(queued(job(demand(1), replicas=2, priority=9)), queue="root-video")
WAITING = with_status(NEW, decision=waits([FULL]))
STARTING = with_status(admitted(NEW, Spot("n1"), Spot("n1")), queue="root-video")
RUNNING = replace(
    with_status(STARTING, phase=Phase.RUNNING), attempt=replace(STARTING.attempt, started_at=NOW)
)
CLAIMANT = with_status(
    replace(queued(job(group="secret-team", command="secret")), id="secret-id"), queue="root-text"
)
EVICTED = after_eviction(RUNNING, CLAIMANT)
RECLAIMED = replace(
    with_status(EVICTED, phase=Phase.QUEUED), attempt=replace(EVICTED.attempt, ended_at=NOW)
)
RETRYING = with_status(RECLAIMED, reason="StartTimeout", message="It did not start")
TOO_LARGE = with_status(NEW, phase=Phase.FAILED, reason="NeverFits", decision=never_starts([FULL]))
BROKEN = with_status(RUNNING, phase=Phase.FAILED, reason="BackoffLimitExceeded", message="Too many")
FIRST = Standing(1, waits([FULL, BUSY]))
WHY = "It is waiting: it needs 2 GPUs, and the max is 4; the nodes have 8, with 7 in use."
TAKEN_BACK = "It ran on borrowed quota, which root-text took back."


@cases(
    "workload, standing, state",
    {
        "not yet submitted": (None, None, None),
        "not yet placed in its line": (WAITING, None, None),
        "undecided": (NEW, Standing(1), ("Enqueued", "It is waiting for its first decision.")),
        "at the front, the present obstacles": (WAITING, FIRST, ("Enqueued", WHY)),
        "further back, those of its arrival": (
            WAITING,
            Standing.behind_the_front(51),
            (
                "Enqueued",
                "It is waiting behind 50 or more others. "
                "When it was queued: it needs 2 GPUs, and the max is 4.",
            ),
        ),
        "with room held": (
            with_status(WAITING, held=STARTING.status.decision.placements),
            FIRST,
            ("Reserved", WHY),
        ),
        "released": (STARTING, None, ("Dequeued", "It was released from root-video.")),
        "stuck while starting": (
            with_status(STARTING, reason="ErrImagePull", message="no such image"),
            None,
            ("Dequeued", "It was released from root-video. ErrImagePull: no such image."),
        ),
        "running": (RUNNING, None, ("Running", "It is running.")),
        "making way": (EVICTED, None, ("Running", f"It is stopping. {TAKEN_BACK}")),
        "waiting again": (RECLAIMED, FIRST, ("Enqueued", f"{WHY} {TAKEN_BACK}")),
        "backing off": (
            RETRYING,
            Standing(1, waits([LATER])),
            (
                "TimeoutBackoff",
                "It is waiting: the next is not before noon. StartTimeout: It did not start.",
            ),
        ),
        "done": (
            with_status(RUNNING, phase=Phase.SUCCEEDED),
            None,
            ("Succeed", "It has succeeded."),
        ),
        "failed": (BROKEN, None, ("Failed", "It has failed. BackoffLimitExceeded: Too many.")),
        "a pod that was reclaimed": (
            with_status(RECLAIMED, phase=Phase.FAILED),
            None,
            ("Failed", f"It has failed. {TAKEN_BACK}"),
        ),
        "too large": (
            TOO_LARGE,
            None,
            (
                "Failed",
                "It can never start: it needs 2 GPUs, and the max is 4. "
                "It is queued again if the limits come to allow it.",
            ),
        ),
        "cancelled": (
            after_cancel(WAITING, NOW),
            None,
            ("Failed", "It was cancelled through Moorage, and stays held."),
        ),
        "between two workloads": (
            with_status(NEW, phase=Phase.CANCELLED, reason="Changed"),
            None,
            None,
        ),
    },
)
def test_the_phase_and_the_message(workload, standing, state):
    assert state_of(unit(workload), standing) == state


def test_a_problem_is_shown_unless_the_job_runs():
    assert state_of(unit(WAITING, problem="no"), FIRST) == ("Failed", "It cannot be queued: no.")
    assert state_of(unit(RUNNING, problem="no"), None).phase == "Running"


@cases(
    "workload, reasons",
    {
        "undecided": (NEW, []),
        "waiting": (WAITING, ["Queued"]),
        "released at once": (STARTING, ["Released"]),
        "making way": (EVICTED, ["Released", "Reclaimed"]),
        "a pod that was reclaimed": (
            with_status(RECLAIMED, phase=Phase.FAILED),
            ["Released", "Reclaimed"],
        ),
        "retrying": (RETRYING, ["Released", "Requeued"]),
        "too large": (TOO_LARGE, ["NeverFits"]),
        "failed": (BROKEN, ["Released", "Failed"]),
        "cancelled": (after_cancel(WAITING, NOW), ["Cancelled"]),
        "deleted": (with_status(NEW, phase=Phase.CANCELLED, reason="Deleted"), []),
    },
)
def test_the_events(workload, reasons):
    assert [each.reason for each in notices_of(unit(workload))] == reasons


def test_an_event_has_one_name_for_each_occasion():
    def names(workload, now=NOW):
        each = unit(workload)
        return {event_for(each, notice, now)["metadata"]["name"] for notice in notices_of(each)}

    assert names(EVICTED) == names(RECLAIMED, NOW + timedelta(hours=1))
    assert names(STARTING) == names(RUNNING) < names(EVICTED)
    assert names(admitted(RECLAIMED, Spot("n1"), Spot("n1"))).isdisjoint(names(RECLAIMED))


def test_a_victim_is_told_only_the_queue_of_the_claimant():
    for workload in (EVICTED, RECLAIMED):
        said = f"{unit_view(unit(workload), FIRST, None)} {notices_of(unit(workload))}"
        assert "root-text" in said
        assert "secret" not in said


def test_a_queue_unit():
    standing = replace(FIRST, estimated_start=NOW + timedelta(seconds=75))
    view = unit_view(unit(WAITING), standing, "root-other")
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": "u1"}
    assert view["metadata"]["ownerReferences"] == [owner]
    assert view["metadata"]["annotations"] == {
        "moorage.dev/workload": "w1",
        "moorage.dev/position": "1",
        "moorage.dev/estimated-start": "2030-01-01T00:01:00Z",
    }
    assert view["spec"] == {
        "consumerRef": {**owner, "namespace": "video"},
        "queue": "root-video",
        "priority": 9,
        "resource": {"cpu": "2", "memory": "2Gi", GPU: "2"},
    }
    assert view["status"] == {"phase": "Enqueued", "message": WHY, "attempts": 0}


def test_a_queue():
    leaf = tree(branch("root", branch("video"))).nodes["root-video"]
    view = queue_view(leaf, [Entry("video", "job-a", 9)], waiting=30)
    assert view["metadata"]["annotations"] == {"moorage.dev/waiting": "30"}
    assert view["spec"] == {"queuePolicy": "Fair", "priority": 1000}
    entry = {"namespace": "video", "name": "job-a", "priority": 9, "position": 1}
    assert view["status"] == {"queueItemDetails": {"active": [entry]}}


def test_names_are_valid_and_distinct():
    leaves = ["root-a.b", "root-a_b", "root-a-b", "root-a..b"]
    units = [unit(TOO_LARGE, name="a." * 126 + "a", uid=uid) for uid in ("u1", "u2")]
    names = [queue_key(each).name for each in leaves] + [unit_key(each).name for each in units]
    names += [event_for(u, notices_of(u)[0], NOW)["metadata"]["name"] for u in units]
    assert len(set(names)) == len(names)
    assert all(map(DNS_NAME.allows, names))
    assert names[0] == "root-a.b"


def test_a_step_of_ten_thousand_changes_few_views():
    def shown(position):
        return Standing(position) if position <= FRONT else Standing.behind_the_front(position)

    assert sum(shown(position) != shown(position - 1) for position in range(2, 10_002)) < 30


def test_mending_leaves_what_others_have_added_to_the_metadata():
    wanted = unit_view(unit(RUNNING), None, None)
    theirs = {"annotations": {"example.com/note": "x"}, "labels": {"a": "b"}}
    shown = merged(wanted, {"metadata": theirs, "status": {"lastUpdateTime": "then"}})
    assert difference(shown, wanted) == {}
    edit = {"metadata": {"annotations": {"moorage.dev/position": "1"}}, "spec": {"priority": 99}}
    assert difference(merged(shown, edit), wanted) == {
        "metadata": {"annotations": {"moorage.dev/position": None}},
        "spec": {"priority": 9},
    }


@cases(
    "per_second, seconds, idle, allowance",
    {
        "ordinary traffic": (20, 10, 0, USUAL),
        "a burst": (100, 10, 0, YIELDING),
        "after a burst": (100, 10, 1, USUAL),
        "a burst that never ends": (100, 31, 0, USUAL),
    },
)
def test_views_yield_to_a_burst(per_second, seconds, idle, allowance):
    pace = Pace()
    for step in range(per_second * seconds):
        pace.note_change(step / per_second)
        pace.allowance(step / per_second)
    assert pace.allowance(seconds + idle) is allowance
