"""Work goes where its data is, in every part of admission."""

from dataclasses import replace
from datetime import timedelta

import pytest

from graphql_api.quota.written import POLICY
from graphql_api.workloads.decision import Verdict
from graphql_api.workloads.locality import LocalClaim, Locality, Whereabouts
from graphql_api.workloads.model import Phase, Status
from graphql_api.workloads.shares import Shares
from graphql_api.workloads.spec import Seniority
from tests.builders import GPU, K80, NOW, P100, branch, cases, node
from tests.workloads.cluster import Cluster, leaf, machines, root

RAW = 'the pond "raw"'
SCRATCH = (LocalClaim('the pond "scratch"', "scratch"),)
ON_DISK = Locality(claims=SCRATCH)
either_mode = pytest.mark.parametrize("pins", [True, False], ids=["node", "type-only"])


def required(*nodes):
    return Locality(required=Whereabouts(RAW, nodes))


def preferred(*nodes, wait=60, **fields):
    return Locality(preferred=Whereabouts(RAW, nodes), longest_wait_seconds=wait, **fields)


def nodes_of(cluster, id_):
    attempt = cluster[id_].open_attempt
    return attempt and [pod.placement.spot.node for pod in attempt.pods]


def obstacle_of(cluster, id_):
    return cluster.decisions()[id_].obstacles[0]


def bind(cluster, name):
    """The volume of the group's scratch claim turns out to be on that node."""
    term = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [name]}]}
    cluster.bare_site = replace(cluster.site, volume_reach={("a", "scratch"): (term,)})


@either_mode
@pytest.mark.parametrize("home", ["n1", "n2", "n3"])
def test_it_goes_to_its_data_whatever_else_is_free(pins, home):
    cluster = Cluster(nodes=machines(4, 4, 8), pins_nodes=pins)
    cluster.launch(locality=required("n2"))
    for locality in (required(home), preferred(home), preferred(home, wait=0)):
        assert nodes_of(cluster, cluster.launch(locality=locality)) == [home]


@either_mode
def test_required_waits_for_a_full_node_and_says_so_in_numbers(pins):
    cluster = Cluster(nodes=machines(4, 8), pins_nodes=pins)
    filler = cluster.launch(gpus=3, locality=required("n1"))
    stage = cluster.launch(gpus=2, locality=required("n1"))
    assert obstacle_of(cluster, stage).as_text() == {
        "kind": "DATA_LOCALITY",
        "scope": RAW,
        "message": f"it is to run next to {RAW}, on n1; it needs 2 {GPU}, and the suitable nodes "
        "have 4, with 3 in use",
        "resource": GPU,
        "requested": "2",
        "used": "3",
        "limit": "4",
    }
    preview = cluster.preview(gpus=2, locality=required("n1"))
    assert (preview.verdict, preview.obstacles[0].kind) == (Verdict.WAIT, "DATA_LOCALITY")
    cluster.finish(filler, settle=False)
    cluster.round(full=False)
    assert nodes_of(cluster, stage) == ["n1"]


@cases(
    "home, why",
    {
        "not ready": ([node("n9", K80, ready="Unknown")], "n9 is not ready"),
        "cordoned": ([node("n9", K80, unschedulable=True)], "n9 is cordoned"),
        "deleted": ([], "n9 is not in the cluster"),
    },
)
def test_work_whose_node_is_lost_waits_and_blocks_nobody(home, why):
    cluster = Cluster(root(4, leaf("a", attributes={POLICY: "Block"})), machines(4) + home)
    stage = cluster.launch(gpus=4, locality=required("n9"))
    short = obstacle_of(cluster, stage)
    assert short.message == f"it is to run next to {RAW}, on n9; {why}"
    assert (short.kind, short.requested, short.used, short.limit) == ("DATA_LOCALITY", 4, 0, 0)
    assert cluster.phases(stage, cluster.launch(gpus=4)) == [Phase.QUEUED, Phase.RUNNING]
    assert stage not in cluster.estimates("r-a")


@pytest.mark.parametrize("home", ["n1", "lost"])
@pytest.mark.parametrize("restarts", [False, True])
@either_mode
def test_a_wait_that_runs_out_wakes_its_line_alone(pins, restarts, home):
    cluster = Cluster(nodes=machines(4, 4), pins_nodes=pins)
    cluster.launch(gpus=4, locality=required("n1"))
    # Its place in the queue is older than it is, and its wait does not go by that.
    senior = Seniority(-1, NOW - timedelta(days=1))
    first = cluster.launch(locality=preferred(home), seniority=senior)
    cluster.now += timedelta(seconds=30)
    second = cluster.launch(locality=preferred(home))
    if restarts:
        cluster.restart()
    assert "from 2030-01-01 00:01:00 UTC it may go" in obstacle_of(cluster, first).message
    assert cluster.estimates() == {first: 60, second: 90}
    alarm = min(cluster.queues.alarms())
    assert alarm == cluster[first].created_at + timedelta(seconds=60)
    cluster.now = alarm - timedelta(seconds=1)
    assert not cluster.round(full=False)
    cluster.now = alarm
    cluster.round(full=False)
    assert nodes_of(cluster, first) == ["n2" if pins else None]
    assert nodes_of(cluster, second) is None
    assert min(cluster.queues.alarms()) > cluster.now


def test_after_its_wait_it_still_prefers_its_data_and_lacks_plain_capacity():
    cluster = Cluster(nodes=machines(4, 4))
    fillers = [cluster.launch(gpus=4, locality=required(name)) for name in ("n1", "n2")]
    gang = cluster.launch(gpus=2, replicas=3, locality=preferred("n2"))
    cluster.wait(61)
    assert cluster.why(gang) == ["CAPACITY"]
    cluster.finish(*fillers)
    assert nodes_of(cluster, gang) == ["n2", "n2", "n1"]


def test_a_volume_keeps_it_after_its_wait():
    cluster = Cluster(nodes=machines(4, 4))
    bind(cluster, "n1")
    cluster.launch(gpus=4, locality=required("n1"))
    stage = cluster.launch(locality=preferred("n1", claims=SCRATCH))
    for _ in ("before", "after"):
        message = obstacle_of(cluster, stage).message
        assert message.endswith("; its data cannot be reached from any other node")
        cluster.wait(61)
    assert cluster.phases(stage) == [Phase.QUEUED]


def test_work_that_shares_a_claim_shares_a_node_before_the_claim_is_bound():
    cluster = Cluster(nodes=machines(4, 4))
    ids = cluster.sweep(3, gpus=2, locality=ON_DISK)
    assert [nodes_of(cluster, each) for each in ids] == [["n1"], ["n1"], None]
    assert 'next to the pond "scratch", on n1' in obstacle_of(cluster, ids[2]).message


def test_the_scheduler_picks_the_node_of_a_new_volume_and_the_others_wait_for_that():
    cluster = Cluster(nodes=[], pins_nodes=False)
    first, second = cluster.sweep(2, replicas=2, locality=ON_DISK)
    assert nodes_of(cluster, first) == [None, None]
    assert cluster.why(second) == ["DATA_LOCALITY"]


def test_a_gang_that_shares_a_claim_takes_one_node_or_waits():
    cluster = Cluster(nodes=machines(2, 4, 3))
    filler = cluster.launch(locality=required("n2"))
    gang = cluster.launch(replicas=4, locality=ON_DISK)
    assert obstacle_of(cluster, gang).message.startswith("all its pods must be on one node")
    cluster.finish(filler)
    assert nodes_of(cluster, gang) == ["n2"] * 4


def test_room_is_kept_for_it_on_its_node_and_nowhere_else():
    cluster = Cluster(nodes=machines(4, 4))
    cluster.launch(gpus=2, deadline=600, locality=required("n1"))
    stage = cluster.launch(gpus=4, locality=required("n1"))
    endless, late = cluster.launch(gpus=4, deadline=100), cluster.launch(gpus=2)
    short = cluster.launch(gpus=2, deadline=500)
    assert [nodes_of(cluster, each) for each in (endless, late, short)] == [["n2"], None, ["n1"]]
    assert cluster.estimates() == {stage: 600, late: 100}
    cluster.wait(601)
    assert nodes_of(cluster, stage) == ["n1"]


@either_mode
def test_it_reclaims_only_on_its_node(pins):
    cluster = Cluster(root(12, leaf("a", 4), leaf("b", 0)), machines(4, 4, 4), pins_nodes=pins)
    borrowers = [cluster.launch("b", 4, locality=required(name)) for name in ("n1", "n2")]
    stage = cluster.launch("a", 4, locality=required("n1"))
    assert cluster.evicted == borrowers[:1]
    cluster.stop()
    assert nodes_of(cluster, stage) == ["n1"]


def test_a_guarantee_of_cards_that_its_node_lacks_is_not_owed_to_it():
    nodes = [node("n1", K80), node("n2", P100)]
    cluster = Cluster(branch("r", branch("a", min={K80: 4})), nodes)
    standing = Shares(cluster.ledger, cluster.site).standing
    owed = [standing(cluster.newcomer(locality=required(each.name))).is_owed for each in nodes]
    assert owed == [True, False]


@cases(
    "sizes, evicts",
    {"there is room elsewhere": ((4, 4), False), "it would evict anyway": ((4,), True)},
)
def test_nobody_is_evicted_for_a_mere_preference(sizes, evicts):
    cluster = Cluster(root(8, leaf("a", 4), leaf("b", 0)), machines(*sizes))
    cluster.launch("b", 4, locality=required("n1"))
    cluster.launch("a", 4, locality=preferred("n1"))
    assert bool(cluster.evicted) == evicts


@cases(
    "locality, goes_to",
    {
        "another node has the data": (required("n1", "n3"), "n3"),
        "no other node has it": (required("n1"), "n1"),
        "it only prefers that node": (preferred("n1"), "n2"),
        "its volume is there": (preferred("n1", claims=SCRATCH), "n1"),
    },
)
def test_a_node_that_has_failed_it_is_avoided_if_it_can_be(locality, goes_to):
    cluster = Cluster(nodes=machines(4, 4, 4))
    bind(cluster, "n1")
    stage = cluster.submit(locality=locality)
    cluster.save(replace(cluster[stage], status=Status(failures=1, failed_nodes=("n1",))))
    cluster.settle()
    assert nodes_of(cluster, stage) == [goes_to]
