"""What a foreign job and its pods mean for the attempt that admitted it. No I/O.

Its operator replaces the pods that fail or are lost, so only the job's own state ends an attempt.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from graphql_api.foreign.job import ForeignJob
from graphql_api.foreign.sizing import outgrows
from graphql_api.workloads.driver import Sighting
from graphql_api.workloads.model import Attempt, Ending, Phase, PodPhase, Workload

CHANGED = "Changed"
DELETED = "Deleted"
STARTED_BY_OTHERS = "StartedByOthers"

_DELETED = Ending(Phase.CANCELLED, DELETED, "Its object was deleted.")
_CHANGED = Ending(Phase.CANCELLED, CHANGED, "Its object was changed, and is queued anew.")
_STARTED_BY_OTHERS = Ending(
    Phase.CANCELLED, STARTED_BY_OTHERS, "Somebody else released it. Its pods count as they run."
)


@dataclass(frozen=True, kw_only=True)
class Scene:
    workload: Workload
    # As it was last seen.
    job: ForeignJob | None
    is_gone: bool

    @property
    def attempt(self) -> Attempt:
        assert self.workload.attempt
        return self.workload.attempt

    @property
    def is_released(self) -> bool:
        """By the latest attempt. Its owner may have suspended it since."""
        note, attempt = self.job.release if self.job else None, self.workload.attempt
        if note is None or attempt is None:
            return False
        return (note.workload, note.attempt) == (self.workload.id, attempt.number)

    @property
    def is_running(self) -> bool:
        return self.is_released and self.is_let_go

    @property
    def is_let_go(self) -> bool:
        """Whether its operator keeps its pods going, whoever released it."""
        job = self.job
        return bool(job and not (job.is_held or job.end or job.is_deleted or self.is_gone))


def ending(scene: Scene) -> Ending | None:
    """Why the workload must end, whether it waits or runs, whatever its pods do."""
    job, spec = scene.job, scene.workload.spec
    # A pod that is deleted ends for that reason. A job may be deleted for having ended.
    if job and job.end and not (job.is_deleted and spec.runs_once):
        outcome = Phase.SUCCEEDED if job.end.has_succeeded else Phase.FAILED
        is_open = scene.workload.open_attempt is not None
        return None if is_open else Ending(outcome, job.end.reason, job.end.message)
    if job is None or scene.is_gone or job.is_deleted:
        return _DELETED
    if not scene.is_released:
        if not job.is_held:
            return _STARTED_BY_OTHERS
        is_same = job.fingerprint == spec.request["fingerprint"]
        return None if is_same and not (job.problem or job.is_exempt) else _CHANGED
    if scene.workload.open_attempt is None or spec.runs_once:
        return None
    places = Counter(pod.placement.pod_set for pod in scene.attempt.pods if pod.holds_quota)
    return _CHANGED if job.is_held or outgrows(job, spec, places) else None


def sightings(
    scene: Scene, pods: Mapping[str, Sighting], *, has_progressed: bool
) -> dict[str, Sighting]:
    """One for each place that is in use. `pods` are the live ones, by their place."""
    job, attempt, spec = scene.job, scene.attempt, scene.workload.spec
    blank = Sighting(uid=spec.request["uid"], phase=PodPhase.RUNNING)
    if job and job.end:
        phase = PodPhase.SUCCEEDED if job.end.has_succeeded else PodPhase.FAILED
        end = replace(blank, phase=phase, reason=job.end.reason, message=job.end.message)
        end = replace(end, exit_code=job.end.exit_code, is_deleted=job.is_deleted)
        return {
            place.name: replace(end, node=pods.get(place.name, place).node)
            for place in attempt.pods
        }
    if job and scene.is_running:
        has_begun = has_progressed or attempt.started_at is not None
        return dict(_of_running(job, attempt, blank, pods, has_begun=has_begun))
    if scene.is_let_go:
        return {}  # Somebody else has released it, so its pods will not go.
    stopping = {name: replace(blank, phase=pod.phase, node=pod.node) for name, pod in pods.items()}
    was_started = scene.is_released or any(place.uid for place in attempt.pods)
    # Until its operator has acted, it may create more. A pod on a lost node never says more.
    has_acted = job is None or job.is_quiet or any(pod.is_deleted for pod in pods.values())
    if was_started and not (has_acted or scene.is_gone):
        return {place.name: replace(blank, phase=place.phase) for place in attempt.pods} | stopping
    return stopping if was_started else {}


def _of_running(
    job: ForeignJob,
    attempt: Attempt,
    blank: Sighting,
    pods: Mapping[str, Sighting],
    *,
    has_begun: bool,
) -> Iterator[tuple[str, Sighting]]:
    """It has started once a pod runs and none waits. Some roles get their pods only later."""
    is_up = has_begun or any(pod.phase is PodPhase.RUNNING for pod in pods.values())
    needed = {role.name: max(role.needed, 1) for role in job.roles}
    spare = Counter(place.placement.pod_set for place in attempt.pods if place.holds_quota)
    spare.subtract(needed)
    for place in reversed(attempt.pods):
        role, pod = place.placement.pod_set, pods.get(place.name)
        if not place.holds_quota:
            continue
        if pod and pod.phase is PodPhase.PENDING and not has_begun:
            waiting = replace(blank, phase=pod.phase, node=pod.node)
            yield place.name, replace(waiting, reason=pod.reason, message=pod.message)
        elif pod is None and spare[role] > 0 and needed:
            # The job needs fewer pods by now. One that cannot be read has no roles, and keeps all.
            spare[role] -= 1
            yield place.name, replace(blank, phase=PodPhase.SUCCEEDED, node=place.node)
        else:
            phase = PodPhase.RUNNING if is_up else PodPhase.PENDING
            yield place.name, replace(blank, phase=phase, node=pod.node if pod else None)
