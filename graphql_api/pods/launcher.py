"""Resolves a request for a job or a notebook into workloads' specs, and submits them."""

import secrets
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import NamedTuple, TypeVar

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
from graphql_api.pods.roles import NO_EXTRAS, Extras, Roles, check_roles, roles_under_key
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
        resolve = partial(self.resolve, caller, request)
        order = _Order(resolve, self.homes, caller, is_sweep=request.variants is not None)
        return await self._submission.submit(caller, order, request.under_key(key))

    async def preview(
        self, caller: Caller, request: LaunchRequest
    ) -> tuple[Decision, datetime | None]:
        request.check()
        order = _Order(partial(self.resolve, caller, request), self.homes, caller)
        return await self._submission.preview(order)

    async def launch_roles(
        self, caller: Caller, roles: Roles, extras: Extras, key: str | None = None
    ) -> Workload:
        """A repeat under `key` must have the same roles. Its extras may differ, and are ignored."""
        order = self._order_of(caller, roles, extras)
        [workload] = await self._submission.submit(caller, order, roles_under_key(roles, key))
        return workload

    async def check_roles(self, caller: Caller, roles: Roles, extras: Extras) -> None:
        """Raise what `launch_roles` would, such as `NeverFits`. Writes nothing."""
        await self._submission.check(self._order_of(caller, roles, extras))

    async def resolve(self, caller: Caller, request: LaunchRequest) -> list[WorkloadSpec]:
        spec, [template] = await self._resolve(caller, {"main": request}, NO_EXTRAS)
        request = replace(request, group=spec.group.id)
        return [
            _finished(spec, [template], [replace(request, env=env, variants=None)])
            for env in (
                tuple(dict(request.env + each).items()) for each in request.variants or [()]
            )
        ]

    async def resolve_roles(self, caller: Caller, roles: Roles, extras: Extras) -> WorkloadSpec:
        """A pod set for each role. What holds for the whole workload comes from the first."""
        check_roles(roles)
        spec, templates = await self._resolve(caller, roles, extras)
        requests = [replace(each, group=spec.group.id) for each in roles.values()]
        return _finished(spec, templates, requests)

    def _order_of(self, caller: Caller, roles: Roles, extras: Extras) -> "_Order":
        async def resolve() -> list[WorkloadSpec]:
            return [await self.resolve_roles(caller, roles, extras)]

        return _Order(resolve, self.homes, caller)

    async def _resolve(
        self, caller: Caller, roles: Roles, extras: Extras
    ) -> tuple[WorkloadSpec, list[Template]]:
        """The templates come apart, since a sweep varies them."""
        request = next(iter(roles.values()))
        is_job, is_notebook = (request.kind is k for k in (WorkloadKind.JOB, WorkloadKind.NOTEBOOK))
        group = launch_group(caller, request.group)
        namespace = self._namespaces.check("group.namespace", self._namespaces.of(group))
        await require_all(mirror.freshness for mirror in self._catalog.mirrors)
        resolved = [self._role(caller, group, name, each) for name, each in roles.items()]
        taken = {each.mount_path: each.name for each in extras.attachments}
        setting = Setting(group, namespace, is_notebook, taken=taken)
        attached = await self._attacher.attach(caller, setting)
        attachments = (*attached.attachments, *extras.attachments)
        claims = tuple(sorted({each.claim for each in attachments if each.claim}))
        spec = WorkloadSpec(
            kind=request.kind,
            owner=Party(caller.user.id, caller.user.username),
            group=Party(group.id, group.name),
            namespace=namespace,
            pod_sets=tuple(
                replace(
                    each.pods,
                    demand=replace(each.pods.demand, claims=claims),
                    locality=extras.locality,
                )
                for each in resolved
            ),
            uses=(
                *dict.fromkeys(use for each in resolved for use in each.uses),
                *attached.uses,
                *extras.uses,
            ),
            deadline_seconds=self._deadline(request, group),
            longest_deadline_seconds=group.longest_deadline if is_job else None,
            interactive=is_notebook,
            evictable=request.preemptible and not is_notebook,
            priority=request.priority,
            display_name=request.display_name,
            command=request.command,
            labels=tuple(dict.fromkeys(request.labels)),
            warnings=tuple(attached.warnings),
        )
        return spec, [
            replace(each.template, attachments=attachments, own_variables=extras.variables)
            for each in resolved
        ]

    def _role(self, caller: Caller, group: Group, name: str, request: LaunchRequest) -> "_Role":
        catalog, is_notebook = self._catalog, request.kind is WorkloadKind.NOTEBOOK
        size, size_use = _granted(
            caller, group, "instanceType", catalog.instance_types, request.instance_type
        )
        image, image_use = _granted(caller, group, "image", catalog.images, request.image)
        demand = demand_of(
            size, request.instance_type, request.gpu_classes, self._classes, self._gpu_options
        )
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
            is_auxiliary=request.is_auxiliary,
        )
        pods = PodSet(name, request.replicas, demand, {**demand.requests, **size.limits}, {})
        return _Role(pods, template, (size_use, image_use))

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
        is_job = request.kind is not WorkloadKind.NOTEBOOK
        defaults = (group.default_deadline, _JOB_SECONDS) if is_job else (self._notebook_seconds,)
        seconds = next(each for each in (request.deadline_seconds, *defaults) if each is not None)
        if not (is_job and (longest := group.longest_deadline)) or 0 < seconds <= longest:
            return min(seconds, LONGEST_DEADLINE) or None
        if request.deadline_seconds is not None:
            raise BadInput(
                "activeDeadlineSeconds", f"must be between 1 and the group's maximum of {longest}"
            )
        return longest


class _Role(NamedTuple):
    pods: PodSet
    template: Template
    uses: tuple[Use, ...]


@dataclass(frozen=True)
class _Order:
    resolve: Callable[[], Coroutine[None, None, list[WorkloadSpec]]]
    homes: Homes | None
    caller: Caller
    is_sweep: bool = False

    async def provide(self) -> bool:
        return self.homes is not None and await self.homes.ensure(self.caller.user)


def _finished(
    spec: WorkloadSpec, templates: Sequence[Template], requests: Sequence[LaunchRequest]
) -> WorkloadSpec:
    token = secrets.token_hex(24) if spec.kind is WorkloadKind.NOTEBOOK else None
    pod_sets = []
    for pods, template, request in zip(spec.pod_sets, templates, requests, strict=True):
        whole = replace(template, variables=dict(request.env), notebook_token=token)
        pod_sets.append(replace(pods, template=whole.encode()))
    return replace(spec, pod_sets=tuple(pod_sets), request=requests[0].encode())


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
