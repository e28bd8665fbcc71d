"""A job's phase by ACK's names, and why it is in it. No I/O.

All who may view the job's namespace read this. Of other teams' work, it gives only amounts, the
names of queues and the ids of workloads.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from graphql_api.base.names import shortened
from graphql_api.foreign.sightings import STARTED_BY_OTHERS
from graphql_api.foreign.units import Unit
from graphql_api.workloads.decision import Decision, ObstacleKind
from graphql_api.workloads.endings import RECLAIMED
from graphql_api.workloads.model import Phase, Status, Workload
from graphql_api.workloads.transitions import NEVER_FITS

# So many of a line get their position and their present obstacles. The others get only what seldom
# changes, or each step of a long line would rewrite all of its views.
FRONT = 20
_MARKS = (10_000, 5000, 2000, 1000, 500, 200, 100, 50, FRONT)
_MOST_OBSTACLES = 4
# The most that an event may have.
_LONGEST = 1000


@dataclass(frozen=True)
class Standing:
    """Of a job that waits."""

    position: int | None = None
    decision: Decision | None = None
    estimated_start: datetime | None = None
    # In place of those, behind the front: the round number that its position is above.
    beyond: int | None = None

    @classmethod
    def behind_the_front(cls, position: int) -> "Standing":
        return cls(beyond=next(mark for mark in _MARKS if position > mark))

    @property
    def position_text(self) -> str | None:
        if self.beyond:
            return f">{self.beyond}"
        return str(self.position) if self.position else None


class State(NamedTuple):
    phase: str
    message: str


def state_of(unit: Unit, standing: Standing | None) -> State | None:
    """None while too little is known."""
    workload = unit.workload
    if problem := problem_of(unit):
        return State("Failed", problem)
    if workload is None:
        return None
    status = workload.status
    if status.phase is Phase.QUEUED:
        return _waiting(status, standing) if standing else None
    if status.phase is Phase.SUCCEEDED:
        return State("Succeed", "It has succeeded.")
    if status.phase is Phase.CANCELLED and not status.cancelled:
        # Otherwise the job is going, or a new workload is about to stand for it.
        return (
            State("Dequeued", _text(setback(status)))
            if status.reason == STARTED_BY_OTHERS
            else None
        )
    if workload.is_final:
        return State("Failed", failure(status))
    if status.phase is Phase.STOPPING:
        has_run = workload.attempt and workload.attempt.started_at
        return State("Running" if has_run else "Dequeued", _stopping(status))
    if status.phase is Phase.RUNNING:
        return State("Running", _text("It is running.", _cause(status)))
    return State("Dequeued", _text(release(workload), _cause(status)))


def problem_of(unit: Unit) -> str | None:
    """What was released before it was spoilt is still shown as it runs."""
    if unit.job.problem is None or (unit.workload and unit.workload.open_attempt):
        return None
    return _text(f"It cannot be queued: {unit.job.problem}")


def why_it_waits(decision: Decision | None) -> str:
    if decision is None:
        return "It is waiting for its first decision."
    return _text(
        f"It is waiting: {_obstacles(decision)}" if decision.obstacles else decision.summary
    )


def release(workload: Workload) -> str:
    return f"It was released from {workload.status.queue or 'its queue'}."


def setback(status: Status) -> str:
    """Why its last attempt was stopped."""
    if status.reason == RECLAIMED and status.eviction:
        return f"It ran on borrowed quota, which {status.eviction.queue} took back."
    return _text(_cause(status))


def failure(status: Status) -> str:
    if status.phase is Phase.CANCELLED:
        return "It was cancelled through Moorage, and stays held."
    if status.reason == NEVER_FITS and status.decision and status.decision.obstacles:
        return _text(
            f"It can never start: {_obstacles(status.decision)}",
            "It is queued again if the limits come to allow it.",
        )
    return _text("It has failed.", setback(status))


def _waiting(status: Status, standing: Standing) -> State:
    decision = standing.decision or status.decision
    obstacles = decision.obstacles if decision else ()
    if standing.beyond:
        why = f"It is waiting behind {standing.beyond} or more others."
        if decision and obstacles:
            why += f" When it was queued: {_obstacles(decision)}"
    else:
        why = why_it_waits(decision)
    is_backing_off = not standing.beyond and any(o.kind is ObstacleKind.BACKOFF for o in obstacles)
    phase = "Reserved" if status.held else "TimeoutBackoff" if is_backing_off else "Enqueued"
    return State(phase, _text(why, setback(status)))


def _stopping(status: Status) -> str:
    why = "It was cancelled through Moorage." if status.cancelled else setback(status)
    return _text("It is stopping.", why)


def _obstacles(decision: Decision) -> str:
    told = [each.message for each in decision.obstacles[:_MOST_OBSTACLES]]
    untold = len(decision.obstacles) - len(told)
    return "; ".join(told) + (f" (and {untold} more)" if untold else "")


def _cause(status: Status) -> str:
    return ": ".join(filter(None, (status.reason, status.message)))


def _text(*sentences: str) -> str:
    return shortened(" ".join(each.rstrip(".") + "." for each in sentences if each), _LONGEST)
