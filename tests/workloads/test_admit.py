from collections import Counter
from copy import deepcopy
from datetime import timedelta

from hypothesis import given
from hypothesis import strategies as st

from graphql_api.workloads.decision import Verdict
from graphql_api.workloads.holding import Holding, Tariff
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.model import Status
from tests.builders import (
    GPU,
    K80,
    NOW,
    P100,
    T4,
    admit,
    applicant,
    branch,
    cases,
    demand,
    example_tree,
    job,
    node,
    seeded,
    site,
    tree,
)

EXAMPLE = example_tree()
FLEET = [node("k", K80, 8), node("p1", P100, 8), node("p2", P100, 8)]
ADMIT, WAIT, REFUSE = Verdict.ADMIT, Verdict.WAIT, Verdict.REFUSE


def decide(specs, quota_tree=None, nodes=FLEET, *, ledger=None, pins=True, **fields):
    waiting = [applicant(spec, quota_tree, **fields) for spec in specs]
    return admit(ledger or Ledger(), waiting, site(nodes, quota_tree, pins_nodes=pins), NOW)


def verdicts(*args, **kwargs):
    return [decision.verdict for decision in decide(*args, **kwargs)]


def figures(decision):
    return [(o.kind, o.scope, o.resource, o.requested, o.used, o.limit) for o in decision.obstacles]


def nodes_of(decision):
    return sorted(each.spot.node for each in decision.placements)


def capped(**limits):
    return tree(branch("r", branch("video", **limits)))


def test_the_fifth_gpu_of_video_waits_and_five_at_once_never_fit():
    *four, fifth, large = decide([job(demand(1, P100))] * 5 + [job(demand(5))], EXAMPLE)
    assert [nodes_of(decision) for decision in four] == [["p1"]] * 4
    assert (fifth.verdict, fifth.position, large.verdict) == (WAIT, 1, REFUSE)
    assert figures(fifth) == [("TREE_QUOTA", "root-algorithm-video", GPU, 1, 4, 4)]
    assert figures(large) == [("TREE_QUOTA", "root-algorithm-video", GPU, 5, 0, 4)]


def test_an_ancestor_can_be_full_while_the_leaf_has_room():
    specs = [job(demand(5), replicas=2, group="text1"), job(demand(4))]
    *_, last = decide([*specs, job(demand(5), group="devops")], EXAMPLE)
    assert figures(last) == [("TREE_QUOTA", "root", GPU, 5, 14, 16)]


def test_idle_quota_is_borrowed_up_to_each_max():
    def half(name):
        leaves = (branch(f"{name}{i}", min={"cpu": 10}, max={"cpu": 20}) for i in (1, 2))
        return branch(name, *leaves, min={"cpu": 20}, max={"cpu": 40})

    built = tree(branch("root", half("a"), half("b"), min={"cpu": 40}, max={"cpu": 40}))
    specs = [job(demand(cpu=5), group=name) for name in ("a1", "a2") for _ in range(5)]
    assert verdicts(specs, built, [node(cpu=56)]) == ([ADMIT] * 4 + [WAIT]) * 2


@cases(
    "quota, expected",
    {
        "the tree counts requests": ({"quota_tree": capped(max={"cpu": 3})}, [ADMIT] * 3),
        "a group counts limits": ({"group_quota": {"cpu": 4000}}, [ADMIT, WAIT, ADMIT]),
        "each user has a quota apart": ({"user_quota": {"cpu": 2000}}, [ADMIT, WAIT, ADMIT]),
        "a limit above the quota never fits": ({"user_quota": {"cpu": 1999}}, [REFUSE] * 3),
        "what is not asked for is not checked": ({"user_quota": {"gpu": 0}}, [ADMIT] * 3),
        "a group that has lost its leaf waits": ({"quota_tree": tree(branch("r"))}, [WAIT] * 3),
    },
)
def test_three_jobs_that_request_one_core_and_may_use_two(quota, expected):
    specs = [job(limits={"cpu": 2000}, user=user) for user in ("ada", "ada", "bob")]
    assert verdicts(specs, **quota) == expected


def test_an_overdraft_stops_only_work_that_asks_for_that_resource():
    ledger = Ledger()
    ledger.put("old", Holding(requests={}, limits={GPU: 9}, group_id="id-video").charges(Tariff()))
    gpu, cpu = decide([job(demand(1)), job()], ledger=ledger, group_quota={"gpu": 2})
    assert figures(gpu) == [("GROUP_QUOTA", "video", GPU, 1, 9, 2)]
    assert cpu.verdict is ADMIT


def test_a_full_class_sends_work_to_the_next_however_it_was_asked_for():
    specs = [job(demand(1, K80)), job(demand(1, K80, P100)), job(demand(1)), job(demand(1, K80))]
    decisions = decide(specs, capped(max={K80: 1}))
    assert list(map(nodes_of, decisions)) == [["k"], ["p1"], ["p1"], []]
    assert figures(decisions[-1]) == [("TREE_QUOTA", "r-video", K80, 1, 1, 1)]


def test_a_gang_larger_than_its_class_quota_never_fits():
    (decision,) = decide([job(demand(1, K80), replicas=3)], capped(max={K80: 2}))
    assert decision.verdict is REFUSE
    assert figures(decision) == [("TREE_QUOTA", "r-video", K80, 3, 0, 2)]


def test_shielded_work_shares_the_guarantee_while_other_work_borrows():
    shielded = job(demand(2), evictable=False)
    assert verdicts([shielded, shielded, job(demand(2))], EXAMPLE) == [ADMIT, WAIT, ADMIT]


def test_shielded_work_cannot_take_a_class_that_is_guaranteed_to_a_sibling():
    built = tree(branch("r", branch("video"), branch("owner", min={K80: 8})))
    assert verdicts([job(demand(1, K80), evictable=False)], built) == [REFUSE]


@cases(
    "spec, numbers",
    {
        "its model is absent": (job(demand(1, T4)), (T4, GPU, 1, 0, 0)),
        "no node is large enough": (job(demand(9, P100)), (P100, GPU, 9, 0, 8)),
        "its cores are short": (job(demand(1, K80, cpu=33)), (K80, "cpu", 33_000, 0, 32_000)),
        "only part of the gang fits": (job(demand(8, P100), replicas=3), (P100, GPU, 24, 0, 16)),
        "the free cards are scattered": (job(demand(5, P100), replicas=3), (P100, GPU, 15, 0, 16)),
    },
)
def test_work_without_a_node_waits_and_blocks_nobody(spec, numbers):
    first, second = decide([spec, job(demand(8), replicas=3)])
    assert (first.verdict, second.verdict) == (WAIT, ADMIT)
    assert figures(first) == [("CAPACITY", *numbers)]


def test_type_only_checks_quota_and_no_node():
    first, second = decide([job(demand(1, T4))] * 2, capped(max={T4: 1}), [], pins=False)
    assert [(each.spot.node, each.spot.gpu_class) for each in first.placements] == [(None, T4)]
    assert second.verdict is WAIT


def test_priority_reorders_only_ones_own_work():
    specs = [job(), job(user="bob"), job(priority=9), job(user="eve", priority=99)]
    decisions = decide(specs, group_quota={"cpu": 1000})
    assert [decision.position for decision in decisions] == [3, 1, None, 2]


def test_back_off_lasts_until_its_moment():
    (early,) = decide([job()], status=Status(not_before=NOW + timedelta(seconds=1)))
    assert [obstacle.kind for obstacle in early.obstacles] == ["BACKOFF"]
    assert verdicts([job()], status=Status(not_before=NOW)) == [ADMIT]


@cases(
    "spec, failed, quota_tree, names",
    {
        "it is avoided": (job(demand(1, P100)), "p1", None, ["p2"]),
        "it is used if it is the only one": (job(demand(1, K80)), "k", None, ["k"]),
        "or if the gang needs it": (job(demand(8, P100), replicas=2), "p1", None, ["p1", "p2"]),
        "or if quota rules out the others": (job(demand(1)), "k", capped(max={P100: 0}), ["k"]),
    },
)
def test_a_node_on_which_the_work_has_failed(spec, failed, quota_tree, names):
    (decision,) = decide([spec], quota_tree, status=Status(failed_nodes=(failed,)))
    assert nodes_of(decision) == names


def test_work_waits_for_a_busy_node_rather_than_return_to_one_that_failed_it():
    specs = [job(demand(8, P100))] * 2
    assert verdicts(specs, status=Status(failed_nodes=("p1",))) == [ADMIT, WAIT]


SMALL = tree(branch("r", branch("a", max={GPU: 6, K80: 3}), branch("b"), max={GPU: 9, "cpu": 20}))
PEOPLE = {"user_quota": {"gpu": 5}, "group_quota": {"gpu": 7}}
jobs = st.builds(
    lambda gpus, classes, cpu, **fields: job(demand(gpus, *classes, cpu=cpu), **fields),
    st.integers(0, 3),
    st.sampled_from([(), (K80,), (P100, K80), ("gpu.min-memory.12gi",)]),
    st.integers(1, 4),
    replicas=st.integers(1, 3),
    user=st.sampled_from(["ada", "bob"]),
    group=st.sampled_from("ab"),
)
queues = st.lists(jobs, min_size=4, max_size=10)
fleets = st.lists(
    st.tuples(st.sampled_from([K80, P100]), st.integers(1, 6)), min_size=1, max_size=4
).map(lambda cards: [node(f"n{i}", *card, cpu=8) for i, card in enumerate(cards)])


def pass_and_book(specs, nodes, ledger):
    """Each admitted pod's spec and spot."""
    pods = []
    for spec, decision in zip(
        specs, decide(specs, SMALL, nodes, ledger=ledger, **PEOPLE), strict=True
    ):
        for each in decision.placements:
            holding = Holding.of(spec, spec.pod_sets[0], f"r-{spec.namespace}", each.spot)
            ledger.put(object(), holding.charges(Tariff.of(SMALL)))
            pods.append((spec, each.spot))
    return pods


@seeded(25)
@given(queues, fleets)
def test_no_admission_passes_any_limit_or_node(specs, nodes):
    ledger, gpus, cpu = Ledger(), Counter(), Counter()
    pods = pass_and_book(specs[:2], nodes, ledger) + pass_and_book(specs[2:], nodes, ledger)
    models = {each.name: each.card(GPU).model_class for each in nodes}
    for spec, spot in pods:
        need, group, model = spec.pod_sets[0].demand, spec.namespace, models[spot.node]
        count = need.requests.get(GPU, 0)
        for scope in ("r", group, (group, spec.owner.name), (group, model), spot.node):
            gpus[scope] += count
            cpu[scope] += need.requests["cpu"]
        assert len(spot.device_ids) == count
        if count and len(need.gpus.classes) == 1:
            assert model == (K80 if need.gpus.classes == (K80,) else P100)
    limits = {"r": 9, "a": 6, "b": 7, ("a", K80): 3}
    limits |= {(group, user): 5 for group in "ab" for user in ("ada", "bob")}
    limits |= {each.name: len(each.devices) for each in nodes}
    assert all(gpus[scope] <= limit for scope, limit in limits.items())
    assert cpu["r"] <= 20_000
    assert all(cpu[name] <= 8000 for name in models)
    devices = [device for _, spot in pods for device in spot.device_ids]
    assert len(devices) == len(set(devices))


@seeded(15)
@given(queues, fleets)
def test_a_gang_is_whole_or_absent_and_the_ledger_is_left_alone(specs, nodes):
    pass_and_book(specs[:2], nodes, ledger := Ledger())
    before = deepcopy(ledger._used)
    for spec, decision in zip(specs, decide(specs, SMALL, nodes, ledger=ledger), strict=True):
        is_admitted = decision.verdict is ADMIT
        assert len(decision.placements) == (spec.pod_sets[0].count if is_admitted else 0)
        assert bool(decision.obstacles) is not is_admitted
    assert ledger._used == before


@seeded(10)
@given(queues, fleets)
def test_a_refusal_depends_on_neither_the_nodes_nor_other_work(specs, nodes):
    roomy = [node("k", K80, 16), node("p", P100, 16)]
    for spec, verdict in zip(specs, verdicts(specs, SMALL, nodes, **PEOPLE), strict=True):
        is_refused = verdict is REFUSE
        assert verdicts([spec], SMALL, [], **PEOPLE) == [REFUSE if is_refused else WAIT]
        assert verdicts([spec], SMALL, roomy, **PEOPLE) == [REFUSE if is_refused else ADMIT]


def test_a_make_of_gpu_that_moorage_does_not_know_counts_against_people_too():
    spec = job(demand(2, resource="habana.ai/gaudi"))
    [decision] = admit(Ledger(), [applicant(spec, user_quota={"gpu": 1})], site(), NOW)
    assert (decision.verdict, decision.obstacles[0].resource) == (REFUSE, "habana.ai/gaudi")
