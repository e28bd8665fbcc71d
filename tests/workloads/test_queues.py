"""Who goes next, who may pass, and what those who wait are told."""

from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from graphql_api.quota.written import POLICY
from graphql_api.workloads.admit import Round
from graphql_api.workloads.model import Phase
from tests.builders import K80, NOW, P100, branch, cases, node, seeded
from tests.workloads.cluster import Cluster, leaf, machines, root

QUEUED, RUNNING = Phase.QUEUED, Phase.RUNNING
POLICIES = cases("policy", {each: each for each in ("Fair", "Priority", "Block")})


def one_queue(policy, *sizes):
    return Cluster(branch("r", branch("a"), attributes={POLICY: policy}), machines(*sizes))


def one_after_another(cluster, count):
    """The next that start, as the oldest that runs ends each time."""
    before = len(cluster.started)
    while len(cluster.started) < before + count:
        cluster.finish(next(id_ for id_ in cluster.started if cluster[id_].open_attempt))
    return cluster.started[before:]


@cases("gpus, turns", {"with room for several": (4, 2), "with room for one": (1, 3)})
def test_a_sweep_cannot_bury_a_lab(gpus, turns):
    cluster = one_queue("Fair", gpus)
    cluster.sweep(20, user="ada", priority=9)
    others = [cluster.launch(user=user) for user in ("bob", "eve")]
    assert one_after_another(cluster, turns)[-2:] == others


def test_a_sweep_cannot_bury_another_leaf_that_borrows():
    cluster = Cluster(root(1, leaf("a"), leaf("b")))
    cluster.sweep(9, "a")
    other = cluster.launch("b")
    assert one_after_another(cluster, 3) == ["w2", other, "w3"]


def test_the_user_who_holds_least_goes_next():
    cluster = one_queue("Fair", 4)
    cluster.launch(gpus=2, user="ada")
    cluster.launch(user="bob")
    ending = cluster.launch(user="eve")
    older, younger = cluster.launch(user="ada"), cluster.launch(user="bob")
    cluster.finish(ending)
    assert cluster.phases(older, younger) == [QUEUED, RUNNING]


@cases(
    "policy, order",
    {
        "Fair: users take turns": ("Fair", ["w4", "w5", "w2", "w3"]),
        "Priority: by priority, then age": ("Priority", ["w5", "w4", "w2", "w3"]),
        "Block: the same": ("Block", ["w5", "w4", "w2", "w3"]),
    },
)
def test_the_order_within_a_queue(policy, order):
    cluster = one_queue(policy, 1)
    for user, priority in (("eve", 0), ("ada", 0), ("ada", 0), ("ada", 5), ("bob", 9)):
        cluster.launch(user=user, priority=priority)
    assert one_after_another(cluster, 4) == order


@POLICIES
@seeded(5)
@given(st.lists(st.tuples(st.sampled_from("xyz"), st.integers(0, 2)), min_size=5, max_size=9))
def test_work_starts_in_the_order_of_its_positions(policy, launches):
    cluster = one_queue(policy, 1)
    cluster.launch(user="first")
    for user, priority in launches:
        cluster.submit(user=user, priority=priority)
    positions = {each.position: id_ for id_, each in cluster.decisions().items()}
    assert one_after_another(cluster, len(launches)) == [positions[n] for n in sorted(positions)]


def test_borrowers_share_what_is_idle_level_by_level():
    teams = leaf("x", 0, None, leaf("a"), leaf("b"), leaf("c")), leaf("d", 2), leaf("e", 12)
    cluster = Cluster(root(14, *teams))
    for group in "abcd" * 12:
        cluster.submit(group)
    cluster.settle()
    assert cluster.running(*"abcd") == [2, 2, 2, 8]


def test_an_owner_goes_before_a_borrower_that_would_only_be_evicted():
    cluster = Cluster(root(4, leaf("a", 1), leaf("b", 3)))
    large, _small, owner = cluster.submit("a", 4), cluster.submit("a"), cluster.launch("b", 3)
    assert (cluster.phases(large, owner), cluster.evicted) == ([QUEUED, RUNNING], [])


@cases(
    "stream",
    {
        "of its own user": [{}],
        "of other users": [{"user": "bob"}, {"user": "eve"}],
        "of ever new users": [{"user": f"user{number}"} for number in range(12)],
        "of other leaves": [{"group": "b"}, {"group": "c"}],
    },
)
@cases("deadline", {"with deadlines": 40, "without": None})
@cases("holds", {"holding nothing": 0, "holding a little": 1})
def test_trap_a_large_job_starves(stream, deadline, holds):
    cluster = Cluster(root(4 + holds, leaf("a"), leaf("b"), leaf("c")), machines(4 + holds))
    lasting, large = cluster.sweep(holds), None
    for step in range(12):
        if step == 4:
            large = cluster.launch(gpus=4)
        cluster.launch(**stream[step % len(stream)], deadline=deadline)
        cluster.wait(10)
        small = [id_ for id_ in cluster.ids(RUNNING) if id_ not in (*lasting, large)]
        cluster.finish(*small[:1] if step > 2 and not deadline else ())
    assert cluster.phases(large) == [RUNNING]


def test_a_sweep_of_large_jobs_is_not_all_put_first_for_being_passed():
    cluster = one_queue("Fair", 4)
    cluster.launch(gpus=3, user="eve", deadline=100)
    sweep = cluster.sweep(5, gpus=4)
    for _ in range(3):
        cluster.finish(cluster.launch(user="bob", deadline=10))
    assert [id_ for id_ in sweep if cluster[id_].status.is_due] == sweep[:1]


@cases(
    "policy, small, passes",
    {
        "it ends in time": ("Fair", {"deadline": 99}, True),
        "also under Priority": ("Priority", {"deadline": 99}, True),
        "but not under Block": ("Block", {"deadline": 99}, False),
        "it would end too late": ("Fair", {"deadline": 101}, False),
        "it has no deadline": ("Fair", {}, False),
        "it uses other resources": ("Fair", {"gpus": 0}, True),
        "its priority puts it ahead": ("Block", {"priority": 1}, True),
    },
)
def test_trap_gpus_idle_behind_the_head(policy, small, passes):
    cluster = one_queue(policy, 4)
    cluster.launch(gpus=3, deadline=100)
    head, later = cluster.launch(gpus=4), cluster.launch(**small)
    assert cluster.phases(later) == [RUNNING if passes else QUEUED]
    assert passes or cluster.why(later) == ["QUEUE_ORDER"]
    cluster.wait(100)
    assert cluster.phases(head) == [QUEUED if "priority" in small else RUNNING]


@POLICIES
def test_trap_a_job_that_no_node_can_hold_blocks_others(policy):
    cluster = one_queue(policy, 4)
    assert cluster.phases(cluster.launch(gpus=5), cluster.launch()) == [QUEUED, RUNNING]


def test_a_passer_is_told_by_when_it_would_have_to_end_and_is_held_to_it():
    cluster = one_queue("Fair", 4)
    cluster.launch(gpus=3, deadline=100)
    head = cluster.launch(gpus=4)
    assert "ends by 2030-01-01 00:01:40 UTC" in cluster.preview().summary
    promise = cluster[cluster.launch(deadline=50)].attempt.promise
    assert (promise.to, promise.ends_by.replace(microsecond=0)) == (
        head,
        NOW + timedelta(seconds=100),
    )


def test_work_without_a_deadline_passes_on_a_node_that_the_head_does_not_need():
    cluster = one_queue("Fair", 4, 4)
    soon, late = cluster.launch(gpus=3, deadline=100), cluster.launch(gpus=2, deadline=900)
    _head, passer = cluster.launch(gpus=4), cluster.launch()
    nodes = [cluster[id_].attempt.pods[0].node for id_ in (soon, late, passer)]
    assert nodes[0] != nodes[1] == nodes[2]


def test_room_is_kept_beside_jobs_rather_than_beside_a_notebook():
    cluster = one_queue("Fair", 4, 4)
    notebook, _job = cluster.launch(gpus=3, evictable=False), cluster.launch(gpus=3)
    _head, passer = cluster.launch(gpus=4), cluster.launch()
    assert cluster[passer].attempt.pods[0].node == cluster[notebook].attempt.pods[0].node


@cases("head_group", {"of another queue": "c", "of its own": "b"})
def test_a_guarantee_does_not_wait_behind_a_head_that_waits_for_borrowers(head_group):
    cluster = Cluster(root(8, leaf("a"), leaf("b", 4), leaf("c")))
    cluster.sweep(8, "a")
    head, owner = cluster.launch(head_group, 8), cluster.launch("b", 2)
    cluster.stop()
    assert cluster.phases(head, owner) == [QUEUED, RUNNING]


def test_a_head_that_only_its_own_leaf_holds_up_is_not_passed_within_the_guarantee():
    cluster = Cluster(root(8, leaf("a", 4), leaf("b", 4)))
    cluster.launch("a")
    cluster.launch("a", 8)
    assert cluster.why(cluster.launch("a")) == ["QUEUE_ORDER"]


@cases("policy", {"Fair": "Fair", "Block": "Block"})
def test_work_behind_a_head_costs_nothing_until_that_leaves(policy, monkeypatch):
    cluster = one_queue(policy, 4)
    cluster.launch(gpus=3)
    head, later = cluster.launch(gpus=4), cluster.launch()
    with monkeypatch.context() as patch:
        patch.delattr(Round, "_serve")
        assert not cluster.round(full=False)
    cluster.queues.remove(head)
    cluster.round(full=False)
    assert cluster.phases(later) == [RUNNING]


@POLICIES
def test_estimates_come_true_when_all_runs_until_its_deadline(policy):
    cluster = one_queue(policy, 4)
    for gpus, deadline in ((2, 100), (2, 30), (3, 50), (4, 20), (4, None), (4, 10)):
        cluster.launch(gpus=gpus, deadline=deadline)
    expected = {"w3": 100, "w4": 150, "w5": 170}
    assert cluster.estimates("r-a") == expected
    cluster.wait(500)
    starts = {id_: (cluster[id_].attempt.admitted_at - NOW).seconds for id_ in cluster.started[2:]}
    assert starts == expected


def test_an_estimate_counts_on_reclaim_once_the_leaf_is_back_within_its_guarantee():
    cluster = Cluster(root(8, leaf("a"), leaf("b", 4)))
    cluster.launch("b", 2, deadline=60)
    cluster.sweep(6, "a")
    waiting = cluster.launch("b", 4)
    assert (cluster.estimates("r-b"), cluster.evicted) == ({waiting: 60}, [])
    cluster.wait(60)
    cluster.stop()
    assert cluster.phases(waiting) == [RUNNING]


def test_an_estimate_goes_by_the_cards_that_will_do():
    cluster = Cluster(None, [node("k", K80, 1), node("p", P100, 1)])
    cluster.launch(card=K80, deadline=10)
    cluster.launch(card=P100, deadline=70)
    absent, waiting = cluster.launch(gpus=2), cluster.launch(card=P100)
    assert cluster.estimates().get(absent) is None
    assert cluster.estimates()[waiting] == 70
