"""Which files and datasets a launch gets, and why any is left out."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import timedelta

from graphql_api.base.clock import utc_now
from graphql_api.base.documents import Document
from graphql_api.base.names import VARIABLE
from graphql_api.base.signals import Signal
from graphql_api.catalog.catalog import Catalog
from graphql_api.catalog.claims import Claim
from graphql_api.catalog.datasets import DEFAULT_MOUNT_ROOT, Dataset, DatasetType
from graphql_api.catalog.volumes import Homes, group_claim, group_folder
from graphql_api.identity import model
from graphql_api.identity.caller import Caller
from graphql_api.identity.model import Group
from graphql_api.identity.subjects import group_subject
from graphql_api.pods.template import HOME, Attachment
from graphql_api.workloads.spec import Use, membership_role

# A claim that is younger than this may still bind. An older one that has not never will.
_PROVISIONING = timedelta(minutes=5)
# How long to wait for the control plane to take up a claim that was created a moment ago.
_NEW_CLAIM = timedelta(seconds=3)


@dataclass
class Attached:
    attachments: list[Attachment] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Setting:
    """Where the pods will run."""

    group: Group
    namespace: str
    # Whether it is alone in using the user's home, which JupyterHub made for one node at a time.
    is_notebook: bool
    with_home: bool = True
    # Datasets and the groups' volumes.
    with_data: bool = True
    # What is mounted already: its name, by path.
    taken: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Candidate:
    what: str
    attachment: Attachment
    uses: tuple[Use, ...] = ()


class Attacher:
    def __init__(self, catalog: Catalog, homes: Homes | None) -> None:
        self._catalog = catalog
        self._homes = homes
        self._claims_changed = Signal()
        catalog.claims.listen(self._claims_changed.fire)

    async def attach(self, caller: Caller, setting: Setting) -> Attached:
        result = Attached()
        candidates = [*self._home(caller)] if setting.with_home else []
        if setting.with_data:
            candidates += _group_volumes(caller, setting.group)
            candidates += self._datasets(caller, setting.group, result)
        await self._claims_changed.until(
            lambda: not any(_is_untouched(self._claim(each.attachment)) for each in candidates),
            _NEW_CLAIM.total_seconds(),
        )
        for each in candidates:
            clash = _clash(each.attachment.mount_path, result, setting)
            if problem := clash or self.claim_problem(each.attachment, setting):
                result.warnings.append(f"{each.what} is left out: {problem}.")
            else:
                result.attachments.append(each.attachment)
                result.uses += each.uses
        return result

    def _home(self, caller: Caller) -> Iterator[_Candidate]:
        if self._homes:
            source = claim_source(self._homes.claim_name(caller.user))
            home = Attachment(name="home", source=source, mount_path=HOME, is_writable=True)
            yield _Candidate("The home folder, which is now only scratch space,", home)

    def _datasets(self, caller: Caller, group: Group, result: Attached) -> Iterator[_Candidate]:
        store = self._catalog.datasets
        launch_groups = filter(None, (group, caller.directory.everyone))
        # Later attempts go by all the owner's groups, where a stage or a token has just this one.
        may_borrow = caller.credential.group_ids != frozenset([group.id])
        for granted in self._catalog.datasets_for(launch_groups, caller.groups()):
            what, dataset = f'The dataset "{granted.definition.name}"', granted.definition.value
            if dataset is None:
                result.warnings.append(f"{what} is left out: {granted.definition.problem}.")
                continue
            roles = store.roles(dataset.name)
            attachment = dataset_attachment(
                dataset, roles.all, roles.write if granted.writable else None
            )
            is_lendable = not (granted.writable or dataset.launch_group_only)
            uses = (
                Use(
                    store.kind.noun,
                    dataset.name,
                    role,
                    required=False,
                    through_any_group=may_borrow and is_lendable,
                    subject=store.subject(dataset.name),
                    is_mounted=attachment.source is not None,
                )
                for role in roles.all
            )
            yield _Candidate(what, attachment, tuple(uses))

    def _claim(self, attachment: Attachment) -> Claim | None:
        return self._catalog.claims.get(self._catalog.namespace, attachment.claim or "")

    def claim_problem(self, attachment: Attachment, setting: Setting) -> str | None:
        name, claim = attachment.claim, self._claim(attachment)
        is_elsewhere = setting.namespace != self._catalog.namespace
        if name is None:
            return None
        if claim is None or claim.is_deleted:
            return f"its claim {name} does not exist"
        is_home = attachment.mount_path == HOME
        if not claim.serves_many_nodes and (is_elsewhere or (is_home and not setting.is_notebook)):
            return f"its claim {name} serves one node at a time, so it cannot be shared"
        if claim.volume is None and claim.is_provisioning:
            is_overdue = utc_now() - claim.created_at > _PROVISIONING
            return f"its claim {name} has not been given a volume" if is_overdue else None
        # In its own namespace it may bind once a pod needs it. A mirror is no such pod.
        if claim.volume is None and (is_elsewhere or not claim.has_class):
            return f"its claim {name} is not bound"
        return None


def dataset_attachment(
    dataset: Dataset, roles: tuple[str, ...], write_role: str | None
) -> Attachment:
    source, path = _source(dataset), dataset.mount_path
    links = {}
    if dataset.type is DatasetType.GIT:
        # git-sync swaps a link inside its folder, so the pod must mount the folder above.
        links[path] = f"{dataset.git_root}/{dataset.name}/{dataset.name}"
    if source and dataset.home_symlink:
        in_home = f"{HOME}/{path.rpartition('/')[2]}"
        links |= {} if in_home == path else {in_home: path}
    if source and path.startswith(f"{DEFAULT_MOUNT_ROOT}/"):
        links[HOME + DEFAULT_MOUNT_ROOT] = DEFAULT_MOUNT_ROOT
    if dataset.type is DatasetType.GIT:
        path, write_role = f"{dataset.git_root}/{dataset.name}", None
    return Attachment(
        name=dataset.name,
        roles=roles,
        is_writable=write_role is not None,
        write_role=write_role,
        source=source,
        mount_path=path if source else "",
        links=links,
        variables=dict(_variables(dataset)),
    )


def _group_volumes(caller: Caller, launch_group: Group) -> Iterator[_Candidate]:
    for group in sorted(caller.groups(), key=lambda each: each.name):
        flag, folder = group.attributes.flag, group_folder(group.name)
        is_offered = group.id == launch_group.id or not flag(model.LAUNCH_GROUP_ONLY)
        if flag(model.SHARED_VOLUME) and is_offered:
            path, role = f"/project/{folder}", membership_role(group.id)
            attachment = Attachment(
                name=group.name,
                roles=(role,),
                is_writable=True,
                source=claim_source(group_claim(group.name)),
                mount_path=path,
                links={f"{HOME}/{folder}": path} if flag(model.HOME_SYMLINK) else {},
            )
            subject = group_subject(group.id)
            use = Use("volume", group.name, role, required=False, subject=subject, is_mounted=True)
            yield _Candidate(f'The volume of the group "{group.name}"', attachment, (use,))


def _is_untouched(claim: Claim | None) -> bool:
    if claim is None or claim.volume or claim.is_provisioning:
        return False
    return utc_now() - claim.created_at < _NEW_CLAIM


def _clash(path: str, so_far: Attached, setting: Setting) -> str | None:
    others = (each.name for each in so_far.attachments if each.mount_path == path)
    name = next(others, setting.taken.get(path)) if path else None
    return f'"{name}" is mounted at {path}' if name else None


def claim_source(name: str) -> Document:
    return {"persistentVolumeClaim": {"claimName": name}}


def _source(dataset: Dataset) -> Document | None:
    if dataset.claim:
        return claim_source(dataset.claim)
    if dataset.host_path:
        return {"hostPath": {"path": dataset.host_path}}
    if dataset.nfs_server:
        return {"nfs": {"server": dataset.nfs_server, "path": dataset.nfs_path}}
    if dataset.type is DatasetType.GIT:
        checkout = f"{dataset.git_host_root}/{dataset.name}"
        return {"hostPath": {"path": checkout, "type": "DirectoryOrCreate"}}
    return None


def _variables(dataset: Dataset) -> Iterator[tuple[str, str]]:
    """Each under its own name, and under both of PrimeHub's spellings with the dataset's."""
    for key, value in dataset.variables.items() if dataset.type is DatasetType.ENV else ():
        prefixed = f"{dataset.name}_{key}".upper()
        for name in (key, prefixed, prefixed.replace("-", "_")):
            if VARIABLE.allows(name):
                yield name, value
