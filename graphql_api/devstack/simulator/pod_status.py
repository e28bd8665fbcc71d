"""Turns a pod's record into the status that a kubelet would report."""

from dataclasses import asdict

from graphql_api.base.documents import Document
from graphql_api.base.names import digest
from graphql_api.devstack.simulator.addresses import NODE_ADDRESS, pod_address
from graphql_api.devstack.simulator.admission import is_sidecar
from graphql_api.devstack.simulator.conditions import timestamp, with_conditions
from graphql_api.devstack.simulator.lifecycle import EVICTION, KILLED
from graphql_api.devstack.simulator.records import PodRecord, Run

_NEVER_STARTED = {
    "exitCode": KILLED,
    "reason": "ContainerStatusUnknown",
    "message": "The container could not be located when the pod was terminated",
    "startedAt": None,
    "finishedAt": None,
}


def has_ended(pod: Document) -> bool:
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def pod_status(pod: Document, record: PodRecord, now: float) -> Document:
    """The fields of the status that are the node's to write."""
    phase = _phase(pod, record)
    status: Document = {"phase": phase, "startTime": timestamp(record.accepted)}
    if record.failure and record.stopped:
        status |= asdict(record.failure)
    if not record.containers:
        return status

    spec = pod["spec"]
    status |= {"hostIP": NODE_ADDRESS, "hostIPs": [{"ip": NODE_ADDRESS}]}
    if record.mounted:
        status |= {"podIP": pod_address(pod), "podIPs": [{"ip": pod_address(pod)}]}
    for field, containers in (
        ("initContainerStatuses", spec.get("initContainers")),
        ("containerStatuses", spec["containers"]),
    ):
        if containers:
            status[field] = [_container_status(pod, record, each) for each in containers]
    status["conditions"] = with_conditions(
        pod["status"].get("conditions", []), _conditions(pod, record, phase), now
    )
    return status


def _phase(pod: Document, record: PodRecord) -> str:
    if record.stopped and record.failure:
        return "Failed"
    mains = [record.containers[container["name"]] for container in pod["spec"]["containers"]]
    if record.stopped:
        return "Succeeded" if all(main.exit and not main.exit.code for main in mains) else "Failed"
    return "Running" if all(main.current for main in mains) else "Pending"


def _conditions(pod: Document, record: PodRecord, phase: str) -> list[Document]:
    spec = pod["spec"]
    inits = spec.get("initContainers", [])
    incomplete = [each["name"] for each in inits if not _has_initialised(record, each)]
    serving = [*filter(is_sidecar, inits), *spec["containers"]]
    unready = [each["name"] for each in serving if not record.containers[each["name"]].is_ready]

    initialised = _unless(incomplete, "ContainersNotInitialized", "incomplete")
    ready = _unless(unready, "ContainersNotReady", "unready")
    if record.stopped:
        ready = {"status": "False", "reason": "PodFailed" if phase == "Failed" else "PodCompleted"}
    conditions = [
        {"type": "PodReadyToStartContainers", "status": str(record.mounted and not record.stopped)},
        {"type": "Initialized", **initialised},
        {"type": "Ready", **ready},
        {"type": "ContainersReady", **ready},
        {"type": "PodScheduled", "status": "True"},
    ]
    if record.failure == EVICTION:
        cause = {"reason": "TerminationByKubelet", "message": EVICTION.message}
        conditions.append({"type": "DisruptionTarget", "status": "True", **cause})
    return conditions


def _unless(containers: list[str], reason: str, adjective: str) -> dict[str, str]:
    if not containers:
        return {"status": "True"}
    message = f"containers with {adjective} status: [{' '.join(containers)}]"
    return {"status": "False", "reason": reason, "message": message}


def _has_initialised(record: PodRecord, init_container: Document) -> bool:
    state = record.containers[init_container["name"]]
    if is_sidecar(init_container):
        return state.current is not None
    return state.exit is not None and state.exit.code == 0


def _container_status(pod: Document, record: PodRecord, container: Document) -> Document:
    name, inits = container["name"], pod["spec"].get("initContainers", [])
    state = record.containers[name]
    last = state.previous
    if state.waiting:
        present, last = {"waiting": asdict(state.waiting)}, state.current
    elif state.current:
        present = _state_of(state.current)
    elif record.stopped:
        present = {"terminated": _NEVER_STARTED}
    else:
        present = {"waiting": {"reason": "PodInitializing" if inits else "ContainerCreating"}}

    is_running = state.running is not None
    is_plain_init = container in inits and not is_sidecar(container)
    status = {
        "name": name,
        "image": container["image"],
        "imageID": "",
        "state": present,
        "lastState": _state_of(last) if last else {},
        "restartCount": state.restarts,
        "started": is_running,
        "ready": _has_initialised(record, container) if is_plain_init else state.is_ready,
    }
    if state.current:
        identity = digest(pod["metadata"]["uid"], name, str(state.restarts))
        status["containerID"] = f"simulated://{identity}"
        status["imageID"] = f"simulated://{digest(container['image'])}"
    return status


def _state_of(run: Run) -> Document:
    started = {"startedAt": timestamp(run.started)}
    if run.exit is None:
        return {"running": started}
    ended = {"finishedAt": timestamp(run.exit.at), "exitCode": run.exit.code}
    return {"terminated": {**started, **ended, "reason": run.exit.reason}}
