"""Keeps a UAI's Service, Secret and NetworkPolicy for as long as it lasts, and no longer."""

import asyncio
import logging
from weakref import WeakValueDictionary

from graphql_api.backends.coordination import Leadership
from graphql_api.backends.kube import KUBERNETES, Kube
from graphql_api.backends.mirror import Mirror
from graphql_api.backends.resources import NETWORK_POLICIES, PODS, SECRETS, SERVICES
from graphql_api.base.documents import Document
from graphql_api.base.errors import Rejected, Unavailable
from graphql_api.identity.broker_tokens import BrokerTokens
from graphql_api.identity.ssh.authority import Authority
from graphql_api.identity.ssh.server_keys import ServerKeys
from graphql_api.pods.ensure import ensure, own
from graphql_api.uai import objects
from graphql_api.uai.marks import UAI
from graphql_api.uai.model import Uai
from graphql_api.uai.options import UaiOptions
from graphql_api.uai.pod import uai_pod
from graphql_api.uai.register import Register
from graphql_api.uai.snapshot import shared_key_name
from graphql_api.workloads.model import ENDED_POD_PHASES, Phase, Workload

log = logging.getLogger(__name__)


class UaiOutfitter:
    def __init__(
        self,
        *,
        kube: Kube,
        register: Register,
        leadership: Leadership,
        authority: Authority,
        server_keys: ServerKeys,
        broker_tokens: BrokerTokens,
        options: UaiOptions,
    ) -> None:
        ours = {"labelSelector": UAI}
        self.services = Mirror(
            kube, SERVICES, objects.decode_service, selectors=ours, name="uai-services"
        )
        self._kube = kube
        self._register = register
        self._leadership = leadership
        self._authority = authority
        self._server_keys = server_keys
        self._broker_tokens = broker_tokens
        self._options = options
        # By UAI: the uid of the Service whose dependants were last seen to be there.
        self._provided: dict[str, str] = {}
        self._turns = WeakValueDictionary[str, asyncio.Lock]()

    async def provide(self, workload: Workload) -> None:
        uai = Uai((workload,))
        service = await self._service(uai)
        policy = objects.network_policy(uai, service, self._options)
        secret = await self._secret(uai, service)
        for found in (secret, await ensure(self._kube, NETWORK_POLICIES, policy)):
            if (
                own(found)["metadata"].get("ownerReferences")
                != policy["metadata"]["ownerReferences"]
            ):
                raise Unavailable(KUBERNETES, f"the old {found['kind']} {uai.id} has not gone yet")
        self._provided[uai.id] = service["metadata"]["uid"]

    async def adapt(self, workload: Workload, pod: Document) -> Document:
        uai = Uai((workload,))
        trusted = [await self._authority.authorized_key(uai.id)] if uai.snapshot.is_brokered else []
        return uai_pod(uai, pod, [*uai.snapshot.public_keys, *trusted], self._options)

    async def reconcile(self) -> None:
        unfinished = self._register.unfinished
        self._provided = {id_: uid for id_, uid in self._provided.items() if id_ in unfinished}
        if self._leadership.epoch is None or not self.services.freshness.fresh:
            return
        for key, seen in list(self.services.items.items()):
            if seen.uai_id in unfinished or seen.is_deleted:
                continue
            # One that SQL does not know is left alone, as its pods are.
            uai = await self._register.get(seen.uai_id)
            if uai and uai.is_final and key == (uai.namespace, objects.service_name(uai)):
                await self._remove(uai, seen.uid)
        for uai in [each for each in unfinished.values() if self._has_lost_objects(each)]:
            try:
                await self.provide(uai.workload)
            except (Rejected, Unavailable) as error:
                log.info("the Service of %s cannot be made again yet: %s", uai.id, error)

    async def _remove(self, uai: Uai, service_uid: str) -> None:
        """The Service goes last, since it is what tells that something is left."""
        if uai.snapshot.is_broker:
            await self._broker_tokens.revoke(uai.id)
        for pod in (pod for each in uai.replicas if each.attempt for pod in each.attempt.pods):
            if pod.uid and pod.phase in ENDED_POD_PHASES:
                await self._kube.delete(PODS, uai.namespace, pod.name, pod.uid)
        await self._kube.delete(SERVICES, uai.namespace, objects.service_name(uai), service_uid)

    def _has_lost_objects(self, uai: Uai) -> bool:
        """A Service that somebody deletes takes the policy with it, and leaves the pod open."""
        seen = self.services.get(uai.namespace, objects.service_name(uai))
        is_running = any(each.status.phase is Phase.RUNNING for each in uai.replicas)
        return is_running and not (seen and seen.uid == self._provided.get(uai.id))

    async def _service(self, uai: Uai) -> Document:
        service = own(await ensure(self._kube, SERVICES, objects.service(uai, self._options)))
        seen, name = objects.decode_service(service), objects.service_name(uai)
        if seen.uai_id == uai.id and not seen.is_deleted:
            self.services.absorb(service)
            return service
        if seen.is_deleted or await self._register.get(seen.uai_id):
            raise Unavailable(KUBERNETES, f"the old Service {name} has not gone yet")
        raise Rejected(KUBERNETES, 409, f"the Service {name} of an unknown UAI is in the way")

    async def _secret(self, uai: Uai, service: Document) -> Document:
        """Replicas start side by side, and would each have a token issued."""
        async with self._turns.setdefault(uai.id, asyncio.Lock()):
            if found := await self._kube.get(SECRETS, uai.namespace, uai.id):
                return found
            values = await self._secret_values(uai)
            return await ensure(self._kube, SECRETS, objects.secret(uai, service, values))

    async def _secret_values(self, uai: Uai) -> dict[str, str]:
        snapshot = uai.snapshot
        if snapshot.creation_class is None:
            assert snapshot.private_host_key
            return {objects.HOST_KEY: snapshot.private_host_key}
        shared = await self._server_keys.get(shared_key_name(snapshot.creation_class))
        token = await self._broker_tokens.issue(snapshot.creator_id, uai.id)
        return {objects.HOST_KEY: shared.private, objects.TOKEN: token}
