"""Admission with shares, mixed nodes, class quotas and namespaces' own quotas."""

from graphql_api.base.quantities import GIB
from graphql_api.identity.model import Group
from graphql_api.quota.namespace_quotas import decode_quota
from graphql_api.workloads.admit import refusal
from graphql_api.workloads.ledger import Ledger
from tests.builders import GPU, K80, NOW, P100, admit, applicant, cases, demand, job, node, site
from tests.devices.hardware import K80_CARD, P100_CARD, declared, described, dra_node

MIXED = dra_node("m", K80_CARD, K80_CARD, P100_CARD)
SHARED = dra_node("s", P100_CARD, shareable=True)
SIX = demand(1, share=6 * GIB)


def decide(needs, nodes, quotas=None, **fields):
    groups = [Group("id-video", "video", class_quotas=quotas or {})]
    waiting = [applicant(job(need), class_quotas=quotas or {}) for need in needs]
    return admit(Ledger(), waiting, site(nodes, groups=groups, **fields), NOW)


def figures(decision):
    return [(o.kind, o.scope, o.resource, o.requested, o.used, o.limit) for o in decision.obstacles]


@cases(
    "needs, nodes, numbers, words",
    {
        "a full card": (
            [SIX] * 3,
            [SHARED],
            ("cluster", "gpuMemory", 6 * GIB, 12 * GIB, 16 * GIB),
            "has 16Gi, with 12Gi in use",
        ),
        "a shared card is not to be had whole": (
            [SIX, demand(1, P100)],
            [SHARED],
            (P100, GPU, 1, 1, 1),
            "with 1 in use",
        ),
        "a share that no card holds": (
            [demand(1, share=17 * GIB)],
            [SHARED],
            ("cluster", GPU, 1, 0, 0),
            "can give a share of 17Gi",
        ),
        "two shares need two cards": (
            [demand(2, share=GIB)],
            [SHARED],
            ("cluster", GPU, 2, 0, 1),
            "node has 1",
        ),
        "only the class's own cards count": (
            [demand(2, K80), demand(1, K80)],
            [MIXED],
            (K80, GPU, 1, 2, 2),
            "have 2, with 2 in use",
        ),
        "nor do withdrawn ones": (
            [demand(2, K80)],
            [described(MIXED, {"device": "gpu-0", "withdrawn": True})],
            (K80, GPU, 2, 0, 1),
            "node has 1",
        ),
        "nor uncertain ones": (
            [demand(1, K80)],
            [node(card=K80, labels={f"{GPU}.count": "1"})],
            (K80, GPU, 1, 0, 0),
            "cannot be told apart",
        ),
        "two time slices may be one card": (
            [demand(2)],
            [node(card=K80, labels={f"{GPU}.replicas": "4"})],
            ("cluster", GPU, 2, 0, 0),
            "only one time slice",
        ),
    },
)
def test_the_last_request_waits_and_says_why(needs, nodes, numbers, words):
    *others, last = decide(needs, nodes)
    assert all(each.placements for each in others)
    assert figures(last) == [("CAPACITY", *numbers)]
    assert words in last.summary


def test_each_of_a_pods_mixed_cards_counts_against_its_own_class():
    hosts = [dra_node(name, K80_CARD, P100_CARD) for name in "ab"]
    first, second = decide([demand(2)] * 2, hosts, {K80: 2, P100: 1})
    assert {card.model_class for card in first.placements[0].spot.mixed_cards} == {K80, P100}
    assert figures(second) == [("GROUP_QUOTA", "video", P100, 1, 1, 1)]


def test_a_class_gives_its_share_unless_the_instance_type_has_one():
    needs = [demand(1, "half"), demand(1, "half", share=GIB)]
    decisions = decide(needs, [SHARED], classes=declared(half={"memoryShare": "8Gi"}))
    assert [each.placements[0].spot.share for each in decisions] == [8 * GIB, GIB]


def test_a_slices_class_finds_it_under_either_mig_strategy():
    single = node("single", labels={f"{GPU}.product": "A100-MIG-1g.5gb"}, offers={GPU: "1"})
    mixed = node("mixed", labels={f"{GPU}.product": "A100"}, offers={"nvidia.com/mig-1g.5gb": "1"})
    decisions = decide([demand(1, "nvidia.a100.mig.1g.5gb")] * 2, [single, mixed])
    assert {(d.placements[0].spot.node, d.placements[0].spot.resource) for d in decisions} == {
        ("single", None),
        ("mixed", "nvidia.com/mig-1g.5gb"),
    }


def test_only_new_work_is_refused_where_nothing_can_share():
    asking, cluster = applicant(job(SIX)), site([MIXED])
    assert "can be shared" in refusal(asking, cluster, is_new=True).summary
    assert refusal(asking, cluster) is None


@cases(
    "spec, used, host, admitted",
    {
        "pods": ({"hard": {"count/pods": "2"}}, {}, MIXED, 2),
        "what Kubernetes has counted": ({"hard": {"cpu": "3"}}, {"cpu": "2500m"}, MIXED, 0),
        "limits": ({"hard": {"limits.memory": "1Gi"}}, {}, MIXED, 1),
        "claims": ({"hard": {"count/resourceclaims.resource.k8s.io": "1"}}, {}, MIXED, 1),
        "a plugin's cards": ({"hard": {f"requests.{GPU}": "1"}}, {}, node(card=K80), 1),
        "which claims do not count as": ({"hard": {f"requests.{GPU}": "1"}}, {}, MIXED, 3),
        "a key that Kubernetes ignores": ({"hard": {f"limits.{GPU}": "1"}}, {}, node(card=K80), 3),
        "a scope that is not ours": (
            {"hard": {"pods": "0"}, "scopes": ["BestEffort"]},
            {},
            MIXED,
            3,
        ),
        "one that is": ({"hard": {"pods": "0"}, "scopes": ["NotTerminating"]}, {}, MIXED, 0),
    },
)
def test_a_namespaces_quota_on(spec, used, host, admitted):
    metadata = {"name": "own", "namespace": "video"}
    quota = decode_quota({"metadata": metadata, "spec": spec, "status": {"used": used}})
    decisions = decide([demand(1)] * 3, [host], namespace_quotas={"video": [quota]})
    kinds = [[each.kind for each in decision.obstacles] for decision in decisions]
    assert kinds == [[]] * admitted + [["NAMESPACE_QUOTA"]] * (3 - admitted)
