"""Random trees, fleets and histories. `MOORAGE_TEST_EXAMPLES` runs more of them."""

import json
import os
import re
import sys
from collections import Counter
from datetime import timedelta
from random import Random

import hypothesis
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from graphql_api.quota.accounts import Level
from graphql_api.quota.written import (
    INTERACTIVE_BORROWS,
    LEND_LIMIT,
    MAX_JOBS,
    POLICY,
    PREEMPTIBLE,
    Policy,
)
from graphql_api.workloads.decision import Verdict
from graphql_api.workloads.locality import Locality, Whereabouts
from graphql_api.workloads.model import Phase
from tests.builders import GPU, K80, NOW, P100, branch, node, seeded
from tests.workloads.cluster import Cluster
from tests.workloads.oracle import Oracle, without

LAYOUTS = ("a b c", "ab cd", "ab c d", "a bcd", "a b")


# Whole trees and launches come from one seed each: drawn field by field, they cost more than the
# decisions, and are mostly too small for anybody to borrow.
dice = st.integers(0, 2**32).map(Random)
picks = st.integers(0, 20)


def rarely(random, entries):
    return entries if random.random() < 0.12 else {}


def moment(seconds):
    return (NOW + timedelta(seconds=seconds)).isoformat()


def some_leaf(random, name, resource, share):
    least = {resource: random.choice([share, share, share, share + 1, share // 2, 0])}
    most = rarely(random, {resource: least[resource] + random.randrange(4)})
    attributes = {
        POLICY: random.choice(list(Policy)).value,
        **rarely(random, {PREEMPTIBLE: random.choice(["false", "true"])}),
        **rarely(random, {INTERACTIVE_BORROWS: "true"}),
        **rarely(random, {LEND_LIMIT: json.dumps({GPU: random.randrange(2)})}),
    }
    raised, start = {resource: least[resource] + 3}, random.choice([0, 50])
    override = {"from": moment(start), "until": moment(start + 100), "min": raised, "max": raised}
    return branch(
        name,
        min=least | rarely(random, {"cpu": 8}),
        max=most | rarely(random, {MAX_JOBS: 2}),
        attributes=attributes,
        **rarely(random, {"overrides": [override]}),
    )


def some_tree(random, size):
    layout, resources = random.choice(LAYOUTS), random.choice([[GPU]] * 4 + [[K80, P100]])
    share, departments = size // len(layout.replace(" ", "")), []
    for names in layout.split():
        teams = [some_leaf(random, name, random.choice(resources), share) for name in names]
        least = sum((Counter(team["min"]) for team in teams), Counter())
        department = branch(names, *teams, min=dict(least), max=rarely(random, dict(least)))
        departments += teams if len(teams) == 1 else [department]
    most = random.choice([{GPU: size}, {}, {GPU: size - 1}, {GPU: size, "cpu": 16}])
    return branch("r", *departments, max=most | rarely(random, {MAX_JOBS: 5}))


def some_fleet(random):
    cards = [(random.choice([K80, P100]), random.choice([2, 4, 4, 6])) for _ in range(3)]
    return [node(f"n{i}", *cards[i], cpu=12) for i in range(random.choice([1, 2, 2, 3, 3]))]


def some_locality(random):
    """It may name a node that the fleet lacks."""
    where = Whereabouts("its data", tuple(random.sample(["n0", "n1", "n2"], random.randint(1, 2))))
    return Locality(required=where)


def some_launch(random):
    return {
        "group": random.choice("abbccd"),
        "gpus": random.choice([1, 1, 1, 1, 2, 2, 3, 4, 0]),
        "cpu": random.choice([1, 1, 1, 4]),
        "card": random.choice([None, None, None, K80, P100]),
        "replicas": random.choice([1, 1, 1, 1, 1, 2, 3]),
        "user": random.choice(["ada", "bob"]),
        "priority": random.choice([0, 0, 0, 5]),
        "deadline": random.choice([None, 20, 60, 200]),
        **rarely(random, {"evictable": False, "interactive": random.random() < 0.5}),
        **rarely(random, {"locality": some_locality(random)}),
    }


class JudgedCluster(Cluster):
    """Each admission and eviction is judged as it is stored."""

    def __init__(self, *args, **fields):
        # Those that have had room held for them under the limits that are in force.
        self.claimants = set()
        super().__init__(*args, **fields)

    def enforce(self):
        self.claimants.clear()
        super().enforce()

    def store(self, outcome):
        id_, oracle = outcome.applicant.id, Oracle(self)
        if outcome.decision.verdict is Verdict.ADMIT:
            self.judge_admission(id_, outcome.decision.placements, oracle)
        elif outcome.decision.verdict is Verdict.REFUSE:
            assert not oracle.fits(id_, {})
        elif outcome.held:
            self.judge_claim(id_, outcome, oracle)
            self.claimants.add(id_)
        else:
            assert id_ not in self.claimants, "it has lost the room that was held for it"
        super().store(outcome)

    def judge_admission(self, id_, placements, oracle):
        place, present = [each.spot.node for each in placements], oracle.present()
        assert not oracle.breaches(id_, present | {id_: place})
        assert tuple(sorted(place)) in oracle.places(id_)
        taken = [pod.placement for other in present for pod in self[other].attempt.pods]
        devices = [device for each in (*taken, *placements) for device in each.spot.device_ids]
        assert len(devices) == len(set(devices))
        if not (self.ids(Phase.STOPPING) or self[id_].status.held):
            self.judge_passing(id_, present | {id_: place}, oracle)

    def judge_passing(self, id_, scene, oracle):
        """Where no guarantee has a say, the first in a queue starts no later for being passed."""
        leaf, before = oracle.leaf(id_), without(scene, id_)
        if oracle.path(id_)[0].rules.policy is Policy.FAIR or self.group_fields["user_quota"]:
            return
        waiting = (self[each] for each in self.ids(Phase.QUEUED) if oracle.leaf(each) == leaf)
        head = min(waiting, key=lambda each: (-each.spec.priority, each.serial)).id
        if head == id_ or oracle.fits(head, before) or any(oracle.within(id_, scene).values()):
            return
        if any(any(oracle.within(head, {head: each}).values()) for each in oracle.places(head)):
            return
        start = oracle.earliest_start(head, before)
        assert start is None or oracle.earliest_start(head, scene) == start

    def judge_claim(self, id_, outcome, oracle):
        victims, before = [each.id for each in outcome.evicts], without(oracle.settled(), id_)
        after = without(before, *victims) | {id_: [each.spot.node for each in outcome.held]}
        assert not oracle.breaches(id_, after)
        standings = {at: oracle.within(id_, after | {id_: at}) for at in oracle.places(id_)}
        within = {resource for each in standings.values() for resource in each if each[resource]}
        # It need not borrow a card of somebody else's in order to spare a victim.
        own = [at for at, each in standings.items() if each.get(K80, True) and each.get(P100, True)]
        places = own if tuple(sorted(after[id_])) in own else standings
        for number, victim in enumerate(victims):
            by_its_turn = without(before, *victims[:number])
            spared = without(after, id_) | {victim: before[victim]}
            assert any(oracle.borrows(victim, id_, resource, by_its_turn) for resource in within)
            assert all(oracle.breaches(id_, spared | {id_: at}) for at in places), "it is needless"


class Admission(RuleBasedStateMachine):
    cluster = None

    @initialize(random=dice)
    def begin(self, random):
        nodes, per_user = some_fleet(random), rarely(random, {"gpu": 5})
        self.size = sum(len(each.devices) for each in nodes)
        self.cluster = JudgedCluster(some_tree(random, self.size), nodes, user_quota=per_user)
        self.borrow(random)

    @precondition(lambda self: len(self.cluster.ids(Phase.QUEUED)) < 6)
    @rule(random=dice)
    def borrow(self, random):
        group = random.choice("aab")
        for _ in range(self.size // 3 + 1):
            self.cluster.submit(**some_launch(random) | {"group": group, "card": None})
            self.cluster.submit(group, deadline=random.choice([None, 60]), priority=9)
        self.cluster.settle()
        self.claim(random)

    @rule(random=dice)
    def claim(self, random):
        oracle = Oracle(self.cluster)
        for leaf in (each for each in oracle.tree.nodes.values() if each.is_leaf):
            unused = [-oracle.excess(leaf, r, oracle.present()) for r in (GPU, K80, P100)]
            if max(unused) > 0 and random.random() < 0.7:
                self.cluster.launch(leaf.name, random.randint(1, max(unused)))

    @rule(random=dice)
    def launch(self, random):
        cluster, fields = self.cluster, some_launch(random)
        foreseen, evicted = cluster.preview(**fields), len(cluster.evicted)
        first = cluster.submit(**fields)
        cluster.round(full=False)
        assert (first in cluster.started) == (foreseen.verdict is Verdict.ADMIT)
        assert {each.id for each in foreseen.victims} <= set(cluster.evicted[evicted:])
        cluster.sweep(random.randrange(3), **fields)

    @rule(random=dice, pick=picks)
    def launch_while_work_ends(self, random, pick):
        for _ in range(2):
            self.cluster.submit(**some_launch(random))
        self.cluster.finish(*self.one(pick, Phase.RUNNING))

    @rule(pick=picks)
    def finish(self, pick):
        self.cluster.finish(*self.one(pick, Phase.RUNNING))

    @rule(pick=picks)
    def cancel(self, pick):
        for id_ in self.one(pick, Phase.QUEUED, Phase.RUNNING, Phase.STOPPING):
            self.cluster.cancel(id_)

    @rule(pick=st.none() | picks)
    def let_pods_go(self, pick):
        self.cluster.stop(*() if pick is None else self.one(pick, Phase.STOPPING))

    @rule(seconds=st.sampled_from([15, 55]))
    def wait(self, seconds):
        self.cluster.wait(seconds)

    @rule(random=dice)
    def edit(self, random):
        cluster = self.cluster
        running, is_anyone_waiting = cluster.ids(Phase.RUNNING), cluster.ids(Phase.QUEUED)
        cluster.edit(some_tree(random, self.size))
        assert is_anyone_waiting or cluster.ids(Phase.RUNNING) == running

    @rule()
    def restart(self):
        self.cluster.restart()

    @invariant()
    def nobody_waits_without_cause(self):
        cluster, oracle = self.cluster, Oracle(self.cluster)
        if cluster.ids(Phase.STOPPING):
            return
        scene = oracle.present()
        for id_ in cluster.ids(Phase.QUEUED):
            line = cluster.queues.line_of(cluster.queues.applicants[id_])
            assert not cluster[id_].status.held, "its victims have gone"
            last = line.wait.decision.obstacles[-1:]
            if line.first.id != id_:
                continue
            if not (last and last[0].kind == "QUEUE_ORDER"):
                assert not oracle.fits(id_, scene)
                assert not oracle.is_owed_a_start(id_, scene)
            elif last[0].scope != oracle.leaf(id_) and oracle.is_owed_a_start(id_, scene):
                head = re.search(r"w\d+", last[0].message)[0]
                claims = (oracle.within(head, scene | {head: at}) for at in oracle.places(head))
                assert any(any(each.values()) for each in claims), "it waits behind a borrower"

    def teardown(self):
        if (cluster := self.cluster) is None or sys.exception():
            return
        self.let_evictions_end()
        while running := cluster.ids(Phase.RUNNING):
            cluster.finish(*running)
            self.let_evictions_end()
        for id_ in cluster.ids(Phase.QUEUED):
            assert not Oracle(cluster).fits(id_, {}), "it never starts"
        assert not any(map(cluster.ledger.scopes, Level))
        assert not cluster.site.roster.by_id

    def let_evictions_end(self):
        cluster, before = self.cluster, len(self.cluster.evicted)
        while cluster.ids(Phase.STOPPING):
            cluster.stop()
            assert len(cluster.evicted) - before <= 2 * len(cluster.workloads)
        self.nobody_waits_without_cause()

    def one(self, pick, *phases):
        ids = self.cluster.ids(*phases)
        return ids and [ids[pick % len(ids)]]


TestAdmission = Admission.TestCase
TestAdmission.settings = hypothesis.settings(
    seeded(int(os.environ.get("MOORAGE_TEST_EXAMPLES", 30))),
    stateful_step_count=10,
    # Seeds do not shrink, and trying takes minutes.
    phases=[hypothesis.Phase.generate],
)
