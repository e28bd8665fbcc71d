"""Resolves a request for a job into a workload's spec."""

import asyncio
import hashlib
import json
from dataclasses import asdict, dataclass
from typing import TypeVar

from graphql_api.base.errors import BadInput, Forbidden, LimitExceeded, NotFound
from graphql_api.base.names import DNS_NAME, VARIABLE, check_text
from graphql_api.catalog.catalog import Catalog
from graphql_api.catalog.instance_types import InstanceType
from graphql_api.definitions.store import Store
from graphql_api.devices.model import Demand, Gpus
from graphql_api.identity.caller import Caller
from graphql_api.identity.group_fields import LONGEST_DEADLINE
from graphql_api.identity.model import Group
from graphql_api.identity.namespaces import Namespaces
from graphql_api.pods.attachments import Attacher
from graphql_api.pods.manifest import is_reserved_variable
from graphql_api.pods.template import Template
from graphql_api.workloads.spec import (
    IdempotencyKey,
    Party,
    PodSet,
    Use,
    WorkloadKind,
    WorkloadSpec,
)

T = TypeVar("T")

_DEFAULT_DEADLINE = 86400
_MOST_REPLICAS = 1000
_MOST_LABELS = 32
_LONGEST_NAME = 255
# Linux starts no program with an argument or a variable of 128 KiB.
_LARGEST_ARGUMENT = 120_000
_LARGEST_ENVIRONMENT = 500_000


@dataclass(frozen=True, kw_only=True)
class JobRequest:
    group: str
    instance_type: str
    image: str
    display_name: str | None = None
    command: str | None = None
    env: tuple[tuple[str, str], ...] = ()
    labels: tuple[str, ...] = ()
    replicas: int = 1
    gpu_classes: tuple[str, ...] = ()
    priority: int = 0
    preemptible: bool = True
    deadline_seconds: int | None = None

    def under_key(self, key: str) -> IdempotencyKey:
        if not check_text("idempotencyKey", key, _LONGEST_NAME):
            raise BadInput("idempotencyKey", "is empty; give a key, or leave it out")
        # Without what is unset, so that a field added later leaves old fingerprints as they are.
        given = {name: value for name, value in asdict(self).items() if value not in (None, ())}
        text = json.dumps(given, sort_keys=True)
        return IdempotencyKey(key, hashlib.sha256(text.encode()).hexdigest())


class JobResolver:
    def __init__(self, catalog: Catalog, namespaces: Namespaces) -> None:
        self._catalog = catalog
        self._namespaces = namespaces
        self._attacher = Attacher(catalog)

    async def resolve(self, caller: Caller, request: JobRequest) -> WorkloadSpec:
        catalog = self._catalog
        _check(request)
        group = _launch_group(caller, request.group)
        namespace = self._namespaces.check("group.namespace", self._namespaces.of(group))
        await asyncio.gather(*(mirror.freshness.require() for mirror in catalog.mirrors))
        size, size_use = _granted(
            caller, group, "instanceType", catalog.instance_types, request.instance_type
        )
        image, image_use = _granted(caller, group, "image", catalog.images, request.image)
        demand = _demand(size, request)
        attached = await self._attacher.attach(caller, group, namespace)
        template = Template(
            image=image.url_for_gpu if size.gpus else image.url,
            pull_secret=image.pull_secret or None,
            command=request.command,
            variables=dict(request.env),
            attachments=tuple(attached.attachments),
        )
        limits = {**demand.requests, **size.limits}
        return WorkloadSpec(
            kind=WorkloadKind.JOB,
            owner=Party(caller.user.id, caller.user.username),
            group=Party(group.id, group.name),
            namespace=namespace,
            pod_sets=(PodSet("main", request.replicas, demand, limits, template.encode()),),
            uses=(size_use, image_use, *attached.uses),
            deadline_seconds=_deadline(request, group),
            evictable=request.preemptible,
            priority=request.priority,
            display_name=request.display_name,
            command=request.command,
            labels=tuple(dict.fromkeys(request.labels)),
            warnings=tuple(attached.warnings),
        )


def _check(request: JobRequest) -> None:
    if not 1 <= request.replicas <= _MOST_REPLICAS:
        raise BadInput("replicas", f"must be between 1 and {_MOST_REPLICAS}")
    if (request.deadline_seconds or 0) < 0:
        raise BadInput("activeDeadlineSeconds", "is negative; use 0 for no deadline")
    if len(request.labels) > _MOST_LABELS:
        raise LimitExceeded(f"labels: there are more than {_MOST_LABELS}")
    if not all(check_text("labels", label, _LONGEST_NAME) for label in request.labels):
        raise BadInput("labels", "has an empty label; remove it")
    check_text("displayName", request.display_name or "", _LONGEST_NAME)
    _size_of("command", request.command or "")
    _check_variables(request.env)


def _check_variables(variables: tuple[tuple[str, str], ...]) -> None:
    size, seen = 0, set()
    for index, (name, value) in enumerate(variables):
        field = f"env[{index}].name"
        if is_reserved_variable(VARIABLE.check(field, name)):
            raise BadInput(field, f"{name} is reserved: Moorage sets NVIDIA_* and MOORAGE_* itself")
        if name in seen:
            raise BadInput(field, f"{name} is given twice; keep one")
        seen.add(name)
        size += len(name) + _size_of(f"env[{index}].value", value)
    if size > _LARGEST_ENVIRONMENT:
        raise LimitExceeded(f"env: is larger than {_LARGEST_ENVIRONMENT} bytes")


def _size_of(field: str, text: str) -> int:
    size = len(check_text(field, text, len(text)).encode())
    if size > _LARGEST_ARGUMENT:
        raise LimitExceeded(f"{field}: is larger than {_LARGEST_ARGUMENT} bytes; use a file")
    return size


def _launch_group(caller: Caller, name: str) -> Group:
    """Administrators too must be members, since the work is charged to the group."""
    group = caller.directory.find_group(name)
    if group is None and caller.is_admin:
        raise NotFound("group", name)
    if group is None or not caller.is_member(group.id):
        raise Forbidden(f'group: you are not a member of a group "{name}".')
    if group is caller.directory.everyone:
        raise BadInput("group", f'"{group.name}" only holds the global grants; name another')
    return group


def _granted(caller: Caller, group: Group, field: str, store: Store[T], name: str) -> tuple[T, Use]:
    noun, definition = store.kind.noun, store.get(name)
    if definition is None:
        raise NotFound(noun, name)
    role = store.roles(name).read
    if not caller.directory.holds(group, role):
        raise Forbidden(
            f'{field}: the group "{group.name}" is not granted the {noun} "{name}". '
            "An administrator can grant it."
        )
    if definition.value is None:
        raise BadInput(field, f'the {noun} "{name}" is malformed: {definition.problem}')
    return definition.value, Use(noun, name, role)


def _demand(size: InstanceType, request: JobRequest) -> Demand:
    requests, tolerations, gpus = {**size.limits, **size.requests}, size.tolerations, None
    if size.gpus:
        gpus = Gpus(size.gpu_resource, size.gpus, _classes(size, request))
        requests[gpus.resource] = gpus.count
        # Clouds taint their GPU nodes with the resource's name, to keep other pods off.
        tolerations += ({"key": gpus.resource, "operator": "Exists", "effect": "NoSchedule"},)
    elif request.gpu_classes:
        raise BadInput("gpuClasses", f'the instance type "{request.instance_type}" has no GPU')
    return Demand(requests, gpus, size.node_selector, tolerations)


def _classes(size: InstanceType, request: JobRequest) -> tuple[str, ...]:
    for name in request.gpu_classes:
        if DNS_NAME.check("gpuClasses", name) not in (size.gpu_classes or (name,)):
            raise BadInput(
                "gpuClasses",
                f'the instance type "{request.instance_type}" does not allow {name}; '
                f"choose from {', '.join(size.gpu_classes)}",
            )
    return tuple(dict.fromkeys(request.gpu_classes)) or size.gpu_classes


def _deadline(request: JobRequest, group: Group) -> int | None:
    """As in PrimeHub, 0 stands for none."""
    choices = (request.deadline_seconds, group.default_deadline, _DEFAULT_DEADLINE)
    return min(next(each for each in choices if each is not None), LONGEST_DEADLINE) or None
