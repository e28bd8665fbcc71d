from dataclasses import replace
from datetime import timedelta

from graphql_api.backends.freshness import Freshness
from graphql_api.catalog.uai_classes import Timeout
from graphql_api.identity.ssh.logins import Presence
from graphql_api.uai.model import End
from graphql_api.uai.timeouts import Vigil, due_end
from graphql_api.workloads.model import Phase
from graphql_api.workloads.transitions import after_cancel
from tests.builders import cases
from tests.uai.instances import at, running, starting, uai, waiting
from tests.workloads.test_transitions import DONE, EVICTED, PATIENCE, RUNNING, seen, told

NOBODY, SOMEBODY = Presence(), Presence(open=1)
LEFT = Presence(last_logout=at(200))
LAPSED = replace(LEFT, has_lapsed=True)
REPLACED = told(starting(told(running(), EVICTED, at=400), 490), RUNNING, at=500)


@cases(
    "workload, presence, awake_since, fires_at, reason",
    {
        "soft, with no login ever": (running(), NOBODY, 0, 100, "SoftTimeout"),
        "a slow start leaves time for the first login": (
            running(99),
            NOBODY,
            0,
            119,
            "SoftTimeout",
        ),
        "the grace counts from the last logout": (running(), LEFT, 0, 220, "SoftTimeout"),
        "a restart does not put off a true logout": (running(), LEFT, 215, 220, "SoftTimeout"),
        "but brokers get time to renew their leases": (running(), LAPSED, 300, 315, "SoftTimeout"),
        "a replaced pod leaves time to come back": (REPLACED, LEFT, 0, 520, "SoftTimeout"),
        "a login holds off soft, but not hard": (running(), SOMEBODY, 0, 1000, "HardTimeout"),
        "a replaced pod keeps the clock": (REPLACED, SOMEBODY, 990, 1000, "HardTimeout"),
        "unseen logins are the pod's matter": (running(), None, 0, 1000, "HardTimeout"),
        "soft waits for a pod that has never run": (starting(), NOBODY, 0, 1000, "HardTimeout"),
        "hard ends one that waits for a new pod": (
            told(running(), EVICTED, at=5),
            None,
            0,
            1000,
            "HardTimeout",
        ),
        "zero is a timeout too": (running(timeout=Timeout(hard=0)), None, 0, 0, "HardTimeout"),
    },
)
def test_when_a_timeout_fires(workload, presence, awake_since, fires_at, reason):
    def due(second):
        grace, since = timedelta(seconds=20), at(awake_since)
        return due_end(uai(workload), presence, now=at(second), awake_since=since, grace=grace)

    assert due(fires_at - 0.001) is None
    assert due(fires_at).reason == reason


def test_brokers_can_renew_only_while_the_server_is_loaded_and_looks_on():
    directory = Freshness("directory", "Keycloak")
    vigil = Vigil([directory], at(0))

    def after_looks_at(seconds):
        for second in seconds:
            vigil.look(at(second))
        return vigil.since

    assert after_looks_at(range(61)) == at(60)
    directory.mark_fresh()
    assert after_looks_at(range(61, 100)) == at(60)
    assert after_looks_at(range(120, 130)) == at(120)


def test_the_clocks_start_with_the_attempt_that_first_runs():
    assert uai(waiting()).hard_at is None
    never_ran = told(starting(), EVICTED, at=5)
    assert uai(never_ran).hard_at is None
    later = uai(told(starting(never_ran, 50), RUNNING, at=51))
    assert (later.soft_at, later.warning_at, later.hard_at) == (at(150), at(990), at(1050))


def test_only_attempts_that_never_ran_spend_retries():
    workload = waiting()
    for second in range(PATIENCE.retries + 3):
        workload = told(told(starting(workload, second), RUNNING), EVICTED)
        assert workload.status.phase is Phase.QUEUED
    for _ in range(PATIENCE.retries):
        workload = told(starting(workload), EVICTED)
    assert uai(workload).end.reason == "Evicted"


def deleted(workload):
    return after_cancel(workload, at(5), End("Deleted", "Gone.").as_cancellation)


@cases(
    "workload, reason",
    {
        "it runs": (running(), None),
        "its pod is being replaced": (told(running(), EVICTED), None),
        "its program exits": (told(running(), DONE, at=99), "Exited"),
        "and does so after soft": (told(running(), DONE, at=100), "SoftTimeout"),
        "or at hard": (told(running(), DONE, at=1000), "HardTimeout"),
        "the kubelet ends it": (
            told(running(), seen("FAILED", reason="DeadlineExceeded")),
            "HardTimeout",
        ),
        "deleted in the queue": (deleted(waiting()), "Deleted"),
        "deleted, and still stopping": (deleted(running()), "Deleted"),
        "deleted, and exiting with 0": (told(deleted(running()), DONE), "Deleted"),
        "the first reason stands": (after_cancel(deleted(running()), at(6)), "Deleted"),
        "cancelled as a workload": (after_cancel(running(), at(6)), "Cancelled"),
    },
)
def test_why_it_ends(workload, reason):
    end = uai(workload).end
    assert (end and end.reason) == reason


def test_it_lasts_while_one_replica_does():
    assert uai(told(running(), DONE), running()).end is None
