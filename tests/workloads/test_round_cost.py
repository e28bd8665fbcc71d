"""A round looks at as many lines among much waiting work as among little, and can go in parts."""

import pytest

from graphql_api.identity.model import Group
from graphql_api.workloads.admit import Round
from graphql_api.workloads.holds import Holds
from graphql_api.workloads.model import Phase
from tests.builders import cases
from tests.workloads.cluster import Cluster, leaf, machines, root

# What each leaf adds to the root's max and to the nodes, and its own max.
WAITING_FOR = {"its own max": (4, 4, 2), "the root's max": (2, 4, None), "nodes": (4, 2, None)}


def crowded(leaves, in_tree, on_nodes, own_max):
    teams = [f"t{number}" for number in range(leaves)]
    quota = root(in_tree * leaves, *(leaf(team, 1, own_max) for team in teams))
    cluster = Cluster(quota, machines(*[on_nodes] * leaves))
    for team in teams * 4:
        cluster.submit(team)
    cluster.settle()
    return cluster


@pytest.fixture
def looked_at(monkeypatch):
    lines, serve = [], Round._serve
    monkeypatch.setattr(Round, "_serve", lambda self, line: (lines.append(line), serve(self, line)))
    return lines


@cases("in_tree, on_nodes, own_max", WAITING_FOR)
def test_an_ending_looks_at_a_few_lines_however_many_wait(in_tree, on_nodes, own_max, looked_at):
    for leaves in (3, 12):
        cluster = crowded(leaves, in_tree, on_nodes, own_max)
        started = len(cluster.started)
        looked_at.clear()
        cluster.finish(cluster.ids(Phase.RUNNING)[0], settle=False)
        cluster.round(full=False)
        assert len(cluster.started) == started + 1
        assert len(looked_at) <= 3


@cases("in_tree, on_nodes, own_max", WAITING_FOR)
def test_parts_admit_what_a_whole_round_does(in_tree, on_nodes, own_max, monkeypatch):
    whole, run = crowded(4, in_tree, on_nodes, own_max), Round.run
    monkeypatch.setattr(Round, "run", lambda self: run(self, must_stop=lambda: True))
    assert crowded(4, in_tree, on_nodes, own_max).started == whole.started


def test_a_round_in_parts_ends_though_much_waits_behind_one_that_was_passed():
    cluster = Cluster(None, machines(2))
    cluster.launch(deadline=100)
    large = cluster.launch(gpus=2, user="bob")
    cluster.finish(cluster.launch(deadline=50))
    for seconds in (200, 300, 400):
        cluster.launch(deadline=seconds)
    assert cluster[large].status.is_due
    cluster.queues.wake(everyone=True)
    parts = (Round(cluster.ledger, cluster.queues, cluster.site, cluster.now) for _ in range(5))
    assert not all(part.run(must_stop=lambda: True).is_cut_short for part in parts)


def test_a_gpu_that_is_kept_for_a_large_job_costs_a_few_looks_however_many_wait(looked_at):
    teams = [f"t{number}" for number in range(12)]
    cluster = Cluster(root(2, *map(leaf, ("early", "large", "brief", *teams))), machines(2))
    first, second = cluster.sweep(2, "early", deadline=100)
    large = cluster.submit("large", 2)
    small = [cluster.submit(team, deadline=200) for team in teams]
    brief = cluster.launch("brief", deadline=50)
    for ending, starts in ((first, [brief]), (brief, []), (second, [large]), (large, small[:2])):
        started = len(cluster.started)
        looked_at.clear()
        cluster.finish(ending, settle=False)
        cluster.round(full=False)
        assert cluster.started[started:] == starts
        assert len(looked_at) <= 6


def test_claimants_cost_a_round_nothing_until_room_comes_up_and_then_one_look_each(
    looked_at, monkeypatch
):
    cluster = Cluster(root(8, leaf("a", 4), leaf("b", 4)), machines(8))
    cluster.sweep(8, "b")
    first, *others = cluster.sweep(4, "a")
    views, settled = [], Holds.settled
    monkeypatch.setattr(Holds, "settled", lambda self: views.append(self) or settled(self))
    looked_at.clear()
    cluster.round(full=False)
    assert looked_at == views == []
    cluster.stop(cluster.evicted[0], settle=False)
    cluster.round(full=False)
    assert cluster.phases(first) == [Phase.RUNNING]
    assert all(cluster[each].status.held for each in others)
    assert len(views) == 1


def test_a_forecast_that_no_longer_holds_keeps_nobody_waiting():
    cluster = Cluster(root(4, leaf("a", 0), leaf("b", 4)), machines(4))
    cluster.launch("a", 1, deadline=100)
    large = cluster.launch("a", 4)
    cluster.launch("a", 0)
    # It is within its guarantee, so it takes room that was kept for the large one.
    cluster.submit("b", 1, deadline=1000)
    cluster.round(full=False)
    needs_no_gpu = cluster.submit("a", 0)
    cluster.round(full=False)
    assert cluster.phases(large) == [Phase.QUEUED]
    assert needs_no_gpu not in cluster.ids(Phase.QUEUED)


def test_a_forecast_is_brought_forward_when_what_it_awaited_ends_early():
    cluster = Cluster(root(4, leaf("a", 4)), machines(4))
    cluster.launch("a", 1, deadline=100)
    ends_early = cluster.launch("a", 1, deadline=1000)
    large = cluster.launch("a", 4)
    too_long = cluster.launch("a", 1, deadline=2000)
    cluster.finish(ends_early, settle=False)
    cluster.round(full=False)
    would_now_delay_it = cluster.submit("a", 1, deadline=500)
    cluster.round(full=False)
    assert cluster.phases(large, too_long, would_now_delay_it) == [Phase.QUEUED] * 3


def test_a_forecast_moves_to_another_node_when_work_ends_early_there():
    cluster = Cluster(root(8, leaf("a", 8)), machines(4, 4))
    cluster.launch("a", 4, deadline=1000)
    cluster.launch("a", 1, deadline=100)
    ends_early = cluster.launch("a", 2, deadline=5000)
    large = cluster.launch("a", 4)
    cluster.submit("a", 0)  # It makes the forecast: on the first node, after 1000 s.
    cluster.round(full=False)
    cluster.finish(ends_early, settle=False)
    would_now_delay_it = cluster.submit("a", 1, deadline=500)
    cluster.round(full=False)
    assert cluster.phases(large, would_now_delay_it) == [Phase.QUEUED] * 2


@cases(
    "change, phase",
    {
        "another group": (Group("id-b", "b", user_quota={"gpu": 0}), None),
        "a higher quota": (Group("id-a", "a", user_quota={"gpu": 2}), Phase.RUNNING),
        "a quota of nothing": (Group("id-a", "a", user_quota={"gpu": 0}), Phase.FAILED),
    },
)
def test_the_queues_are_rebuilt_only_for_a_change_that_concerns_waiting_work(change, phase):
    cluster = Cluster(None, machines(2), user_quota={"gpu": 1})
    _, waiting = cluster.sweep(2, "a")
    queues, directory = cluster.queues, cluster.directory
    directory.put_groups([*directory.groups.values(), change])
    directory.changed.fire()
    cluster.round(full=False)
    assert cluster.phases(waiting) == [phase or Phase.QUEUED]
    assert (cluster.queues is queues) == (phase is None)


def test_work_that_was_read_after_a_change_does_not_vouch_for_the_earlier():
    cluster = Cluster(None, machines(2), user_quota={"gpu": 1})
    _, earlier = cluster.sweep(2, "a")
    cluster.submit("a", cpu=2)
    cluster.directory.put_groups([Group("id-a", "a", user_quota={"gpu": 0})])
    assert earlier in cluster.queues.applicants
    cluster.directory.changed.fire()
    cluster.round(full=False)
    assert cluster.phases(earlier) == [Phase.FAILED]
