"""Puts together all that makes and keeps UAIs."""

from datetime import timedelta

from graphql_api.app.launching import Launching
from graphql_api.app.loops import Loop, every, watches
from graphql_api.app.management import Management
from graphql_api.app.settings import Settings
from graphql_api.base.clock import utc_now
from graphql_api.identity.broker_tokens import BrokerTokens
from graphql_api.pods.attachments import Attacher
from graphql_api.uai.blueprint import Blueprints
from graphql_api.uai.options import UaiOptions
from graphql_api.uai.outfitter import UaiOutfitter
from graphql_api.uai.register import Register
from graphql_api.uai.resolver import Resolver
from graphql_api.uai.revocation import Revocation
from graphql_api.uai.service import Uais
from graphql_api.uai.timeouts import Timeouts, Vigil
from graphql_api.workloads.spec import WorkloadKind


class UaiParts:
    def __init__(self, settings: Settings, management: Management, launching: Launching) -> None:
        kube, catalog, options = management.stores.kube, management.catalog, _options(settings)
        register = Register(launching.board, launching.stored)
        self._outfitter = launching.pod_driver.outfitters[WorkloadKind.UAI] = UaiOutfitter(
            kube=kube,
            register=register,
            leadership=launching.leadership,
            authority=management.authority,
            server_keys=management.server_keys,
            broker_tokens=BrokerTokens(management.stores.database),
            options=options,
        )
        self.mirrors = (self._outfitter.services,)
        mirrors = (*management.mirrors, *launching.mirrors, *self.mirrors)
        copies = [management.directory.freshness, *(mirror.freshness for mirror in mirrors)]
        self._timeouts = Timeouts(
            board=launching.board,
            register=register,
            logins=management.logins,
            leadership=launching.leadership,
            vigil=Vigil(copies, utc_now()),
            grace=timedelta(seconds=options.grace_seconds),
        )
        self._revocation = Revocation(
            register=register,
            directory=management.directory,
            leadership=launching.leadership,
            catch_up=management.catch_up,
        )
        management.uai_relations.dependants = register.made_from
        self.service = Uais(
            catalog=catalog,
            directory=management.directory,
            blueprints=Blueprints(catalog, management.uai_relations, options.instance_type),
            resolver=Resolver(
                kube=kube,
                namespaces=management.namespaces,
                attacher=Attacher(catalog, launching.launcher.homes),
                homes=launching.launcher.homes,
                classes=management.inventory.classes,
                gpu_options=launching.gpu_options,
                ssh_keys=management.ssh_keys,
                server_keys=management.server_keys,
                options=options,
            ),
            submission=launching.submission,
            workloads=launching.workloads,
            outlook=launching.outlook,
            register=register,
            drivers=launching.drivers,
            services=self._outfitter.services,
            logins=management.logins,
        )

    def loops(self) -> dict[str, Loop]:
        return {
            **watches(self.mirrors),
            "the Services of UAIs": every(0.5, self._outfitter.reconcile),
            "the timeouts of UAIs": every(0.5, self._timeouts.enforce),
            "the rights to public UAIs": every(1, self._revocation.enforce),
        }


def _options(settings: Settings) -> UaiOptions:
    network = settings.uai_compute_network
    in_cluster = f"http://moorage.{settings.own_namespace}.svc"
    return UaiOptions(
        own_namespace=settings.own_namespace,
        api_url=settings.uai_api_url or settings.public_url or in_cluster,
        instance_type=settings.uai_instance_type,
        uid=settings.uai_uid,
        gid=settings.uai_gid,
        grace_seconds=settings.uai_grace_seconds,
        compute_network=None if network == "none" else network,
        service_port=settings.uai_service_port,
        service_annotations=settings.uai_service_annotations,
        node_address=settings.uai_node_address,
    )
