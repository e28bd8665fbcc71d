"""Logs as streams, for PrimeHub's log routes."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from graphql_api.backends.kube import Kube
from graphql_api.base.errors import Forbidden, NotFound
from graphql_api.base.log_limits import LONGEST_TAIL
from graphql_api.base.names import DNS_LABEL, escaped_as_jupyterhub
from graphql_api.identity.caller import Caller, Scope
from graphql_api.pods.census import PodCensus
from graphql_api.workloads.filters import Filter
from graphql_api.workloads.model import PodPhase, Workload
from graphql_api.workloads.service import Workloads
from graphql_api.workloads.spec import WorkloadKind

_LOOK_SECONDS = 0.5


@dataclass(frozen=True)
class Wanted:
    follow: bool = False
    tail: int | None = None
    container: str | None = None

    def options(self, default_container: str) -> dict[str, str]:
        container = DNS_LABEL.check("container", self.container or default_container)
        tail = {} if self.tail is None else {"tailLines": str(self.tail)}
        return {"container": container, "follow": str(self.follow).lower(), **tail}


@dataclass(frozen=True)
class LogSource:
    """`group_id` is that of the work, of which the reader has to stay a member."""

    chunks: AsyncGenerator[bytes, None]
    group_id: str | None = None

    def is_open_to(self, caller: Caller) -> bool:
        return self.group_id is None or caller.is_member(self.group_id)


class LogStreams:
    """A stream's first chunk is empty. Whatever can go wrong at the start does so before it."""

    def __init__(self, kube: Kube, workloads: Workloads, census: PodCensus, hub: str) -> None:
        self._kube = kube
        self._workloads = workloads
        self._census = census
        self._hub = hub

    async def of_job(
        self, caller: Caller, namespace: str, job_id: str, wanted: Wanted
    ) -> LogSource:
        job = await self._workloads.as_member(caller, job_id)
        if job.spec.namespace != namespace:
            raise NotFound("job", job_id)
        return LogSource(self._of_workload(caller, job, wanted), job.spec.group.id)

    async def of_notebook(self, caller: Caller, wanted: Wanted) -> LogSource:
        """The caller's pod under JupyterHub, or else the notebook that they launched last."""
        if not caller.has_scope(Scope.READ) or caller.is_hub:
            raise Forbidden("A notebook's log needs a user's token with the scope READ.")
        name = f"jupyter-{escaped_as_jupyterhub(caller.user.username)}"
        if self._census.pods.get(self._hub, name) and caller.credential.group_ids is None:
            return LogSource(self._kube.stream_log(self._hub, name, **wanted.options("notebook")))
        own = Filter(owner_id=caller.user.id, kind=WorkloadKind.NOTEBOOK)
        for notebook in (await self._workloads.page(caller, own, first=1)).workloads:
            return LogSource(self._of_workload(caller, notebook, wanted), notebook.spec.group.id)
        raise NotFound("pod", name)

    async def _of_workload(
        self, caller: Caller, workload: Workload, wanted: Wanted
    ) -> AsyncGenerator[bytes, None]:
        options = wanted.options("main")
        yield b""
        while wanted.follow and not workload.is_final and not _running_pod(workload):
            await asyncio.sleep(_LOOK_SECONDS)
            workload = await self._workloads.get(caller, workload.id) or workload
        if pod := _running_pod(workload):
            async for chunk in self._kube.stream_log(workload.spec.namespace, pod, **options):
                yield chunk
        else:
            tail = min(LONGEST_TAIL if wanted.tail is None else wanted.tail, LONGEST_TAIL)
            yield (await self._workloads.log(workload, None, tail) or "").encode()


def _running_pod(workload: Workload) -> str | None:
    pods = workload.open_attempt.pods if workload.open_attempt else ()
    return pods[0].name if pods and pods[0].phase is PodPhase.RUNNING else None
