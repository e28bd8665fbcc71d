"""Resolves a blueprint and a request into the spec of each replica's workload."""

from dataclasses import dataclass, replace

from graphql_api.backends.kube import Kube
from graphql_api.backends.resources import Resource
from graphql_api.base.errors import BadInput, Rejected
from graphql_api.base.quantities import LARGEST_INT
from graphql_api.catalog.volumes import Homes
from graphql_api.definitions.store import Store
from graphql_api.devices.classes import ResourceClass
from graphql_api.devices.model import Demand
from graphql_api.identity.caller import Caller
from graphql_api.identity.model import Group
from graphql_api.identity.namespaces import Namespaces
from graphql_api.identity.ssh.public_keys import parse_public_key
from graphql_api.identity.ssh.server_keys import ServerKeys, new_key_pair
from graphql_api.identity.ssh.user_keys import SshKeys
from graphql_api.pods.attachments import Attached, Attacher, Setting
from graphql_api.pods.demand import GpuOptions, demand_of
from graphql_api.pods.template import Template
from graphql_api.uai.accounts import passwd_of
from graphql_api.uai.blueprint import Blueprint
from graphql_api.uai.options import UaiOptions
from graphql_api.uai.request import UaiRequest, login_label, name_label, new_name
from graphql_api.uai.snapshot import KEY_FOLDER, Snapshot, shared_key_name
from graphql_api.workloads.spec import NOBODY, Party, PodSet, WorkloadKind, WorkloadSpec
from graphql_api.workloads.submission import LARGEST_SWEEP

_NETWORKS = Resource(
    "k8s.cni.cncf.io/v1", "NetworkAttachmentDefinition", "network-attachment-definitions"
)
_TOLERATION = {"key": "uai_only", "operator": "Exists"}
_NODES = {
    "matchExpressions": [
        {"key": "node-role.kubernetes.io/control-plane", "operator": "DoesNotExist"},
        {"key": "node-role.kubernetes.io/master", "operator": "DoesNotExist"},
        {"key": "uas", "operator": "NotIn", "values": ["False", "false", "FALSE"]},
    ]
}


@dataclass(frozen=True)
class Payer:
    owner: Caller
    group: Group


@dataclass(frozen=True, kw_only=True)
class Resolver:
    kube: Kube
    namespaces: Namespaces
    attacher: Attacher
    homes: Homes | None
    classes: Store[ResourceClass]
    gpu_options: GpuOptions
    ssh_keys: SshKeys
    server_keys: ServerKeys
    options: UaiOptions

    async def snapshot(
        self,
        creator: Caller,
        blueprint: Blueprint,
        request: UaiRequest,
        payer: Payer | None,
        *,
        for_broker: bool,
    ) -> Snapshot:
        """Without a payer, it is a broker itself."""
        given = blueprint.uai_class
        if given.replicas > LARGEST_SWEEP:
            raise BadInput("uaiClass", f"it has more than {LARGEST_SWEEP} replicas")
        text = request.public_key
        key = None if text is None else parse_public_key("publicKey", text)
        owner_name = payer.owner.user.username if payer else request.owner
        host_key = (
            new_key_pair()
            if payer
            else await self.server_keys.get(shared_key_name(given.creation_class))
        )
        snapshot = Snapshot(
            name=request.name or new_name(owner_name),
            uai_class=blueprint.class_name,
            creation_class=given.creation_class or None,
            creator_id=creator.user.id,
            owner_name=owner_name,
            image=blueprint.image.reference(for_gpu=blueprint.size.gpus > 0),
            host_key=host_key.public,
            is_public=given.public_ip,
            ports=given.opt_ports,
            replicas=given.replicas,
            timeout=given.timeout,
            volumes=blueprint.volumes,
            priority_class=given.priority_class_name,
            service_account=given.service_account or None,
            compute_network=self.options.compute_network if given.compute_network else None,
        )
        if payer is None:
            return snapshot
        is_brokered = for_broker or not (key or given.public_ip)
        keys = [key.line] if key else [] if is_brokered else await self._registered_keys(payer)
        return replace(
            snapshot,
            passwd=request.passwd
            or passwd_of(payer.owner.user, self.options, has_home=given.mount_home),
            public_keys=tuple(keys),
            is_brokered=is_brokered,
            private_host_key=host_key.private,
        )

    async def spec(
        self, blueprint: Blueprint, snapshot: Snapshot, payer: Payer | None
    ) -> WorkloadSpec:
        given, size = blueprint.uai_class, blueprint.size
        attached = await self._attach(blueprint, payer) if payer else Attached()
        warnings = [*blueprint.warnings, *attached.warnings]
        if (network := snapshot.compute_network) and await self._lacks(network, given.namespace):
            warnings.append(f"The compute network is left out: Multus has no {network}.")
            snapshot = replace(snapshot, compute_network=None)
        demand = self._demand(blueprint, attached)
        template = Template(
            image=snapshot.image,
            pull_secret=blueprint.image.pull_secret or None,
            has_shell=True,
            runtime_class=self.gpu_options.runtime_class if size.gpus else None,
            attachments=tuple(attached.attachments),
        )
        limits = {**demand.requests, **size.limits}
        spec = WorkloadSpec(
            kind=WorkloadKind.UAI,
            owner=NOBODY,
            group=NOBODY,
            namespace=given.namespace,
            pod_sets=(PodSet("main", 1, demand, limits, template.encode()),),
            uses=(*blueprint.uses, *attached.uses),
            deadline_seconds=min(given.timeout.hard or 0, LARGEST_INT) or None,
            evictable=False,
            interactive=True,
            stays_up=True,
            display_name=snapshot.name,
            labels=(name_label(snapshot.name),),
            warnings=tuple(warnings),
            request=snapshot.encode(),
        )
        if payer is None:
            return spec
        user, group = payer.owner.user, payer.group
        login = login_label(user.id, snapshot.uai_class or "", group.id)
        return replace(
            spec,
            owner=Party(user.id, user.username),
            group=Party(group.id, group.name),
            group_namespace=self.namespaces.of(group),
            labels=(*spec.labels, login) if snapshot.is_brokered else spec.labels,
        )

    async def _registered_keys(self, payer: Payer) -> list[str]:
        if keys := await self.ssh_keys.of(payer.owner, None):
            return [key.public_key for key in keys]
        username = payer.owner.user.username
        raise BadInput("publicKey", f"{username} has registered no key; give one, or use addSshKey")

    async def _attach(self, blueprint: Blueprint, payer: Payer) -> Attached:
        given = blueprint.uai_class
        taken = {volume.place: volume.volume_name for volume in blueprint.volumes}
        setting = Setting(
            payer.group,
            given.namespace,
            is_notebook=False,
            with_home=given.mount_home,
            with_data=given.mount_datasets,
            taken={**taken, KEY_FOLDER: "the host key"},
        )
        return await self.attacher.attach(payer.owner, setting)

    def _demand(self, blueprint: Blueprint, attached: Attached) -> Demand:
        demand = demand_of(blueprint.size, blueprint.size_name, (), self.classes, self.gpu_options)
        return replace(
            demand,
            tolerations=(_TOLERATION, *blueprint.uai_class.tolerations, *demand.tolerations),
            claims=tuple(sorted({each.claim for each in attached.attachments if each.claim})),
            node_terms=(_NODES,),
        )

    async def _lacks(self, network: str, namespace: str) -> bool:
        """Multus starts no pod whose network is unknown. Without Multus, naming one is harmless."""
        elsewhere, _, name = network.partition("@")[0].rpartition("/")
        try:
            found, _version = await self.kube.list(
                _NETWORKS, elsewhere or namespace, fieldSelector=f"metadata.name={name}"
            )
        except Rejected:
            return False
        return not found


@dataclass(frozen=True)
class UaiOrder:
    resolver: Resolver
    blueprint: Blueprint
    snapshot: Snapshot
    payer: Payer | None
    is_sweep: bool = True

    async def resolve(self) -> list[WorkloadSpec]:
        spec = await self.resolver.spec(self.blueprint, self.snapshot, self.payer)
        return [spec] * self.snapshot.replicas

    async def provide(self) -> bool:
        homes = self.resolver.homes if self.blueprint.uai_class.mount_home else None
        return bool(homes and self.payer and await homes.ensure(self.payer.owner.user))
