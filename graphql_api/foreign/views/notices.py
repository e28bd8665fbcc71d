"""The events that a job's present state calls for. No I/O."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from graphql_api.backends.resources import EVENTS
from graphql_api.base.clock import format_time
from graphql_api.base.documents import Document
from graphql_api.base.names import digest
from graphql_api.foreign.units import Unit
from graphql_api.foreign.views import wording
from graphql_api.foreign.views.objects import reference_to, unit_key
from graphql_api.workloads.decision import Verdict
from graphql_api.workloads.endings import RECLAIMED
from graphql_api.workloads.model import Phase, Workload
from graphql_api.workloads.transitions import NEVER_FITS


@dataclass(frozen=True)
class Notice:
    reason: str
    message: str
    # What sets it apart from the job's other notices of that reason.
    occasion: str
    # When it happened, if that is on record.
    moment: datetime | None

    @property
    def is_warning(self) -> bool:
        return self.reason not in ("Queued", "Released")


def notices_of(unit: Unit) -> list[Notice]:
    if problem := wording.problem_of(unit):
        return [Notice("CannotBeQueued", problem, problem, None)]
    return [*_of_workload(unit.workload)] if unit.workload else []


def event_for(unit: Unit, notice: Notice, now: datetime) -> Document:
    """Every replica would give it the same name, so Kubernetes refuses a repeat."""
    key, moment = unit_key(unit), format_time(notice.moment or now)
    name = f"{key.name}.{digest(notice.reason, notice.occasion)}"
    return {
        **EVENTS.header,
        "metadata": {"namespace": key.namespace, "name": name},
        "involvedObject": reference_to(unit),
        "type": "Warning" if notice.is_warning else "Normal",
        "reason": notice.reason,
        "message": notice.message,
        "source": {"component": "moorage"},
        "firstTimestamp": moment,
        "lastTimestamp": moment,
        "count": 1,
    }


def _of_workload(workload: Workload) -> Iterator[Notice]:
    status, attempt = workload.status, workload.attempt
    occasion = f"{workload.id}/{attempt.number if attempt else 0}"
    if attempt:
        yield Notice("Released", wording.release(workload), occasion, attempt.admitted_at)
        if status.reason == RECLAIMED:
            yield Notice("Reclaimed", wording.setback(status), occasion, attempt.ended_at)
        elif status.phase is Phase.QUEUED:
            yield Notice("Requeued", wording.setback(status), occasion, attempt.ended_at)
    elif (
        status.phase is Phase.QUEUED and status.decision and status.decision.verdict is Verdict.WAIT
    ):
        message = (
            f"It joined {status.queue or 'its queue'}. {wording.why_it_waits(status.decision)}"
        )
        yield Notice("Queued", message, occasion, workload.created_at)
    has_failed = status.phase is Phase.FAILED and status.reason != RECLAIMED
    if has_failed or (status.phase is Phase.CANCELLED and status.cancelled):
        reason = NEVER_FITS if status.reason == NEVER_FITS else status.phase.title()
        yield Notice(reason, wording.failure(status), occasion, status.finished_at)
