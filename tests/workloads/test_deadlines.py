from dataclasses import replace
from datetime import timedelta

import pytest

from graphql_api.base.errors import BadInput, Conflict
from graphql_api.identity.model import Group
from graphql_api.workloads.deadlines import extended
from graphql_api.workloads.spec import WorkloadKind
from graphql_api.workloads.transitions import after_cancel
from tests.builders import NOW, cases, job, queued
from tests.workloads.cluster import Cluster, machines

GROUP = Group("g", "g", longest_deadline=500)
JOB = queued(job(deadline_seconds=50, longest_deadline_seconds=400))
FIXED = queued(job(deadline_seconds=50))
NOTEBOOK = queued(replace(FIXED.spec, kind=WorkloadKind.NOTEBOOK))


def extend(workload, seconds, group=GROUP, *, is_promise_open=True):
    return extended(workload, seconds, group, is_promise_open=is_promise_open, now=NOW)


@cases(
    "workload, seconds, group, complaint",
    {
        "it is not shortened": (JOB, 49, GROUP, "give 50 or more"),
        "its pods have the maximum of its launch": (JOB, 401, GROUP, "400 that it was launch"),
        "a lowered maximum applies": (JOB, 61, replace(GROUP, longest_deadline=60), "of 60"),
        "there was none at launch": (FIXED, 60, GROUP, "since before its launch$"),
        "there is none yet": (FIXED, 60, Group("g", "g"), "an administrator can set one"),
        "it is a notebook": (NOTEBOOK, 60, GROUP, "only a job"),
        "it has no deadline": (queued(job()), 60, GROUP, "no deadline"),
        "it has ended": (after_cancel(JOB, NOW), 60, GROUP, "is CANCELLED"),
    },
)
def test_a_refused_extension(workload, seconds, group, complaint):
    with pytest.raises((BadInput, Conflict), match=complaint):
        extend(workload, seconds, group)


def test_a_maximum_that_is_removed_leaves_that_of_the_launch():
    assert extend(JOB, 400, Group("g", "g")).deadline_seconds == 400


def test_an_extension_moves_the_end_and_the_estimates_of_those_who_wait():
    cluster = Cluster(None, machines(1))
    running, waiting = cluster.sweep(2, deadline=50, longest_deadline_seconds=400)
    cluster.save(extend(cluster[running], 400))
    cluster.restart()
    assert cluster.estimates() == {waiting: 400}


def test_a_passer_is_extended_only_until_the_one_that_it_passed_is_to_start():
    cluster = Cluster(None, machines(4))
    cluster.launch(gpus=3, deadline=100)
    head = cluster.launch(gpus=4)
    cluster.now += timedelta(seconds=9.5)
    passer = cluster[cluster.launch(deadline=50, longest_deadline_seconds=400)]
    assert extend(passer, 90).deadline_seconds == 90
    with pytest.raises(Conflict, match=f"passed {head}.*at most 90"):
        extend(passer, 91)
    assert extend(passer, 400, is_promise_open=False).deadline_seconds == 400
