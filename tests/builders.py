"""Small objects for the tests that need no cluster."""

import itertools
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import settings
from hypothesis import strategies as st

from graphql_api.base.quantities import GIB
from graphql_api.definitions.reader import Reader
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import Demand, Gpus
from graphql_api.devices.nodes import decode_node
from graphql_api.identity.directory import Directory
from graphql_api.identity.model import Group, User
from graphql_api.quota.accounts import Level, Scope
from graphql_api.quota.tree import decode_tree
from graphql_api.workloads.applicant import Applicant
from graphql_api.workloads.decision import Decision, Placement, Verdict
from graphql_api.workloads.holding import Tariff
from graphql_api.workloads.ledger import Ledger
from graphql_api.workloads.model import Status, Workload
from graphql_api.workloads.rights import applicant_for
from graphql_api.workloads.site import Hardware, Site
from graphql_api.workloads.spec import Party, PodSet, WorkloadKind, WorkloadSpec
from graphql_api.workloads.steps import at_once
from graphql_api.workloads.survey import Survey
from graphql_api.workloads.transitions import after_decision

NOW = datetime(2030, 1, 1, tzinfo=UTC)
_SERIALS = itertools.count(1)
GPU = "nvidia.com/gpu"
K80, P100, T4 = "nvidia.tesla.k80", "nvidia.tesla.p100", "nvidia.tesla.t4"
_CARDS = {
    K80: ("Tesla-K80", 11441),
    P100: ("Tesla-P100-PCIE-16GB", 16384),
    T4: ("Tesla-T4", 15360),
}


def seeded(examples=50):
    return settings(derandomize=True, database=None, deadline=None, max_examples=examples)


def cases(names, table):
    """Parametrizes a test from a table whose keys say what each case shows."""
    return pytest.mark.parametrize(names, list(table.values()), ids=list(table))


def json_values(keys=("a", "b", "c"), words=("", "x"), *, nulls=True):
    scalars = st.sampled_from([*words, 0, 1, -1, 0.5, 1e300, 2**63, True, False, *[None] * nulls])
    return st.recursive(
        scalars,
        lambda inner: (
            st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(keys), inner, max_size=4)
        ),
        max_leaves=6,
    )


def stored(spec, **metadata):
    """A definition as Kubernetes returns it."""
    return {"metadata": {"name": "sample", "uid": "u-1", **metadata}, "spec": spec}


def branch(name, *children, **fields):
    """A node of a quota tree. A leaf holds the namespace of its own name."""
    below = {"children": list(children)} if children else {"namespaces": [name.lower()]}
    return {"name": name, **below, **fields}


def tree(root):
    return decode_tree(Reader(stored({"root": root})))


def example_tree():
    """Three departments, of which `algorithm` promises its teams more than it has."""

    def team(name, least, most, *children, **fields):
        def amounts(cpu, gib, gpus):
            return {"cpu": cpu, "memory": f"{gib}Gi", GPU: gpus}

        return branch(name, *children, min=amounts(*least), max=amounts(*most), **fields)

    text = team("text", (40, 15, 8), (40, 30, 10), namespaces=["text1", "text2"])
    video = team("video", (12, 12, 2), (14, 14, 4))
    test = team("test", (30, 15, 2), (50, 30, 4), namespaces=["test1", "test2"])
    departments = (
        team("devops", (20, 10, 4), (40, 20, 8)),
        team("algorithm", (50, 25, 10), (80, 50, 14), text, video),
        team("infrastructure", (30, 15, 2), (50, 30, 4), test),
    )
    return tree(team("root", (100, 50, 16), (100, 50, 16), *departments))


def node(name="n1", card=None, gpus=4, *, cpu=32, labels=(), offers=(), ready="True", **spec):
    allocatable, marks = {"cpu": str(cpu), "memory": "128Gi", "pods": "110"}, {}
    if card:
        model, mib = _CARDS[card]
        allocatable[GPU] = str(gpus)
        marks = {f"{GPU}.product": model, f"{GPU}.memory": str(mib)}
    status = {
        "allocatable": allocatable | dict(offers),
        "conditions": [{"type": "Ready", "status": ready}],
    }
    metadata = {"name": name, "labels": marks | dict(labels)}
    return decode_node({"metadata": metadata, "spec": spec, "status": status})


def site(nodes=(), quota_tree=None, *, classes=None, groups=(), **fields):
    tariff = Tariff.of(quota_tree, classes, groups, fields.get("namespace_quotas", ()))
    return Site(tariff, Hardware(Fleet(nodes, classes)), **fields)


def in_use(by_node):
    """A ledger with these amounts on each node."""
    ledger = Ledger()
    ledger.put("others", {Scope(Level.NODE, name): used for name, used in by_node.items()})
    return ledger


def demand(gpus=0, *classes, cpu=1, resource=GPU, share=None, **fields):
    requests = {"cpu": cpu * 1000, "memory": GIB} | ({resource: gpus} if gpus else {})
    return Demand(requests, Gpus(resource, gpus, classes, share) if gpus else None, **fields)


def job(
    need=None,
    *,
    replicas=1,
    limits=(),
    template=(),
    user="ada",
    group="video",
    locality=None,
    **fields,
):
    """A spec. Its group runs in the namespace of the group's name."""
    need = need or demand()
    pods = PodSet(
        "main", replicas, need, {**need.requests, **dict(limits)}, dict(template), locality
    )
    return WorkloadSpec(
        kind=WorkloadKind.JOB,
        owner=Party(f"id-{user}", user),
        group=Party(f"id-{group}", group),
        namespace=group,
        pod_sets=(pods,),
        **fields,
    )


def gang(auxiliary=(), **roles):
    """A spec. Each role is a demand and a count."""
    pod_sets = (
        replace(job(need, replicas=count).pod_sets[0], name=name, is_auxiliary=name in auxiliary)
        for name, (need, count) in roles.items()
    )
    return replace(job(), pod_sets=tuple(pod_sets))


def realm(spec, *others, **group_fields):
    """A directory in which the spec's owner is a member of its group, and of `others`."""
    directory = Directory("everyone")
    groups = [Group(spec.group.id, spec.group.name, **group_fields), *others]
    directory.put_groups(groups)
    member_of = [group.id for group in groups if group.name != "everyone"]
    directory.put_user(User(spec.owner.id, spec.owner.name), member_of, is_admin=False)
    return directory


def applicant(spec, quota_tree=None, status=None, **group_fields):
    """Each is younger than those made before it."""
    serial = next(_SERIALS)
    blank = Applicant(id=f"w{serial}", serial=serial, spec=spec, status=status or Status())
    return applicant_for(blank, realm(spec, **group_fields), quota_tree)


def queued(spec):
    return Workload(id="w1", spec=spec, created_at=NOW, status=Status())


def admitted(workload, *spots, now=NOW, **group_fields):
    """The workload with a new attempt, which has a pod on each of `spots`."""
    placements = tuple(
        Placement(pods.name, index, spot)
        for (pods, index), spot in zip(workload.spec.pods(), spots, strict=False)
    )
    decision = Decision(Verdict.ADMIT, "It fits.", placements=placements)
    return after_decision(workload, applicant(workload.spec, **group_fields), decision, now)


def admit(ledger, waiting, site, now):
    """A decision for each of `waiting`, with its position. The ledger is left as it is."""
    return [*at_once(Survey(ledger, site, now).of_all(waiting)).values()]
