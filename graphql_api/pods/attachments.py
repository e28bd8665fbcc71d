"""Which datasets a launch gets, and why any is left out."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta

from graphql_api.base.clock import utc_now
from graphql_api.base.documents import Document
from graphql_api.base.names import VARIABLE
from graphql_api.base.signals import Signal
from graphql_api.catalog.catalog import Catalog
from graphql_api.catalog.datasets import Dataset, DatasetType
from graphql_api.definitions.grants import Granted
from graphql_api.identity.caller import Caller
from graphql_api.identity.model import Group
from graphql_api.pods.template import Attachment
from graphql_api.workloads.spec import Use

# A dataset that was created a moment ago is worth a short wait for its claim to bind.
_NEW_CLAIM = timedelta(seconds=30)
_BINDING_SECONDS = 3


@dataclass
class Attached:
    attachments: list[Attachment] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class Attacher:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._claims_changed = Signal()
        catalog.claims.listen(self._claims_changed.fire)

    async def attach(self, caller: Caller, group: Group, namespace: str) -> Attached:
        launch_groups = filter(None, (group, caller.directory.everyone))
        granted = self._catalog.datasets_for(launch_groups, caller.groups())
        is_elsewhere = namespace != self._catalog.namespace
        if is_elsewhere:
            await self._claims_changed.until(
                lambda: not self._is_binding(granted), _BINDING_SECONDS
            )
        result = Attached()
        for each in granted:
            definition = each.definition
            if definition.value is None:
                problem = definition.problem
            elif not (problem := self._problem(definition.value, result, is_elsewhere)):
                self._add(definition.value, each.writable, result, is_elsewhere)
            if problem:
                result.warnings.append(f'The dataset "{definition.name}" is left out: {problem}.')
        return result

    def _is_binding(self, granted: list[Granted[Dataset]]) -> bool:
        datasets = filter(None, (each.definition.value for each in granted))
        return any(
            claim.volume is None and claim.created_at and utc_now() - claim.created_at < _NEW_CLAIM
            for claim in filter(None, map(self._catalog.claim_of, datasets))
        )

    def _problem(self, dataset: Dataset, so_far: Attached, is_elsewhere: bool) -> str | None:
        if dataset.type is DatasetType.GIT:
            return "Moorage does not mount git datasets"
        for other in so_far.attachments:
            if _source(dataset) and other.mount_path == dataset.mount_path:
                return f'the dataset "{other.name}" is mounted at {other.mount_path}'
        if dataset.claim is None:
            return None
        claim = self._catalog.claim_of(dataset)
        if claim is None or claim.is_deleted:
            return f"its claim {dataset.claim} does not exist"
        if is_elsewhere and not claim.serves_many_nodes:
            return "its volume serves one node at a time, so another namespace cannot share it"
        if is_elsewhere and claim.volume is None:
            return f"its claim {dataset.claim} is not bound, so another namespace cannot share it"
        return None

    def _add(self, dataset: Dataset, writable: bool, result: Attached, is_elsewhere: bool) -> None:
        store, claim = self._catalog.datasets, self._catalog.claim_of(dataset)
        roles, source = store.roles(dataset.name), _source(dataset)
        result.attachments.append(
            Attachment(
                name=dataset.name,
                roles=roles.all,
                write_role=roles.write if writable else None,
                source=source,
                mount_path=dataset.mount_path if source else "",
                shared_volume=claim.volume if claim and is_elsewhere else None,
                variables=dict(_variables(dataset)),
            )
        )
        lent = not (writable or dataset.launch_group_only)
        result.uses += (
            Use(store.kind.noun, dataset.name, role, required=False, through_any_group=lent)
            for role in roles.all
        )


def _source(dataset: Dataset) -> Document | None:
    if dataset.claim:
        return {"persistentVolumeClaim": {"claimName": dataset.claim}}
    if dataset.host_path:
        return {"hostPath": {"path": dataset.host_path}}
    if dataset.nfs_server:
        return {"nfs": {"server": dataset.nfs_server, "path": dataset.nfs_path}}
    return None


def _variables(dataset: Dataset) -> Iterator[tuple[str, str]]:
    """Each under its own name, and under both of PrimeHub's spellings with the dataset's."""
    for key, value in dataset.variables.items() if dataset.type is DatasetType.ENV else ():
        prefixed = f"{dataset.name}_{key}".upper()
        for name in (key, prefixed, prefixed.replace("-", "_")):
            if VARIABLE.allows(name):
                yield name, value
