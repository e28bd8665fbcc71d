"""Groups in the schema."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Self

import strawberry
from strawberry.scalars import JSON

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import Resources, about, computed, given, optional, root
from graphql_api.api.primehub import absent
from graphql_api.api.primehub.datasets import Dataset
from graphql_api.api.primehub.group_parts import (
    GroupResourcesToBeDeleted,
    MLflowSetting,
    ResourceDetails,
    ResourceStatus,
)
from graphql_api.api.primehub.images import Image, QueryImageMode, in_mode
from graphql_api.api.primehub.instance_types import InstanceType
from graphql_api.api.primehub.links import (
    GroupWhereUniqueInput,
    UserCreateManyInput,
    UserUpdateManyInput,
    links,
)
from graphql_api.api.primehub.lists import Listing, NamedOrder, NamedWhere, direction
from graphql_api.api.primehub.rows import kept
from graphql_api.api.primehub.units import cores, gibibytes, whole_gibibytes
from graphql_api.base.errors import BadInput, Forbidden
from graphql_api.base.quantities import format_resources
from graphql_api.definitions.grants import granted_to
from graphql_api.identity import group_fields, model
from graphql_api.workloads.spec import WorkloadKind
from graphql_api.workloads.store import Filter

if TYPE_CHECKING:
    from graphql_api.api.primehub.users import User

LazyUser = Annotated["User", strawberry.lazy("graphql_api.api.primehub.users")]

_ABOUT = {
    "displayName": "A name for people.",
    "admins": "The usernames of its admins, joined by commas.",
    "namespace": "Where its work runs. Null stands for the catalogue's namespace.",
    "queue": "The leaf that it is charged to. Null stands for the one that holds its namespace.",
    "classQuotas": "The most devices of each resource class that the group may hold, such as "
    '{"nvidia.tesla.k80": 5}. It is replaced whole.',
    "deadline": "The deadline of a job that sets none. Null is one day, and 0 is no deadline.",
    "longestDeadline": "The longest that a job may run, extensions included. Null is no limit, "
    "but then no job can be extended.",
    "volume": "Whether its work gets a shared volume, at /project/NAME.",
    "volumeSize": "The size of that volume, in GiB.",
    "homeSymlink": "Whether the home folder gets a link to that volume.",
    "launchGroupOnly": "If false, members get that volume in their other groups too.",
    "stored": "Stored for PrimeHub's sake. It has no effect in Moorage.",
    "quotaCpu": "The most cores that one member may hold in it. Null is unlimited.",
    "quotaMemory": "The most GiB of memory that one member may hold in it. Null is unlimited.",
    "quotaGpu": "The most GPUs that one member may hold in it. Null is unlimited.",
    "projectQuotaCpu": "The most cores that all members may hold. Null is unlimited.",
    "projectQuotaMemory": "The most GiB of memory that all members may hold. Null is unlimited.",
    "projectQuotaGpu": "The most GPUs that all members may hold. Null is unlimited.",
}


@strawberry.type(description="People who share grants and a quota.")
class Group:
    source: strawberry.Private[model.Group]
    # Under `effectiveGroups`: the id of the user whose groups these are.
    effective_for: strawberry.Private[str | None]
    id: strawberry.ID = about("Its id in Keycloak.")
    name: str = about("Its name in Keycloak. It cannot change.")
    display_name: str | None = about(_ABOUT["displayName"])
    admins: str | None = about(_ABOUT["admins"])
    namespace: str | None = about(_ABOUT["namespace"])
    queue: str | None = about(_ABOUT["queue"])
    class_quotas: Resources | None = about(_ABOUT["classQuotas"])
    job_default_active_deadline_seconds: int | None = about(_ABOUT["deadline"])
    job_max_active_deadline_seconds: int | None = about(_ABOUT["longestDeadline"])
    quota_cpu: float | None = about(_ABOUT["quotaCpu"])
    quota_memory: float | None = about(_ABOUT["quotaMemory"])
    quota_gpu: int | None = about(_ABOUT["quotaGpu"])
    project_quota_cpu: float | None = about(_ABOUT["projectQuotaCpu"])
    project_quota_memory: float | None = about(_ABOUT["projectQuotaMemory"])
    project_quota_gpu: int | None = about(_ABOUT["projectQuotaGpu"])
    enabled_shared_volume: bool | None = about(_ABOUT["volume"])
    shared_volume_capacity: int | None = about(_ABOUT["volumeSize"])
    home_symlink: bool | None = about(_ABOUT["homeSymlink"])
    launch_group_only: bool | None = about(_ABOUT["launchGroupOnly"])
    user_volume_capacity: int | None = about(_ABOUT["stored"])
    enabled_deployment: bool | None = about(_ABOUT["stored"])
    max_deploy: int | None = about(_ABOUT["stored"])
    deployments_usage: int | None = absent.neutral("model deployments", 0)
    deleted_data: strawberry.Private[list[str] | None] = None
    writable: bool | None = about("Under a dataset: whether this group may write to it.")
    problem: str | None = about("Why it cannot launch, if an attribute in Keycloak is malformed.")

    @classmethod
    def of(
        cls, group: model.Group, *, writable: bool | None = None, effective_for: str | None = None
    ) -> Self:
        stored = group.attributes
        return cls(
            source=group,
            effective_for=effective_for,
            id=strawberry.ID(group.id),
            name=group.name,
            display_name=group.display_name,
            admins=",".join(group.admins),
            namespace=group.namespace,
            queue=group.queue,
            class_quotas=Resources(format_resources(group.class_quotas)),
            job_default_active_deadline_seconds=group.default_deadline,
            job_max_active_deadline_seconds=group.longest_deadline,
            quota_cpu=cores(group.user_quota),
            quota_memory=gibibytes(group.user_quota),
            quota_gpu=group.user_quota.get(model.GPU_POOL),
            project_quota_cpu=cores(group.group_quota),
            project_quota_memory=gibibytes(group.group_quota),
            project_quota_gpu=group.group_quota.get(model.GPU_POOL),
            enabled_shared_volume=bool(stored.flag(model.SHARED_VOLUME)),
            shared_volume_capacity=whole_gibibytes(stored.amount(model.SHARED_VOLUME_CAPACITY)),
            home_symlink=stored.flag(model.HOME_SYMLINK),
            launch_group_only=stored.flag(model.LAUNCH_GROUP_ONLY),
            user_volume_capacity=whole_gibibytes(stored.amount(group_fields.USER_VOLUME_CAPACITY)),
            enabled_deployment=stored.flag(group_fields.DEPLOYMENT),
            max_deploy=stored.amount(group_fields.MAX_DEPLOY),
            writable=writable,
            problem=group.problem,
        )

    @computed
    def users(self, info: Info) -> list[LazyUser | None] | None:
        """Its members, as far as the caller may see them."""
        from graphql_api.api.primehub.users import User, by_username

        caller = info.context.caller
        members = by_username(caller.directory.members_of(self.id))
        return [User.of(user) for user in members if caller.can_see_user(user)]

    @computed
    def instance_types(self, info: Info) -> list[InstanceType | None] | None:
        """The instance types that it is granted; under `effectiveGroups`, the global ones too."""
        granted = granted_to(info.context.services.catalog.instance_types, self._holders(info))
        return [InstanceType.of(info, each.definition) for each in granted]

    @computed
    def images(
        self, info: Info, mode: QueryImageMode | None = QueryImageMode.ALL
    ) -> list[Image | None] | None:
        """The images that it is granted; under `effectiveGroups`, the global ones too."""
        granted = granted_to(info.context.services.catalog.images, self._holders(info))
        return [*in_mode((Image.of(info, each.definition) for each in granted), mode)]

    @computed
    def group_images(self, info: Info) -> list[Image | None] | None:
        """The images that its admins manage."""
        return [Image.of(info, each) for each in info.context.services.catalog.images_of(self.name)]

    @computed
    async def resource_status(self, info: Info) -> ResourceStatus | None:
        """What its work holds, as its quota counts it."""
        return await ResourceStatus.read(info, self.id)

    @computed
    async def resource_details(self, info: Info) -> ResourceDetails | None:
        """The same, pod by pod."""
        return await ResourceDetails.read(info, self.id)

    @computed
    def mlflow(self) -> MLflowSetting | None:
        """Where its work reports to MLflow."""
        return MLflowSetting.of(self.source.attributes)

    @computed
    def data_deleted_with_it(self, info: Info) -> list[str]:
        """What `deleteGroup` destroys for good, in words."""
        if self.deleted_data is not None:
            return self.deleted_data
        return info.context.services.belongings.data_deleted_with(self.source)

    @computed
    def datasets(self, info: Info) -> list[Dataset | None] | None:
        """The datasets that it is granted. Under `effectiveGroups`, this includes what is global,
        and what the user's other groups lend.
        """
        caller = info.context.caller
        others = filter(caller.can_see, caller.directory.groups_of(self.effective_for or ""))
        granted = info.context.services.catalog.datasets_for(self._holders(info), others)
        return [Dataset.of(info, each.definition, each.writable) for each in granted]

    def _holders(self, info: Info) -> list[model.Group]:
        everyone = info.context.services.directory.everyone
        return [self.source, everyone] if self.effective_for and everyone else [self.source]


def by_name(groups: Iterable[model.Group]) -> list[model.Group]:
    return sorted(groups, key=lambda group: group.name)


@strawberry.input
class _GroupInput:
    display_name: str | None = optional(_ABOUT["displayName"])
    admins: str | None = optional(_ABOUT["admins"])
    namespace: str | None = optional(f"{_ABOUT['namespace']} It is created if it is missing.")
    queue: str | None = optional(_ABOUT["queue"])
    class_quotas: Resources | None = optional(_ABOUT["classQuotas"])
    job_default_active_deadline_seconds: int | None = optional(_ABOUT["deadline"])
    job_max_active_deadline_seconds: int | None = optional(_ABOUT["longestDeadline"])
    quota_cpu: float | None = optional(_ABOUT["quotaCpu"])
    quota_memory: float | None = optional(_ABOUT["quotaMemory"])
    quota_gpu: int | None = optional(_ABOUT["quotaGpu"])
    project_quota_cpu: float | None = optional(_ABOUT["projectQuotaCpu"])
    project_quota_memory: float | None = optional(_ABOUT["projectQuotaMemory"])
    project_quota_gpu: int | None = optional(_ABOUT["projectQuotaGpu"])
    enabled_shared_volume: bool | None = optional(f"{_ABOUT['volume']} Its files outlast a false.")
    shared_volume_capacity: int | None = optional(_ABOUT["volumeSize"])
    home_symlink: bool | None = optional(f"{_ABOUT['homeSymlink']} Enabling the volume sets it.")
    launch_group_only: bool | None = optional(f"{_ABOUT['launchGroupOnly']} The default is true.")
    user_volume_capacity: int | None = optional(_ABOUT["stored"])
    enabled_deployment: bool | None = optional(_ABOUT["stored"])
    max_deploy: int | None = optional(_ABOUT["stored"])
    writable: bool | None = optional("Ignored.")
    datasets: absent.DatasetPlaceHolder | None = optional("Ignored.")
    images: absent.ImagePlaceHolder | None = optional("Ignored.")
    instance_types: absent.InstancePlaceHolder | None = optional("Ignored.")


@strawberry.input(description="A new group.")
class GroupCreateInput(_GroupInput):
    name: str = about("It must differ from the others by more than case, '-' and '_'.")
    users: UserCreateManyInput | None = optional("Its members.")


@strawberry.input(description="A field that is left out stays as it is. Null clears one.")
class GroupUpdateInput(_GroupInput):
    name: str | None = optional("Cannot change. It is accepted so that a form can be sent back.")
    users: UserUpdateManyInput | None = optional("The members that join and leave.")
    tracking_uri: str | None = optional("MLflow's tracking server.")
    ui_url: str | None = optional("MLflow's pages.")
    tracking_envs: JSON | None = optional("For MLflow: a list of objects with a name and a value.")
    artifact_envs: JSON | None = optional("The same, for its artifact store.")


@strawberry.input(description="Every condition that is given must hold.")
class GroupWhereInput(NamedWhere):
    pass


@strawberry.input(description="Give one field. The default is by name.")
class GroupOrderByInput(NamedOrder):
    shared_volume_capacity: str | None = direction()
    quota_cpu: str | None = direction()
    quota_gpu: str | None = direction()
    project_quota_cpu: str | None = direction()
    project_quota_gpu: str | None = direction()


def _all(info: Info) -> list[Group]:
    """All groups but `everyone`. Other users find theirs under `me`."""
    directory = info.context.services.directory
    return kept(directory.memo, _all, lambda: map(Group.of, by_name(directory.teams())))


_LISTING = Listing(
    node=Group,
    where=GroupWhereInput,
    order=GroupOrderByInput,
    searched=("name", "display_name"),
    access=Access.ADMIN_READ,
)
_NOT_ATTRIBUTES = ("name", "users", "writable", "datasets", "images", "instance_types")


@strawberry.type
class Query:
    groups = _LISTING.plural(_all, hub=True)
    groups_connection = _LISTING.connection(_all)

    @root(Access.READ, hub=True)
    def group(self, info: Info, where: GroupWhereUniqueInput) -> Group | None:
        """One group, or null. The caller must be a member or an administrator."""
        caller = info.context.caller
        group = caller.directory.groups.get(where.id)
        if group and not caller.can_see(group):
            raise Forbidden("where.id: you are not a member of that group.")
        return Group.of(group) if group else None

    @root(Access.ADMIN_READ)
    async def group_resources_to_be_deleted(
        self, info: Info, where: GroupWhereUniqueInput
    ) -> GroupResourcesToBeDeleted | None:
        """What `deleteGroup` would take with it."""
        caller, services = info.context.caller, info.context.services
        if (group := caller.directory.groups.get(where.id)) is None:
            return None
        wanted = Filter(group_ids=[group.id], kind=WorkloadKind.JOB)
        jobs = await services.workloads.page(caller, wanted, first=0, before=None)
        data = services.belongings.data_deleted_with(group)
        schedules = len(await services.sync_sets.of_group(group))
        return GroupResourcesToBeDeleted(
            data=data, jobs=await jobs.count_all(), schedules=schedules
        )


@strawberry.type
class Mutation:
    @root(Access.ADMIN)
    async def create_group(self, info: Info, data: GroupCreateInput) -> Group:
        """Creates the group in Keycloak."""
        fields, groups = given(data, without=_NOT_ATTRIBUTES), info.context.services.groups
        return Group.of(
            await groups.create(info.context.caller, data.name, fields, links(data.users))
        )

    @root(Access.MANAGE)
    async def update_group(
        self, info: Info, data: GroupUpdateInput, where: GroupWhereUniqueInput
    ) -> Group | None:
        """A group's admins may change its members, admins, display name, default deadline and
        MLflow settings. All else needs an administrator.
        """
        caller, groups = info.context.caller, info.context.services.groups
        stored = caller.directory.groups.get(where.id)
        if stored and caller.can_see(stored) and data.name and data.name != stored.name:
            raise BadInput("name", "cannot change; set displayName")
        fields = given(data, without=_NOT_ATTRIBUTES)
        return Group.of(await groups.update(caller, where.id, fields, links(data.users)))

    @root(Access.ADMIN)
    async def delete_group(self, info: Info, where: GroupWhereUniqueInput) -> Group | None:
        """Also deletes its service accounts, and what `dataDeletedWithIt` lists. It is refused
        while a workload mounts its volume. Other running work goes on, and its namespace stays.
        """
        services = info.context.services
        group = services.directory.groups.get(where.id)
        doomed = services.belongings.data_deleted_with(group) if group else []
        deleted = Group.of(await services.groups.delete(info.context.caller, where.id))
        return replace(deleted, deleted_data=doomed)
