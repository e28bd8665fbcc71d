"""A leader as the server wires it, on SQLite. Its mirrors are filled here, and no pod is made."""

import asyncio
import contextlib
import random
from collections.abc import AsyncIterator, Sequence
from datetime import timedelta
from pathlib import Path

from kubernetes_asyncio.client import Configuration
from pydantic import SecretStr

from benchmarks.admission.cases import GPUS_A_NODE, Case, member, team
from graphql_api.app.launching import Launching
from graphql_api.app.management import Management
from graphql_api.app.settings import Settings
from graphql_api.app.stores import Stores
from graphql_api.backends.keycloak import Keycloak
from graphql_api.backends.kube import Kube
from graphql_api.backends.migrate import migrate
from graphql_api.backends.sql import Database
from graphql_api.base.clock import utc_now
from graphql_api.base.documents import Document, merged
from graphql_api.base.names import new_id
from graphql_api.devstack.simulator.manifests import simulated_node
from graphql_api.identity.model import Group, User
from graphql_api.workloads import store
from graphql_api.workloads.model import Phase, Status, Workload
from graphql_api.workloads.news import News, Patience
from graphql_api.workloads.spec import WorkloadSpec
from graphql_api.workloads.transitions import after_cancel, after_news

# Nothing here calls Keycloak or Kubernetes.
_NOWHERE = "http://127.0.0.1:1"
_NEVER = timedelta(days=1)
_PATIENCE = Patience(
    start=_NEVER, unschedulable=None, lost_node=_NEVER, retries=0, first_backoff=_NEVER
)


class Leader:
    def __init__(self, database: Database, launching: Launching) -> None:
        self.launching = launching
        self.admissions = 0
        self.running: dict[str, Workload] = {}
        self.stopping: dict[str, Workload] = {}
        self._database = database
        launching.admission.on_admitted(self._count)
        launching.board.listen(self._note)

    async def submit(self, specs: Sequence[WorkloadSpec]) -> list[Workload]:
        batch = []
        for spec in specs:
            applicant, refused = await self.launching.outlook.refusal(spec)
            assert not refused, refused
            status = Status(queue=applicant.leaf)
            batch.append(Workload(id=new_id(), spec=spec, created_at=utc_now(), status=status))
        async with self._database.transaction() as connection:
            await store.insert(connection, batch)
        return batch

    async def end(self, workloads: Sequence[Workload]) -> None:
        """Records that their pods have gone. Victims return to their queues."""
        news = News(pods={}, is_reachable=lambda _node: True, now=utc_now())
        told = (w if w.id in self.stopping else after_cancel(w, news.now) for w in workloads)
        ended = (after_news(each, news, _PATIENCE) for each in told)
        async with self._database.transaction() as connection:
            await store.save(connection, list(zip(workloads, ended, strict=True)))

    async def admit(self, *, is_full: bool = False) -> None:
        """A round, and another each time that its victims have stopped."""
        admission = self.launching.admission
        await admission.round(is_full=is_full)
        while admission.is_part_way or self.stopping:
            if self.stopping:
                await self.end(list(self.stopping.values()))
            await admission.round(is_full=False)

    def _count(self, _workload: Workload) -> None:
        self.admissions += 1

    def _note(self, workload: Workload) -> None:
        for phase, those in ((Phase.STARTING, self.running), (Phase.STOPPING, self.stopping)):
            those.pop(workload.id, None)
            if workload.status.phase is phase:
                those[workload.id] = workload


@contextlib.asynccontextmanager
async def leading(case: Case, leaves: int, folder: Path) -> AsyncIterator[Leader]:
    settings = Settings(keycloak_url=_NOWHERE, keycloak_client_secret=SecretStr("unused"))
    async with contextlib.AsyncExitStack() as cleanup:
        database = Database(f"sqlite:///{folder / new_id()}.db")
        cleanup.push_async_callback(database.close)
        await migrate(database)
        kube = await cleanup.enter_async_context(
            contextlib.aclosing(Kube(Configuration(), timeout=1))
        )
        keycloak = Keycloak(url=_NOWHERE, realm="", client_id="", client_secret="", timeout=1)
        cleanup.push_async_callback(keycloak.close)
        management = Management(settings, Stores(database, kube, keycloak))
        launching = Launching(settings, management)
        _populate(management, case, leaves)
        for source in (management.directory, *management.mirrors, *launching.mirrors):
            source.freshness.mark_fresh()  # type: ignore[attr-defined]
        campaign = asyncio.create_task(launching.leadership.run())
        await launching.leadership.changed.next().wait()
        campaign.cancel()  # It has no rival.
        yield Leader(database, launching)


def _populate(management: Management, case: Case, leaves: int) -> None:
    management.directory.put_groups(Group(team(n), team(n)) for n in range(leaves))
    for leaf in range(leaves):
        for name in (member(leaf, n) for n in range(case.users)):
            management.directory.put_user(User(name, name), [team(leaf)], is_admin=False)
    for number in range(case.funded(leaves) * case.on_nodes // GPUS_A_NODE):
        management.inventory.nodes.absorb(_ready_node(f"node{number}"))
    metadata = {"name": "tree", "namespace": "kube-system"}
    tree = {"metadata": metadata, "spec": {"root": case.root(leaves, random.Random(0))}}
    management.trees.store.mirror.absorb(_as_stored(tree))
    assert management.trees.current, list(management.trees.warnings())


def _ready_node(name: str) -> Document:
    node = simulated_node(name, gpu_product="Tesla-T4", gpus=GPUS_A_NODE, gpu_memory_mib=15360)
    status = {
        "allocatable": {**node["status"]["capacity"], "pods": "110"},
        "conditions": [{"type": "Ready", "status": "True"}],
    }
    return _as_stored({**node, "spec": {}, "status": status})


def _as_stored(manifest: Document) -> Document:
    given = {"uid": new_id(), "resourceVersion": "1", "creationTimestamp": "2030-01-01T00:00:00Z"}
    stored: Document = merged(manifest, {"metadata": given})
    return stored
