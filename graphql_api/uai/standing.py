"""How a UAI is doing, and where it can be reached. No I/O."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum

from graphql_api.catalog.uai_classes import SSH_PORT
from graphql_api.uai.model import Uai
from graphql_api.uai.objects import SeenService
from graphql_api.workloads.driver import Sighting
from graphql_api.workloads.model import Phase, PodPhase, Workload


class UaiStatus(Enum):
    """Best first. The values are Cray's."""

    READY = "Running: Ready"
    NOT_READY = "Running: Not Ready"
    WAITING = "Waiting"
    PENDING = "Pending"
    TERMINATING = "Terminating"
    TERMINATED = "Terminated"


@dataclass(frozen=True)
class Standing:
    status: UaiStatus
    # Why it is not ready: as one word, and as a sentence.
    reason: str | None = None
    message: str | None = None
    node: str | None = None
    pod_address: str | None = None
    ready_replicas: int = 0
    host: str | None = None
    port: int | None = None
    # From each of its optional ports to the one at `host`.
    port_map: Mapping[int, int] = field(default_factory=dict)
    connect_string: str | None = None


def standing_of(
    uai: Uai,
    pod_of: Callable[[Workload], Sighting | None],
    service: SeenService | None,
    node_address: str | None,
) -> Standing:
    """It does as well as its best replica."""
    if end := uai.end:
        status = UaiStatus.TERMINATED if uai.is_final else UaiStatus.TERMINATING
        return Standing(status, end.reason, end.message)
    replicas = [_of_replica(each, pod_of(each)) for each in uai.replicas if not each.is_ending]
    best = min(replicas, key=lambda each: list(UaiStatus).index(each.status))
    best = replace(best, ready_replicas=sum(each.status is UaiStatus.READY for each in replicas))
    if service is None or service.uai_id != uai.id:
        return best
    host = node_address if service.has_node_ports else service.host
    port = service.ports.get(SSH_PORT)
    return replace(
        best,
        host=host,
        port=port,
        port_map={own: outer for own, outer in service.ports.items() if own != SSH_PORT},
        connect_string=_connect_string(uai, host, port) if host and port else None,
    )


def _of_replica(workload: Workload, pod: Sighting | None) -> Standing:
    status, attempt = workload.status, workload.open_attempt
    if status.phase is Phase.QUEUED:
        summary = status.decision.summary if status.decision else "It is in the queue."
        return Standing(UaiStatus.PENDING, status.reason, summary)
    if attempt and attempt.ending:
        why = attempt.ending
        return Standing(UaiStatus.PENDING, why.reason, f"Its pod is being replaced: {why.message}")
    if pod is None or pod.node is None:
        return Standing(
            UaiStatus.PENDING, status.reason, status.message or "Its pod is being placed."
        )
    if attempt and attempt.pods[0].lost_at:
        return Standing(UaiStatus.NOT_READY, status.reason, status.message, pod.node)
    if pod.address and not pod.is_deleted:
        return Standing(UaiStatus.READY, node=pod.node, pod_address=pod.address)
    if pod.reason or pod.phase is PodPhase.PENDING:
        reason = pod.reason or "ContainerCreating"
        detail = f"{reason}: {pod.message}" if pod.message else f"{reason}."
        return Standing(UaiStatus.WAITING, reason, f"Its pod is starting. {detail}", pod.node)
    message = "Its pod runs, but does not listen yet."
    return Standing(UaiStatus.NOT_READY, "ContainersNotReady", message, pod.node)


def _connect_string(uai: Uai, host: str, port: int) -> str:
    """A broker takes each user by their own name."""
    user = f"{name}@" if (name := uai.snapshot.login_name) else ""
    return f"ssh {user}{host}" + (f" -p {port}" if port != 22 else "")
