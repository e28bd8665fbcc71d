"""Moves a pod's record forward in time: starts, ends and restarts its containers. No I/O."""

import math
from dataclasses import dataclass, field

from graphql_api.base.clock import parse_time
from graphql_api.base.documents import Document, dig
from graphql_api.devstack.simulator.admission import is_sidecar
from graphql_api.devstack.simulator.environment import (
    command_line,
    container_variables,
    environment_of,
)
from graphql_api.devstack.simulator.faults import Fault
from graphql_api.devstack.simulator.login_image import is_login
from graphql_api.devstack.simulator.records import ContainerRecord, Exit, PodRecord, Problem, Run
from graphql_api.devstack.simulator.references import (
    Found,
    Unresolved,
    device_problem,
    mount_problem,
    mounted_files,
)
from graphql_api.devstack.simulator.script import Plan, plan

KILLED = 137
TERMINATED = 143
EVICTION = Problem("Evicted", "The node was low on resource: memory. This is a simulated fault.")

_DEADLINE = Problem(
    "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
)
_SECONDS_UNTIL_OOM = 1
_BACK_OFF_SECONDS = (0, 10, 20, 40, 80, 160, 300)


def accept(pod: Document, rejection: Problem | None, now: float) -> PodRecord:
    """The record of a pod that the node sees for the first time."""
    if rejection:
        return PodRecord(now, failure=rejection, stopping_since=now)
    containers = pod["spec"].get("initContainers", []) + pod["spec"]["containers"]
    started = parse_time(pod["status"].get("startTime"))
    return PodRecord(
        started.timestamp() if started else now,
        {container["name"]: ContainerRecord() for container in containers},
    )


@dataclass
class Step:
    """One look at a pod. `take` changes `record`, and fills in `due` and `warnings`."""

    pod: Document
    record: PodRecord
    faults: frozenset[Fault]
    found: Found
    now: float
    runs_logins: bool = False
    due: float = math.inf
    """When the pod next changes by itself."""
    warnings: list[Problem] = field(default_factory=list)

    def take(self) -> None:
        record = self.record
        # A pod is evicted only after it was reported, and before it has the chance to succeed.
        if Fault.EVICTED in self.faults and "startTime" in self.pod["status"]:
            self._stop(EVICTION)
        self._end_runs()
        if self._is_done() or "deletionTimestamp" in self.pod["metadata"]:
            self._stop()
        elif self._has_come(self._deadline):
            self._stop(_DEADLINE)
        if record.stopping_since is not None:
            self._terminate(record.stopping_since)
        elif self._mount():
            self._start_containers()
        if record.failure:
            self.warnings.append(record.failure)

    @property
    def _spec(self) -> Document:
        spec: Document = self.pod["spec"]
        return spec

    @property
    def _deadline(self) -> float:
        return self.record.accepted + float(self._spec.get("activeDeadlineSeconds", math.inf))

    def _has_come(self, moment: float) -> bool:
        """Whether it is time. If not, the pod is looked at again then."""
        if moment > self.now:
            self.due = min(self.due, moment)
        return moment <= self.now

    def _stop(self, failure: Problem | None = None) -> None:
        if self.record.stopping_since is None:
            self.record.stopping_since, self.record.failure = self.now, failure

    def _end_runs(self) -> None:
        for name, container in self.record.containers.items():
            if run := container.running:
                ending = self._ending(name, run)
                # After a pause, a run must not be credited with an end beyond the pod's deadline.
                in_time = ending.at <= self._deadline or self.record.stopping_since is not None
                if in_time and self._has_come(ending.at):
                    run.exit = ending

    def _ending(self, name: str, run: Run) -> Exit:
        is_main = any(container["name"] == name for container in self._spec["containers"])
        if Fault.OOM_KILLED in self.faults and is_main:
            moment = min(run.planned_end, max(self.now, run.started + _SECONDS_UNTIL_OOM))
            return Exit(moment, KILLED, "OOMKilled")
        code = run.plan.exit_code
        return Exit(run.planned_end, code, "Error" if code else "Completed")

    def _is_done(self) -> bool:
        """Whether an init container has failed for good, or all the main ones have ended."""
        if self.record.stopping_since is not None:
            return True
        inits = [self._final_exit(each) for each in self._spec.get("initContainers", [])]
        mains = [self._final_exit(each) for each in self._spec["containers"]]
        return any(ending and ending.code for ending in inits) or all(mains)

    def _final_exit(self, container: Document) -> Exit | None:
        """How a container ended, if it is not to run again."""
        ending = self.record.containers[container["name"]].exit
        policy = container.get("restartPolicy", self._spec["restartPolicy"])
        if policy == "Always" and self._is_plain_init(container):
            policy = "OnFailure"
        if ending is None or policy == "Always" or (policy == "OnFailure" and ending.code):
            return None
        return ending

    def _is_plain_init(self, container: Document) -> bool:
        return container in self._spec.get("initContainers", []) and not is_sidecar(container)

    def _terminate(self, since: float) -> None:
        grace = self.pod["metadata"].get(
            "deletionGracePeriodSeconds", self._spec["terminationGracePeriodSeconds"]
        )
        is_slow = Fault.SLOW_TERMINATION in self.faults
        for container in self.record.containers.values():
            container.waiting = None
            if run := container.running:
                # A real process ends by itself, or is killed.
                gets_grace = is_slow or run.is_real
                if not gets_grace or self._has_come(since + grace):
                    run.exit = Exit(self.now, KILLED if gets_grace else TERMINATED, "Error")

    def _mount(self) -> bool:
        if not self.record.mounted:
            problem = mount_problem(self.pod, self.found)
            if Fault.FAILED_MOUNT in self.faults:
                problem = "Unable to attach or mount volumes: this is a simulated fault"
            if problem:
                self.warnings.append(Problem("FailedMount", problem))
            elif problem := device_problem(self.pod, self.found):
                message = f"Failed to prepare dynamic resources: {problem}"
                self.warnings.append(Problem("FailedPrepareDynamicResources", message))
            self.record.mounted = problem is None
        return self.record.mounted

    def _start_containers(self) -> None:
        for container in self._spec.get("initContainers", []):
            self._start_if_due(container)
            has_run = self.record.containers[container["name"]].current
            if not (has_run if is_sidecar(container) else self._final_exit(container)):
                return
        for container in self._spec["containers"]:
            self._start_if_due(container)

    def _start_if_due(self, container: Document) -> None:
        state = self.record.containers[container["name"]]
        if state.running or self._final_exit(container):
            return
        back_off = _BACK_OFF_SECONDS[min(state.restarts, len(_BACK_OFF_SECONDS) - 1)]
        if state.exit and not self._has_come(state.exit.at + back_off):
            message = f"back-off {back_off}s restarting failed container={container['name']}"
            self._hold(state, Problem("CrashLoopBackOff", message), event="BackOff")
        elif Fault.IMAGE_PULL_BACK_OFF in self.faults:
            message = f'Back-off pulling image "{container["image"]}"'
            self._hold(state, Problem("ImagePullBackOff", message), event="Failed")
        else:
            try:
                self._start(container, state)
            except Unresolved as missing:
                problem = Problem("CreateContainerConfigError", str(missing))
                self._hold(state, problem, event="Failed")

    def _hold(self, state: ContainerRecord, problem: Problem, *, event: str) -> None:
        state.waiting = problem
        self.warnings.append(Problem(event, problem.message))

    def _start(self, container: Document, state: ContainerRecord) -> None:
        run = self._new_run(container)
        if state.current:
            state.previous, state.restarts = state.current, state.restarts + 1
        else:
            run.started = self._reported_start(container["name"]) or self.now
        state.current, state.waiting = run, None
        self.due = min(self.due, self._ending(container["name"], run).at)

    def _new_run(self, container: Document) -> Run:
        argv = command_line(container, environment_of(self.pod, container, self.found))
        if self.runs_logins and container in self._spec["containers"] and is_login(container):
            mounted_files(self.pod, container, self.found)  # They may be gone by a restart.
            return Run(self.now, Plan((), math.inf, 0), is_real=True, is_ready=False)
        variables = container_variables(self.pod, container, self.found)
        return Run(self.now, plan(argv, variables, is_init=self._is_plain_init(container)))

    def _reported_start(self, name: str) -> float | None:
        """When the status says that a container began, in case its record was lost."""
        status = self.pod["status"]
        statuses = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
        for reported in statuses:
            for state in reported["state"].values():
                if reported["name"] == name and (start := parse_time(dig(state, "startedAt"))):
                    return start.timestamp()
        return None
