"""Watches a namespace's pods by itself, and trusts nothing that Moorage says."""

import asyncio
from collections import Counter, defaultdict

from graphql_api.backends.resources import PODS
from tests.support.world import GPU


class Judge:
    def __init__(self, kube, *namespaces):
        self.uids = defaultdict(set)
        self.peaks = Counter()
        self.succeeded = set()
        # The workloads that made a pod while another was live, or after one had succeeded.
        self.run_twice = set()
        self.deleted_alive = set()
        self._kube = kube
        self._namespaces = namespaces
        self._live = {}

    async def __aenter__(self):
        _, version = await self._kube.list(PODS)
        self._task = asyncio.create_task(self._watch(version))
        return self

    async def __aexit__(self, *exception):
        assert not self._task.done(), self._task.exception()
        self._task.cancel()

    async def _watch(self, version):
        while True:
            async for event, pod in self._kube.watch(PODS, None, version):
                version = int(pod["metadata"]["resourceVersion"])
                if pod["metadata"].get("namespace") in self._namespaces:
                    self._count(event, pod)

    def _count(self, event, pod):
        """Peak GPUs are kept for all pods, and by namespace, by owner and by node."""
        metadata, phase = pod["metadata"], pod["status"]["phase"]
        workload = metadata["labels"]["moorage.dev/workload"]
        earlier = self.uids[workload]
        if metadata["uid"] not in earlier and (
            workload in self.succeeded or any(self._live[uid] for uid in earlier)
        ):
            self.run_twice.add(workload)
        earlier.add(metadata["uid"])
        if metadata.get("deletionGracePeriodSeconds"):
            self.deleted_alive.add(metadata["uid"])
        if phase == "Succeeded" and metadata["uid"] not in self.deleted_alive:
            self.succeeded.add(workload)
        gpus = int(pod["spec"]["containers"][0]["resources"]["limits"].get(GPU, 0))
        owner = metadata["labels"]["moorage.dev/owner"]
        scopes = ("all", metadata["namespace"], owner, pod["spec"].get("nodeName"))
        is_live = event != "DELETED" and phase not in ("Succeeded", "Failed")
        self._live[metadata["uid"]] = Counter(dict.fromkeys(scopes, gpus) if is_live else {})
        self.peaks |= sum(self._live.values(), Counter())
