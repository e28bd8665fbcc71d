"""What happens next in a generation. No I/O."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime

from graphql_api.base.errors import Conflict
from graphql_api.base.names import new_id
from graphql_api.identity.model import Group
from graphql_api.pipelines.generation import (
    Generation,
    GenerationPhase,
    PondsPhase,
    StagePhase,
    StageRun,
)
from graphql_api.pipelines.model import SyncSet
from graphql_api.pipelines.order import earlier_than
from graphql_api.pipelines.slices import Slice
from graphql_api.pipelines.sync_sets import Vouched
from graphql_api.workloads.model import Phase, Status
from graphql_api.workloads.spec import Party


def begun(vouched: Vouched, group: Group, namespace: str, span: Slice, now: datetime) -> Generation:
    return Generation(
        id=f"gen-{new_id()}",
        sync_set=vouched.name,
        sync_set_uid=vouched.uid,
        owner_id=vouched.owner_id,
        group=Party(group.id, group.name),
        namespace=namespace,
        slice=span,
        created_at=now,
        stages=_planned(vouched.value),
        ponds=PondsPhase.KEPT if vouched.value.ponds else PondsPhase.NONE,
    )


def due(generation: Generation) -> list[StageRun]:
    """Those whose turn it is. One that does not depend on a failed stage still gets its turn."""
    if generation.is_cancelled:
        return []
    done = {each.name for each in generation.stages if each.phase is StagePhase.SUCCEEDED}
    pending = (each for each in generation.stages if each.phase is StagePhase.PENDING)
    # Not just its `after`: resuming can put a new stage ahead of one that has succeeded.
    earlier = earlier_than(generation.stages)
    return [each for each in pending if done >= earlier[each.name]]


def after_news(generation: Generation, statuses: Mapping[str, Status], now: datetime) -> Generation:
    """`statuses` are those of its active workloads, by id.

    A stage ends only with its workload's final phase, by which time the quota is back.
    """
    stages = tuple(
        _after_status(each, statuses.get(each.workload_ids[-1]))
        if each.phase is StagePhase.ACTIVE
        else each
        for each in generation.stages
    )
    return _settled(replace(generation, stages=stages), now)


def after_submission(generation: Generation, stage: StageRun, workload_id: str) -> Generation:
    ids = (*stage.workload_ids, workload_id)
    return _with(generation, replace(_in_phase(stage, StagePhase.ACTIVE), workload_ids=ids))


def after_delay(generation: Generation, stage: StageRun, reason: str, message: str) -> Generation:
    return _with(generation, _in_phase(stage, StagePhase.PENDING, reason, message))


def after_refusal(
    generation: Generation, stage: StageRun, reason: str, message: str, now: datetime
) -> Generation:
    return _settled(_with(generation, _in_phase(stage, StagePhase.FAILED, reason, message)), now)


def after_cancel(generation: Generation, now: datetime) -> Generation:
    """The caller cancels its active workloads."""
    if generation.phase is GenerationPhase.SUCCEEDED:
        return generation
    stages = tuple(
        _in_phase(each, each.phase) if each.phase is StagePhase.PENDING else each
        for each in generation.stages
    )
    return _settled(replace(generation, stages=stages, is_cancelled=True), now)


def check_resumable(generation: Generation, snapshot: SyncSet) -> None:
    if generation.phase is GenerationPhase.SUCCEEDED:
        raise Conflict("It has succeeded, and a slice runs once.")
    if generation.phase is GenerationPhase.STOPPING:
        raise Conflict("It is being cancelled. Resume it once its pods have stopped.")
    local = {pond.name for pond in snapshot.ponds if pond.dataset is None}
    done = {each.name for each in generation.stages if each.phase is StagePhase.SUCCEEDED}
    lost = local & {pond for each in snapshot.stages if each.name in done for pond in each.writes}
    if lost and generation.ponds is not PondsPhase.KEPT:
        raise Conflict(
            f'Retention has removed the pond "{min(lost)}", which its earlier stages wrote. '
            "Start a generation with other bounds, and raise keptGenerations to keep more."
        )
    if generation.ponds is PondsPhase.REMOVING:
        raise Conflict("Its ponds are being removed. Try again in a moment.")


def after_resume(generation: Generation, vouched: Vouched, now: datetime) -> Generation:
    """By the sync set as it is now. A stage that has succeeded is known by its name."""
    earlier = {each.name: each for each in generation.stages}
    stages = []
    for stage in _planned(vouched.value):
        old = earlier.get(stage.name, stage)
        phase = old.phase if old.phase is StagePhase.SUCCEEDED else StagePhase.PENDING
        stages.append(replace(stage, phase=phase, workload_ids=old.workload_ids))
    resumed = replace(
        generation,
        owner_id=vouched.owner_id,
        stages=tuple(stages),
        ponds=PondsPhase.KEPT if vouched.value.ponds else generation.ponds,
        is_cancelled=False,
        seniority=None,
        finished_at=None,
    )
    return _settled(resumed, now)


def outlived(ended: Iterable[Generation], kept: int) -> list[Generation]:
    """Those of one sync set whose ponds should go.

    Those that did not succeed count apart, so that a run of failures does not cost the last good
    data. The latest of them always keeps its ponds, so that it can be resumed.
    """
    latest_first = sorted(ended, key=lambda each: (each.finished_at, each.serial), reverse=True)
    good = [each for each in latest_first if each.phase is GenerationPhase.SUCCEEDED]
    bad = [each for each in latest_first if each.phase is not GenerationPhase.SUCCEEDED]
    return good[kept:] + bad[_kept_failures(kept) :]


def most_with_ponds(kept: int) -> int:
    """Of one sync set: those that retention leaves, and one that runs."""
    return kept + _kept_failures(kept) + 1


def _kept_failures(kept: int) -> int:
    return max(kept, 1)


def _planned(value: SyncSet) -> tuple[StageRun, ...]:
    return tuple(StageRun(name=s.name, after=s.after, retries_left=s.retries) for s in value.stages)


def _after_status(stage: StageRun, status: Status | None) -> StageRun:
    if status is None:
        # It may have succeeded, so only a person may have it run again.
        message = f"Its workload {stage.workload_ids[-1]} is no longer on record."
        return _in_phase(stage, StagePhase.FAILED, "WorkloadLost", message)
    match status.phase:
        case Phase.SUCCEEDED:
            return _in_phase(stage, StagePhase.SUCCEEDED)
        case Phase.CANCELLED:
            return _in_phase(stage, StagePhase.CANCELLED, "Cancelled", status.message)
        case Phase.FAILED if stage.retries_left and _is_own_fault(status):
            again = _in_phase(stage, StagePhase.PENDING)
            return replace(again, retries_left=stage.retries_left - 1)
        case Phase.FAILED:
            code = f"It exited with {status.exit_code}." if status.exit_code else None
            reason = status.reason or "Failed"
            return _in_phase(stage, StagePhase.FAILED, reason, status.message or code)
    return stage


def _is_own_fault(status: Status) -> bool:
    """The cluster's faults have had their retries, and a refusal would only be repeated."""
    return status.exit_code is not None or status.reason == "DeadlineExceeded"


def _in_phase(
    stage: StageRun, phase: StagePhase, reason: str | None = None, message: str | None = None
) -> StageRun:
    return replace(stage, phase=phase, reason=reason, message=message)


def _with(generation: Generation, stage: StageRun) -> Generation:
    stages = tuple(stage if each.name == stage.name else each for each in generation.stages)
    return replace(generation, stages=stages)


def _settled(generation: Generation, now: datetime) -> Generation:
    phases = {each.phase for each in generation.stages}
    if StagePhase.ACTIVE in phases or due(generation):
        phase = GenerationPhase.STOPPING if generation.is_cancelled else GenerationPhase.RUNNING
        return replace(generation, phase=phase)
    if phases == {StagePhase.SUCCEEDED}:
        phase = GenerationPhase.SUCCEEDED
    elif StagePhase.FAILED in phases and not generation.is_cancelled:
        phase = GenerationPhase.FAILED
    else:
        phase = GenerationPhase.CANCELLED
    return replace(generation, phase=phase, finished_at=generation.finished_at or now)
