"""Resolves a request for a job, a notebook or a stage into workloads' specs, and submits them."""

import secrets
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from graphql_api.backends.freshness import require_all
from graphql_api.base.errors import BadInput, Forbidden, NotFound
from graphql_api.base.quantities import LARGEST_INT
from graphql_api.base.records import replace
from graphql_api.catalog.catalog import Catalog
from graphql_api.catalog.volumes import Homes
from graphql_api.definitions.store import Store
from graphql_api.devices.classes import ResourceClass
from graphql_api.identity.caller import Caller
from graphql_api.identity.model import Group
from graphql_api.identity.namespaces import Namespaces
from graphql_api.pods.attachments import Attacher, Setting
from graphql_api.pods.demand import GpuOptions
from graphql_api.pods.request import LaunchRequest
from graphql_api.pods.role_resolver import RoleResolver
from graphql_api.pods.roles import NO_EXTRAS, Extras, Roles, check_roles
from graphql_api.pods.template import Template
from graphql_api.workloads.decision import Decision
from graphql_api.workloads.model import Workload
from graphql_api.workloads.spec import Parent, Party, WorkloadKind, WorkloadSpec
from graphql_api.workloads.submission import Submission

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
        self._role_resolver = RoleResolver(catalog, classes, gpu_options)

    async def launch(
        self, caller: Caller, request: LaunchRequest, key: str | None = None
    ) -> list[Workload]:
        order = self._order(caller, request)
        return await self._submission.submit(caller, order, request.under_key(key))

    async def preview(
        self, caller: Caller, request: LaunchRequest
    ) -> tuple[Decision, datetime | None]:
        return await self._submission.preview(self._order(caller, request))

    async def check_roles(self, caller: Caller, roles: Roles) -> None:
        """Raise what submitting them would, such as `NeverFits`. Writes nothing."""
        await self._submission.check(self._order_of_roles(caller, roles, NO_EXTRAS, None))

    async def prepare_roles(
        self, caller: Caller, roles: Roles, extras: Extras, parent: Parent
    ) -> Workload:
        """One workload, which is checked and has yet to be enqueued."""
        order = self._order_of_roles(caller, roles, extras, parent)
        [workload] = await self._submission.prepare(order)
        return workload

    async def resolve(self, caller: Caller, request: LaunchRequest) -> list[WorkloadSpec]:
        spec, [template] = await self._resolve(caller, {"main": request}, NO_EXTRAS)
        request = replace(request, group=spec.group.id)
        return [
            _finished(spec, [template], [replace(request, env=env, variants=None)])
            for env in (
                tuple(dict(request.env + each).items()) for each in request.variants or [()]
            )
        ]

    def _order_of_roles(
        self, caller: Caller, roles: Roles, extras: Extras, parent: Parent | None
    ) -> "_Order":
        """A pod set for each role. What holds for the whole workload comes from the first."""
        check_roles(roles)

        async def resolve() -> list[WorkloadSpec]:
            spec, templates = await self._resolve(caller, roles, extras)
            requests = [replace(each, group=spec.group.id) for each in roles.values()]
            return [replace(_finished(spec, templates, requests), parent=parent)]

        return _Order(resolve, self.homes, caller)

    def _order(self, caller: Caller, request: LaunchRequest) -> "_Order":
        request.check()
        resolve = partial(self.resolve, caller, request)
        return _Order(resolve, self.homes, caller, is_sweep=request.variants is not None)

    async def _resolve(
        self, caller: Caller, roles: Roles, extras: Extras
    ) -> tuple[WorkloadSpec, list[Template]]:
        """The templates come apart, since a sweep varies them."""
        request = next(iter(roles.values()))
        is_notebook = request.kind is WorkloadKind.NOTEBOOK
        can_be_extended = request.kind is WorkloadKind.JOB
        group = launch_group(caller, request.group)
        namespace = self._namespaces.check("group.namespace", self._namespaces.of(group))
        await require_all(mirror.freshness for mirror in self._catalog.mirrors)
        resolved = [
            self._role_resolver.resolve(caller, group, name, each) for name, each in roles.items()
        ]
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
            longest_deadline_seconds=group.longest_deadline if can_be_extended else None,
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

    def _deadline(self, request: LaunchRequest, group: Group) -> int | None:
        """As in PrimeHub, 0 stands for none."""
        is_job = request.kind is not WorkloadKind.NOTEBOOK
        defaults = (group.default_deadline, _JOB_SECONDS) if is_job else (self._notebook_seconds,)
        seconds = next(each for each in (request.deadline_seconds, *defaults) if each is not None)
        if not (is_job and (longest := group.longest_deadline)) or 0 < seconds <= longest:
            return min(seconds, LARGEST_INT) or None
        if request.deadline_seconds is not None:
            raise BadInput(
                "activeDeadlineSeconds", f"must be between 1 and the group's maximum of {longest}"
            )
        return longest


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
