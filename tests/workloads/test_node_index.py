"""Looking up a few nodes finds what looking at every holding would."""

import random

from graphql_api.workloads.holding import Holding
from graphql_api.workloads.node_index import NodeIndex
from tests.workloads.cluster import Cluster, machines


def test_holdings_keep_their_order_as_they_come_move_and_go():
    rng, index, held = random.Random(0), NodeIndex(), {}
    for _ in range(500):
        key, node = rng.randrange(12), rng.choice([None, "a", "b", "c"])
        holds = rng.choice([(), (("card", None),)])
        new = Holding(requests={}, limits={}, node=node, holds=holds) if rng.randrange(3) else None
        index.move(key, held.get(key), new)
        held = {key: each for key, each in (held | {key: new}).items() if each}
        nodes = rng.sample("abcd", 2)
        assert index.on(nodes) == [
            key
            for key, each in held.items()
            if each.node in nodes or (each.holds and not each.node)
        ]


def test_a_node_has_the_work_that_runs_on_it_now():
    def on(*nodes):
        return {workload.id for _pod, _holding, workload in cluster.books.holdings_on(nodes)}

    cluster = Cluster(nodes=machines(1, 4))
    large, small, waiting = (cluster.launch(gpus=gpus) for gpus in (4, 1, 3))
    assert (on("n1"), on("n2"), on("n1", "n2")) == ({small}, {large}, {small, large})
    cluster.finish(large, small)
    assert (on("n1"), on("n2")) == (set(), {waiting})
