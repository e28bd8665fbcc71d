"""How a pond reaches a stage's pods: at /ponds/NAME, and writable only if the stage writes it."""

from dataclasses import dataclass, replace

from graphql_api.base.errors import BadInput, Forbidden, NotFound
from graphql_api.catalog.catalog import Catalog
from graphql_api.catalog.datasets import DatasetType
from graphql_api.identity.caller import Caller
from graphql_api.pipelines.model import Pond
from graphql_api.pods.attachments import Attacher, Setting, claim_source, dataset_attachment
from graphql_api.pods.template import Attachment
from graphql_api.workloads.spec import Use


@dataclass(frozen=True)
class PondMount:
    attachment: Attachment
    uses: tuple[Use, ...] = ()

    @property
    def is_host_path(self) -> bool:
        return "hostPath" in (self.attachment.source or ())


def path_of(pond: Pond) -> str:
    return f"/ponds/{pond.name}"


def variable_of(pond: Pond) -> str:
    return f"MOORAGE_POND_{pond.name.upper().replace('-', '_')}"


def local_mount(pond: Pond, claim: str, *, writes: bool) -> PondMount:
    attachment = Attachment(
        name=pond.name,
        is_writable=writes,
        source=claim_source(claim),
        in_own_namespace=True,
        mount_path=path_of(pond),
    )
    return PondMount(attachment)


class DatasetMounts:
    """Unlike a launch, which goes without a dataset that it cannot have, a stage is refused."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._attacher = Attacher(catalog, homes=None)

    def of(self, caller: Caller, setting: Setting, pond: Pond, *, writes: bool) -> PondMount:
        store, name = self._catalog.datasets, pond.dataset or ""
        field = f"ponds.{pond.name}.dataset"
        if (definition := store.get(name)) is None:
            raise NotFound(store.kind.noun, name)
        dataset, roles = definition.value, store.roles(name)
        enough = roles.all[-1:] if writes else roles.all
        held = (role for role in enough if caller.directory.holds(setting.group, role))
        if (role := next(held, None)) is None:
            raise Forbidden(
                f'{field}: the group "{setting.group.name}" may not '
                f'{"write" if writes else "read"} the dataset "{name}". '
                "An administrator can grant it."
            )
        if dataset is None:
            raise BadInput(field, f'the dataset "{name}" is malformed: {definition.problem}')
        if dataset.type in (DatasetType.ENV, DatasetType.GIT):
            raise BadInput(
                field, f'"{name}" is of the type {dataset.type}; use pv, nfs or hostPath'
            )
        attachment = replace(
            dataset_attachment(dataset, (role,), role if writes else None),
            name=pond.name,
            mount_path=path_of(pond),
            links={},
        )
        if problem := self._attacher.claim_problem(attachment, setting):
            raise BadInput(field, f'the dataset "{name}" cannot be mounted: {problem}')
        use = Use(store.kind.noun, name, role, subject=store.subject(name), is_mounted=True)
        return PondMount(attachment, (use,))
