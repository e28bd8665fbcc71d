"""Resolves a request for a job or a notebook into workloads' specs, and submits them."""

import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from graphql_api.backends.freshness import require_all
from graphql_api.base.errors import BadInput, Forbidden, NotFound
from graphql_api.base.names import DNS_NAME, VARIABLE
from graphql_api.base.records import replace
from graphql_api.catalog.catalog import Catalog
from graphql_api.catalog.secrets import group_secret_id
from graphql_api.catalog.volumes import Homes
from graphql_api.definitions.store import Store
from graphql_api.devices.classes import ResourceClass
from graphql_api.identity.caller import Caller
from graphql_api.identity.group_fields import LONGEST_DEADLINE, mlflow_variables
from graphql_api.identity.model import Group
from graphql_api.identity.namespaces import Namespaces
from graphql_api.identity.system import site_timezone
from graphql_api.pods import notebooks
from graphql_api.pods.attachments import Attacher, Setting
from graphql_api.pods.demand import GpuOptions, demand_of
from graphql_api.pods.request import LaunchRequest
from graphql_api.pods.template import HOME, SecretVariable, Template
from graphql_api.workloads.decision import Decision
from graphql_api.workloads.model import Workload
from graphql_api.workloads.spec import Party, PodSet, Use, WorkloadKind, WorkloadSpec
from graphql_api.workloads.submission import Submission

T = TypeVar("T")

_JOB_SECONDS = 86400


class Launcher:
    def __init__(
        self,
        *,
        submission: Submission,
        catalog: Catalog,
        namespaces: Namespaces,
        homes: Homes | None,
        notebook_seconds: int,
        classes: Store[ResourceClass],
        gpu_options: GpuOptions,
    ) -> None:
        self.homes = homes
        self._submission = submission
        self._catalog = catalog
        self._namespaces = namespaces
        self._attacher = Attacher(catalog, homes)
        self._notebook_seconds = notebook_seconds
        self._classes = classes
        self._gpu_options = gpu_options

    async def launch(
        self, caller: Caller, request: LaunchRequest, key: str | None = None
    ) -> list[Workload]:
        request.check()
        order = _Order(self, caller, request, is_sweep=request.variants is not None)
        return await self._submission.submit(caller, order, request.under_key(key))

    async def preview(
        self, caller: Caller, request: LaunchRequest
    ) -> tuple[Decision, datetime | None]:
        request.check()
        return await self._submission.preview(_Order(self, caller, request))

    async def resolve(self, caller: Caller, request: LaunchRequest) -> list[WorkloadSpec]:
        catalog, is_notebook = self._catalog, request.kind is WorkloadKind.NOTEBOOK
        group = launch_group(caller, request.group)
        namespace = self._namespaces.check("group.namespace", self._namespaces.of(group))
        await require_all(mirror.freshness for mirror in catalog.mirrors)
        size, size_use = _granted(
            caller, group, "instanceType", catalog.instance_types, request.instance_type
        )
        image, image_use = _granted(caller, group, "image", catalog.images, request.image)
        demand = demand_of(
            size, request.instance_type, request.gpu_classes, self._classes, self._gpu_options
        )
        attached = await self._attacher.attach(caller, Setting(group, namespace, is_notebook))
        claims = sorted({each.claim for each in attached.attachments if each.claim})
        demand = replace(demand, claims=tuple(claims))
        command = request.command or (notebooks.COMMAND if is_notebook else None)
        template = Template(
            image=image.reference(for_gpu=size.gpus > 0, tag=request.image_tag),
            pull_secret=image.pull_secret or None,
            command=command,
            runtime_class=self._gpu_options.runtime_class if size.gpus else None,
            default_variables=_default_variables(caller, group, request, has_shell=bool(command)),
            secret_variables=tuple(
                self._secret_variable(group, each) for each in request.secret_env
            ),
            attachments=tuple(attached.attachments),
        )
        spec = WorkloadSpec(
            kind=request.kind,
            owner=Party(caller.user.id, caller.user.username),
            group=Party(group.id, group.name),
            namespace=namespace,
            pod_sets=(
                PodSet("main", request.replicas, demand, {**demand.requests, **size.limits}, {}),
            ),
            uses=(size_use, image_use, *attached.uses),
            deadline_seconds=self._deadline(request, group),
            longest_deadline_seconds=None if is_notebook else group.longest_deadline,
            interactive=is_notebook,
            evictable=request.preemptible and not is_notebook,
            priority=request.priority,
            display_name=request.display_name,
            command=request.command,
            labels=tuple(dict.fromkeys(request.labels)),
            warnings=tuple(attached.warnings),
        )
        return [
            _variant(spec, template, replace(request, group=group.id, env=env, variants=None))
            for env in (
                tuple(dict(request.env + each).items()) for each in request.variants or [()]
            )
        ]

    def _secret_variable(self, group: Group, wanted: SecretVariable) -> SecretVariable:
        """The id derives from the group's, so no name can reach another group's secret."""
        secret_id = group_secret_id(group.id, DNS_NAME.check("secretEnv.secret", wanted.secret))
        secret = self._catalog.secrets.get(self._catalog.namespace, secret_id)
        if secret is None or not secret.belongs_to(group.id):
            raise BadInput("secretEnv.secret", f'the group has no secret "{wanted.secret}"')
        if wanted.key not in secret.keys:
            raise BadInput("secretEnv.key", f"must be one of {', '.join(secret.keys)}")
        return replace(wanted, secret=secret_id)

    def _deadline(self, request: LaunchRequest, group: Group) -> int | None:
        """As in PrimeHub, 0 stands for none."""
        is_job = request.kind is WorkloadKind.JOB
        defaults = (group.default_deadline, _JOB_SECONDS) if is_job else (self._notebook_seconds,)
        seconds = next(each for each in (request.deadline_seconds, *defaults) if each is not None)
        if not (is_job and (longest := group.longest_deadline)) or 0 < seconds <= longest:
            return min(seconds, LONGEST_DEADLINE) or None
        if request.deadline_seconds is not None:
            raise BadInput(
                "activeDeadlineSeconds", f"must be between 1 and the group's maximum of {longest}"
            )
        return longest


@dataclass(frozen=True)
class _Order:
    launcher: Launcher
    caller: Caller
    request: LaunchRequest
    is_sweep: bool = False

    async def resolve(self) -> list[WorkloadSpec]:
        return await self.launcher.resolve(self.caller, self.request)

    async def provide(self) -> bool:
        homes = self.launcher.homes
        return homes is not None and await homes.ensure(self.caller.user)


def _variant(spec: WorkloadSpec, template: Template, request: LaunchRequest) -> WorkloadSpec:
    token = secrets.token_hex(24) if spec.kind is WorkloadKind.NOTEBOOK else None
    template = replace(template, variables=dict(request.env), notebook_token=token)
    pod_set = replace(spec.pod_sets[0], template=template.encode())
    return replace(spec, pod_sets=(pod_set,), request=request.encode())


def _default_variables(
    caller: Caller, group: Group, request: LaunchRequest, *, has_shell: bool
) -> dict[str, str]:
    """Those that scripts written for PrimeHub read."""
    return {
        **({"HOME": HOME} if has_shell else {}),
        "TZ": site_timezone(caller.directory).key,
        "GROUP_ID": group.id,
        "GROUP_NAME": group.name,
        "INSTANCE_TYPE": request.instance_type,
        "IMAGE_NAME": request.image,
        "PRIMEHUB_GROUP": group.name,
        "PRIMEHUB_USER": caller.user.username,
        "JUPYTERHUB_USER": caller.user.username,
        **{name: value for name, value in mlflow_variables(group).items() if VARIABLE.allows(name)},
    }


def launch_group(caller: Caller, name: str) -> Group:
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
    return definition.value, Use(noun, name, role, subject=store.subject(name))
