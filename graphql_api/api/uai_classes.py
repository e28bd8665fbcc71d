"""UAI classes in the schema."""

from dataclasses import asdict
from typing import Self

import strawberry

from graphql_api.api.access import Access
from graphql_api.api.context import Info
from graphql_api.api.fields import about, optional, root, set_in
from graphql_api.api.primehub import definitions
from graphql_api.api.primehub.definitions import GrantedType
from graphql_api.api.primehub.instance_types import Toleration, TolerationInput
from graphql_api.api.primehub.links import GroupCreateManyInput, GroupUpdateManyInput
from graphql_api.base.documents import Document
from graphql_api.catalog import uai_classes as model
from graphql_api.definitions.kind import Definition, Fields
from graphql_api.definitions.store import Store

_ABOUT = {
    "comment": "What it is for.",
    "default": "Whether it is the one default class, which must have a public address.",
    "image": "The name of an image of the catalogue.",
    "instanceType": "The name of the instance type that sizes its pods, if any.",
    "volumes": "The ids of the UAI volumes that it mounts, in order.",
    "namespace": f"Where its pods run. Unset, it is `{model.DEFAULT_NAMESPACE}`.",
    "priorityClassName": f"Its pods' priority. Unset, it is `{model.DEFAULT_PRIORITY_CLASS}`.",
    "publicIp": "Whether it can be reached from outside the cluster.",
    "optPorts": "The TCP ports that it opens besides SSH.",
    "replicas": "How many pods it has. Unset, it is 1.",
    "serviceAccount": "The Kubernetes service account of its pods, if any.",
    "tolerations": "The taints that it accepts.",
    "timeout": "When it ends. A broker has none.",
    "computeNetwork": "Whether it joins the compute nodes' network. Unset, it does.",
    "creationClass": "The id of the class that it makes logins from, which makes it a broker.",
    "mountHome": "Whether it mounts the user's home.",
    "mountDatasets": "Whether it mounts the datasets that the user is granted.",
    "soft": "The age after which it ends once nobody is logged in.",
    "hard": "The age at which it ends, whoever is logged in.",
    "warning": "How long before the hard timeout its users are warned.",
    "tolerationSeconds": "For the effect NoExecute, how long a pod stays. Unset, it stays on.",
}


@strawberry.type(description="In seconds. One that is null never fires.")
class UaiTimeout:
    soft: int | None = about(_ABOUT["soft"])
    hard: int | None = about(_ABOUT["hard"])
    warning: int | None = about(_ABOUT["warning"])


@strawberry.type(description="Lets a login run on a node with a matching taint.")
class UaiToleration(Toleration):
    toleration_seconds: int | None = about(_ABOUT["tolerationSeconds"], default=None)

    @classmethod
    def of(cls, stored: Document) -> Self:
        toleration = super().of(stored)
        toleration.toleration_seconds = stored.get("tolerationSeconds")
        return toleration


@strawberry.type(description="The template of an SSH login pod. A malformed one shows defaults.")
class UaiClass(GrantedType):
    comment: str | None = about(_ABOUT["comment"], default=None)
    default: bool = about(_ABOUT["default"], default=False)
    image: str | None = about(_ABOUT["image"], default=None)
    instance_type: str | None = about(_ABOUT["instanceType"], default=None)
    volumes: list[str] = about(_ABOUT["volumes"], default_factory=list)
    namespace: str = about(_ABOUT["namespace"], default=model.DEFAULT_NAMESPACE)
    priority_class_name: str = about(
        _ABOUT["priorityClassName"], default=model.DEFAULT_PRIORITY_CLASS
    )
    public_ip: bool = about(_ABOUT["publicIp"], default=False)
    opt_ports: list[int] = about(_ABOUT["optPorts"], default_factory=list)
    replicas: int = about(_ABOUT["replicas"], default=1)
    service_account: str | None = about(_ABOUT["serviceAccount"], default=None)
    tolerations: list[UaiToleration] = about(_ABOUT["tolerations"], default_factory=list)
    timeout: UaiTimeout | None = about(_ABOUT["timeout"], default=None)
    compute_network: bool = about(_ABOUT["computeNetwork"], default=True)
    creation_class: str | None = about(_ABOUT["creationClass"], default=None)
    mount_home: bool = about(_ABOUT["mountHome"], default=False)
    mount_datasets: bool = about(_ABOUT["mountDatasets"], default=False)
    warnings: list[str] = about("What is allowed, but has no use.", default_factory=list)

    @classmethod
    def of(cls, info: Info, definition: Definition[model.UaiClass]) -> Self:
        store, value = _store(info), definition.value
        common = definitions.granted_fields(store, definition)
        common["problem"] = info.context.services.uai_relations.problem_of(definition)
        if value is None:
            return cls(**common)
        has_timeout = value.timeout != model.Timeout()
        return cls(
            **common,
            comment=value.comment or None,
            default=value.default
            and model.default_class([definition, *store.mirror.values()]) == definition.name,
            image=value.image,
            instance_type=value.instance_type or None,
            volumes=list(value.volumes),
            namespace=value.namespace,
            priority_class_name=value.priority_class_name,
            public_ip=value.public_ip,
            opt_ports=list(value.opt_ports),
            replicas=value.replicas,
            service_account=value.service_account or None,
            tolerations=[*map(UaiToleration.of, value.tolerations)],
            timeout=UaiTimeout(**asdict(value.timeout)) if has_timeout else None,
            compute_network=value.compute_network,
            creation_class=value.creation_class or None,
            mount_home=value.mount_home,
            mount_datasets=value.mount_datasets,
            warnings=list(store.kind.warnings(value)),
        )


@strawberry.input(description="In seconds. One that is left out never fires.")
class UaiTimeoutInput:
    soft: int | None = optional(_ABOUT["soft"])
    hard: int | None = optional(_ABOUT["hard"])
    warning: int | None = optional(_ABOUT["warning"])


@strawberry.input(description="Lets a login run on a node with a matching taint.")
class UaiTolerationInput(TolerationInput):
    toleration_seconds: int | None = optional(_ABOUT["tolerationSeconds"])


@strawberry.input
class _UaiClassInput:
    is_global: bool | None = optional("Whether every group may use it.", name="global")
    comment: str | None = optional(_ABOUT["comment"])
    default: bool | None = optional(f"{_ABOUT['default']} Setting it clears the previous one.")
    image: str | None = optional(_ABOUT["image"])
    instance_type: str | None = optional(_ABOUT["instanceType"])
    volumes: list[str] | None = optional(_ABOUT["volumes"])
    namespace: str | None = optional(_ABOUT["namespace"])
    priority_class_name: str | None = optional(_ABOUT["priorityClassName"])
    public_ip: bool | None = optional(_ABOUT["publicIp"])
    opt_ports: list[int] | None = optional(_ABOUT["optPorts"])
    replicas: int | None = optional(_ABOUT["replicas"])
    service_account: str | None = optional(_ABOUT["serviceAccount"])
    tolerations: list[UaiTolerationInput] | None = optional(_ABOUT["tolerations"])
    timeout: UaiTimeoutInput | None = optional(f"{_ABOUT['timeout']} It is replaced whole.")
    compute_network: bool | None = optional(_ABOUT["computeNetwork"])
    creation_class: str | None = optional(_ABOUT["creationClass"])
    mount_home: bool | None = optional(_ABOUT["mountHome"])
    mount_datasets: bool | None = optional(_ABOUT["mountDatasets"])

    def fields(self) -> Fields:
        fields = definitions.spec_fields(self)
        if self.timeout:
            fields["timeout"] = set_in(self.timeout)
        if self.tolerations:
            fields["tolerations"] = [*map(set_in, self.tolerations)]
        return fields


@strawberry.input(description="A new UAI class. It needs an image.")
class UaiClassCreateInput(_UaiClassInput):
    name: str | None = definitions.name_or_uuid()
    groups: GroupCreateManyInput | None = optional("The groups that may use it.")


@strawberry.input(description="A field that is left out stays as it is. Null resets one.")
class UaiClassUpdateInput(_UaiClassInput):
    name: str | None = definitions.same_name()
    groups: GroupUpdateManyInput | None = optional("The groups that gain and lose it.")


@strawberry.input(description="Names one UAI class.")
class UaiClassWhereUniqueInput:
    id: strawberry.ID = about("Its name.")


def _store(info: Info) -> Store[model.UaiClass]:
    return info.context.services.catalog.uai_classes


def _is_visible(info: Info, definition: Definition[model.UaiClass]) -> bool:
    caller = info.context.caller
    return caller.sees_all or caller.holds(_store(info).roles(definition.name).read)


@strawberry.type
class Query:
    @root(Access.READ)
    def uai_classes(self, info: Info) -> list[UaiClass]:
        """The classes that the caller is granted, by id. An administrator sees all."""
        return [UaiClass.of(info, each) for each in _store(info).all() if _is_visible(info, each)]

    @root(Access.READ)
    def uai_class(self, info: Info, where: UaiClassWhereUniqueInput) -> UaiClass | None:
        """One class, or null if there is none that the caller may see."""
        found = _store(info).get(where.id)
        return UaiClass.of(info, found) if found and _is_visible(info, found) else None


@strawberry.type
class Mutation:
    @root(Access.ADMIN)
    async def create_uai_class(self, info: Info, data: UaiClassCreateInput) -> UaiClass:
        """Creates the custom resource and the role `uai:NAME`, or neither."""
        created = await definitions.create(
            info, _store(info), definitions.named(data), data.fields()
        )
        return UaiClass.of(info, created)

    @root(Access.ADMIN)
    async def update_uai_class(
        self, info: Info, data: UaiClassUpdateInput, where: UaiClassWhereUniqueInput
    ) -> UaiClass | None:
        """The class is checked as a whole, as a new one is. A list replaces the stored one."""
        updated = await definitions.update(info, _store(info), where.id, data, data.fields())
        return UaiClass.of(info, updated)

    @root(Access.ADMIN)
    async def delete_uai_class(
        self, info: Info, where: UaiClassWhereUniqueInput
    ) -> UaiClass | None:
        """Deletes the custom resource and its role, unless it is a broker's creation class."""
        return UaiClass.of(info, await definitions.delete(info, _store(info), where.id))
