"""From a request's instance type, image and secrets to pods that are alike."""

from typing import NamedTuple, TypeVar

from graphql_api.base.errors import BadInput, Forbidden, NotFound
from graphql_api.base.names import DNS_NAME, VARIABLE
from graphql_api.base.records import replace
from graphql_api.catalog.catalog import Catalog
from graphql_api.catalog.secrets import group_secret_id
from graphql_api.definitions.store import Store
from graphql_api.devices.classes import ResourceClass
from graphql_api.identity.caller import Caller
from graphql_api.identity.group_fields import mlflow_variables
from graphql_api.identity.model import Group
from graphql_api.identity.system import site_timezone
from graphql_api.pods import notebooks
from graphql_api.pods.demand import GpuOptions, demand_of
from graphql_api.pods.request import LaunchRequest
from graphql_api.pods.template import HOME, SecretVariable, Template
from graphql_api.workloads.spec import PodSet, Use, WorkloadKind

T = TypeVar("T")


class ResolvedRole(NamedTuple):
    """The template is not in the pod set yet, since it lacks what all roles share."""

    pods: PodSet
    template: Template
    uses: tuple[Use, ...]


class RoleResolver:
    def __init__(
        self, catalog: Catalog, classes: Store[ResourceClass], gpu_options: GpuOptions
    ) -> None:
        self._catalog = catalog
        self._classes = classes
        self._gpu_options = gpu_options

    def resolve(
        self, caller: Caller, group: Group, name: str, request: LaunchRequest
    ) -> ResolvedRole:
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
        )
        limits = {**demand.requests, **size.limits}
        pods = PodSet(name, request.replicas, demand, limits, {}, is_auxiliary=request.is_auxiliary)
        return ResolvedRole(pods, template, (size_use, image_use))

    def _secret_variable(self, group: Group, wanted: SecretVariable) -> SecretVariable:
        """The id derives from the group's, so no name can reach another group's secret."""
        secret_id = group_secret_id(group.id, DNS_NAME.check("secretEnv.secret", wanted.secret))
        secret = self._catalog.secrets.get(self._catalog.namespace, secret_id)
        if secret is None or not secret.belongs_to(group.id):
            raise BadInput("secretEnv.secret", f'the group has no secret "{wanted.secret}"')
        if wanted.key not in secret.keys:
            raise BadInput("secretEnv.key", f"must be one of {', '.join(secret.keys)}")
        return replace(wanted, secret=secret_id)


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
