"""The objects inside a group: its use of resources, and its MLflow settings."""

from collections.abc import Mapping
from typing import Self

import strawberry
from strawberry.scalars import JSON

from graphql_api.api.context import Info
from graphql_api.api.fields import about
from graphql_api.api.primehub.absent import neutral
from graphql_api.api.primehub.units import cores, gibibytes
from graphql_api.base.quantities import format_number
from graphql_api.identity import group_fields
from graphql_api.identity.model import GPU_POOL, Attributes


@strawberry.type(description="The limits of a group's pods and reservations, added up.")
class ResourceStatus:
    group_id: str | None = about("The group's id.")
    cpu_usage: str | None = about("In cores.")
    mem_usage: str | None = about("In GiB, to one decimal.")
    gpu_usage: str | None = about("In cards.")

    @classmethod
    async def read(cls, info: Info, group_id: str) -> Self:
        used = await info.context.services.overview.group_use(group_id)
        return cls(
            group_id=group_id,
            cpu_usage=format_number(cores(used) or 0),
            mem_usage=format_number(round(gibibytes(used) or 0, 1)),
            gpu_usage=str(used.get(GPU_POOL, 0)),
        )


@strawberry.type(description="The same, pod by pod.")
class ResourceDetails:
    group_id: str | None = about("The group's id.")
    details: list[JSON | None] | None = about(
        "Each has name, type, user, instanceType, cpu, mem, gpu."
    )

    @classmethod
    async def read(cls, info: Info, group_id: str) -> Self:
        services, details = info.context.services, list[JSON | None]()
        for pod in await services.overview.group_pods(group_id):
            user = services.directory.users.get(pod.user_id or "")
            row = {"name": pod.name, "type": pod.kind, "user": user.username if user else None}
            size = {
                "cpu": cores(pod.limits),
                "mem": gibibytes(pod.limits),
                "gpu": pod.limits[GPU_POOL],
            }
            details.append(JSON({**row, "instanceType": pod.instance_type, **size}))
        return cls(group_id=group_id, details=details)


@strawberry.type(description="An environment variable.")
class EnvVar:
    name: str | None = about("Its name.")
    value: str | None = about("Its value.")


@strawberry.type(description="Where a group's work reports to MLflow. Its pods get all of this.")
class MLflowSetting:
    tracking_uri: str | None = about("As MLFLOW_TRACKING_URI.")
    ui_url: str | None = about("As MLFLOW_UI_URL.")
    tracking_envs: list[EnvVar | None] | None = about("Variables for the tracking server.")
    artifact_envs: list[EnvVar | None] | None = about("Variables for the artifact store.")

    @classmethod
    def of(cls, attributes: Attributes) -> Self:
        return cls(
            tracking_uri=attributes.text(group_fields.TRACKING_URI),
            ui_url=attributes.text(group_fields.TRACKING_UI),
            tracking_envs=_variables(attributes.pairs(group_fields.TRACKING_ENVS)),
            artifact_envs=_variables(attributes.pairs(group_fields.ARTIFACT_ENVS)),
        )


@strawberry.type(description="What deleting a group takes with it.")
class GroupResourcesToBeDeleted:
    data: list[str] = about("Its volume, its secrets and its sync sets, in words.")
    jobs: int | None = about("Its jobs. Afterwards only administrators see them, as workloads.")
    schedules: int | None = about("Its sync sets, which include its recurring jobs.")
    apps: int | None = neutral("apps", 0)
    datasets: int | None = neutral("file store", 0)
    shared_files: int | None = neutral("file store", 0)
    deployments: int | None = neutral("model deployments", 0)


def _variables(pairs: Mapping[str, str]) -> list[EnvVar | None]:
    return [EnvVar(name=name, value=value) for name, value in pairs.items()]
