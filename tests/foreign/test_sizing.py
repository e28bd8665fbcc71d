"""What each kind of job is charged, and when it has ended."""

import pytest
from hypothesis import given

from graphql_api.base.documents import merged
from graphql_api.base.quantities import GIB, MIB
from graphql_api.devices.sources.dra import gpus_wanted
from graphql_api.foreign.job import PRIORITY
from graphql_api.foreign.kinds import KINDS
from graphql_api.foreign.sizing import Defaults, spec_of
from graphql_api.quota.written import PREEMPTIBLE
from tests.builders import GPU, cases, json_values, seeded
from tests.foreign.objects import seen, workload_of
from tests.support.foreign import (
    claiming,
    held_pod,
    job,
    manifest,
    ray_cluster_spec,
    ray_job,
    template,
)


def roles(**counts):
    return {role: {"replicas": n, "template": template()} for role, n in counts.items()}


def job_set(*jobs):
    replicated = [
        {"name": name, "replicas": replicas, "template": {"spec": {"template": template(), **spec}}}
        for name, replicas, spec in jobs
    ]
    return manifest("JobSet", {"replicatedJobs": replicated})


def scaling(**group):
    return manifest("RayCluster", ray_cluster_spec(**group) | {"enableInTreeAutoscaling": True})


@cases(
    "wanted, counts, requests",
    {
        "a Job's GPUs are in its limits": (job(parallelism=3), {"main": 3}, {GPU: 3}),
        "no more pods than completions": (job(parallelism=5, completions=2), {"main": 2}, {GPU: 2}),
        "near its end": (
            job(parallelism=4, completions=6) | {"status": {"succeeded": 5}},
            {"main": 1},
            {GPU: 1},
        ),
        "a pod": (
            merged(held_pod(), {"spec": {"containers": [{"resources": {"requests": {GPU: 2}}}]}}),
            {"main": 1},
            {GPU: 2},
        ),
        "a RayJob has a submitter": (
            ray_job(workers=3),
            {"head": 1, "gpu": 3, "submitter": 1},
            {GPU: 3, "cpu": 1500, "memory": 200 * MIB},
        ),
        "or has it in its head": (
            ray_job(submissionMode="SidecarMode"),
            {"head": 1, "gpu": 2},
            {GPU: 2, "cpu": 1500, "memory": 200 * MIB},
        ),
        "or has none": (
            ray_job(workers=0, submissionMode="HTTPMode"),
            {"head": 1},
            {"cpu": 1000},
        ),
        "hosts multiply": (
            manifest("RayCluster", ray_cluster_spec(2, numOfHosts=4)),
            {"head": 1, "gpu": 8},
            {GPU: 8, "cpu": 1000},
        ),
        "an autoscaler may take its most": (
            scaling(maxReplicas=5),
            {"head": 1, "gpu": 5},
            {GPU: 5, "cpu": 1500, "memory": 512 * MIB},
        ),
        "and have a size of its own": (
            merged(
                scaling(maxReplicas=1),
                {"spec": {"autoscalerOptions": {"resources": {"limits": {"cpu": 2}}}}},
            ),
            {"head": 1, "gpu": 1},
            {GPU: 1, "cpu": 3000},
        ),
        "so may that of a PyTorchJob": (
            manifest(
                "PyTorchJob",
                {
                    "pytorchReplicaSpecs": roles(Worker=2),
                    "elasticPolicy": {"maxReplicas": 4, "metrics": [{"type": "Resource"}]},
                },
            ),
            {"worker": 4},
            {GPU: 4},
        ),
        "names are fit for a place": (
            job_set(("a\0b", 1, {}), ("x" * 60, 1, {}), ("x" * 61, 1, {})),
            {"a-b-59b271ae1b": 1, "x" * 18: 1, "x" * 18 + "-3": 1},
            {GPU: 3},
        ),
        "a JobSet": (
            job_set(("driver", 1, {}), ("workers", 2, {"parallelism": 4, "completions": 3})),
            {"driver": 1, "workers": 6},
            {GPU: 7},
        ),
        "a PyTorchJob": (
            manifest("PyTorchJob", {"pytorchReplicaSpecs": roles(Master=None, Worker=3)}),
            {"master": 1, "worker": 3},
            {GPU: 4},
        ),
        "a TFJob": (
            manifest("TFJob", {"tfReplicaSpecs": roles(PS=2, Worker=2, Evaluator=0)}),
            {"ps": 2, "worker": 2},
            {GPU: 4},
        ),
        "an MPIJob": (
            manifest("MPIJob", {"mpiReplicaSpecs": roles(Launcher=1, Worker=2)}),
            {"launcher": 1, "worker": 2},
            {GPU: 3},
        ),
        "roles of one name stay apart": (
            job_set(("a", 1, {}), ("A", 2, {}), ("a-2", 1, {})),
            {"a": 1, "a-2": 2, "a-2-3": 1},
            {GPU: 4},
        ),
    },
)
def test_its_pods(wanted, counts, requests):
    spec = workload_of(wanted).spec
    assert {each.name: each.count for each in spec.pod_sets} == counts
    assert spec.requests == requests


def cores(amount, side="requests", **more):
    return {"resources": {side: {"cpu": amount}}, **more}


RANGE = {"default": {"cpu": "4", "memory": "2Gi"}, "defaultRequest": {"cpu": "1", "memory": "1Gi"}}
RUNTIME = {"overhead": {"podFixed": {"cpu": "250m"}}}


@cases(
    "spec, defaults, requests",
    {
        "start-up outweighs the steady state": (
            {
                "containers": [cores(2), cores(1)],
                "initContainers": [cores(5), cores(1, restartPolicy="Always"), cores(4.5)],
                "runtimeClassName": "sandbox",
            },
            Defaults(runtimes={"sandbox": RUNTIME}),
            {"cpu": 5750},
        ),
        "its own limit goes before the default request": (
            {"containers": [cores(3, "limits"), {}]},
            Defaults((RANGE,)),
            {"cpu": 4000, "memory": 2 * GIB},
        ),
        "a pod's request replaces its containers'": (
            {"containers": [cores(1)], **cores(2)},
            None,
            {"cpu": 2000},
        ),
        "a pod's limit counts if they ask for none": (
            {"containers": [{}], **cores(2, "limits")},
            None,
            {"cpu": 2000},
        ),
        "but not if they do": (
            {"containers": [cores(1)], **cores(2, "limits")},
            None,
            {"cpu": 1000},
        ),
    },
)
def test_a_template_asks_for_what_its_pods_will(spec, defaults, requests):
    assert workload_of(job(pods={"spec": spec}), defaults).spec.requests == requests


def claim_spec(*requests):
    named = ({"name": f"r{n}", **each} for n, each in enumerate(requests))
    return {"devices": {"requests": list(named)}}


def cards(device_class="gpu.nvidia.com", **fields):
    return {"deviceClassName": device_class, **fields}


@cases(
    "requests, gpus",
    {
        "one by default": ([{"exactly": cards()}], 1),
        "requests add up": ([{"exactly": cards(count=2)}, {"exactly": cards()}], 3),
        "the most of a choice": ([{"firstAvailable": [cards(count=1), cards(count=4)]}], 4),
        "other devices are not GPUs": ([{"exactly": cards("nic.example.com")}], None),
        "watching takes none": ([{"exactly": cards(adminAccess=True)}], None),
    },
)
def test_the_gpus_of_its_claims_are_charged(requests, gpus):
    defaults = Defaults(claims=lambda _field, _name: gpus_wanted(claim_spec(*requests)))
    spec = workload_of(job(pods=claiming("cards"), parallelism=2), defaults).spec
    assert spec.requests.get(GPU) == (gpus and 2 * gpus)


@cases(
    "found, words",
    {
        "a missing one": (None, 'the ResourceClaimTemplate "cards" does not exist'),
        "all": (gpus_wanted(claim_spec({"exactly": cards(allocationMode="All")})), "give a count"),
    },
)
def test_a_claim_of_unknown_size_is_not_queued(found, words):
    with pytest.raises(ValueError, match=words):
        workload_of(job(pods=claiming("cards")), Defaults(claims=lambda _field, _name: found))


def test_its_marks_reach_the_workload():
    metadata = {"annotations": {PRIORITY: "9"}, "labels": {PREEMPTIBLE: "false"}}
    spec = workload_of(job(metadata=metadata, activeDeadlineSeconds=60)).spec
    assert (spec.priority, spec.evictable, spec.deadline_seconds) == (9, False, 60)


def test_a_deadline_past_all_dates_is_none():
    assert workload_of(job(activeDeadlineSeconds=2**63 - 1)).spec.deadline_seconds is None


def problem_of(wanted):
    found = seen(wanted)
    try:
        spec_of(found, Defaults())
    except ValueError as error:
        return str(error)
    return found.problem


@cases(
    "wanted, words",
    {
        "no pods": (job(parallelism=0), "between 1 and 5000 pods"),
        "too many": (job(parallelism=10**6), "between 1 and 5000 pods"),
        "a count in words": (ray_job(workers="two"), "replicas must be a whole number"),
        "no head": (manifest("RayCluster", {}), "spec.headGroupSpec.template is missing"),
        "no bound": (scaling(), "set its maxReplicas"),
        "a cluster that stays": (ray_job(shutdownAfterJobFinishes=False), "must be true"),
        "a priority in words": (job(metadata={"annotations": {PRIORITY: "high"}}), "whole number"),
        "no quantity": (job(pods=template(limits={"cpu": "lots"})), "main pods, 'lots' is not"),
        "GPUs past counting": (job(pods=template(10**12)), "must be at most 1024"),
        "half a GPU": (job(pods=template(0.5)), "cannot be split"),
        "a list for a selector": (job(pods=template(nodeSelector=["a"])), "are malformed"),
    },
)
def test_what_cannot_be_queued_says_why(wanted, words):
    assert words in problem_of(wanted)


FIELDS = (
    *("template", "spec", "containers", "resources", "limits", "affinity", "tolerations"),
    *("rayClusterSpec", "headGroupSpec", "workerGroupSpecs", "replicatedJobs", "replicas"),
    *("mpiReplicaSpecs", "conditions", "replicaStatuses", "replicatedJobsStatus"),
)


@pytest.mark.parametrize("kind", [kind.name for kind in KINDS[2:5]] + ["MPIJob"])
@seeded(25)
@given(spec=json_values(FIELDS), status=json_values(FIELDS))
def test_an_object_without_a_schema_has_a_problem_and_breaks_nothing(kind, spec, status):
    assert problem_of(manifest(kind, spec) | {"status": status})


def condition(name):
    return {"conditions": [{"type": "Created", "status": "True"}, {"type": name, "status": "True"}]}


@cases(
    "kind, status, has_succeeded",
    {
        "a complete Job": ("Job", condition("Complete"), True),
        "one that is about to fail": ("Job", condition("FailureTarget"), None),
        "a JobSet": ("JobSet", condition("Completed"), True),
        "a TFJob": ("TFJob", condition("Succeeded"), True),
        "an MPIJob": ("MPIJob", condition("Failed"), False),
        "a RayJob": ("RayJob", {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}, True),
        "a stopped one": (
            "RayJob",
            {"jobDeploymentStatus": "Complete", "jobStatus": "STOPPED"},
            False,
        ),
        "one that is cleaning up": ("RayJob", {"jobStatus": "SUCCEEDED"}, None),
        "a RayCluster never ends": ("RayCluster", condition("Failed"), None),
    },
)
def test_its_end(kind, status, has_succeeded):
    end = seen(manifest(kind, {}) | {"status": status}).end
    assert (end and end.has_succeeded) is has_succeeded


def test_an_operators_last_words_are_fit_to_be_stored():
    status = {"jobDeploymentStatus": "Failed", "reason": {"code": 7}, "message": "\0" + "x" * 9999}
    end = seen(ray_job() | {"status": status}).end
    assert (end.reason, end.message) == (None, "x" * 999 + "…")
