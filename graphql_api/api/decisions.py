"""Admission's decisions in the schema."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any, Self

import strawberry

from graphql_api.api.fields import Quantity, about, computed, size_in_bytes
from graphql_api.workloads import decision as domain

# A start, or how to work it out if it is asked for.
Estimate = datetime | Callable[[], Awaitable[datetime | None]] | None

strawberry.enum(
    domain.Verdict, description="ADMIT starts it, WAIT queues it, REFUSE turns it down."
)
strawberry.enum(domain.ObstacleKind, description="What is in the way. Values may be added.")


@strawberry.type(description="One thing that keeps a workload from starting.")
class Obstacle:
    kind: domain.ObstacleKind = about("Which limit it is.")
    scope: str = about(
        "Whose limit it is: a username, a group's name, a tree node's id, a ResourceQuota, or a "
        "resource class. For CAPACITY without a class, it is 'cluster'."
    )
    message: str = about("The same in words.")
    resource: str | None = about("The resource, or the resource class, that is short.")
    requested: Quantity | None = about("How much of it the workload needs.")
    used: Quantity | None = about("How much of it others hold.")
    limit: Quantity | None = about("How much there is, or may be held.")

    @classmethod
    def of(cls, obstacle: domain.Obstacle) -> Self:
        fields: dict[str, Any] = obstacle.as_text()
        return cls(**fields)


@strawberry.type(description="Where one pod goes.")
class Placement:
    pod_set: str = about("The set of like pods that it belongs to. A job has one, 'main'.")
    index: int = about("Its number in that set, from 0.")
    node: str | None = about("Null where the scheduler picks the node.")
    model: str | None = about("The GPU's model, as its source spells it.")
    device_ids: list[strawberry.ID] = about(
        "The devices that are booked for it. Behind a device plugin a node's cards are "
        "interchangeable, so the kubelet may hand out others."
    )
    resource_class: str | None = about("Which of its acceptable classes it gets.")
    gpu_memory: Quantity | None = about("Its share of each card. Null if it has them whole.")

    @classmethod
    def of(cls, placement: domain.Placement) -> Self:
        spot = placement.spot
        return cls(
            pod_set=placement.pod_set,
            index=placement.index,
            node=spot.node,
            model=spot.card.model if spot.card else None,
            device_ids=[*map(strawberry.ID, spot.device_ids)],
            resource_class=spot.gpu_class,
            gpu_memory=size_in_bytes(spot.share),
        )


@strawberry.type(description="Borrowing work that has to stop so that another can start.")
class Preemption:
    workload_id: strawberry.ID = about("`workload` shows it to those who may see it.")
    queue: str = about("The leaf that it borrows for.")


@strawberry.type(description="Whether a workload starts, and why.")
class Decision:
    estimate: strawberry.Private[Estimate]
    verdict: domain.Verdict = about("The outcome.")
    summary: str = about("One sentence for a person.")
    obstacles: list[Obstacle] = about("Empty for ADMIT. Quota is checked before capacity.")
    placements: list[Placement] = about("Empty unless it is ADMIT.")
    position: int | None = about("While it waits: its place in its queue, from 1.")
    preempts: list[Preemption] = about("With the obstacle RECLAIMING: the work that makes way.")

    @classmethod
    def of(cls, decision: domain.Decision, estimate: Estimate = None) -> Self:
        return cls(
            estimate=estimate,
            verdict=decision.verdict,
            summary=decision.summary,
            obstacles=[*map(Obstacle.of, decision.obstacles)],
            placements=[*map(Placement.of, decision.placements)],
            position=decision.position,
            preempts=[
                Preemption(workload_id=strawberry.ID(v.id), queue=v.queue) for v in decision.victims
            ],
        )

    @computed
    async def estimated_start(self) -> datetime | None:
        """For the first 100 of a queue: when it starts if all work runs until its deadline, and
        nothing new comes before it. Null where it waits for work that has no deadline.
        """
        return await self.estimate() if callable(self.estimate) else self.estimate
