"""The kinds of job that are queued. To add one, declare it here and give Moorage the rights."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from graphql_api.backends.resources import PODS, Resource
from graphql_api.base.documents import Document, dig
from graphql_api.base.names import shortened
from graphql_api.base.quantities import CPU, MEMORY, MIB, Resources, parse_resources, total
from graphql_api.foreign.json_patch import Pointer, at
from graphql_api.foreign.kind import End, JobKind, Part
from graphql_api.pods.observed import sighting_of
from graphql_api.workloads.model import PodPhase

_RAY_SUBMITTER = {CPU: 500, MEMORY: 200 * MIB}
_RAY_AUTOSCALER = {CPU: 500, MEMORY: 512 * MIB}
# What KubeRay takes for no limit.
_UNBOUNDED = 2**31 - 1
_LONGEST_TEXT = 1000


def _part(job: Document, name: str, pointer: Pointer, count: int = 1) -> Part:
    template = at(job, pointer)
    if not isinstance(template, dict):
        raise ValueError(f"{'.'.join(map(str, pointer))} is missing")
    return Part(name, template, pointer, count)


def _number(holder: object, field: str, default: int = 1) -> int:
    value = dig(holder, field)
    if value is not None and (not isinstance(value, int) or value < 0):
        raise ValueError(f"{field} must be a whole number, 0 or more")
    return default if value is None else value


def _reported(job: Document, field: str) -> list[Document]:
    """The entries of a list or a map in its status, which need not have a schema."""
    found = dig(job, "status", field)
    entries = (
        found.values() if isinstance(found, dict) else found if isinstance(found, list) else ()
    )
    return [each for each in entries if isinstance(each, dict)]


def _end(has_succeeded: bool, said: object) -> End:
    """An operator's words are stored, and its status need not have a schema."""
    reason, message = (
        shortened(text.replace("\0", ""), _LONGEST_TEXT) if isinstance(text, str) else None
        for text in (dig(said, "reason"), dig(said, "message"))
    )
    return End(has_succeeded, reason, message)


def _has_no_active(field: str, job: Document) -> bool:
    return not any(each.get("active") for each in _reported(job, field))


def _by_condition(success: str) -> Callable[[Document], End | None]:
    def end(job: Document) -> End | None:
        for each in _reported(job, "conditions"):
            if each.get("status") == "True" and each.get("type") in (success, "Failed"):
                return _end(each["type"] == success, each)
        return None

    return end


def _at_once(job_spec: object) -> int:
    parallelism = _number(job_spec, "parallelism")
    return min(parallelism, _number(job_spec, "completions", parallelism))


def _job_parts(job: Document) -> Iterator[Part]:
    count, completions = _at_once(job["spec"]), job["spec"].get("completions")
    left = (
        count if completions is None else completions - _number(job.get("status"), "succeeded", 0)
    )
    yield replace(_part(job, "main", ("spec", "template"), count), needed=max(0, min(count, left)))


def _job_set_parts(job: Document) -> Iterator[Part]:
    for index, each in enumerate(dig(job, "spec", "replicatedJobs") or ()):
        count = _number(each, "replicas") * _at_once(dig(each, "template", "spec"))
        pointer = ("spec", "replicatedJobs", index, "template", "spec", "template")
        yield _part(job, each.get("name") or str(index), pointer, count)


def _kubeflow_parts(field: str, job: Document) -> Iterator[Part]:
    elastic = dig(job, "spec", "elasticPolicy")
    for role, each in sorted((dig(job, "spec", field) or {}).items()):
        count = _number(each, "replicas")
        if role.lower() == "worker" and dig(elastic, "metrics"):
            # Its operator then sets up an autoscaler.
            count = max(count, _number(elastic, "maxReplicas", count))
        yield _part(job, role, ("spec", field, role, "template"), count)


def _ray_autoscaler(cluster: object) -> Resources:
    own = dig(cluster, "autoscalerOptions", "resources")
    if own is None:
        return _RAY_AUTOSCALER
    return parse_resources(dig(own, "limits")) | parse_resources(dig(own, "requests"))


def _ray_parts(
    job: Document, root: Pointer = ("spec",), *, submits: bool = False
) -> Iterator[Part]:
    cluster = at(job, root)
    scales = bool(dig(cluster, "enableInTreeAutoscaling"))
    sidecars = total(
        [_ray_autoscaler(cluster) if scales else {}, _RAY_SUBMITTER if submits else {}]
    )
    yield replace(_part(job, "head", (*root, "headGroupSpec", "template")), extra=sidecars)
    for index, group in enumerate(dig(cluster, "workerGroupSpecs") or ()):
        name = group.get("groupName") or f"workers-{index}"
        # The operator keeps to the bounds, and the autoscaler goes up to one without asking.
        most = _number(group, "maxReplicas", _UNBOUNDED)
        replicas = min(max(_number(group, "replicas"), _number(group, "minReplicas", 0)), most)
        if scales and most == _UNBOUNDED:
            raise ValueError(f"the group {name} scales without a limit; set its maxReplicas")
        count = (most if scales else replicas) * _number(group, "numOfHosts")
        yield _part(job, name, (*root, "workerGroupSpecs", index, "template"), count)


def _ray_job_parts(job: Document) -> Iterator[Part]:
    mode = dig(job, "spec", "submissionMode") or "K8sJobMode"
    yield from _ray_parts(job, ("spec", "rayClusterSpec"), submits=mode == "SidecarMode")
    if mode == "K8sJobMode" and dig(job, "spec", "submitterPodTemplate"):
        yield _part(job, "submitter", ("spec", "submitterPodTemplate"))
    elif mode == "K8sJobMode":
        yield Part("submitter", {"spec": {"containers": []}}, None, extra=_RAY_SUBMITTER)


def _ray_job_end(job: Document) -> End | None:
    said = partial(dig, job, "status")
    if said("jobDeploymentStatus") not in ("Complete", "Failed", "ValidationFailed"):
        return None
    return _end(said("jobStatus") == "SUCCEEDED", job["status"])


def _ray_job_problem(job: Document) -> str | None:
    """KubeRay will not suspend a job whose cluster outlives it."""
    is_tidy = dig(job, "spec", "shutdownAfterJobFinishes")
    return None if is_tidy else "spec.shutdownAfterJobFinishes must be true, or it cannot be held"


def _pod_end(pod: Document) -> End | None:
    if dig(pod, "status", "phase") not in ("Succeeded", "Failed"):
        return None
    seen = sighting_of(pod)
    return End(seen.phase is PodPhase.SUCCEEDED, seen.reason, seen.message, seen.exit_code)


def _kubeflow(version: str, kind: str, field: str) -> JobKind:
    return JobKind(
        resource=Resource(f"kubeflow.org/{version}", kind, f"{kind.lower()}s"),
        suspend=("spec", "runPolicy", "suspend"),
        deadline=("spec", "runPolicy", "activeDeadlineSeconds"),
        parts=partial(_kubeflow_parts, field),
        end=_by_condition("Succeeded"),
        is_quiet=partial(_has_no_active, "replicaStatuses"),
    )


POD = JobKind(
    resource=PODS,
    suspend=None,
    parts=lambda pod: [Part("main", pod, ())],
    end=_pod_end,
    is_quiet=lambda _pod: True,
)

JOB = JobKind(
    resource=Resource("batch/v1", "Job", "jobs"),
    suspend=("spec", "suspend"),
    parts=_job_parts,
    end=_by_condition("Complete"),
    is_quiet=lambda job: not (dig(job, "status", "active") or dig(job, "status", "terminating")),
    freezing=("startTime",),
)

JOB_SET = JobKind(
    resource=Resource("jobset.x-k8s.io/v1alpha2", "JobSet", "jobsets"),
    suspend=("spec", "suspend"),
    parts=_job_set_parts,
    end=_by_condition("Completed"),
    is_quiet=partial(_has_no_active, "replicatedJobsStatus"),
)

RAY_CLUSTER = JobKind(
    resource=Resource("ray.io/v1", "RayCluster", "rayclusters"),
    suspend=("spec", "suspend"),
    parts=_ray_parts,
    end=lambda _cluster: None,
    is_quiet=lambda cluster: dig(cluster, "status", "state") in ("suspended", "", None),
)

RAY_JOB = JobKind(
    resource=Resource("ray.io/v1", "RayJob", "rayjobs"),
    suspend=("spec", "suspend"),
    parts=_ray_job_parts,
    end=_ray_job_end,
    is_quiet=lambda job: dig(job, "status", "jobDeploymentStatus") in ("Suspended", "", None),
    is_exempt=lambda job: bool(dig(job, "spec", "clusterSelector")),
    problem=_ray_job_problem,
)

KINDS = (
    POD,
    JOB,
    JOB_SET,
    RAY_CLUSTER,
    RAY_JOB,
    _kubeflow("v1", "PyTorchJob", "pytorchReplicaSpecs"),
    _kubeflow("v1", "TFJob", "tfReplicaSpecs"),
    _kubeflow("v2beta1", "MPIJob", "mpiReplicaSpecs"),
)
