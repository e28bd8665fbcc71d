"""Makes a generation's ponds, gives them to its stages, and removes them."""

from collections.abc import Iterable, Mapping

from graphql_api.backends.freshness import require_all
from graphql_api.backends.kube import Kube
from graphql_api.backends.mirror import Key, Mirror
from graphql_api.base.documents import Document
from graphql_api.base.errors import Conflict, Rejected
from graphql_api.catalog.catalog import Catalog
from graphql_api.identity.caller import Caller
from graphql_api.identity.model import Group
from graphql_api.identity.namespaces import Namespaces
from graphql_api.pipelines import pond_siting as siting
from graphql_api.pipelines.data_pond import (
    DATA_PONDS,
    DataPond,
    PondRun,
    data_pond_manifest,
    decode_data_pond,
    revision,
)
from graphql_api.pipelines.model import Pond, Stage, SyncSet
from graphql_api.pipelines.pond_mounts import DatasetMounts, local_mount, path_of, variable_of
from graphql_api.pipelines.pond_volumes import PondVolumes
from graphql_api.pods import labels
from graphql_api.pods.attachments import Setting
from graphql_api.pods.ensure import ensure, own
from graphql_api.pods.launcher import launch_group
from graphql_api.pods.roles import NO_EXTRAS, Extras
from graphql_api.workloads.locality import LocalClaim


class Ponds:
    """All but `check` and `seen_by` are for the leader, and can be repeated after a crash."""

    def __init__(
        self, *, kube: Kube, catalog: Catalog, namespaces: Namespaces, volumes: PondVolumes
    ) -> None:
        self.mirror = Mirror(
            kube,
            DATA_PONDS,
            decode_data_pond,
            namespace=catalog.namespace,
            # A site that installs the definitions itself may lack this one, and all else works.
            may_be_unserved=True,
            may_be_forbidden=True,
        )
        self._kube = kube
        self._catalog = catalog
        self._namespaces = namespaces
        self._volumes = volumes
        self._datasets = DatasetMounts(catalog)

    def check(self, caller: Caller, group: Group, sync_set: SyncSet) -> None:
        """Raises unless the group may have its ponds, and each stage can be next to its own."""
        for pond in sync_set.ponds:
            if pond.dataset:
                writes = any(pond.name in stage.writes for stage in sync_set.stages)
                self._datasets.of(caller, self._setting(group), pond, writes=writes)
        self._volumes.check(sync_set)
        siting.check_siting(sync_set)

    def seen_by(
        self, caller: Caller, *, sync_set: str | None = None, generation: str | None = None
    ) -> list[DataPond]:
        """Oldest first."""
        groups = {labels.of_id(group.id) for group in caller.groups()}
        found = (
            each
            for each in self.mirror.values()
            if sync_set in (None, each.sync_set) and generation in (None, each.generation)
            if each.group_label in groups or caller.sees_all
        )
        return sorted(found, key=lambda each: (each.created_at, each.name))

    async def outfit(self, caller: Caller, run: PondRun, sync_set: SyncSet, stage: Stage) -> Extras:
        """What the stage's pods get of its ponds, with the grants that `caller` has now."""
        if not (ponds := siting.ponds_used_by(sync_set, [stage])):
            return NO_EXTRAS
        await require_all(mirror.freshness for mirror in self._catalog.mirrors)
        setting = self._setting(launch_group(caller, run.group.id))
        mounts = {
            pond.name: self._datasets.of(caller, setting, pond, writes=pond.name in stage.writes)
            for pond in ponds
            if pond.dataset
        }
        records = await self._records(run, sync_set.ponds)
        written = siting.written_before(sync_set, stage)
        written.update(name for name, each in records.items() if each.written_by)
        tied = siting.ponds_used_by(sync_set, siting.neighbours(sync_set, stage))
        claims = await self._claims(run, setting, [p for p in tied if not p.dataset], written)
        mounts |= {
            pond.name: local_mount(pond, claims[pond.name], writes=pond.name in stage.writes)
            for pond in ponds
            if not pond.dataset
        }
        lying = []
        for pond in ponds:
            nodes, is_fixed = _nodes_of(records[pond.name]), mounts[pond.name].is_host_path
            # Data that can be read from afar gives way to volumes that cannot.
            nodes = nodes if is_fixed else self._volumes.within_reach(run, claims.values(), nodes)
            lying.append(siting.Lying(pond, nodes, is_fixed))
        if claims and written.isdisjoint(claims):
            lying += siting.declared_home(sync_set, stage)  # Its node will be that of later stages.
        on_one_node = [LocalClaim(siting.described([p]), claim) for p, claim in claims.items()]
        return Extras(
            variables={variable_of(pond): path_of(pond) for pond in ponds},
            attachments=tuple(each.attachment for each in mounts.values()),
            uses=tuple(use for each in mounts.values() for use in each.uses),
            locality=siting.locality_of(lying, on_one_node),
        )

    async def remember(
        self, run: PondRun, sync_set: SyncSet, stage: Stage, nodes: Iterable[str]
    ) -> None:
        """That the stage has written its ponds on those nodes."""
        ponds = [pond for pond in sync_set.ponds if pond.name in stage.writes]
        patch = {"spec": {"nodes": sorted(set(nodes)), "writtenBy": stage.name}}
        for record in (await self._records(run, ponds)).values():
            place = (DATA_PONDS, self._catalog.namespace, record.name)
            self.mirror.absorb(await self._kube.patch(*place, patch))

    async def remove(self, run: PondRun) -> None:
        """The records, and last the local data. A dataset's data is not touched."""
        await self._volumes.require_unused(run)
        for each in await self._listed(run):
            await self._kube.delete(DATA_PONDS, *Key.of(each), each["metadata"]["uid"])
        await self._volumes.delete(run)

    async def _listed(self, run: PondRun) -> list[Document]:
        namespace = self._catalog.namespace
        try:
            return (await self._kube.list(DATA_PONDS, namespace, labelSelector=run.selector))[0]
        except Rejected as refusal:
            if self.mirror.means_none(refusal):
                return []
            raise

    async def _records(self, run: PondRun, ponds: Iterable[Pond]) -> dict[str, DataPond]:
        """By their ponds' names, read afresh. Those that are missing are created."""
        records = {}
        for pond in ponds:
            manifest = data_pond_manifest(run, pond, self._catalog.namespace)
            found = own(await ensure(self._kube, DATA_PONDS, manifest))
            if patch := revision(found, manifest):
                found = await self._kube.patch(DATA_PONDS, *Key.of(found), patch)
            self.mirror.absorb(found)
            records[pond.name] = decode_data_pond(found)
        return records

    async def _claims(
        self, run: PondRun, setting: Setting, ponds: list[Pond], written: set[str]
    ) -> Mapping[str, str]:
        if ponds and setting.namespace != run.namespace:
            raise Conflict(
                f'The local ponds are in the namespace "{run.namespace}", and the group '
                f'"{setting.group.name}" now runs in "{setting.namespace}". Move it back and '
                "resume, or start a generation with other bounds."
            )
        return await self._volumes.provide(run, ponds, written) if ponds else {}

    def _setting(self, group: Group) -> Setting:
        return Setting(group, self._namespaces.of(group), is_notebook=False)


def _nodes_of(record: DataPond) -> tuple[str, ...]:
    if record.problem:
        raise Conflict(f"The DataPond {record.name} is malformed: {record.problem}.")
    return record.nodes
