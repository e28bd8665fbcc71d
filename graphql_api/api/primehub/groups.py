"""Groups in the schema."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import Resources, about, computed, given, root
from graphql_api.api.primehub import absent
from graphql_api.api.primehub.datasets import Dataset
from graphql_api.api.primehub.group_inputs import (
    ABOUT,
    GroupCreateInput,
    GroupOrderByInput,
    GroupUpdateInput,
    GroupWhereInput,
)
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
    links,
)
from graphql_api.api.primehub.lists import Listing
from graphql_api.api.primehub.units import cores, gibibytes, whole_gibibytes
from graphql_api.app.services import Services
from graphql_api.base.errors import BadInput, Forbidden
from graphql_api.base.quantities import format_resources
from graphql_api.base.rows import Rows
from graphql_api.definitions.grants import granted_to
from graphql_api.identity import group_fields, model
from graphql_api.workloads.filters import Filter
from graphql_api.workloads.spec import WorkloadKind

if TYPE_CHECKING:
    from graphql_api.api.primehub.users import User

LazyUser = Annotated["User", strawberry.lazy("graphql_api.api.primehub.users")]


@strawberry.type(description="People who share grants and a quota.")
class Group:
    source: strawberry.Private[model.Group]
    # Under `effectiveGroups`: the id of the user whose groups these are.
    effective_for: strawberry.Private[str | None]
    id: strawberry.ID = about("Its id in Keycloak.")
    name: str = about("Its name in Keycloak. It cannot change.")
    display_name: str | None = about(ABOUT["displayName"])
    admins: str | None = about(ABOUT["admins"])
    namespace: str | None = about(ABOUT["namespace"])
    queue: str | None = about(ABOUT["queue"])
    class_quotas: Resources | None = about(ABOUT["classQuotas"])
    job_default_active_deadline_seconds: int | None = about(ABOUT["deadline"])
    job_max_active_deadline_seconds: int | None = about(ABOUT["longestDeadline"])
    quota_cpu: float | None = about(ABOUT["quotaCpu"])
    quota_memory: float | None = about(ABOUT["quotaMemory"])
    quota_gpu: int | None = about(ABOUT["quotaGpu"])
    project_quota_cpu: float | None = about(ABOUT["projectQuotaCpu"])
    project_quota_memory: float | None = about(ABOUT["projectQuotaMemory"])
    project_quota_gpu: int | None = about(ABOUT["projectQuotaGpu"])
    enabled_shared_volume: bool | None = about(ABOUT["volume"])
    shared_volume_capacity: int | None = about(ABOUT["volumeSize"])
    home_symlink: bool | None = about(ABOUT["homeSymlink"])
    launch_group_only: bool | None = about(ABOUT["launchGroupOnly"])
    user_volume_capacity: int | None = about(ABOUT["stored"])
    enabled_deployment: bool | None = about(ABOUT["stored"])
    max_deploy: int | None = about(ABOUT["stored"])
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
        store = info.context.services.catalog.instance_types
        return [
            InstanceType.of(store, e.definition) for e in granted_to(store, self._holders(info))
        ]

    @computed
    def images(
        self, info: Info, mode: QueryImageMode | None = QueryImageMode.ALL
    ) -> list[Image | None] | None:
        """The images that it is granted; under `effectiveGroups`, the global ones too."""
        store = info.context.services.catalog.images
        granted = granted_to(store, self._holders(info))
        return [*in_mode((Image.of(store, each.definition) for each in granted), mode)]

    @computed
    def group_images(self, info: Info) -> list[Image | None] | None:
        """The images that its admins manage."""
        catalog = info.context.services.catalog
        return [Image.of(catalog.images, each) for each in catalog.images_of(self.name)]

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
        caller, catalog = info.context.caller, info.context.services.catalog
        others = filter(caller.can_see, caller.directory.groups_of(self.effective_for or ""))
        granted = catalog.datasets_for(self._holders(info), others)
        return [Dataset.of(catalog.datasets, each.definition, each.writable) for each in granted]

    def _holders(self, info: Info) -> list[model.Group]:
        everyone = info.context.services.directory.everyone
        return [self.source, everyone] if self.effective_for and everyone else [self.source]


def by_name(groups: Iterable[model.Group]) -> list[model.Group]:
    return sorted(groups, key=lambda group: group.name)


def _all(info: Info) -> list[Group]:
    """All groups but `everyone`. Other users find theirs under `me`."""
    return _kept(info.context.services)


def _kept(services: Services) -> Rows[Group]:
    def row_of(group: model.Group) -> Group | None:
        return None if group is services.directory.everyone else Group.of(group)

    return services.directory.group_memo.rows(_kept, row_of, "name", "id")


_LISTING = Listing(
    node=Group,
    where=GroupWhereInput,
    order=GroupOrderByInput,
    searched=("name", "display_name"),
    access=Access.ADMIN_READ,
)
_NOT_ATTRIBUTES = ("name", "users", "writable", "datasets", "images", "instance_types")


def prepare(services: Services) -> None:
    _LISTING.prepare(_kept(services))
    # A page's rows can show these, and the first look builds the index for all.
    services.directory.members_of("")
    services.directory.teams_holding([""])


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
        jobs = await services.workloads.page(caller, wanted, first=0)
        data = services.belongings.data_deleted_with(group)
        schedules = len(await services.sync_sets.of_groups(group))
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
