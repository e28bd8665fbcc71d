"""Unlike roles start together, and end together."""

from dataclasses import replace

import pytest

from graphql_api.devices.model import Spot
from graphql_api.workloads.transitions import after_eviction
from tests.builders import GPU, K80, P100, admitted, cases, demand, gang, job, node, queued
from tests.workloads.cluster import Cluster, leaf, machines, root
from tests.workloads.test_admit import ADMIT, REFUSE, WAIT, capped, decide, figures, verdicts
from tests.workloads.test_locality import ON_DISK
from tests.workloads.test_transitions import (
    CRASHED,
    DONE,
    EVICTED,
    PULLING,
    RUNNING,
    seen,
    state,
    told,
)

TRAINING = gang(["ps"], ps=(demand(1), 1), worker=(demand(2), 2))
STOPPED = seen("FAILED", reason="PodDeleted", exit_code=143, disrupted=True)


def test_quota_counts_all_roles_together():
    nodes = [node("k", K80, 8)]
    [decision] = decide([TRAINING], capped(max={GPU: 4}), nodes)
    assert (decision.verdict, figures(decision)[0][3:]) == (REFUSE, (5, 0, 4))
    assert verdicts([job(demand(1)), TRAINING], capped(max={GPU: 5}), nodes) == [ADMIT, WAIT]


def test_no_role_holds_room_while_another_has_none():
    nodes = [node("a", K80, 3), node("b", K80, 1), node("c", K80, 1)]
    waits, *others = decide([TRAINING, job(demand(3)), job(demand(1), replicas=2)], None, nodes)
    assert (waits.verdict, waits.placements) == (WAIT, ())
    assert [each.verdict for each in others] == [ADMIT, ADMIT]


@cases(
    "roles, nodes, expected",
    {
        "small pods would split the room of a large one": (
            {"small": (demand(2), 2), "large": (demand(3), 1)},
            [node("a", K80, 3), node("b", K80, 4)],
            ["b", "b", "a"],
        ),
        "any card will do for a role that would take the only one of a kind": (
            {"any": (demand(1, P100, K80), 1), "picky": (demand(1, P100), 1)},
            [node("k", K80, 1), node("p", P100, 1)],
            ["k", "p"],
        ),
    },
)
def test_a_role_that_finds_no_room_chooses_before_the_others(roles, nodes, expected):
    spec = gang(**roles)
    [decision] = decide([spec], None, nodes)
    assert [(each.pod_set, each.index, each.spot.node) for each in decision.placements] == [
        (pods.name, index, name) for (pods, index), name in zip(spec.pods(), expected, strict=True)
    ]


def test_a_role_leaves_a_class_quota_to_the_role_that_needs_it():
    spec = gang(any=(demand(1, P100, K80), 1), picky=(demand(1, P100), 1))
    [decision] = decide([spec], capped(max={P100: 1}))
    assert [each.spot.gpu_class for each in decision.placements] == [K80, P100]


def test_reclaim_and_estimates_go_by_the_role_that_a_class_quota_stops():
    """The free card is beyond its quota, and its first role, which needs none, has room."""
    nodes = [node("k", K80, 1), node("p", P100, 1)]
    pod_sets = gang(ps=(demand(), 1), worker=(demand(1), 1)).pod_sets

    def waiting_behind(group):
        cluster = Cluster(root(2, leaf("a"), leaf("b", 1)), nodes, class_quotas={P100: 0})
        holder = cluster.launch(group, deadline=70)
        cluster.launch("a", gpus=0, deadline=500)
        id_ = cluster.submit("b")
        cluster.save(replace(cluster[id_], spec=replace(cluster[id_].spec, pod_sets=pod_sets)))
        cluster.settle_afresh()
        return cluster, holder, id_

    cluster, _, id_ = waiting_behind("b")
    assert cluster.estimates("r-b") == {id_: 70}
    cluster, holder, id_ = waiting_behind("a")
    cluster.stop()
    assert cluster.phases(holder, id_) == ["QUEUED", "RUNNING"]


def running():
    return told(admitted(queued(TRAINING), *[Spot("n1")] * 3), *[RUNNING] * 3)


@cases(
    "story, expected",
    {
        "it waits for every worker": ([(RUNNING, DONE, RUNNING)], ("RUNNING", None, 2)),
        "then the server is stopped": ([(RUNNING, DONE, DONE)], ("STOPPING", None, 1)),
        "however that ends it": (
            [(RUNNING, DONE, DONE), (STOPPED, DONE, DONE)],
            ("SUCCEEDED", None, 0),
        ),
        "or if it falls as they leave": ([(CRASHED, DONE, DONE)], ("SUCCEEDED", None, 0)),
        "or is evicted as they do": ([(EVICTED, DONE, DONE)], ("SUCCEEDED", None, 0)),
        "a server may end early": ([(DONE, RUNNING, RUNNING)], ("RUNNING", None, 2)),
        "but not fail": (
            [(CRASHED, RUNNING, RUNNING), (CRASHED, STOPPED, STOPPED)],
            ("FAILED", "OOMKilled", 0),
        ),
        "a lost server withdraws all": (
            [(None, RUNNING, RUNNING), (None, STOPPED, STOPPED)],
            ("QUEUED", "PodDeleted", 0),
        ),
        "so does a lost worker": ([(RUNNING, DONE, EVICTED)], ("STOPPING", "Evicted", 1)),
        "a worker that exits 0 when it is evicted has not succeeded": (
            [(RUNNING, DONE, replace(DONE, reason="Evicted", disrupted=True))],
            ("STOPPING", "Evicted", 1),
        ),
    },
)
def test_how_a_gang_with_an_auxiliary_role_ends(story, expected):
    workload = running()
    for sightings in story:
        workload = told(workload, *sightings)
    assert state(workload) == expected


def test_one_member_that_cannot_start_withdraws_those_that_have():
    workload = admitted(queued(TRAINING), *[Spot("n1")] * 3)
    late = told(workload, PULLING, RUNNING, RUNNING, at=100)
    assert state(late) == ("STOPPING", "ImagePullBackOff", 3)


def test_workers_that_finish_before_a_reclaim_reaches_them_do_not_run_again():
    evicted = told(after_eviction(running(), queued(job())), *[RUNNING] * 3)
    assert state(told(evicted, STOPPED, DONE, DONE)) == ("SUCCEEDED", None, 0)


def launch_roles(cluster, group, locality=None, **roles):
    pod_sets = tuple(replace(each, locality=locality) for each in gang(**roles).pod_sets)
    id_ = cluster.submit(group)
    cluster.save(replace(cluster[id_], spec=replace(cluster[id_].spec, pod_sets=pod_sets)))
    cluster.settle_afresh()
    return id_


on_one_node = cases(
    "roles, gpus",
    {
        "alike in size": ({"ps": (demand(1), 1), "worker": (demand(1), 2)}, 3),
        "a large worker": ({"ps": (demand(1), 1), "worker": (demand(4), 1)}, 5),
        "three roles": ({"a": (demand(2), 1), "b": (demand(1), 1), "c": (demand(2), 1)}, 5),
    },
)
sharing_or_not = pytest.mark.parametrize("locality", [None, ON_DISK], ids=["free", "one claim"])


@on_one_node
@sharing_or_not
def test_it_reclaims_room_for_all_its_roles_together(roles, gpus, locality):
    cluster = Cluster(root(12, leaf("a", 6), leaf("b", 0)), machines(6))
    cluster.sweep(6, "b")
    id_ = launch_roles(cluster, "a", locality, **roles)
    assert len(cluster.evicted) == gpus
    cluster.stop()
    assert cluster.phases(id_) == ["RUNNING"]


@on_one_node
@sharing_or_not
def test_its_estimate_is_when_all_its_roles_first_fit(roles, gpus, locality):
    cluster = Cluster(nodes=machines(6))
    for deadline in (10, 20, 30, 40, 50, None):
        cluster.launch(deadline=deadline)
    id_ = launch_roles(cluster, "a", locality, **roles)
    assert cluster.estimates() == {id_: 10 * gpus}


def test_a_small_role_goes_to_a_node_that_a_large_one_cannot_use():
    roles = {"ps": (demand(1), 2), "worker": (demand(3), 2)}
    tree, nodes = root(16, leaf("a", 8), leaf("b", 0)), machines(2, 6)
    cluster = Cluster(tree, nodes)
    cluster.sweep(8, "b")
    id_ = launch_roles(cluster, "a", **roles)
    cluster.stop()
    assert cluster.phases(id_) == ["RUNNING"]
    cluster = Cluster(nodes=nodes)
    cluster.sweep(8, deadline=80)
    id_ = launch_roles(cluster, "a", **roles)
    assert cluster.estimates() == {id_: 80}
