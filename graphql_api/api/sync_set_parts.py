"""The stages, ponds and schedule of a sync set, as they are read and as they are given."""

from typing import Self

import strawberry

from graphql_api.api.fields import Quantity, about, optional, size_in_bytes
from graphql_api.api.launch import EnvVarInput, SecretEnvInput
from graphql_api.api.primehub.group_parts import EnvVar
from graphql_api.pipelines import model

_ABOUT = {
    "role": "At most 16 lower-case letters, digits and '-'. The default is `main`.",
    "instanceType": "The name of an instance type that the group is granted.",
    "image": "The name of an image that the group is granted.",
    "imageTag": "Another tag or digest of the image's repository, if the image allows that.",
    "command": "A script for /bin/sh. The default is the image's command.",
    "env": "They win over the datasets' variables.",
    "secretEnv": "They win over `env`.",
    "replicas": "How many pods. The default is 1.",
    "gpuClasses": "The acceptable classes, best first.",
    "auxiliary": "If true, it is stopped once the other roles have succeeded.",
    "name": "At most 32 lower-case letters, digits and '-'.",
    "roles": "Up to 8 sorts of pods. They are admitted together or not at all.",
    "after": "The stages that must have succeeded before it starts.",
    "reads": "The ponds that it reads.",
    "writes": "The ponds that it writes.",
    "retries": "How often it is run again when its program fails: 0, the default, to 10.",
    "deadline": "How long a pod may run; 0 is for ever. The default is the group's.",
    "preemptible": "If false, it runs only within its queue's guarantee. The default is true.",
    "size": "How much data it holds.",
    "dataset": "The dataset that holds it. Without one, each generation gets a local volume.",
    "nodes": "Where the data is before any stage has written it.",
    "wait": "How long a stage waits for those nodes before it goes elsewhere. Null is for ever.",
    "cron": "Minute, hour, day, month and weekday, or a shorthand such as `@daily`.",
    "timezone": "Such as Europe/Paris. The default is the site's.",
    "paused": "If true, it starts no generations.",
    "catchUp": "How many missed slices are made up for, from 0 to 100. The default is 10.",
}


@strawberry.type(description="A variable whose value is in one of the group's secrets.")
class SecretEnv:
    name: str = about("The variable's name.")
    secret: str = about("The secret's name.")
    key: str = about("Which of its values.")


@strawberry.type(description="Pods of a stage that are alike.")
class SyncSetRole:
    name: str = about(_ABOUT["role"])
    instance_type: str = about(_ABOUT["instanceType"])
    image: str = about(_ABOUT["image"])
    image_tag: str | None = about(_ABOUT["imageTag"])
    command: str | None = about(_ABOUT["command"])
    env: list[EnvVar] = about(_ABOUT["env"])
    secret_env: list[SecretEnv] = about(_ABOUT["secretEnv"])
    replicas: int = about(_ABOUT["replicas"])
    gpu_classes: list[str] = about(_ABOUT["gpuClasses"])
    auxiliary: bool = about(_ABOUT["auxiliary"])

    @classmethod
    def of(cls, role: model.Role) -> Self:
        return cls(
            name=role.name,
            instance_type=role.instance_type,
            image=role.image,
            image_tag=role.image_tag,
            command=role.command,
            env=[EnvVar(name=name, value=value) for name, value in role.env],
            secret_env=[SecretEnv(**vars(each)) for each in role.secret_env],
            replicas=role.replicas,
            gpu_classes=list(role.gpu_classes),
            auxiliary=role.is_auxiliary,
        )


@strawberry.type(description="One workload of each generation.")
class SyncSetStage:
    name: str = about(_ABOUT["name"])
    roles: list[SyncSetRole] = about(_ABOUT["roles"])
    after: list[str] = about(_ABOUT["after"])
    reads: list[str] = about(_ABOUT["reads"])
    writes: list[str] = about(_ABOUT["writes"])
    retries: int = about(_ABOUT["retries"])
    active_deadline_seconds: int | None = about(_ABOUT["deadline"])
    preemptible: bool = about(_ABOUT["preemptible"])

    @classmethod
    def of(cls, stage: model.Stage) -> Self:
        return cls(
            name=stage.name,
            roles=[*map(SyncSetRole.of, stage.roles)],
            after=list(stage.after),
            reads=list(stage.reads),
            writes=list(stage.writes),
            retries=stage.retries,
            active_deadline_seconds=stage.deadline_seconds,
            preemptible=stage.preemptible,
        )


@strawberry.type(description="Data that stages read or write, at /ponds/NAME.")
class SyncSetPond:
    name: str = about(_ABOUT["name"])
    size: Quantity | None = about(_ABOUT["size"])
    dataset: str | None = about(_ABOUT["dataset"])
    nodes: list[str] = about(_ABOUT["nodes"])
    longest_wait_seconds: int | None = about(_ABOUT["wait"])

    @classmethod
    def of(cls, pond: model.Pond) -> Self:
        return cls(
            name=pond.name,
            size=size_in_bytes(pond.size),
            dataset=pond.dataset,
            nodes=list(pond.nodes),
            longest_wait_seconds=pond.longest_wait_seconds,
        )


@strawberry.type(description="When generations start. Each tick ends a slice of time.")
class SyncSetSchedule:
    cron: str = about(_ABOUT["cron"])
    timezone: str | None = about(_ABOUT["timezone"])
    paused: bool = about(_ABOUT["paused"])
    catch_up: int = about(_ABOUT["catchUp"])

    @classmethod
    def of(cls, schedule: model.Schedule) -> Self:
        return cls(
            cron=schedule.cron,
            timezone=schedule.timezone,
            paused=schedule.is_paused,
            catch_up=schedule.catch_up,
        )


@strawberry.input(description="Pods of a stage that are alike.")
class SyncSetRoleInput:
    name: str | None = optional(_ABOUT["role"])
    instance_type: str = about(_ABOUT["instanceType"])
    image: str = about(_ABOUT["image"])
    image_tag: str | None = optional(_ABOUT["imageTag"])
    command: str | None = optional(_ABOUT["command"])
    env: list[EnvVarInput] | None = optional(_ABOUT["env"])
    secret_env: list[SecretEnvInput] | None = optional(_ABOUT["secretEnv"])
    replicas: int | None = optional(_ABOUT["replicas"])
    gpu_classes: list[str] | None = optional(_ABOUT["gpuClasses"])
    auxiliary: bool | None = optional(_ABOUT["auxiliary"])


@strawberry.input(description="One workload of each generation.")
class SyncSetStageInput:
    name: str = about(_ABOUT["name"])
    roles: list[SyncSetRoleInput] = about(_ABOUT["roles"])
    after: list[str] | None = optional(_ABOUT["after"])
    reads: list[str] | None = optional(_ABOUT["reads"])
    writes: list[str] | None = optional(_ABOUT["writes"])
    retries: int | None = optional(_ABOUT["retries"])
    active_deadline_seconds: int | None = optional(_ABOUT["deadline"])
    preemptible: bool | None = optional(_ABOUT["preemptible"])


@strawberry.input(description="Data that stages read or write, at /ponds/NAME.")
class SyncSetPondInput:
    name: str = about(_ABOUT["name"])
    size: Quantity = about(_ABOUT["size"])
    dataset: str | None = optional(_ABOUT["dataset"])
    nodes: list[str] | None = optional(_ABOUT["nodes"])
    longest_wait_seconds: int | None = optional(_ABOUT["wait"])


@strawberry.input(description="A new one needs `cron`. In an update, what is left out stays.")
class SyncSetScheduleInput:
    cron: str | None = optional(_ABOUT["cron"])
    timezone: str | None = optional(_ABOUT["timezone"])
    paused: bool | None = optional(_ABOUT["paused"])
    catch_up: int | None = optional(_ABOUT["catchUp"])
