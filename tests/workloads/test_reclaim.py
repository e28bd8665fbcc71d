"""The published examples, the rules for choosing victims, and the traps of other queues."""

from dataclasses import replace

from graphql_api.quota.accounts import Level, Scope
from graphql_api.quota.written import POLICY, PREEMPTIBLE
from graphql_api.workloads.model import Phase
from tests.builders import GPU, K80, P100, branch, cases, node
from tests.workloads.cluster import Cluster, leaf, machines, root

QUEUED, RUNNING, STOPPING = Phase.QUEUED, Phase.RUNNING, Phase.STOPPING


def halves(nodes=None, **attributes):
    """Eight GPUs, of which `a` and `b` are each guaranteed four."""
    return Cluster(root(8, leaf("a", 4), leaf("b", 4), leaf("c"), attributes=attributes), nodes)


def test_four_teams_borrow_and_reclaim_cpu_as_published():
    def half(name):
        leaves = (branch(f"{name}{i}", min={"cpu": 10}, max={"cpu": 20}) for i in (1, 2))
        return branch(name, *leaves, min={"cpu": 20}, max={"cpu": 40})

    whole = branch("root", half("a"), half("b"), min={"cpu": 40}, max={"cpu": 40})
    cluster, teams, seen = Cluster(whole, [node(cpu=56)]), ("a1", "a2", "b1", "b2"), []
    for team in teams:
        cluster.sweep(5, team, 0, cpu=5)
        cluster.stop()
        seen.append(cluster.running(*teams))
    assert seen == [[4, 0, 0, 0], [4, 4, 0, 0], [3, 3, 2, 0], [2, 2, 2, 2]]


def test_two_teams_share_eight_gpus_as_published():
    cluster = Cluster(root(8, leaf("a", 2, 2), leaf("b", 6, 8)), machines(8))
    cluster.sweep(8, "b")
    assert cluster.running("a", "b") == [0, 8]
    own = cluster.sweep(2, "a")
    cluster.stop()
    assert cluster.running("a", "b") == [2, 6]
    cluster.finish(*own)
    assert cluster.running("a", "b") == [0, 8]


def test_devops_finds_two_gpus_free_and_reclaims_two_more():
    algorithm = leaf("algorithm", 10, 14, leaf("text", 8, 10), leaf("video", 2, 4))
    cluster = Cluster(root(16, leaf("devops", 4, 8), algorithm, leaf("test", 2, 4)))
    assert cluster[cluster.launch("video", 5)].status.reason == "NeverFits"
    cluster.sweep(10, "text")
    cluster.sweep(4, "video")
    claimant = cluster.launch("devops", 4)
    cluster.stop()
    assert (cluster.phases(claimant), cluster.running("text", "video")) == ([RUNNING], [9, 3])


@cases(
    "group, gpus, evictions",
    {"within its min": ("b", 4, 4), "beyond it": ("b", 5, 0), "with no min": ("c", 1, 0)},
)
def test_rule_only_a_leaf_that_stays_within_its_min_reclaims(group, gpus, evictions):
    cluster = halves(**{POLICY: "Priority"})
    cluster.sweep(8, "a", priority=9)
    cluster.launch(group, gpus, priority=99 * (not evictions))
    assert len(cluster.evicted) == evictions


def test_rule_the_claimant_is_within_its_min_of_every_resource_that_is_short():
    teams = branch("a", min={GPU: 2, "cpu": 4}), branch("b", min={GPU: 2})
    cluster = Cluster(branch("r", *teams, max={GPU: 4, "cpu": 4}))
    cluster.sweep(4, "a")
    cluster.launch("b")
    assert not cluster.evicted


def test_rule_a_victim_borrows_on_every_level_below_the_common_one():
    cluster = Cluster(
        root(8, leaf("x", 4, None, leaf("a", 1), leaf("b", 3)), leaf("c", 2), leaf("d", 2))
    )
    outside = cluster.sweep(4, "c")
    cluster.sweep(4, "a")
    cluster.launch("d", 2)
    assert cluster.evicted == [outside[3], outside[2]]


def test_rule_a_victim_lies_under_the_node_that_is_full():
    cluster = Cluster(root(16, leaf("x", 4, 4, leaf("a", 2), leaf("b", 2)), leaf("c")))
    inside = cluster.sweep(4, "a")
    cluster.sweep(8, "c")
    cluster.launch("b")
    assert cluster.evicted == inside[-1:]


def test_rule_priority_orders_a_leaf_and_evicts_nobody_in_it():
    cluster = halves(**{POLICY: "Priority"})
    cluster.sweep(8, "a")
    assert (cluster.phases(cluster.launch("a", priority=9)), cluster.evicted) == ([QUEUED], [])


@cases(
    "policy, victims",
    {
        "lowest priority, then latest": ("Priority", ["w3", "w1", "w8"]),
        "under Fair a user's priority shields nothing": ("Fair", ["w6", "w5", "w8"]),
    },
)
def test_rule_victims_come_from_the_leaf_that_borrows_most_at_each_step(policy, victims):
    cluster = Cluster(root(8, leaf("a", 2), leaf("b", 6), leaf("c"), attributes={POLICY: policy}))
    for priority in (1, 5, 1, 5, 5, 5):
        cluster.launch("a", priority=priority)
    cluster.sweep(2, "c", priority=3)
    cluster.launch("b", 3)
    assert cluster.evicted == victims


@cases(
    "sizes, wanted, victims",
    {
        "the latest, if one will do": ([4, 2, 1, 1], 1, ["w4"]),
        "one large before two small": ([4, 2, 1, 1], 2, ["w2"]),
        "one that a later one makes needless is spared": ([4, 3, 1], 3, ["w2"]),
        "two that are borrowed before one that partly is": ([5, 2, 1], 3, ["w3", "w2"]),
    },
)
def test_rule_the_fewest_go(sizes, wanted, victims):
    cluster = halves()
    for gpus in sizes:
        cluster.launch("a", gpus)
    cluster.launch("b", wanted)
    assert cluster.evicted == victims


@cases(
    "wanted",
    {
        "no node is large enough": {"gpus": 3},
        "its model is absent": {"card": P100},
        "its cores would still be short": {"cpu": 65},
    },
)
def test_rule_nobody_goes_if_the_claimant_would_still_not_fit(wanted):
    cluster = halves(machines(2, 2, 2, 2))
    cluster.sweep(8, "a")
    assert (cluster.phases(cluster.launch("b", **wanted)), cluster.evicted) == ([QUEUED], [])


def test_rule_a_gang_goes_whole_as_a_last_resort_and_does_not_strike_back():
    cluster = halves()
    gang, claimant = cluster.launch("a", 2, replicas=4), cluster.launch("b")
    cluster.stop()
    assert (cluster.phases(gang, claimant), cluster.evicted) == ([QUEUED, RUNNING], [gang])


def test_victims_are_taken_from_one_node_when_the_claimant_needs_one_whole():
    cluster = Cluster(branch("r", leaf("a"), leaf("b", 4)), machines(4, 4))
    cluster.sweep(8, "a")
    claimant = cluster.launch("b", 4)
    (emptied,) = {cluster[id_].attempt.pods[0].node for id_ in cluster.evicted}
    cluster.stop()
    assert (len(cluster.evicted), cluster[claimant].attempt.pods[0].node) == (4, emptied)


def test_a_gang_that_frees_another_node_too_spares_its_neighbour():
    cluster = Cluster(branch("r", leaf("a"), leaf("b", 4)), machines(3, 2))
    gang, neighbour = cluster.launch("a", 2, replicas=2), cluster.launch("a")
    claimant = cluster.launch("b", 2)
    cluster.stop()
    assert (cluster.evicted, cluster.phases(neighbour, claimant)) == ([gang], [RUNNING, RUNNING])


def test_a_class_is_taken_back_from_whoever_holds_such_a_card():
    teams = branch("a", min={K80: 2}), branch("b", min={P100: 2})
    cluster = Cluster(branch("r", *teams), [node("k", K80, 2), node("p", P100, 2)])
    cluster.sweep(4, "a")
    cluster.launch("b", card=K80)
    assert not cluster.evicted
    cluster.launch("b")
    assert [cluster[id_].attempt.pods[0].node for id_ in cluster.evicted] == ["p"]


def test_a_claimant_takes_a_card_of_its_own_class_though_its_victim_frees_others_too():
    for own, other in ((K80, P100), (P100, K80)):
        teams = branch("a"), branch("b", min={own: 1}), branch("c", min={other: 1})
        cluster = Cluster(branch("r", *teams), [node(own, own, 1), node(other, other, 1)])
        cluster.launch("a", replicas=2)
        claimant = cluster.launch("b")
        cluster.stop()
        assert cluster[claimant].attempt.pods[0].node == own


def test_a_guarantee_of_one_class_is_no_head_start_on_another():
    teams = branch("a", min={K80: 2}), branch("b"), branch("c", min={P100: 2})
    cluster = Cluster(branch("r", *teams), [node("k", K80, 2), node("p", P100, 1)])
    holder, older, younger = (cluster.launch(group, card=P100) for group in "cba")
    cluster.finish(holder)
    assert cluster.phases(older, younger) == [RUNNING, QUEUED]


def test_a_hopeless_claim_does_not_speak_for_one_that_looks_alike():
    cluster = Cluster(root(4, leaf("a"), leaf("b", 2), leaf("c", 2)))
    cluster.sweep(4, "a")
    barred = [each.name for each in cluster.site.hardware.fleet.nodes]
    cluster.bare_site = replace(
        cluster.site, closed_nodes=lambda spec: barred * (spec.namespace == "b")
    )
    hopeless, hopeful = cluster.submit("b"), cluster.launch("c")
    cluster.stop()
    assert cluster.phases(hopeless, hopeful) == [QUEUED, RUNNING]


def test_without_node_checks_quota_alone_is_reclaimed():
    cluster = Cluster(root(2, leaf("a"), leaf("b", 2)), [], pins_nodes=False)
    first, second, claimant = *cluster.sweep(2, "a"), cluster.launch("b")
    cluster.stop()
    assert cluster.phases(first, second, claimant) == [RUNNING, QUEUED, RUNNING]


def test_a_preview_names_the_victims_that_a_launch_then_takes():
    cluster = halves()
    cluster.sweep(8, "a", deadline=100)
    preview = cluster.preview("b", 2)
    assert [(v.id, v.queue) for v in preview.victims] == [("w8", "r-a"), ("w7", "r-a")]
    assert cluster.estimates("r-b", cluster.newcomer("b", 2)) == {"this workload": 0}
    assert not cluster.evicted
    claimant = cluster.launch("b", 2)
    assert cluster.decisions()[claimant].victims == preview.victims


def test_a_victim_learns_who_it_made_way_for_and_keeps_its_age():
    cluster = halves()
    *_, victim, younger = cluster.sweep(9, "a")
    claimant = cluster.launch("b")
    cluster.stop()
    status = cluster[victim].status
    assert (status.reason, status.eviction.by, status.eviction.queue) == (
        "Reclaimed",
        claimant,
        "r-b",
    )
    assert (status.failures, status.not_before) == (0, None)
    cluster.finish(claimant)
    assert cluster.phases(victim, younger) == [RUNNING, QUEUED]


@cases("restarts", {"at once": False, "across a restart": True})
def test_trap_the_victim_gets_back_in_first(restarts):
    cluster = halves(machines(8))
    cluster.sweep(8, "a")
    claimant = cluster.launch("b", 4)
    for victim in cluster.evicted[:3]:
        cluster.stop(victim)
        if restarts:
            cluster.restart()
        assert cluster.why(victim) == ["RECLAIMING"]
    cluster.stop()
    assert (cluster.started[8:], len(cluster.evicted)) == ([claimant], 4)


def test_a_claimant_keeps_its_room_though_its_own_leaf_borrows_meanwhile():
    cluster = halves(machines(4, 1))
    cluster.launch("c", 4)
    claimant, later = cluster.launch("b", 4), cluster.launch("b")
    assert cluster.phases(claimant, later) == [QUEUED, RUNNING]
    cluster.stop()
    assert cluster.started[1:] == [later, claimant]


def test_trap_evicting_twice_or_counting_one_victim_for_two():
    cluster = halves()
    cluster.sweep(8, "a")
    first = cluster.launch("b")
    cluster.restart()
    assert cluster.evicted == ["w8"]
    second = cluster.launch("b")
    assert cluster.evicted == ["w8", "w7"]
    cluster.stop()
    assert cluster.phases(first, second) == [RUNNING, RUNNING]


def test_one_large_victim_serves_two_small_claimants():
    cluster = halves()
    cluster.sweep(2, "a", 4)
    claimants = cluster.sweep(2, "b", 2)
    cluster.stop()
    assert (cluster.phases(*claimants), cluster.evicted) == ([RUNNING, RUNNING], ["w2"])


def test_trap_releasing_too_early():
    cluster = halves()
    victim, claimant = cluster.launch("a", 8), cluster.launch("b")
    cluster.wait(600)
    assert cluster.phases(victim, claimant) == [STOPPING, QUEUED]
    assert cluster.why(claimant) == ["RECLAIMING", "TREE_QUOTA"]


def test_nobody_is_evicted_for_room_that_is_being_given_up_anyway():
    cluster = halves()
    cluster.cancel(cluster.sweep(8, "a")[0])
    claimant = cluster.launch("b")
    cluster.stop()
    assert (cluster.phases(claimant), cluster.evicted) == ([RUNNING], [])


def test_a_cancelled_claimant_gives_the_room_back():
    cluster = halves()
    victim = cluster.launch("a", 8)
    cluster.cancel(cluster.launch("b"))
    cluster.stop()
    assert cluster.phases(victim) == [RUNNING]


def test_trap_ping_pong():
    """Each is within its guarantee of what the other borrows."""
    teams = branch("a", min={GPU: 4, "cpu": 1}), branch("b", min={GPU: 1, "cpu": 8})
    cluster = Cluster(branch("r", *teams, max={GPU: 5, "cpu": 9}))
    cluster.launch("a", 4, cpu=8)
    cluster.launch("b", 4, cpu=8)
    cluster.launch("b", 1, cpu=8)
    for _ in range(5):
        cluster.stop()
    assert (cluster.evicted, cluster.ids(STOPPING)) == (["w1"], [])


def test_trap_new_borrowing_while_an_owner_waits():
    cluster = Cluster(root(4, leaf("a"), leaf("b", 4)), machines(4))
    cluster.sweep(2, "a")
    cluster.edit(root(4, leaf("a", attributes={PREEMPTIBLE: "false"}), leaf("b", 4), leaf("c")))
    owner, borrower = cluster.launch("b", 4), cluster.launch("c")
    assert (cluster.why(borrower), cluster.evicted) == (["QUEUE_ORDER"], [])
    cluster.finish("w1", "w2")
    assert cluster.phases(owner, borrower) == [RUNNING, QUEUED]


def test_trap_over_min_in_one_resource():
    teams = branch("a", min={GPU: 4, "cpu": 1}), branch("b", min={GPU: 4, "cpu": 1}), branch("c")
    cluster = Cluster(branch("r", *teams, max={GPU: 8}))
    borrower = cluster.launch("c", 4)
    cluster.launch("a", 4, cpu=20)
    cluster.launch("b", 0, cpu=20)
    cluster.launch("b", 4)
    assert cluster.evicted == [borrower]


def test_trap_checking_only_the_leaf():
    cluster = Cluster(root(16, leaf("x", 0, 4, leaf("a", 0, 4), leaf("b", 0, 4))))
    cluster.launch("a", 3)
    (obstacle,) = cluster.preview("b", 2).obstacles
    assert (obstacle.scope, obstacle.requested, obstacle.used, obstacle.limit) == ("r-x", 2, 3, 4)


def test_trap_stale_caches():
    """A round counts what it has itself admitted, and a restart what was admitted before."""
    cluster = halves()
    cluster.sweep(9, "a")
    cluster.restart()
    assert cluster.started == cluster.ids(RUNNING)
    assert cluster.ledger.used(Scope(Level.TREE, "r"))[GPU] == len(cluster.started) == 8


def test_a_removed_leaf_is_not_taken_for_a_child_of_the_sibling_that_its_name_begins_with():
    cluster = Cluster(root(8, leaf("a", 4), leaf("a-x", 4)))
    running = cluster.sweep(8, "a-x")
    cluster.edit(root(8, leaf("a", 8)))
    cluster.launch("a", 2)
    assert sorted(cluster.evicted) == sorted(running[-2:])


def test_trap_tree_edits():
    cluster = halves()
    running = cluster.sweep(8, "a")
    cluster.edit(root(8, leaf("a", 1, 2), leaf("b", 4)))
    assert cluster.ids(RUNNING) == running
    cluster.edit(root(8, leaf("b", 4), leaf("c")))
    assert cluster.why(cluster.launch("c")) == ["TREE_QUOTA"]
    cluster.launch("b")
    assert cluster.evicted == running[-1:]
