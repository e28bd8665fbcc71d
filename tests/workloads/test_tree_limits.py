"""Lend limits, job counts, shielded work and overrides, as admission applies them."""

import json
from datetime import timedelta

from graphql_api.quota.written import INTERACTIVE_BORROWS, LEND_LIMIT, MAX_JOBS, PREEMPTIBLE
from graphql_api.workloads.model import Phase
from tests.builders import GPU, K80, NOW, P100, branch, cases, node
from tests.workloads.cluster import Cluster, leaf, root

QUEUED, RUNNING, FAILED = Phase.QUEUED, Phase.RUNNING, Phase.FAILED
NOTEBOOK = {"evictable": False, "interactive": True}


def lending(gpus):
    return {"attributes": {LEND_LIMIT: json.dumps({GPU: gpus})}}


def between(start, end, **limits):
    times = {"from": NOW + timedelta(seconds=start), "until": NOW + timedelta(seconds=end)}
    amounts = {name: {GPU: gpus} for name, gpus in limits.items()}
    return {"overrides": [{name: at.isoformat() for name, at in times.items()} | amounts]}


@cases(
    "owner, own_use, left",
    {
        "it lends only so much": (leaf("a", 6, **lending(2)), 0, 4),
        "its own use comes out of what it keeps": (leaf("a", 6, **lending(2)), 3, 4),
        "and then out of what it would lend": (leaf("a", 6, **lending(2)), 5, 3),
        "it lends nothing": (leaf("a", 6, **lending(0)), 0, 2),
        "a branch keeps for its leaves": (leaf("x", 6, None, leaf("a"), **lending(1)), 1, 3),
        "what both keep counts once": (
            leaf("x", 6, None, leaf("a", 4, **lending(0)), **lending(1)),
            0,
            3,
        ),
    },
)
def test_a_lend_limit(owner, own_use, left):
    cluster = Cluster(root(8, owner, leaf("b")))
    cluster.sweep(own_use, "a")
    cluster.sweep(8, "b")
    assert cluster.running("a", "b") == [own_use, left]


def test_a_lend_limit_holds_while_its_leaf_waits_for_a_victim():
    cluster = Cluster(
        root(6, leaf("a", 2, **lending(0)), leaf("b")), [node("k", K80, 3), node("p", P100, 4)]
    )
    cluster.launch("b", 3, card=K80)
    cluster.launch("a", 1, card=K80)
    later = cluster.launch("b", 2, card=P100)
    assert cluster.phases(later) == [QUEUED]
    assert "2 that others do not lend" in cluster.decisions()[later].summary


def test_max_jobs_counts_a_gang_once_on_every_level():
    cluster = Cluster(branch("r", branch("a", max={MAX_JOBS: 2}), branch("b"), max={MAX_JOBS: 3}))
    gangs = cluster.sweep(3, "a", replicas=2)
    cluster.sweep(2, "b")
    (obstacle,) = cluster.preview("b").obstacles
    assert (obstacle.scope, obstacle.resource, obstacle.used) == ("r", MAX_JOBS, 3)
    assert cluster.running("a", "b") == [2, 1]
    cluster.finish(*gangs[:2])
    assert cluster.running("a", "b") == [1, 2]


def test_borrowers_cannot_keep_an_owner_out_by_using_up_max_jobs():
    cluster = Cluster(branch("r", leaf("a"), leaf("b", 4), max={MAX_JOBS: 2}))
    cluster.sweep(2, "a")
    cluster.launch("b")
    cluster.stop()
    assert cluster.running("a", "b") == [1, 1]


@cases(
    "attributes, work, running, evicted",
    {
        "jobs borrow": ({}, {}, 4, 2),
        "notebooks stay within the guarantee": ({}, NOTEBOOK, 2, 0),
        "so do the jobs of a shielded leaf": ({PREEMPTIBLE: "false"}, {}, 2, 0),
        "notebooks that may borrow are not evicted": (
            {INTERACTIVE_BORROWS: "true"},
            NOTEBOOK,
            4,
            0,
        ),
        "that is not for shielded jobs": (
            {INTERACTIVE_BORROWS: "true"},
            {"evictable": False},
            2,
            0,
        ),
    },
)
def test_what_cannot_be_evicted(attributes, work, running, evicted):
    cluster = Cluster(root(4, leaf("a", 2, attributes=attributes), leaf("b", 2)))
    cluster.sweep(4, "a", **work)
    assert cluster.running("a") == [running]
    cluster.launch("b", 2)
    assert len(cluster.evicted) == evicted


def test_a_resource_that_is_guaranteed_to_nobody_is_open_to_notebooks():
    cluster = Cluster(root(4, leaf("a"), leaf("b", 4)))
    launched = cluster.launch("a", 0, cpu=8, **NOTEBOOK), cluster.launch("a", 1, **NOTEBOOK)
    assert cluster.phases(*launched) == [RUNNING, FAILED]


def test_an_override_begins_and_expires_by_itself_and_stops_nothing():
    cluster = Cluster(root(8, leaf("a", 0, 2, **between(10, 20, max=4))))
    early, late, never = cluster.launch("a", 4), cluster.launch("a", 4), cluster.launch("a", 5)
    assert cluster.phases(early, late, never) == [QUEUED, QUEUED, FAILED]
    cluster.wait(10)
    assert cluster.phases(early, late) == [RUNNING, QUEUED]
    cluster.wait(10)
    assert cluster.phases(early, late) == [RUNNING, FAILED]


def test_a_raised_min_reclaims_and_is_reclaimed_once_it_has_expired():
    cluster = Cluster(root(8, leaf("a", 4, **between(10, 20, min=6)), leaf("b", 4)))
    cluster.sweep(6, "a")
    cluster.sweep(4, "b")
    for expected in ([4, 4], [6, 2], [4, 4]):
        cluster.stop()
        assert cluster.running("a", "b") == expected
        cluster.wait(10)


@cases("start, phase", {"that is to come": (10, RUNNING), "that is in force": (0, QUEUED)})
def test_a_notebook_is_not_refused_because_of_a_siblings_override(start, phase):
    cluster = Cluster(root(8, leaf("a", 4, **between(start, 20, min=8)), leaf("b", 4)))
    notebook = cluster.launch("b", 4, **NOTEBOOK)
    assert cluster.phases(notebook) == [phase]
    cluster.wait(20)
    assert cluster.phases(notebook) == [RUNNING]


@cases(
    "a, b, is_estimated",
    {
        "it expires first": (between(0, 100, max=6), {}, False),
        "it begins first": (between(100, 900, max=6), {}, False),
        "it outlasts the wait": (between(0, 900, max=6), {}, True),
        "it is another leaf's": ({}, between(100, 200, max=6), True),
    },
)
def test_no_start_is_estimated_beyond_a_change_of_the_limits(a, b, is_estimated):
    cluster = Cluster(root(8, leaf("a", 0, 4, **a), leaf("b", 0, 4, **b)))
    cluster.launch("a", 4, deadline=500)
    waiting = cluster.launch("a", 4)
    assert cluster.estimates("r-a") == ({waiting: 500} if is_estimated else {})
