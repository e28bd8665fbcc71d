"""What a gang's members are told, and what a gang scheduler is."""

from dataclasses import replace

import pytest

from graphql_api.base.errors import BadInput
from graphql_api.base.names import DNS_LABEL
from graphql_api.base.quantities import GIB
from graphql_api.devices.fleet import Fleet
from graphql_api.devices.model import Spot, Via
from graphql_api.pods.manifest import Supplies, pod_manifest
from graphql_api.pods.observed import Origin
from graphql_api.pods.pod_groups import PodGroupKind, PodGroups
from graphql_api.pods.request import LaunchRequest
from graphql_api.pods.roles import check_roles
from graphql_api.pods.template import SecretVariable, Template
from tests.builders import GPU, admitted, cases, demand, gang, job, queued
from tests.pods.test_manifest import built, environment

TRAINING = gang(ps=(demand(), 1), **{"gpu-worker": (demand(4), 2)})
ROLE = LaunchRequest(group="video", instance_type="small", image="base")


def member(spec, rank, *, id_="w1", attempt=1, **template):
    encoded = Template(image="base:1", **template).encode()
    spec = replace(spec, pod_sets=tuple(replace(p, template=encoded) for p in spec.pod_sets))
    workload = admitted(replace(queued(spec), id=id_), *[Spot("n1")] * (rank + 1))
    while workload.attempt.number < attempt:
        workload = admitted(workload, *[Spot("n1")] * (rank + 1))
    supplies = Supplies({"vault": "vault"})
    pod = pod_manifest(workload, workload.attempt, workload.attempt.pods[rank], supplies, Fleet())
    return pod["spec"]


def variables(*args, **kwargs):
    return environment(member(*args, **kwargs)["containers"][0])


def test_ranks_run_through_the_roles_and_torchrun_gets_a_process_for_each_gpu():
    told = [variables(TRAINING, rank) for rank in range(3)]
    own = ("RANK", "PET_NODE_RANK", "PET_NPROC_PER_NODE", "MOORAGE_ROLE", "MOORAGE_REPLICA")
    assert [[each[name] for name in own] for each in told] == [
        ["0", "0", "1", "ps", "0"],
        ["1", "1", "4", "gpu-worker", "0"],
        ["2", "2", "4", "gpu-worker", "1"],
    ]
    shared = {
        "WORLD_SIZE": "3",
        "PET_NNODES": "3",
        "MASTER_ADDR": "w1-1-ps-0.w1-1",
        "PET_MASTER_ADDR": "w1-1-ps-0.w1-1",
        "MASTER_PORT": "29500",
        "PET_MASTER_PORT": "29500",
        "MOORAGE_HOSTS_PS": "w1-1-ps-0.w1-1",
        "MOORAGE_HOSTS_GPU_WORKER": "w1-1-gpu-worker-0.w1-1,w1-1-gpu-worker-1.w1-1",
    }
    assert all(each.items() >= shared.items() for each in told)


def test_each_attempt_has_names_of_its_own():
    master = member(TRAINING, 0, attempt=2)
    assert (master["hostname"], master["subdomain"]) == ("w1-2-ps-0", "w1-2")
    assert variables(TRAINING, 2, attempt=2)["MASTER_ADDR"] == "w1-2-ps-0.w1-2"


def test_a_users_variable_wins_and_torchrun_follows_the_address():
    given = {"MASTER_ADDR": "elsewhere", "MASTER_PORT": "1234", "PET_NPROC_PER_NODE": "1"}
    followed = {"PET_MASTER_ADDR": "elsewhere", "PET_MASTER_PORT": "1234", "PET_NNODES": "3"}
    assert variables(TRAINING, 1, variables=given).items() >= (given | followed).items()


def test_a_secret_variable_wins_too():
    pod = member(TRAINING, 1, secret_variables=(SecretVariable("RANK", "vault", "rank"),))
    [rank] = (each for each in pod["containers"][0]["env"] if each["name"] == "RANK")
    assert "value" not in rank


def test_a_features_variables_may_be_reserved_and_yield_to_none():
    own = {"MOORAGE_SLICE_START": "then", "A": "feature"}
    assert variables(job(), 0, own_variables=own, variables={"A": "user"}).items() >= own.items()


def test_a_single_pod_gets_none_of_it():
    _, spec, container = built(job(demand(4)))
    assert not spec.keys() & {"hostname", "subdomain"}
    assert set(environment(container)) == {
        "MOORAGE_WORKLOAD",
        "MOORAGE_REPLICA",
        "MOORAGE_REPLICAS",
    }


def test_the_largest_gang_has_valid_names_and_no_lists():
    pod = member(gang(**{"r" * 16: (demand(), 1000)}), 999, id_="stage-" + "x" * 12)
    assert DNS_LABEL.allows(pod["hostname"])
    assert not [name for name in environment(pod["containers"][0]) if "HOSTS" in name]
    assert variables(job(replicas=256), 0)["MOORAGE_HOSTS_MAIN"].count(",") == 255


@cases(
    "spot, devices",
    {
        "whole cards": (Spot("n1"), {GPU: "8"}),
        "under the node's name for them": (Spot("n1", resource="a.io/mig"), {"a.io/mig": "8"}),
        "a claim is no resource": (Spot("n1", via=Via.DRA), {}),
        "nor is HAMi's memory": (Spot("n1", via=Via.HAMI, share=GIB), {GPU: "8"}),
    },
)
def test_a_pod_group_asks_for_all_members_and_only_for_what_nodes_offer(spot, devices):
    attempt = admitted(queued(TRAINING), Spot("n1"), spot, spot).attempt
    service = {"metadata": {"name": "w1-1", "uid": "u"}}
    groups = PodGroups(PodGroupKind.COSCHEDULING)
    assert groups.manifest(TRAINING, Origin("w1", 1), attempt, service)["spec"] == {
        "minMember": 3,
        "minResources": {"cpu": "3", "memory": "3Gi", **devices},
    }


def test_the_site_can_name_its_scheduler():
    pod = PodGroups(PodGroupKind.COSCHEDULING, "second").member({}, Origin("w1", 1))
    assert pod["spec"] == {"schedulerName": "second"}


@cases(
    "roles, words",
    {
        "none": ({}, "between 1 and 8"),
        "too many": (dict.fromkeys("abcdefghi", ROLE), "between 1 and 8"),
        "a long name": ({"r" * 17: ROLE}, "at most 16"),
        "a name that no host can have": ({"PS": ROLE}, "lower-case"),
        "a bad request": ({"a": ROLE, "b": replace(ROLE, replicas=0)}, "replicas"),
        "too many pods": (dict.fromkeys("ab", replace(ROLE, replicas=501)), "1000 replicas"),
        "nothing to wait for": ({"ps": replace(ROLE, is_auxiliary=True)}, "all auxiliary"),
    },
)
def test_roles_that_cannot_be_a_gang_are_refused(roles, words):
    with pytest.raises(BadInput, match=words):
        check_roles(roles)
