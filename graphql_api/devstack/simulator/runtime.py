"""Keeps the containers that really run in line with their pods' records, and the other way."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from graphql_api.base.documents import Document
from graphql_api.devstack.simulator.addresses import pod_address
from graphql_api.devstack.simulator.container import Container
from graphql_api.devstack.simulator.environment import container_variables
from graphql_api.devstack.simulator.faults import Fault
from graphql_api.devstack.simulator.lifecycle import Step
from graphql_api.devstack.simulator.login_image import LOGIN_PORT, login_launch
from graphql_api.devstack.simulator.records import Exit, PodRecord
from graphql_api.devstack.simulator.references import mounted_files

# As containerd reports a container that it finds gone after a reboot.
_LOST = (255, "Unknown")


class Runtime:
    def __init__(self, *, runs_logins: bool) -> None:
        self.runs_logins = runs_logins
        # By the pod's UID, then by the container's name and the start of its run.
        self._pods: defaultdict[str, dict[tuple[str, float], Container]] = defaultdict(dict)

    def observe(self, uid: str, record: PodRecord, now: float) -> None:
        """Write into the record what its processes have done."""
        for name, state in record.containers.items():
            run = state.running
            if run is None or not run.is_real:
                continue
            container = self._pods[uid].get((name, run.started))
            if container is None:
                run.exit = Exit(now, *_LOST)
                continue
            output = tuple((moment - run.started, line) for moment, line in container.output)
            run.plan = replace(run.plan, output=output)
            run.is_ready, run.exit = container.is_ready, container.exit

    async def enforce(self, step: Step, changed: Callable[[], None]) -> None:
        """Start, signal and kill processes, as the step has decided."""
        containers = self._pods[step.pod["metadata"]["uid"]]
        wanted: dict[tuple[str, float], Document] = {
            (spec["name"], run.started): spec
            for spec in step.pod["spec"]["containers"]
            if (state := step.record.containers.get(spec["name"]))
            and (run := state.running)
            and run.is_real
        }
        for key in containers.keys() - wanted.keys():
            if ended := containers.pop(key, None):
                ended.kill()
                await ended.wait()  # Its successor needs the port.
        if self._pods.get(step.pod["metadata"]["uid"]) is not containers:
            return  # The pod went away meanwhile.
        for key in wanted.keys() - containers.keys():
            containers[key] = _start(step, wanted[key], changed)
        if step.record.stopping_since is not None and Fault.SLOW_TERMINATION not in step.faults:
            for container in containers.values():
                container.terminate()

    def forget(self, uid: str) -> None:
        for container in self._pods.pop(uid, {}).values():
            container.kill()

    async def aclose(self) -> None:
        containers = [each for pod in self._pods.values() for each in pod.values()]
        for container in containers:
            container.kill()
        await asyncio.gather(*(container.wait() for container in containers))


def _start(step: Step, spec: Document, changed: Callable[[], None]) -> Container:
    address = pod_address(step.pod)
    variables = container_variables(step.pod, spec, step.found)
    launch = login_launch(address, variables, mounted_files(step.pod, spec, step.found))
    return Container(launch, address, LOGIN_PORT, changed)
