"""Watches the pods by itself, and trusts nothing that Moorage says."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import PODS
from graphql_api.base.documents import Document, dig
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.base.quantities import NVIDIA_GPU
from graphql_api.pods import labels

CLUSTER = "cluster"


@dataclass(frozen=True)
class Sighting:
    """A pod as it was last seen."""

    workload: str | None
    attempt: str | None
    gang_size: int
    gpus: int
    # The cluster, its namespace, and if it has them its node, its owner and its group.
    scopes: tuple[str, ...]
    is_live: bool
    is_deleted: bool
    has_exited_with_0: bool

    @classmethod
    def of(cls, pod: Document, *, is_gone: bool) -> Self:
        metadata, phase = pod["metadata"], pod["status"]["phase"]
        marks, container = metadata.get("labels", {}), pod["spec"]["containers"][0]
        variables = {each["name"]: each.get("value") for each in container.get("env", ())}
        people = (marks.get(labels.OWNER), marks.get(labels.GROUP))
        scopes = (CLUSTER, metadata["namespace"], pod["spec"].get("nodeName"), *people)
        return cls(
            workload=marks.get(labels.WORKLOAD),
            attempt=marks.get(labels.ATTEMPT),
            gang_size=int(variables.get("WORLD_SIZE") or 1),
            gpus=int(dig(container, "resources", "limits", NVIDIA_GPU) or 0),
            scopes=tuple(filter(None, scopes)),
            is_live=not is_gone and phase not in ("Succeeded", "Failed"),
            is_deleted="deletionTimestamp" in metadata,
            has_exited_with_0=phase == "Succeeded",
        )


class Witness:
    def __init__(self, limits: Mapping[str, int]) -> None:
        """`limits` are GPUs, by scope."""
        self.peaks: Counter[str] = Counter()
        self.faults: set[str] = set()
        # The workloads of which a whole attempt has succeeded, each with that attempt.
        self.completed: dict[str, str | None] = {}
        self._limits = limits
        self._live: dict[str, Sighting] = {}
        self._uids: dict[str, str] = {}
        self._stopped: set[str] = set()
        self._successes: dict[tuple[str, str | None], set[str]] = defaultdict(set)

    @property
    def pods_seen(self) -> int:
        return len(self._uids)

    async def watch(self, kube: Kube) -> None:
        """A restarted API server has forgotten its events, so the pods are then listed again."""
        while True:
            try:
                pods, version = await kube.list(PODS)
                self._live = {}
                for pod in pods:
                    self.see(pod)
                while True:
                    async for event, pod in kube.watch(PODS, None, version):
                        version = int(pod["metadata"]["resourceVersion"])
                        if event != "BOOKMARK":
                            self.see(pod, is_gone=event == "DELETED")
            except (Unavailable, Rejected):
                await asyncio.sleep(0.05)

    def see(self, pod: Document, *, is_gone: bool = False) -> None:
        name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
        seen = Sighting.of(pod, is_gone=is_gone)
        if self._uids.setdefault(name, uid) != uid:
            self.faults.add(f"The pod {name} was created twice.")
        self._live.pop(uid, None)
        if seen.workload:
            self._check_runs_once(uid, seen.workload, seen)
        if seen.is_live:
            self._live[uid] = seen
            self._check_limits(seen)

    def _check_runs_once(self, uid: str, workload: str, seen: Sighting) -> None:
        if seen.is_deleted and seen.is_live:
            self._stopped.add(uid)
        # A program that is told to stop may exit with 0 too.
        has_succeeded = seen.has_exited_with_0 and uid not in self._stopped
        if has_succeeded:
            members = self._successes[workload, seen.attempt]
            members.add(uid)
            if len(members) == seen.gang_size:
                self.completed.setdefault(workload, seen.attempt)
        is_later = self.completed.get(workload, seen.attempt) != seen.attempt
        if is_later and (seen.is_live or has_succeeded):
            self.faults.add(f"{workload} ran again after it had succeeded.")
        if seen.is_live and any(
            other.workload == workload and other.attempt != seen.attempt
            for other in self._live.values()
        ):
            self.faults.add(f"{workload} had two attempts at once.")

    def _check_limits(self, seen: Sighting) -> None:
        for scope in seen.scopes:
            held = sum(each.gpus for each in self._live.values() if scope in each.scopes)
            self.peaks[scope] = max(self.peaks[scope], held)
            if held > self._limits.get(scope, held):
                self.faults.add(f"{scope} held {held} GPUs, of {self._limits[scope]} allowed.")
