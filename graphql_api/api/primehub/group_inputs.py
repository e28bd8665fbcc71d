"""What can be said of a group: to create, change, find or sort it."""

import strawberry
from strawberry.scalars import JSON

from graphql_api.api.fields import Resources, about, optional
from graphql_api.api.primehub import absent
from graphql_api.api.primehub.links import UserCreateManyInput, UserUpdateManyInput
from graphql_api.api.primehub.lists import NamedOrder, NamedWhere, direction

ABOUT = {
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


@strawberry.input
class _GroupInput:
    display_name: str | None = optional(ABOUT["displayName"])
    admins: str | None = optional(ABOUT["admins"])
    namespace: str | None = optional(f"{ABOUT['namespace']} It is created if it is missing.")
    queue: str | None = optional(ABOUT["queue"])
    class_quotas: Resources | None = optional(ABOUT["classQuotas"])
    job_default_active_deadline_seconds: int | None = optional(ABOUT["deadline"])
    job_max_active_deadline_seconds: int | None = optional(ABOUT["longestDeadline"])
    quota_cpu: float | None = optional(ABOUT["quotaCpu"])
    quota_memory: float | None = optional(ABOUT["quotaMemory"])
    quota_gpu: int | None = optional(ABOUT["quotaGpu"])
    project_quota_cpu: float | None = optional(ABOUT["projectQuotaCpu"])
    project_quota_memory: float | None = optional(ABOUT["projectQuotaMemory"])
    project_quota_gpu: int | None = optional(ABOUT["projectQuotaGpu"])
    enabled_shared_volume: bool | None = optional(f"{ABOUT['volume']} Its files outlast a false.")
    shared_volume_capacity: int | None = optional(ABOUT["volumeSize"])
    home_symlink: bool | None = optional(f"{ABOUT['homeSymlink']} Enabling the volume sets it.")
    launch_group_only: bool | None = optional(f"{ABOUT['launchGroupOnly']} The default is true.")
    user_volume_capacity: int | None = optional(ABOUT["stored"])
    enabled_deployment: bool | None = optional(ABOUT["stored"])
    max_deploy: int | None = optional(ABOUT["stored"])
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
