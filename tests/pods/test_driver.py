"""What the driver remembers of a pod whose news comes faster than it is recorded."""

import pytest

from graphql_api.backends.mirror import Key
from graphql_api.devices.model import Spot
from graphql_api.pods import labels
from graphql_api.pods.census import PodCensus
from graphql_api.pods.driver import PodDriver
from graphql_api.workloads.board import Board
from graphql_api.workloads.model import PodPhase
from tests.builders import admitted, job, queued
from tests.pods.test_observed import RUNS, ended, pod


def observed_after(*states):
    workload = admitted(queued(job()), Spot("n1"))
    census, board = PodCensus(kube=None), Board(store=None)
    board.workloads[workload.id] = workload
    driver = PodDriver(
        kube=None, census=census, supplier=None, inventory=None, board=board, gangs=None
    )
    key = Key(workload.spec.namespace, workload.attempt.pods[0].name)
    for state in states:
        if state:
            state["metadata"]["labels"] = {labels.WORKLOAD: workload.id, labels.ATTEMPT: "1"}
        census.pods._set(key, state)
    return driver.observe(workload).get(key.name)


def test_a_pod_that_succeeded_and_was_cleared_away_has_succeeded():
    seen = observed_after(pod("Succeeded", ended(0)), None)
    assert (seen.phase, seen.disrupted) == (PodPhase.SUCCEEDED, False)


def test_a_pod_that_exits_0_because_it_is_deleted_has_not():
    seen = observed_after(pod("Running", RUNS, grace=30), pod("Succeeded", ended(0), grace=0), None)
    assert (seen.phase, seen.disrupted, seen.reason) == (PodPhase.FAILED, True, "PodDeleted")


def test_a_running_pod_that_vanishes_is_absent():
    assert observed_after(pod("Running", RUNS), None) is None


@pytest.mark.parametrize("then", [(), (None,)])
def test_a_deletion_that_comes_just_too_late_leaves_the_success_as_it_was(then):
    seen = observed_after(pod("Succeeded", ended(0)), pod("Succeeded", ended(0), grace=0), *then)
    assert (seen.phase, seen.disrupted, seen.is_deleted) == (PodPhase.SUCCEEDED, False, False)
